package affected

import (
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// offer is something on one cluster that Applications may have in common: an API group, or a name in a namespace.
// It goes by spelling alone, so it may relate too many and thus cost time, but not too few.
type offer struct{ server, namespace, name string }

// anyNamespace is that of a cluster-scoped name, and groups that of API groups.
const anyNamespace, groups = "", "/"

// Related returns the IDs of some Applications, of those that use what these bring at either revision, of all
// that any of them needs, and of their parents.
func Related(surveys []*Survey, changed []string) map[string]bool {
	givers := map[offer][]string{}
	takers := map[offer][]string{}
	offers := map[string][]offer{}
	needs := map[string][]offer{}
	for _, v := range surveys {
		for id, app := range v.Apps {
			gives, takes := app.dealings()
			for o := range gives {
				givers[o] = append(givers[o], id)
				offers[id] = append(offers[id], o)
			}
			for o := range takes {
				takers[o] = append(takers[o], id)
				needs[id] = append(needs[id], o)
			}
		}
	}

	queue := slices.Clone(changed)
	taken := map[string]bool{}
	for _, id := range changed {
		for _, o := range offers[id] {
			queue = append(queue, takers[o]...)
		}
	}

	// A webhook or a CRD may be served by what has changed.
	for _, user := range slices.Compact(slices.Sorted(slices.Values(queue))) {
		for _, o := range offers[user] {
			if o.namespace == groups {
				queue = append(queue, takers[o]...)
			}
		}
	}

	for ; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !taken[id] {
			taken[id] = true
			for _, o := range needs[id] {
				queue = append(queue, givers[o]...)
				delete(givers, o)
			}

			for _, v := range surveys {
				if app := v.Apps[id]; app != nil && app.Parent != nil {
					queue = append(queue, app.Parent.ID())
				}
			}
		}
	}

	return taken
}

func (a *App) dealings() (gives, takes map[offer]bool) {
	gives = map[offer]bool{}
	takes = map[offer]bool{}
	server := a.Cluster.Server
	home := a.Spec.Destination.Namespace
	creates := a.Spec.SyncPolicy != nil && a.Spec.SyncPolicy.SyncOptions.HasOption("CreateNamespace=true")
	// One that makes its own namespace needs nobody for it, unless that is an object with settings.
	takes[offer{server, anyNamespace, home}], takes[offer{server, groups, "*"}] = true, true
	if creates {
		gives[offer{server, "made", home}] = true
	}

	for _, m := range manifest.PlaceOffline(a.Manifests(), home) {
		key := m.Key()
		if key.Group == "argoproj.io" && strings.HasPrefix(key.Kind, "App") {
			continue // a parent does not need its children
		}
		if key.Namespace != "" && (key.Namespace != home || !creates) {
			takes[offer{server, "made", key.Namespace}] = true
		}

		gives[offer{server, key.Namespace, key.Name}] = true
		takes[offer{server, groups, key.Group}] = true
		for _, group := range groupsServed(m.Object) {
			gives[offer{server, groups, group}] = true
		}

		// These hold for a whole namespace or cluster, without being named.
		if slices.Contains(
			[]string{"ResourceQuota", "LimitRange", "StorageClass", "IngressClass", "PersistentVolume"},
			key.Kind,
		) {
			gives[offer{server, key.Namespace, "every " + key.Kind}] = true
		}

		for _, kind := range unnamedNeeds(m.Object) {
			takes[offer{server, key.Namespace, "every " + kind}], takes[offer{server, anyNamespace, "every " + kind}] = true, true
		}

		object.Walk(m.Object.Object, func(at object.Path, value any) bool {
			if word, is := value.(string); is && word != "" && len(word) < 254 && !at.Under("metadata", "labels") {
				takes[offer{server, key.Namespace, word}], takes[offer{server, anyNamespace, word}] = true, true
				// An operator may make what a custom resource names.
				if strings.Contains(key.Group, ".") && !strings.HasSuffix(key.Group, ".k8s.io") &&
					strings.HasSuffix(strings.ToLower(at.Last()), "name") {
					gives[offer{server, key.Namespace, word}] = true
				}
			}

			if namespace, is := object.Fields("namespace").Get(value).(string); is {
				name, _ := object.Fields("name").Get(value).(string)
				takes[offer{server, namespace, name}] = true
			}
			return !key.IsCRD() || !at.Under("spec", "versions")
		})
	}

	return gives, takes
}

func unnamedNeeds(o *object.Object) []string {
	kinds := []string{"ResourceQuota", "LimitRange"}
	if object.KeyOf(o).Kind == "Ingress" {
		return append(kinds, "IngressClass")
	}

	object.Walk(o.Object, func(at object.Path, _ any) bool {
		if at.Last() == "storage" {
			kinds = append(kinds, "StorageClass", "PersistentVolume")
		}
		return !object.KeyOf(o).IsCRD()
	})
	return kinds
}

// groupsServed lists the API groups that a CRD or an APIService adds, or that a webhook or a policy intercepts.
func groupsServed(o *object.Object) (all []string) {
	switch key := object.KeyOf(o); {
	case key.IsCRD(), key.Kind == "APIService":
		return []string{object.String(o, "spec", "group")}
	case key.Group == "admissionregistration.k8s.io":
		object.Walk(o.Object, func(at object.Path, value any) bool {
			if group, is := value.(string); is && at.Last() == "apiGroups" {
				all = append(all, group)
			}
			return true
		})
	}
	return all
}
