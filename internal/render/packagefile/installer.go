package packagefile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/redact"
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

type functions struct {
	Transformers []chain `json:"transformers"`
	Validators   []chain `json:"validators"`
}

type chain struct {
	Invocations []struct {
		Name string `json:"name"`
	} `json:"invocations"`
}

type input struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Default  any      `json:"default"`
	Required bool     `json:"required"`
	Options  []string `json:"options"`
	When     string   `json:"whenExternalRequire"`
}

// understood lists the keys of spec that are read, and described those that change nothing in a render.
var (
	understood = []string{
		"bases",
		"components",
		"inputs",
		"externalRequires",
		"collector",
		"transformers",
		"validators",
	}
	described = []string{"provides", "clusterSingleton", "conflicts", "replaces", "bundleExamples"}
)

func selectInstaller(file string, text []byte, choice Choice) (*Selection, error) {
	var p installer
	var keys struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	if err := cmp.Or(yaml.Unmarshal(text, &p), yaml.Unmarshal(text, &keys)); err != nil {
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

	s := &Selection{
		Base: Base{Name: base.Name},
		Record: receipt.PackageInput{
			Name:    p.Metadata.Name,
			Version: cmp.Or(p.InstallerMetadata.Version, p.Metadata.Version),
		},
	}
	unsupported := p.Spec.names()
	required := p.Spec.Requires
	for _, chosen := range append([]part{base}, components...) {
		unsupported = append(unsupported, chosen.names()...)
		required = append(required, chosen.Requires...)
	}

	for _, component := range components {
		s.Record.Components = append(s.Record.Components, component.Name)
	}

	for key, value := range keys.Spec {
		if empty := slices.Contains(
			[]string{"null", "[]", "{}"},
			string(value),
		); slices.Contains(described, key) &&
			!empty {
			s.Requires.Notes = append(s.Requires.Notes, "the package's "+key+" was not checked")
		} else if !slices.Contains(understood, key) &&
			!empty {
			unsupported = append(unsupported, "spec."+key)
		}
	}

	for _, r := range required {
		if err := r.addTo(&s.Requires); err != nil {
			unsupported = append(unsupported, err.Error())
		}
	}

	if len(unsupported) > 0 {
		return nil, fmt.Errorf(
			"%s uses what rehearse does not support: %s. Take that out of a copy, or give the out/ folder of `cub installer setup` in its place",
			file,
			strings.Join(slices.Compact(slices.Sorted(slices.Values(unsupported))), ", "),
		)
	}

	slices.Sort(s.Requires.Notes)
	if p.Spec.Collector != nil {
		s.Requires.Notes = append(s.Requires.Notes, "the package's collector was not run")
	}

	s.Record.Inputs, err = p.answer(choice.Inputs, required)
	if err == nil {
		s.Objects, s.Record.SHA256, err = build(file, base, components)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	return s, nil
}

func (f functions) names() (all []string) {
	for sort, chains := range map[string][]chain{"transformer": f.Transformers, "validator": f.Validators} {
		for _, c := range chains {
			for _, invocation := range c.Invocations {
				all = append(all, "the "+sort+" function "+invocation.Name)
			}
		}
	}
	return all
}

// pickComponents returns those that are asked for, or else the default ones, with all that they require.
func (p *installer) pickComponents(base string, wanted []string) (picked []part, _ error) {
	var names []string
	fits := func(c part) bool { return len(c.ValidForBases) == 0 || slices.Contains(c.ValidForBases, base) }
	asked := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return name == "none" })
	for _, c := range p.Spec.Components {
		names = append(names, c.Name)
		if len(wanted) == 0 && c.Default && fits(c) {
			asked = append(asked, c.Name)
		}
	}

	for i := 0; i < len(asked); i++ {
		j := slices.Index(names, asked[i])
		if j < 0 {
			return nil, fmt.Errorf("there is no component %q. %s", asked[i], userfile.Suggest(asked[i], names))
		}
		if slices.Index(asked, asked[i]) == i {
			asked = append(asked, p.Spec.Components[j].Needs...)
		}
	}

	for _, c := range p.Spec.Components {
		if !slices.Contains(asked, c.Name) {
			continue
		}
		if !fits(c) {
			return nil, fmt.Errorf(
				"the component %s is only for the bases %s. Choose one with --base",
				c.Name,
				strings.Join(c.ValidForBases, ", "),
			)
		}
		if i := slices.IndexFunc(
			c.Conflicts,
			func(other string) bool { return slices.Contains(asked, other) },
		); i >= 0 {
			return nil, fmt.Errorf(
				"the components %s and %s conflict. Choose one with --component",
				c.Name,
				c.Conflicts[i],
			)
		}

		picked = append(picked, c)
	}

	return picked, nil
}

// answer checks the inputs, and returns them with their defaults.
func (p *installer) answer(given map[string]string, required []requirement) (map[string]string, error) {
	answers := map[string]string{}
	var names []string
	for _, in := range p.Spec.Inputs {
		value, has := given[in.Name]
		names = append(names, in.Name)
		if !has && in.Default != nil {
			value = fmt.Sprint(in.Default)
			has = true
			if number, is := in.Default.(float64); is {
				value = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}

		_, noNumber := strconv.Atoi(value)
		_, noTruth := strconv.ParseBool(value)
		switch {
		case !has && in.Required && (in.When == "" || slices.ContainsFunc(required, func(r requirement) bool { return r.Kind == in.When })):
			return nil, fmt.Errorf("the input %s is required. Give --input %[1]s=VALUE", in.Name)
		case !has:
		case (in.Type == "int" && noNumber != nil) || (in.Type == "bool" && noTruth != nil):
			return nil, fmt.Errorf("the input %s must be of the type %s", in.Name, in.Type)
		case in.Type == "enum" && !slices.Contains(in.Options, value):
			return nil, fmt.Errorf("the input %s cannot be %q. %s", in.Name, value, userfile.Suggest(value, in.Options))
		case redact.IsCredential(in.Name):
			answers[in.Name] = redact.Mask
		default:
			answers[in.Name] = value
		}
	}

	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no input %q. %s", name, userfile.Suggest(name, names))
		}
	}

	return answers, nil
}
