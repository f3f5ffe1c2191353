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

// normalizer is a normalization, and the test for the differences that it covers.
type normalizer struct {
	name, why string
	covers    func(subject) bool
}

// normalizers are tried in order, and the first that covers a difference is reported.
var normalizers = []normalizer{
	{
		name:   "server-metadata",
		why:    "the API server gives each object its own UID, versions, times and field owners",
		covers: isServerMetadata,
	},
	{
		name:   "status",
		why:    "controllers write it; readiness is judged apart",
		covers: func(s subject) bool { return s.Path.Under("status") },
	},
	{
		name:   "helm-ownership",
		why:    "Helm marks what it owns, and labels a namespace that it creates; no workload reads the marks",
		covers: isHelmOwnership,
	},
	{
		name:   "argocd-tracking",
		why:    "Argo CD marks what it owns; no workload reads the mark",
		covers: isArgoCDTracking,
	},
	{
		name:   "flux-ownership",
		why:    "Flux labels what it owns; no workload reads the labels",
		covers: isFluxOwnership,
	},
	{
		name:   "last-applied",
		why:    "client-side apply keeps its own copy of the object in an annotation",
		covers: func(s subject) bool { return s.annotation("kubectl.kubernetes.io/last-applied-configuration") },
	},
	{
		name:   "rollout-counter",
		why:    "controllers count rollouts in an annotation",
		covers: isRolloutCounter,
	},
	{
		name:   "allocated-address",
		why:    "each cluster allocates a Service's addresses and node ports, unless the chart names them",
		covers: isAllocatedAddress,
	},
	{
		name:   "volume-binding",
		why:    "each cluster binds a claim to a volume of its own",
		covers: isVolumeBinding,
	},
	{
		name:   "job-identity",
		why:    "the API server labels a Job and its pods with the Job's UID",
		covers: isJobIdentity,
	},
	{
		name:   "defaulted-labels",
		why:    "a Job or ReplicationController without labels gets its pods', but under Helm it always has one",
		covers: isDefaultedLabel,
	},
	{
		name:   "pod-placement",
		why:    "the scheduler picks a bare pod's node, and admission names its token volume at random",
		covers: isPodPlacement,
	},
	{
		name:   "service-account-token",
		why:    "each cluster signs a token Secret with its own key",
		covers: isServiceAccountToken,
	},
	{
		name:   "empty-is-absent",
		why:    "an empty list, or empty labels or annotations, mean the same as none",
		covers: isEmptyAgainstAbsent,
	},
	{
		name:   "stand-in",
		why:    "rehearse marks a resource that it takes as healthy",
		covers: func(s subject) bool { return s.annotation("rehearse.invalid/") },
	},
}

// Generated is the normalization for values that a template makes anew at each render.
var Generated = Normalization{
	"generated-value",
	"a random value, a certificate or a time differs between any two installs; the resync phase judges it",
}

// keptByLookup is the normalization for what a cluster has given an object, and a template writes back.
var keptByLookup = Normalization{
	"kept-by-lookup",
	"the template repeats the volume or the address that its own cluster has given the object",
}

// postRendered is the normalization for what the user has one leg change in the render.
var postRendered = Normalization{
	"post-rendered",
	"the HelmRelease's post-renderers or commonMetadata change it, and no other leg has those",
}

// lastLineBreak is the normalization for a side effect of Flux's post-renderer.
var lastLineBreak = Normalization{
	"last-line-break",
	"a template ends in a block of text without a line break, and only Helm without a post-renderer adds one",
}

// atRunTime is the normalization for fields that something running on a real cluster has written.
var atRunTime = Normalization{
	"written-at-run-time",
	"no render sets the field, so a container or a webhook has, and each does so in its own time",
}

func isServerMetadata(s subject) bool {
	fields := []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
	return len(s.Path) > 1 && s.Path.Under("metadata") && slices.Contains(fields, s.Path[1].Field)
}

func isHelmOwnership(s subject) bool {
	isNamespaceLabel := s.key.IsNamespace() && s.unasked && s.Path.Under("metadata", "labels", "name")
	isManagedBy := s.Path.Under("metadata", "labels", "app.kubernetes.io/managed-by")
	namesHelm := s.A == "Helm" || s.B == "Helm"
	return s.annotation("meta.helm.sh/") || isNamespaceLabel || (isManagedBy && namesHelm)
}

