package facts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// MaxNodes bounds the nodes of a simulated cluster.
const MaxNodes = 500

type problems []error

func (p *problems) check(field, value string, complaints []string) {
	if len(complaints) > 0 {
		*p = append(*p, fmt.Errorf("%s %q is not valid: %s", field, value, complaints[0]))
	}
}

func (p *problems) oneOf(field, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		*p = append(*p, fmt.Errorf("%s %q is not valid. %s", field, value, userfile.Suggest(value, allowed)))
	}
}

// validate finds what the API server would refuse, before any cluster starts.
func (f *Facts) validate() error {
	var found problems
	total := 0
	for i, group := range f.Nodes {
		group.validate(fmt.Sprintf("nodes[%d]", i), &found)
		total += min(group.count(), MaxNodes+1)
	}

	if total > MaxNodes {
		found = append(found, fmt.Errorf("nodes: more than %d. Use a few nodes of each sort", MaxNodes))
	}

	for i, class := range f.StorageClasses {
		found.check(fmt.Sprintf("storageClasses[%d].name", i), class.Name, validation.IsDNS1123Subdomain(class.Name))
		if class.VolumeBindingMode != "" {
			found.oneOf(
				fmt.Sprintf("storageClasses[%d].volumeBindingMode", i),
				class.VolumeBindingMode,
				"Immediate",
				"WaitForFirstConsumer",
			)
		}
	}

	for i, class := range f.IngressClasses {
		found.check(fmt.Sprintf("ingressClasses[%d]", i), class, validation.IsDNS1123Subdomain(class))
	}

	for i, namespace := range f.Namespaces {
		found.check(fmt.Sprintf("namespaces[%d]", i), namespace, validation.IsDNS1123Label(namespace))
	}

	for i, secret := range f.Secrets {
		found.check(
			fmt.Sprintf("secrets[%d].namespace", i),
			secret.Namespace,
			validation.IsDNS1123Label(secret.Namespace),
		)
		found.check(fmt.Sprintf("secrets[%d].name", i), secret.Name, validation.IsDNS1123Subdomain(secret.Name))
		for _, key := range secret.Keys {
			found.check(fmt.Sprintf("secrets[%d].keys", i), key, validation.IsConfigMapKey(key))
		}
	}

	for _, leg := range f.Legs {
		found.oneOf("legs", leg, "helm", "apply", "oci", "argocd")
	}

	if f.Legs != nil && len(f.Manifests)+len(f.Charts) > 0 {
		found = append(
			found,
			errors.New("manifests and charts cannot be for single legs. Put them in a document without legs"),
		)
	}

	for i, crd := range f.CRDs {
		crd.validate(fmt.Sprintf("crds[%d]", i), &found)
	}

	for i, release := range f.Charts {
		if strings.TrimSpace(release.Chart) == "" {
			found = append(found, fmt.Errorf("charts[%d] names no chart. Add \"chart: PATH\"", i))
		}
	}

	return errors.Join(found...)
}

func (n Nodes) validate(field string, found *problems) {
	if n.count() < 0 {
		*found = append(*found, fmt.Errorf("%s.count is %d. It must be 0 or more", field, n.count()))
	}

	for key, value := range n.Labels {
		found.check(field+".labels", key, validation.IsQualifiedName(key))
		found.check(field+".labels."+key, value, validation.IsValidLabelValue(value))
	}

	for _, taint := range n.Taints {
		found.check(field+".taints.key", taint.Key, validation.IsQualifiedName(taint.Key))
		found.oneOf(field+".taints.effect", taint.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
	}

	for name, amount := range n.Allocatable {
		if !strings.Contains(name, "/") && !strings.HasPrefix(name, "hugepages-") &&
			!strings.HasPrefix(name, "attachable-volumes-") {
			found.oneOf(field+".allocatable", name, "cpu", "memory", "pods", "ephemeral-storage")
		}
		if _, err := resource.ParseQuantity(amount); err != nil {
			found.check(field+".allocatable."+name, amount, []string{"write a quantity such as 16, 500m or 64Gi"})
		}
	}
}

func (n Nodes) count() int {
	if n.Count == nil {
		return 1
	}
	return *n.Count
}
