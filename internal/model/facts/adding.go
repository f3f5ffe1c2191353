package facts

import (
	"bytes"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Adding returns the layer that, laid over f, keeps all that f has and adds more. Because a list replaces
// a list, the layer repeats each list that it extends.
func (f *Facts) Adding(more ...Facts) Facts {
	layer := Facts{Header: userfile.Header{APIVersion: userfile.APIVersion, Kind: "Facts"}}
	var nodes List[Nodes]
	for _, m := range more {
		extend(&nodes, nil, m.Nodes)
		extend(&layer.StorageClasses, f.StorageClasses, m.StorageClasses)
		extend(&layer.IngressClasses, f.IngressClasses, m.IngressClasses)
		extend(&layer.Namespaces, f.Namespaces, m.Namespaces)
		extend(&layer.Secrets, f.Secrets, m.Secrets)
		extend(&layer.CRDs, f.CRDs, m.CRDs)
		extend(&layer.Manifests, f.Manifests, m.Manifests)
		layer.Lay(Facts{LoadBalancer: m.LoadBalancer, Metrics: m.Metrics})
	}

	// Nodes with more labels serve the pods that ask for fewer, unless those need nodes of their own.
	extend(&layer.Nodes, f.Nodes, slices.DeleteFunc(slices.Clone(nodes), func(few Nodes) bool {
		return len(few.Labels) > 0 && few.Allocatable == nil && slices.ContainsFunc(nodes, func(many Nodes) bool {
			return len(many.Labels) > len(few.Labels) &&
				labels.SelectorFromSet(few.Labels).Matches(labels.Set(many.Labels))
		})
	}))

	layer.Secrets = mergeSecrets(layer.Secrets)
	layer.CRDs = mergeCRDs(layer.CRDs)
	return layer
}

func extend[S ~[]T, T any](layer *S, base, more S) {
	if len(more) > 0 && *layer == nil {
		*layer = slices.Clone(base)
	}
	for _, item := range more {
		if !slices.ContainsFunc(*layer, func(have T) bool { return reflect.DeepEqual(have, item) }) {
			*layer = append(*layer, item)
		}
	}
}

func mergeSecrets(secrets []Secret) (merged []Secret) {
	for _, secret := range secrets {
		i := slices.IndexFunc(
			merged,
			func(s Secret) bool { return s.Namespace == secret.Namespace && s.Name == secret.Name },
		)
		if i < 0 {
			merged = append(merged, secret)
			continue
		}
		merged[i].Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged[i].Keys, secret.Keys))))
	}
	return merged
}

// YAML is the facts as a file.
func (f *Facts) YAML() string {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(f); err != nil {
		panic(err) // Facts holds only what YAML can
	}
	return text.String()
}
