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

// TestEvents are those of `helm test`.
var TestEvents = []string{"test", "test-success"}

// HelmEvents lists the events at which Helm runs the object as a hook.
func (m Manifest) HelmEvents() []string {
	_, marked := object.Map(m.Object, "metadata", "annotations")["helm.sh/hook"]
	if !marked || m.InList || m.FromCRDs() {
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

// ArgoPhases lists the phases in which Argo CD runs the object, and reports whether Argo CD treats it as a hook at
// all. Argo CD cannot tell an install from an upgrade, and it never runs tests or rollback hooks.
func (m Manifest) ArgoPhases() (phases []string, hook bool) {
	annotations := object.Map(m.Object, "metadata", "annotations")
	_, isArgoHook := annotations["argocd.argoproj.io/hook"]
	_, isHelmHook := annotations["helm.sh/hook"]
	helmEvents := annotation(m.Object, "helm.sh/hook")

	isUnknown := func(phase string) bool { return !slices.Contains(argoPhases, phase) }
	phases = slices.DeleteFunc(splitList(annotation(m.Object, "argocd.argoproj.io/hook")), isUnknown)

	// Sync phases in Argo CD's own annotation take the place of Helm's events, except for the events of a deletion.
	isSyncPhase := func(phase string) bool { return !strings.HasSuffix(phase, "Delete") }
	hasOwnSyncPhase := slices.ContainsFunc(phases, isSyncPhase)
	for _, event := range splitList(helmEvents) {
		phase := argoPhaseOf[event]
		overridden := hasOwnSyncPhase && isSyncPhase(phase)
		if phase != "" && !overridden && !slices.Contains(phases, phase) {
			phases = append(phases, phase)
		}
	}

	return phases, isArgoHook || (isHelmHook && helmEvents != "crd-install")
}

// SyncedByArgo reports whether Argo CD runs the hook in a sync that succeeds.
func (m Manifest) SyncedByArgo() bool {
	phases, _ := m.ArgoPhases()
	runsOnSuccess := func(phase string) bool { return phase == "PreSync" || phase == "Sync" || phase == "PostSync" }
	return slices.ContainsFunc(phases, runsOnSuccess)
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
