package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// clusterWide lists, by API group, those of Kubernetes' own kinds that have no namespace. Every other kind of these
// groups has one.
var clusterWide = map[string][]string{
	"":                          {"Namespace", "Node", "PersistentVolume", "ComponentStatus"},
	"apps":                      nil,
	"batch":                     nil,
	"autoscaling":               nil,
	"coordination.k8s.io":       nil,
	"discovery.k8s.io":          nil,
	"policy":                    {"PodSecurityPolicy"},
	"networking.k8s.io":         {"IngressClass", "IPAddress", "ServiceCIDR"},
	"rbac.authorization.k8s.io": {"ClusterRole", "ClusterRoleBinding"},
}

// PlaceOffline is Place without a cluster to ask. An object of a kind that it does not know is left as it is.
func PlaceOffline(manifests []Manifest, namespace string) []Manifest {
	placed := Place(manifests, namespace, func(kind schema.GroupKind) (is, known bool) {
		wide, known := clusterWide[kind.Group]
		return !slices.Contains(wide, kind.Kind), known
	})

	defined := map[schema.GroupKind]bool{}
	for _, m := range manifests {
		if m.Key().IsCRD() {
			defined[DefinedKind(m.Object)] = true
		}
	}

	for i, m := range manifests {
		if _, known := clusterWide[m.Key().Group]; !known && !defined[m.Key().GroupKind()] {
			placed[i] = m
		}
	}
	return placed
}
