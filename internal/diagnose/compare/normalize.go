package compare

import (
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Normalization is a kind of difference that does not matter, and why.
type Normalization struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// subject is a difference together with what the two sides asked for.
type subject struct {
	Change
	key  object.Key
	live *object.Object
	// unasked is true if neither side's render sets the field.
	unasked bool
}

type normalizer struct {
	Normalization
	covers func(subject) bool
}

var normalizers = []normalizer{
	{Normalization{"server-metadata", "the API server gives each object its own UID, versions, times and field owners"},
		func(s subject) bool {
			return len(s.Path) > 1 && s.Path.Under("metadata") &&
				slices.Contains(
					[]string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"},
					s.Path[1].Field,
				)
		}},
	{Normalization{"status", "controllers write it; readiness is judged apart"},
		func(s subject) bool { return s.Path.Under("status") }},
	{
		Normalization{
			"helm-ownership",
			"Helm marks what it owns, and labels a namespace that it creates; no workload reads the marks",
		},
		func(s subject) bool {
			return s.annotation("meta.helm.sh/") ||
				(s.key.IsNamespace() && s.unasked && s.Path.Under("metadata", "labels", "name")) ||
				(s.Path.Under("metadata", "labels", "app.kubernetes.io/managed-by") && (s.A == "Helm" || s.B == "Helm"))
		},
	},
	{Normalization{"argocd-tracking", "Argo CD marks what it owns; no workload reads the mark"},
		func(s subject) bool {
			return s.annotation("argocd.argoproj.io/tracking-id") ||
				(s.key.IsNamespace() && s.unasked && s.annotation("argocd.argoproj.io/"))
		}},
	{Normalization{"last-applied", "client-side apply keeps its own copy of the object in an annotation"},
		func(s subject) bool { return s.annotation("kubectl.kubernetes.io/last-applied-configuration") }},
	{Normalization{"rollout-counter", "controllers count rollouts in an annotation"},
		func(s subject) bool {
			return s.annotation("deployment.kubernetes.io/revision") ||
				s.annotation("deprecated.daemonset.template.generation")
		}},
	{
		Normalization{
			"allocated-address",
			"each cluster allocates a Service's addresses and node ports, unless the chart names them",
		},
		func(s subject) bool {
			return s.key.Is("", "Service") && s.unasked && s.A != nil && s.B != nil && s.A != "None" && s.B != "None" &&
				slices.Contains([]string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}, s.Path.Last())
		},
	},
	{Normalization{"volume-binding", "each cluster binds a claim to a volume of its own"},
		func(s subject) bool {
			return strings.HasPrefix(s.key.Kind, "PersistentVolume") && s.unasked &&
				(s.Path.Under("spec", "volumeName") || s.Path.Under("spec", "claimRef") ||
					s.annotation("pv.kubernetes.io/") || s.annotation("volume.kubernetes.io/") || s.annotation("volume.beta.kubernetes.io/"))
		}},
	{Normalization{"job-identity", "the API server labels a Job and its pods with the Job's UID"},
		func(s subject) bool {
			return s.key.Is("batch", "Job") && strings.HasSuffix(s.Path.Last(), "controller-uid")
		}},
	{
		Normalization{
			"defaulted-labels",
			"a Job or ReplicationController without labels gets its pods', but under Helm it always has one",
		},
		func(s subject) bool {
			return (s.key.Is("batch", "Job") || s.key.Is("", "ReplicationController")) && s.unasked &&
				s.Path.Under("metadata", "labels")
		},
	},
	{
		Normalization{
			"pod-placement",
			"the scheduler picks a bare pod's node, and admission names its token volume at random",
		},
		func(s subject) bool {
			return s.key.Is("", "Pod") && s.unasked &&
				(s.Path.Under("spec", "nodeName") || s.Path.Under("spec", "volumes") ||
					strings.Contains(s.Path.String(), "volumeMounts") || strings.HasPrefix(s.Path.Last(), "topology.kubernetes.io/"))
		},
	},
	{Normalization{"service-account-token", "each cluster signs a token Secret with its own key"},
		func(s subject) bool {
			return s.key.IsSecret() && s.unasked &&
				object.String(s.live, "type") == "kubernetes.io/service-account-token"
		}},
	{Normalization{"empty-is-absent", "an empty list, or empty labels or annotations, mean the same as none"},
		func(s subject) bool {
			fields, isMap := s.Either().(map[string]any)
			items, isList := s.Either().([]any)
			return (s.A == nil || s.B == nil) &&
				((isList && len(items) == 0) || (isMap && len(fields) == 0 && (s.Path.Last() == "labels" || s.Path.Last() == "annotations")))
		}},
	{Normalization{"stand-in", "rehearse marks a resource that it takes as healthy"},
		func(s subject) bool { return s.annotation("rehearse.invalid/") }},
}

// Generated is the normalization for values that a template makes anew at each render.
var Generated = Normalization{
	"generated-value",
	"a random value, a certificate or a time differs between any two installs; the resync phase judges it",
}

// atRunTime is the normalization for a real cluster.
var atRunTime = Normalization{
	"written-at-run-time",
	"no render sets the field, so a container or a webhook has, and each does so in its own time",
}

func (s subject) annotation(prefix string) bool {
	return len(s.Path) == 3 && s.Path.Under("metadata", "annotations") && strings.HasPrefix(s.Path[2].Field, prefix)
}

// Meaningful lists the differences between two live objects that no normalization covers, and the
// normalizations that were used. rendered are the manifests that asked for the objects.
func Meaningful(a, b *object.Object, rendered ...*object.Object) (changes []Change, used []Normalization) {
	for _, change := range Diff(a, b) {
		s := subject{Change: change, key: object.KeyOf(a), live: a, unasked: Unasked(change.Path, rendered...)}
		if i := slices.IndexFunc(normalizers, func(n normalizer) bool { return n.covers(s) }); i >= 0 {
			used = append(used, normalizers[i].Normalization)
		} else {
			changes = append(changes, change)
		}
	}
	return changes, used
}

// Unasked reports whether none of the manifests sets a field.
func Unasked(path object.Path, rendered ...*object.Object) bool {
	return !slices.ContainsFunc(rendered, func(o *object.Object) bool {
		value := path.Get(o.Object)
		return value != nil && value != "" && value != int64(0)
	})
}
