package facts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/model/object"
)

// CRD is a kind that the cluster serves, without its schema.
type CRD struct {
	Group    string   `yaml:"group"`
	Kind     string   `yaml:"kind"`
	Versions []string `yaml:"versions,flow"`
	// Plural is guessed from the kind unless given, and Scope is Namespaced unless it is Cluster.
	Plural string `yaml:"plural,omitempty"`
	Scope  string `yaml:"scope,omitempty"`
}

// Object is a definition that accepts any fields.
func (c CRD) Object() *object.Object {
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: c.Kind})
	plural := cmp.Or(c.Plural, guess.Resource)
	crd := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + c.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: c.Group,
			Scope: apiextensionsv1.ResourceScope(cmp.Or(c.Scope, "Namespaced")),
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: c.Kind, Plural: plural},
		},
	}

	if apihelpers.IsProtectedCommunityGroup(c.Group) {
		crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a stand-in"}
	}

	for i, version := range c.Versions {
		anyFields := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name:    version,
			Served:  true,
			Storage: i == 0,
			Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anyFields},
		})
	}
	return object.From(crd)
}

func (c CRD) validate(field string, found *problems) {
	found.check(field+".group", c.Group, validation.IsDNS1123Subdomain(c.Group))
	found.check(field+".kind", c.Kind, validation.IsDNS1035Label(strings.ToLower(c.Kind)))
	if c.Scope != "" {
		found.oneOf(field+".scope", c.Scope, "Namespaced", "Cluster")
	}
	if len(c.Versions) == 0 {
		found.add(fmt.Errorf("%s has no versions. Add, say, \"versions: [v1]\"", field))
	}
}

func mergeCRDs(crds []CRD) (merged []CRD) {
	for _, crd := range crds {
		isSame := func(c CRD) bool { return c.Group == crd.Group && c.Kind == crd.Kind }
		i := slices.IndexFunc(merged, isSame)
		if i < 0 {
			merged = append(merged, crd)
			continue
		}

		merged[i].Versions = slices.Clone(merged[i].Versions)
		extend(&merged[i].Versions, nil, crd.Versions)
	}
	return merged
}
