package apps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/argoproj/argo-cd/v3/applicationset/generators"
	"github.com/argoproj/argo-cd/v3/applicationset/utils"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Elements is the file that --elements names.
type Elements struct {
	userfile.Header `yaml:",inline"`
	Generators      []Generated `yaml:"generators"`
}

// Generated is the answer of a generator that would ask an outside service.
type Generated struct {
	// ApplicationSet is a name, and may hold * and ?. Generator is a key such as pullRequest. Left out, either fits
	// all.
	ApplicationSet string `yaml:"applicationSet,omitempty"`
	Generator      string `yaml:"generator,omitempty"`
	// Elements hold the parameters of one Application each, as a list generator's do.
	Elements []Parameters `yaml:"elements"`
}

// Parameters are what a generator gives a template.
type Parameters = map[string]any

// outsideGenerators are the generators whose answer lies outside the files: their keys in YAML, by their fields' names.
var outsideGenerators = map[string]string{
	"SCMProvider":             "scmProvider",
	"ClusterDecisionResource": "clusterDecisionResource",
	"PullRequest":             "pullRequest",
	"Plugin":                  "plugin",
	"Oci":                     "oci",
}

// ReadElements reads an Elements file.
func ReadElements(file string) (all []Generated, _ error) {
	documents, err := userfile.Decode[Elements](file, "Elements")
	if err != nil {
		return nil, err
	}

	keys := slices.Sorted(maps.Values(outsideGenerators))
	for _, document := range documents {
		for i, g := range document.Generators {
			if g.Generator != "" && !slices.Contains(keys, g.Generator) {
				return nil, fmt.Errorf("%s: generators[%d] names the generator %q. %s",
					file, i, g.Generator, userfile.Suggest(g.Generator, keys))
			}
			all = append(all, g)
		}
	}
	return all, nil
}

// outsideGenerator takes the place of a generator that would call an outside service.
type outsideGenerator struct {
	generators.Generator
	// field is its name in Argo CD's Go types.
	field     string
	expansion *expansion
}

func (o outsideGenerator) GenerateParams(
	asked *v1alpha1.ApplicationSetGenerator,
	set *v1alpha1.ApplicationSet,
	_ client.Client,
) (all []Parameters, _ error) {
	key := outsideGenerators[o.field]
	fits := func(g Generated) bool {
		hasName, _ := path.Match(cmp.Or(g.ApplicationSet, "*"), set.Name)
		return hasName && cmp.Or(g.Generator, key) == key
	}

	i := slices.IndexFunc(o.expansion.elements, fits)
	if i < 0 {
		o.expansion.lacks = fmt.Sprintf("the answer of its %s generator lies outside the files", key)
		o.expansion.remedy = "Give some elements for it with --elements."
		return nil, errors.New(o.expansion.lacks)
	}

	for _, element := range o.expansion.elements[i].Elements {
		parameters := maps.Clone(element)
		if values := o.setting(asked, "Values"); values.IsValid() && parameters["values"] == nil {
			parameters["values"] = withParameters(values.Interface().(map[string]string), element, set)
		}

		if !set.Spec.GoTemplate {
			parameters = flattened(parameters)
		}
		all = append(all, parameters)
	}
	return all, nil
}

func (o outsideGenerator) GetTemplate(asked *v1alpha1.ApplicationSetGenerator) *v1alpha1.ApplicationSetTemplate {
	return o.setting(asked, "Template").Addr().Interface().(*v1alpha1.ApplicationSetTemplate)
}

// setting is a field of the generator's own settings. Each of these generators has a type of its own for them.
func (o outsideGenerator) setting(asked *v1alpha1.ApplicationSetGenerator, name string) reflect.Value {
	return reflect.ValueOf(asked).Elem().FieldByName(o.field).Elem().FieldByName(name)
}

// withParameters fills an element's parameters into a generator's values.
func withParameters(values map[string]string, element Parameters, set *v1alpha1.ApplicationSet) Parameters {
	if !set.Spec.GoTemplate {
		element = flattened(element)
	}

	filled := Parameters{}
	for name, value := range values {
		// A value that cannot be filled in is left empty, and so shows in the Application.
		filled[name], _ = (&utils.Render{}).Replace(value, element, set.Spec.GoTemplate, set.Spec.GoTemplateOptions)
	}
	return filled
}

// flattened has each value as text under its dotted path, as templates other than Go's take them.
func flattened(nested Parameters) Parameters {
	flat := Parameters{}
	for name, value := range nested {
		inner, isNested := value.(Parameters)
		if !isNested {
			flat[name] = fmt.Sprint(value)
		}
		for rest, text := range flattened(inner) {
			flat[name+"."+rest] = text
		}
	}
	return flat
}
