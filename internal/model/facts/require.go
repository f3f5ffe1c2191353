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
	more.StorageClasses = slices.DeleteFunc(slices.Clone(more.StorageClasses), func(class StorageClass) bool {
		return slices.ContainsFunc(f.StorageClasses, func(have StorageClass) bool { return have.Name == class.Name })
	})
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

// For is the facts that one leg meets. rendered is all that the leg may deliver.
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

// crdNamed takes the kind and the versions of a CRD from the objects that use it. It is not needed if the render brings
// it.
func crdNamed(name string, rendered []manifest.Manifest) (crd CRD, needed bool) {
	plural, group, _ := strings.Cut(name, ".")
	crd = CRD{Group: group, Plural: plural, Kind: strings.ToUpper(plural[:1]) + strings.TrimSuffix(plural[1:], "s")}
	for _, m := range rendered {
		kind := m.Object.GroupVersionKind()
		if m.Key().IsCRD() && m.Key().Name == name {
			return crd, false
		}
		if stem := strings.TrimSuffix(
			strings.ToLower(kind.Kind),
			"y",
		); kind.Group == group &&
			slices.Contains([]string{"", "s", "es", "ies", "ys"}, strings.TrimPrefix(plural, stem)) {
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

// NameCRD adds a CRD that is known only by its name.
func (f *Facts) NameCRD(name string) error {
	if plural, group, _ := strings.Cut(
		name,
		".",
	); plural == "" || !strings.Contains(group, ".") ||
		len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is no name of a CRD. Write it as plural.group", name)
	}
	f.NamedCRDs = append(f.NamedCRDs, name)
	return nil
}
