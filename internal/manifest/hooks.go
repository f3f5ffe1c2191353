package manifest

import (
	"slices"
	"strconv"
	"strings"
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
	"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete", "test", "test-success",
}

// HelmEvents lists the events at which Helm runs the object as a hook.
func (m Manifest) HelmEvents() []string {
	if m.InList || m.FromCRDs() {
		return nil // Helm reads only the annotations of whole templated documents
	}
	return splitList(strings.ToLower(annotation(m.Object, "helm.sh/hook")))
}

// RunsAt reports whether Helm runs the object at one of the events.
func (m Manifest) RunsAt(events ...string) bool {
	return slices.ContainsFunc(m.HelmEvents(), func(event string) bool { return slices.Contains(events, event) })
}

var argoPhaseOf = map[string]string{
	"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
	"pre-delete": "PreDelete", "post-delete": "PostDelete",
}

// ArgoPhases lists the phases in which Argo CD runs the object, and whether it takes it for a hook at all.
// It cannot tell an install from an upgrade, and it never runs tests or rollback hooks.
func (m Manifest) ArgoPhases() (phases []string, hook bool) {
	if own := splitList(annotation(m.Object, "argocd.argoproj.io/hook")); len(own) > 0 {
		return own, true
	}
	events := splitList(annotation(m.Object, "helm.sh/hook"))
	for _, event := range events {
		if phase := argoPhaseOf[event]; phase != "" && !slices.Contains(phases, phase) {
			phases = append(phases, phase)
		}
	}
	return phases, len(events) > 0 && !slices.Equal(events, []string{"crd-install"})
}

// SyncedByArgo reports whether Argo CD runs the hook in a sync that succeeds.
func (m Manifest) SyncedByArgo() bool {
	phases, _ := m.ArgoPhases()
	return slices.ContainsFunc(phases, func(phase string) bool { return phase == "PreSync" || phase == "Sync" || phase == "PostSync" })
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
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