func isArgoCDTracking(s subject) bool {
	isNamespaceAnnotation := s.key.IsNamespace() && s.unasked && s.annotation("argocd.argoproj.io/")
	return s.annotation("argocd.argoproj.io/tracking-id") || isNamespaceAnnotation
}

func isFluxOwnership(s subject) bool {
	isLabel := len(s.Path) == 3 && s.Path.Under("metadata", "labels")
	return isLabel && strings.Contains(s.Path.Last(), ".toolkit.fluxcd.io/")
}

func isRolloutCounter(s subject) bool {
	return s.annotation("deployment.kubernetes.io/revision") || s.annotation("deprecated.daemonset.template.generation")
}

func isAllocatedAddress(s subject) bool {
	if !s.key.Is("", "Service") || !s.unasked {
		return false
	}

	inBoth := s.A != nil && s.B != nil
	isHeadless := s.A == "None" || s.B == "None"
	fields := []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}
	return inBoth && !isHeadless && slices.Contains(fields, s.Path.Last())
}

func isVolumeBinding(s subject) bool {
	if !strings.HasPrefix(s.key.Kind, "PersistentVolume") || !s.unasked {
		return false
	}

	return s.Path.Under("spec", "volumeName") ||
		s.Path.Under("spec", "claimRef") ||
		s.annotation("pv.kubernetes.io/") ||
		s.annotation("volume.kubernetes.io/") ||
		s.annotation("volume.beta.kubernetes.io/")
}

func isJobIdentity(s subject) bool {
	return s.key.Is("batch", "Job") && strings.HasSuffix(s.Path.Last(), "controller-uid")
}

func isDefaultedLabel(s subject) bool {
	inheritsPodLabels := s.key.Is("batch", "Job") || s.key.Is("", "ReplicationController")
	return inheritsPodLabels && s.unasked && s.Path.Under("metadata", "labels")
}

func isPodPlacement(s subject) bool {
	if !s.key.Is("", "Pod") || !s.unasked {
		return false
	}

	return s.Path.Under("spec", "nodeName") ||
		s.Path.Under("spec", "volumes") ||
		strings.Contains(s.Path.String(), "volumeMounts") ||
		strings.HasPrefix(s.Path.Last(), "topology.kubernetes.io/")
}

func isServiceAccountToken(s subject) bool {
	return s.key.IsSecret() && s.unasked && object.String(s.live, "type") == "kubernetes.io/service-account-token"
}

func isEmptyAgainstAbsent(s subject) bool {
	if s.A != nil && s.B != nil {
		return false
	}

	switch value := s.Either().(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		// Another empty map, such as emptyDir: {}, has a meaning.
		return len(value) == 0 && (s.Path.Last() == "labels" || s.Path.Last() == "annotations")
	}
	return false
}

// annotation reports whether the difference is in one of the object's annotations whose name has the prefix.
func (s subject) annotation(prefix string) bool {
	return len(s.Path) == 3 && s.Path.Under("metadata", "annotations") && strings.HasPrefix(s.Path[2].Field, prefix)
}

// Meaningful lists the differences between two live objects that no normalization covers, and the
// normalizations that were used. rendered are the manifests that asked for the objects.
func Meaningful(a, b *object.Object, rendered ...*object.Object) (changes []Change, used []Normalization) {
	for _, change := range Diff(a, b) {
		s := subject{Change: change, key: object.KeyOf(a), live: a, unasked: Unasked(change.Path, rendered...)}
		covers := func(n normalizer) bool { return n.covers(s) }
		if i := slices.IndexFunc(normalizers, covers); i >= 0 {
			used = append(used, Normalization{Name: normalizers[i].name, Why: normalizers[i].why})
		} else {
			changes = append(changes, change)
		}
	}
	return changes, used
}

// Unasked reports whether none of the manifests sets a field.
func Unasked(path object.Path, rendered ...*object.Object) bool {
	setsField := func(o *object.Object) bool {
		value := path.Get(o.Object)
		return value != nil && value != "" && value != int64(0)
	}
	return !slices.ContainsFunc(rendered, setsField)
}
