package packagefile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// installer is ConfigHub's installer.yaml.
type installer struct {
	Metadata struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"metadata"`
	InstallerMetadata struct {
		Version string `json:"version"`
	} `json:"installerMetadata"`
	Spec struct {
		functions
		Bases      []part        `json:"bases"`
		Components []part        `json:"components"`
		Inputs     []input       `json:"inputs"`
		Requires   []requirement `json:"externalRequires"`
		Collector  *struct{}     `json:"collector"`
	} `json:"spec"`
}

// part is a base or a component.
type part struct {
	functions
	Name          string        `json:"name"`
	Path          string        `json:"path"`
	Default       bool          `json:"default"`
	Needs         []string      `json:"requires"`
	Conflicts     []string      `json:"conflicts"`
	ValidForBases []string      `json:"validForBases"`
	Requires      []requirement `json:"externalRequires"`
}

// functions are what ConfigHub's installer would run on a render. rehearse supports none of them.
type functions struct {
	Transformers []chain `json:"transformers"`
	Validators   []chain `json:"validators"`
}

type chain struct {
	Invocations []struct {
		Name string `json:"name"`
	} `json:"invocations"`
}

var (
	// supportedKeys lists the keys of spec that rehearse reads.
	supportedKeys = []string{
		"bases", "components", "inputs", "externalRequires", "collector", "transformers", "validators",
	}
	// descriptiveKeys lists the keys of spec that change nothing in a render.
	descriptiveKeys = []string{"provides", "clusterSingleton", "conflicts", "replaces", "bundleExamples"}
)

// selectInstaller is Select for an installer.yaml.
func selectInstaller(file string, text []byte, choice Choice) (*Selection, error) {
	p, rawSpec, err := parseInstaller(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w. Correct the YAML", file, err)
	}

	base, err := pickBase(file, p.Spec.Bases, choice.Base, func(b part) (string, bool) { return b.Name, b.Default })
	if err != nil {
		return nil, err
	}

	components, err := p.pickComponents(base.Name, choice.Components)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	s := p.newSelection(base, components)

	unsupported := p.Spec.names()
	required := p.Spec.Requires
	for _, chosen := range append([]part{base}, components...) {
		unsupported = append(unsupported, chosen.names()...)
		required = append(required, chosen.Requires...)
	}

	notes, unknownKeys := checkSpecKeys(rawSpec)
	s.Requires.Notes = notes
	unsupported = append(unsupported, unknownKeys...)

	for _, r := range required {
		if err := r.addTo(&s.Requires); err != nil {
			unsupported = append(unsupported, err.Error())
		}
	}
	if len(unsupported) > 0 {
		return nil, unsupportedError(file, unsupported)
	}

	slices.Sort(s.Requires.Notes)
	if p.Spec.Collector != nil {
		s.Requires.Notes = append(s.Requires.Notes, "the package's collector was not run")
	}

	s.Record.Inputs, err = p.resolveInputs(choice.Inputs, required)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	s.Objects, s.Record.SHA256, err = build(file, base, components)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return s, nil
}

// parseInstaller also returns every key of spec, including those that the installer type lacks.
func parseInstaller(text []byte) (*installer, map[string]json.RawMessage, error) {
	var p installer
	if err := yaml.Unmarshal(text, &p); err != nil {
		return nil, nil, err
	}

	var raw struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	if err := yaml.Unmarshal(text, &raw); err != nil {
		return nil, nil, err
	}
	return &p, raw.Spec, nil
}

func (p *installer) newSelection(base part, components []part) *Selection {
	record := receipt.PackageInput{
		Name:    p.Metadata.Name,
		Version: cmp.Or(p.InstallerMetadata.Version, p.Metadata.Version),
	}
	for _, component := range components {
		record.Components = append(record.Components, component.Name)
	}
	return &Selection{Base: Base{Name: base.Name}, Record: record}
}

// checkSpecKeys returns a note for each descriptive key, and the keys that rehearse does not know. An empty key counts
// as absent.
func checkSpecKeys(spec map[string]json.RawMessage) (notes, unknown []string) {
	for key, value := range spec {
		isEmpty := slices.Contains([]string{"null", "[]", "{}"}, string(value))
		if isEmpty {
			continue
		}

		if slices.Contains(descriptiveKeys, key) {
			notes = append(notes, "the package's "+key+" was not checked")
		} else if !slices.Contains(supportedKeys, key) {
			unknown = append(unknown, "spec."+key)
		}
	}
	return notes, unknown
}

func unsupportedError(file string, features []string) error {
	features = slices.Compact(slices.Sorted(slices.Values(features)))
	return fmt.Errorf("%s uses what rehearse does not support: %s. "+
		"Take that out of a copy, or give the out/ folder of `cub installer setup` in its place",
		file, strings.Join(features, ", "))
}

// names describes each function for a message.
func (f functions) names() (all []string) {
	for kind, chains := range map[string][]chain{"transformer": f.Transformers, "validator": f.Validators} {
		for _, c := range chains {
			for _, invocation := range c.Invocations {
				all = append(all, "the "+kind+" function "+invocation.Name)
			}
		}
	}
	return all
}

// pickComponents returns the wanted components, or the default ones if none is wanted, with all that they require.
func (p *installer) pickComponents(base string, wanted []string) (picked []part, _ error) {
	fits := func(c part) bool { return len(c.ValidForBases) == 0 || slices.Contains(c.ValidForBases, base) }

	var names []string
	asked := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return name == "none" })
	for _, c := range p.Spec.Components {
		names = append(names, c.Name)
		if len(wanted) == 0 && c.Default && fits(c) {
			asked = append(asked, c.Name)
		}
	}

	// The list grows as the loop runs: the first mention of a component adds the components that it requires.
	for i := 0; i < len(asked); i++ {
		j := slices.Index(names, asked[i])
		if j < 0 {
			return nil, fmt.Errorf("there is no component %q. %s", asked[i], userfile.Suggest(asked[i], names))
		}
		if slices.Index(asked, asked[i]) == i {
			asked = append(asked, p.Spec.Components[j].Needs...)
		}
	}

	isAsked := func(name string) bool { return slices.Contains(asked, name) }
	for _, c := range p.Spec.Components {
		if !isAsked(c.Name) {
			continue
		}
		if !fits(c) {
			return nil, fmt.Errorf("the component %s is only for the bases %s. Choose one with --base",
				c.Name, strings.Join(c.ValidForBases, ", "))
		}
		if i := slices.IndexFunc(c.Conflicts, isAsked); i >= 0 {
			return nil, fmt.Errorf("the components %s and %s conflict. Choose one with --component",
				c.Name, c.Conflicts[i])
		}

		picked = append(picked, c)
	}

	return picked, nil
}
