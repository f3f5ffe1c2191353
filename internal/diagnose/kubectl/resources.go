package kubectl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// shortNames are those of the built-in resources.
var shortNames = map[string]string{
	"cj": "cronjobs", "cm": "configmaps", "crd": "customresourcedefinitions", "crds": "customresourcedefinitions",
	"deploy": "deployments", "ds": "daemonsets", "ep": "endpoints", "hpa": "horizontalpodautoscalers",
	"ing": "ingresses", "netpol": "networkpolicies", "no": "nodes", "ns": "namespaces", "pdb": "poddisruptionbudgets",
	"po": "pods", "pv": "persistentvolumes", "pvc": "persistentvolumeclaims", "rs": "replicasets",
	"sa": "serviceaccounts", "sc": "storageclasses", "sts": "statefulsets", "svc": "services",
}

// resolve finds the resource that a type's name stands for. The result's namespace is Unknown if it has namespaces.
func resolve(kinds snapshot.Kinds, written string) (workload.Access, bool) {
	name, group, _ := strings.Cut(strings.ToLower(written), ".")
	if long, isShort := shortNames[name]; isShort {
		name = long
	}

	// kubectl prefers the core group, which has the shortest name.
	byGroup := func(a, b schema.GroupKind) int {
		return cmp.Or(len(a.Group)-len(b.Group), cmp.Compare(a.Group, b.Group))
	}

	for _, kind := range slices.SortedFunc(maps.Keys(kinds), byGroup) {
		info := kinds[kind]
		hasName := name == info.Resource || name == strings.ToLower(kind.Kind)
		inGroup := strings.HasPrefix(kind.Group, group) || strings.HasSuffix(group, "."+kind.Group)
		if !hasName || !inGroup {
			continue
		}

		access := workload.Access{Group: kind.Group, Resource: info.Resource}
		if info.Namespaced {
			access.Namespace = Unknown
		}
		return access, true
	}
	return workload.Access{}, false
}
