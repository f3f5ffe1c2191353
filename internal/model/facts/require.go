package facts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/model/manifest"
)

// Require adds to the facts what a package or a variant says that the cluster must have.
func (f *Facts) Require(more Facts) {
	alreadyThere := func(class StorageClass) bool {
		return slices.ContainsFunc(f.StorageClasses, func(have StorageClass) bool { return have.Name == class.Name })
	}
	more.StorageClasses = slices.DeleteFunc(slices.Clone(more.StorageClasses), alreadyThere)
	f.Lay(f.Adding(more))

	f.Charts = slices.Concat(f.Charts, more.Charts)
	f.Extra = slices.Concat(f.Extra, more.Extra)
	f.Notes = slices.Concat(f.Notes, more.Notes)
	f.NamedCRDs = slices.Concat(f.NamedCRDs, more.NamedCRDs)
	f.MinimumNodes = max(f.MinimumNodes, more.MinimumNodes)
	f.Recipe = cmp.Or(more.Recipe, f.Recipe)
	f.Variant = cmp.Or(more.Variant, f.Variant)
	f.ByLeg = slices.Concat(f.ByLeg, more.ByLeg)
}

// For returns the facts that apply to one leg. rendered is everything that the leg may deliver.
func (f Facts) For(leg string, rendered []manifest.Manifest) Facts {
	for _, more := range f.ByLeg {
		if slices.Contains(more.Legs, leg) {
			f.Require(more)
		}
	}

	f.CRDs = slices.Clone(f.CRDs)
	for _, name := range f.NamedCRDs {
		if crd, needed := crdNamed(name, rendered); needed {
			f.CRDs = append(f.CRDs, crd)
		}
	}

	f.ByLeg = nil
	f.NamedCRDs = nil
	f.CRDs = mergeCRDs(f.CRDs)
	return f
}

// crdNamed builds a CRD from its name, and takes the kind and the versions from the objects that use it. The CRD is
// not needed if the render includes it.
func crdNamed(name string, rendered []manifest.Manifest) (crd CRD, needed bool) {
	plural, group, _ := strings.Cut(name, ".")
	guessedKind := strings.ToUpper(plural[:1]) + strings.TrimSuffix(plural[1:], "s")
	crd = CRD{Group: group, Plural: plural, Kind: guessedKind}

	for _, m := range rendered {
		kind := m.Object.GroupVersionKind()
		if m.Key().IsCRD() && m.Key().Name == name {
			return crd, false
		}
		if kind.Group == group && isPluralOf(plural, kind.Kind) {
			crd.Kind = kind.Kind
			extend(&crd.Versions, nil, []string{kind.Version})
		}
	}

	if crd.Versions == nil {
		crd.Versions = []string{"v1"}
	}
	if strings.HasPrefix(plural, "cluster") {
		crd.Scope = "Cluster"
	}
	return crd, true
}

// isPluralOf reports whether a resource name is a regular English plural of a kind.
func isPluralOf(plural, kind string) bool {
	stem := strings.TrimSuffix(strings.ToLower(kind), "y")
	ending := strings.TrimPrefix(plural, stem)
	return slices.Contains([]string{"", "s", "es", "ies", "ys"}, ending)
}

// NameCRD adds a CRD that is known only by its name.
func (f *Facts) NameCRD(name string) error {
	plural, group, _ := strings.Cut(name, ".")
	isValid := plural != "" && strings.Contains(group, ".") && len(validation.IsDNS1123Subdomain(name)) == 0
	if !isValid {
		return fmt.Errorf("%q is no name of a CRD. Write it as plural.group", name)
	}

	f.NamedCRDs = append(f.NamedCRDs, name)
	return nil
}
