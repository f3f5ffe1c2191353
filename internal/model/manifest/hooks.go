package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// HookPolicy says which hooks a render for `apply` and `oci` keeps.
type HookPolicy string

// The hook policies.
const (
	InstallHooks HookPolicy = "install"
	AllHooks     HookPolicy = "all"
	NoHooks      HookPolicy = "none"
)

// HookPolicies lists them all.
var HookPolicies = []HookPolicy{InstallHooks, AllHooks, NoHooks}

// Keeps reports whether a render under the policy holds the object.
func (p HookPolicy) Keeps(m Manifest) bool {
	return len(m.HelmEvents()) == 0 || p == AllHooks || (p == InstallHooks && m.RunsAt("pre-install", "post-install"))
}

// Events are the hook events that Helm knows.
var Events = []string{
	"pre-install",
	"post-install",
	"pre-upgrade",
	"post-upgrade",
	"pre-rollback",
	"post-rollback",
	"pre-delete",
	"post-delete",
	"test",
	"test-success",
}

// HelmEvents lists the events at which Helm runs the object as a hook.
func (m Manifest) HelmEvents() []string {
	if _, marked := object.Map(m.Object, "metadata", "annotations")["helm.sh/hook"]; !marked || m.InList ||
		m.FromCRDs() {
		return nil // Helm reads only the annotations of whole templated documents
	}
	return splitList(strings.ToLower(annotation(m.Object, "helm.sh/hook")))
}

// RunsAt reports whether Helm runs the object at one of the events.
func (m Manifest) RunsAt(events ...string) bool {
	return slices.ContainsFunc(m.HelmEvents(), func(event string) bool { return slices.Contains(events, event) })
}

var argoPhases = []string{"PreSync", "Sync", "PostSync", "SyncFail", "Skip", "PreDelete", "PostDelete"}

var argoPhaseOf = map[string]string{
	"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
	"pre-delete": "PreDelete", "post-delete": "PostDelete",
}

// ArgoPhases lists the phases in which Argo CD runs the object, and whether it takes it for a hook at all.
// It cannot tell an install from an upgrade, and it never runs tests or rollback hooks.
func (m Manifest) ArgoPhases() (phases []string, hook bool) {
	marks := object.Map(m.Object, "metadata", "annotations")
	_, isOwn := marks["argocd.argoproj.io/hook"]
	_, isHelms := marks["helm.sh/hook"]
	phases = slices.DeleteFunc(
		splitList(annotation(m.Object, "argocd.argoproj.io/hook")),
		func(phase string) bool { return !slices.Contains(argoPhases, phase) },
	)
	// Its own phases take the place of Helm's events, but for those of a deletion.
	ownSync := slices.ContainsFunc(phases, func(phase string) bool { return !strings.HasSuffix(phase, "Delete") })
	for _, event := range splitList(annotation(m.Object, "helm.sh/hook")) {
		if phase := argoPhaseOf[event]; phase != "" && !slices.Contains(phases, phase) &&
			(!ownSync || strings.HasSuffix(phase, "Delete")) {
			phases = append(phases, phase)
		}
	}
	return phases, isOwn || (isHelms && annotation(m.Object, "helm.sh/hook") != "crd-install")
}

// SyncedByArgo reports whether Argo CD runs the hook in a sync that succeeds.
func (m Manifest) SyncedByArgo() bool {
	phases, _ := m.ArgoPhases()
	return slices.ContainsFunc(
		phases,
		func(phase string) bool { return phase == "PreSync" || phase == "Sync" || phase == "PostSync" },
	)
}

// splitList cuts only at commas, as Helm and Argo CD do. To Helm an empty piece is an event that it does not know.
func splitList(text string) []string {
	pieces := strings.Split(text, ",")
	for i := range pieces {
		pieces[i] = strings.TrimSpace(pieces[i])
	}
	return pieces
}

// Wave is the sync wave in which Argo CD applies the object.
func (m Manifest) Wave() int {
	for _, name := range []string{"argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"} {
		if wave, err := strconv.Atoi(annotation(m.Object, name)); err == nil {
			return wave
		}
	}
	return 0
}
