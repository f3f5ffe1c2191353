package packagefile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// input is a value that an installer asks of its user.
type input struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Default  any      `json:"default"`
	Required bool     `json:"required"`
	Options  []string `json:"options"`
	When     string   `json:"whenExternalRequire"`
}

// resolveInputs checks the given inputs, and returns them with the defaults added and the credentials masked.
func (p *installer) resolveInputs(given map[string]string, required []requirement) (map[string]string, error) {
	resolved := map[string]string{}
	var names []string
	for _, in := range p.Spec.Inputs {
		names = append(names, in.Name)

		value, has := in.valueFrom(given)
		if !has {
			if in.isRequired(required) {
				return nil, fmt.Errorf("the input %s is required. Give --input %[1]s=VALUE", in.Name)
			}
			continue
		}
		if err := in.validate(value); err != nil {
			return nil, err
		}

		if redact.IsCredential(in.Name) {
			value = redact.Mask
		}
		resolved[in.Name] = value
	}

	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no input %q. %s", name, userfile.Suggest(name, names))
		}
	}

	return resolved, nil
}

// valueFrom returns the input's given value, or else its default.
func (in input) valueFrom(given map[string]string) (value string, has bool) {
	if value, has := given[in.Name]; has {
		return value, true
	}

	switch fallback := in.Default.(type) {
	case nil:
		return "", false
	case float64:
		return strconv.FormatFloat(fallback, 'f', -1, 64), true
	default:
		return fmt.Sprint(fallback), true
	}
}

// isRequired reports whether the input must have a value. That may depend on a requirement of the chosen parts.
func (in input) isRequired(required []requirement) bool {
	triggers := func(r requirement) bool { return r.Kind == in.When }
	return in.Required && (in.When == "" || slices.ContainsFunc(required, triggers))
}

func (in input) validate(value string) error {
	var parseErr error
	switch in.Type {
	case "int":
		_, parseErr = strconv.Atoi(value)
	case "bool":
		_, parseErr = strconv.ParseBool(value)
	case "enum":
		if !slices.Contains(in.Options, value) {
			return fmt.Errorf("the input %s cannot be %q. %s", in.Name, value, userfile.Suggest(value, in.Options))
		}
	}

	if parseErr != nil {
		return fmt.Errorf("the input %s must be of the type %s", in.Name, in.Type)
	}
	return nil
}
