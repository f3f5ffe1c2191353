package rules

import (
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Lab renders a chart again with one input changed. An empty path asks about the object as a whole.
type Lab interface {
	// Generated names the template functions that make a field anew at each render.
	Generated(manifest.Conditions, object.Key, object.Path) []string
	// Differs names the inputs that make a field differ between two conditions.
	Differs(from, to manifest.Conditions, key object.Key, path object.Path) []manifest.Factor
	// Supplies names the value that, once given, takes the place of a generated field.
	Supplies(manifest.Conditions, object.Key, object.Path) string
	// Spells reports whether a number in an object stands as someone has written it.
	Spells(_ manifest.Conditions, _ object.Key, number string) bool
	// Controls names the value that a field comes from. text, if given, is the part of the field to ask about.
	Controls(_ manifest.Conditions, _ object.Key, _ object.Path, text string) string
	// Unset finds the empty or absent value that leaves a gap at a field, or under it.
	Unset(manifest.Conditions, object.Key, object.Path) (manifest.UnsetValue, bool)
	// Origin says what a name in an object has to do with the release.
	Origin(_ object.Key, name string) manifest.NameOrigin
}

// NoLab stands in where there is no chart to experiment on.
type NoLab struct{}

// Generated knows of nothing.
func (NoLab) Generated(manifest.Conditions, object.Key, object.Path) []string { return nil }

// Differs knows of nothing.
func (NoLab) Differs(_, _ manifest.Conditions, _ object.Key, _ object.Path) []manifest.Factor {
	return nil
}

// Supplies knows of nothing.
func (NoLab) Supplies(manifest.Conditions, object.Key, object.Path) string { return "" }

// Spells knows of no source.
func (NoLab) Spells(manifest.Conditions, object.Key, string) bool { return false }

// Controls knows of no value.
func (NoLab) Controls(manifest.Conditions, object.Key, object.Path, string) string { return "" }

// Unset knows of no value.
func (NoLab) Unset(manifest.Conditions, object.Key, object.Path) (manifest.UnsetValue, bool) {
	return manifest.UnsetValue{}, false
}

// Origin knows of no release.
func (NoLab) Origin(object.Key, string) manifest.NameOrigin { return manifest.NameOrigin{} }

// factors asks the lab why a field of this render is not what the last render made it.
func (v View) factors(key object.Key, path object.Path) []manifest.Factor {
	var factors []manifest.Factor
	for _, name := range v.Lab.Generated(v.Conditions, key, path) {
		factors = append(factors, manifest.Factor{Name: name})
	}

	if len(factors) > 0 {
		// Would lookup have kept the old value, had it worked here?
		withCluster := v.Conditions
		withCluster.Cluster = v.Before
		return addFactors(factors, v.Lab.Differs(v.Conditions, withCluster, key, path)...)
	}

	if v.Phase == delivery.Upgrade {
		return nil
	}
	return v.Lab.Differs(v.Conditions, v.Previous.Conditions, key, path)
}

func addFactors(factors []manifest.Factor, more ...manifest.Factor) []manifest.Factor {
	for _, factor := range more {
		if !hasFactor(factors, factor.Name) {
			factors = append(factors, factor)
		}
	}
	return factors
}

func hasFactor(factors []manifest.Factor, name string) bool {
	return slices.ContainsFunc(factors, func(have manifest.Factor) bool { return have.Name == name })
}

func isOnlyFactor(factors []manifest.Factor, name string) bool {
	return len(factors) == 1 && factors[0].Name == name
}

// isRandom reports whether a random function is among the factors.
func isRandom(factors []manifest.Factor) bool {
	notRandom := []string{manifest.Lookup, "now", "keys", "values"}
	return slices.ContainsFunc(factors, func(f manifest.Factor) bool {
		return !strings.HasPrefix(f.Name, ".") && !slices.Contains(notRandom, f.Name)
	})
}

func isCertificate(factors []manifest.Factor) bool {
	return slices.ContainsFunc(factors, func(f manifest.Factor) bool {
		return strings.Contains(f.Name, "Cert") || strings.HasPrefix(f.Name, "genCA")
	})
}
