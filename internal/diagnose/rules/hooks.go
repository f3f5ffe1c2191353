package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What a leg does with hooks, where that is not what Helm would do.

var hookAnnotation = object.Fields("metadata", "annotations", "helm.sh/hook")

func eventsOf(item delivery.Item) string { return strings.Join(item.HelmEvents(), ",") }

func isInstallHook(item delivery.Item) bool { return item.RunsAt("pre-install", "post-install") }

func deletePolicy(item delivery.Item) string {
	return cmp.Or(
		object.String(item.Object, "metadata", "annotations", "argocd.argoproj.io/hook-delete-policy"),
		object.String(item.Object, "metadata", "annotations", "helm.sh/hook-delete-policy"),
		"before-hook-creation",
	)
}

func isDeletedOnSuccess(item delivery.Item) bool {
	return strings.Contains(deletePolicy(item), "hook-succeeded")
}

var HookDropped = define(Rule{
	ID:       "hook-dropped",
	Severity: finding.Note,
	Topic:    ordering,
	Meaning:  "The render for `apply` and `oci` leaves a hook out, so its work is not done there.",
	Remedy:   "Nothing, unless the release needs that work.",
	Check:    eachItemAt(delivery.Install, droppedHook),
})

func droppedHook(_ View, item delivery.Item) []Finding {
	if item.Role != delivery.Dropped {
		return nil
	}

	return []Finding{{
		Cause:   eventsOf(item),
		Object:  new(item.Ref()),
		Message: fmt.Sprintf("The render drops the %s hook %s.", eventsOf(item), item.Ref()),
	}}
}

var HookAsObject = define(Rule{
	ID:       "hook-as-object",
	Severity: finding.Note,
	Topic:    ordering,
	Meaning: "kubectl knows no hooks, and applies one at install like any object. That is a `note` for an install " +
		"hook, `watch` for a test, upgrade or rollback hook, and `blocked` for a delete hook.",
	Remedy: "Render with `--hooks install` or `--hooks none`.",
	Check:  eachItemAt(delivery.Install, hookAsObject),
})

func hookAsObject(v View, item delivery.Item) []Finding {
	switch item.Role {
	case delivery.HookAsObject:
		return []Finding{helmHookAsObject(v, item)}
	case delivery.Ordinary:
		return argoHookAsObject(v, item)
	}
	return nil
}

func helmHookAsObject(v View, item delivery.Item) Finding {
	f := Finding{
		Cause:  eventsOf(item),
		Object: new(item.Ref()),
		Path:   hookAnnotation,
		Message: fmt.Sprintf("%s applies the %s hook %s at install, as an ordinary object.",
			v.Leg.Installer(), eventsOf(item), item.Ref()),
		Fix: "Nothing, unless it must run in order or only once.",
	}
	if isInstallHook(item) {
		return f
	}

	f.Severity = finding.Watch
	f.Fix = "Keep only install hooks in the render."
	f.Paste = withFlags("--hooks", "install")

	if item.RunsAt("pre-delete", "post-delete") {
		f.Severity = finding.Blocked
		f.Message += " It is meant for the uninstall."
	}
	return f
}

// argoHookAsObject finds what Argo CD keeps for a deletion or a failure, and this installer creates at once.
func argoHookAsObject(v View, item delivery.Item) []Finding {
	phases, isHook := item.ArgoPhases()
	if !isHook || len(phases) == 0 || item.SyncedByArgo() || slices.Contains(phases, "Skip") {
		return nil
	}

	return []Finding{{
		Severity: finding.Blocked,
		Cause:    item.Key().String(),
		Object:   new(item.Ref()),
		Path:     object.Fields("metadata", "annotations"),
		Message: fmt.Sprintf("%s is a %s hook to Argo CD, but %s creates it at install, as an ordinary object.",
			item.Ref(), list(phases), v.Leg.Installer()),
		Fix: "Give it the matching helm.sh/hook annotation, in a document of its own.",
	}}
}

var HookRecreated = define(Rule{
	ID:       "hook-recreated",
	Severity: finding.Watch,
	Topic:    ordering,
	Meaning: "A claim, volume or namespace is a hook. By default a hook is deleted before it runs again, and Argo " +
		"CD runs install hooks at every sync.",
	Remedy: "Make it an ordinary object, or give it the delete policy `hook-failed`.",
	Check:  eachItemAt(delivery.Install, hookThatRunsAgain),
})

func hookThatRunsAgain(v View, item delivery.Item) []Finding {
	if item.Role != delivery.Hook || (!v.Leg.Reconciles() && !item.RunsAt("pre-upgrade", "post-upgrade")) {
		return nil
	}

	// Of two objects with one name, the one that counts.
	item, _ = v.Item(item.Key())
	return recreatedHook(v, item)
}

// recreatedHook finds a hook that holds data, and that is deleted before each time that it runs.
func recreatedHook(v View, item delivery.Item) []Finding {
	if item.Role != delivery.Hook || !isPrecious(item.Key()) || item.Key().IsSecret() {
		return nil
	}

	// Helm spells the policy with dashes, and Argo CD with capitals.
	policy := strings.ToLower(strings.ReplaceAll(deletePolicy(item), "-", ""))
	if !strings.Contains(policy, "beforehookcreation") {
		return nil
	}

	return []Finding{{
		Cause:  item.Key().String(),
		Object: new(item.Ref()),
		Path:   hookAnnotation,
		Message: fmt.Sprintf("%s is a %s hook with the delete policy before-hook-creation, "+
			"so %s deletes it, and all that it holds, at each later delivery.",
			item.Key(), cmp.Or(eventsOf(item), "sync"), v.Leg.Installer()),
	}}
}

var UnknownHook = define(Rule{
	ID:       "unknown-hook",
	Severity: finding.Watch,
	Topic:    ordering,
	Meaning: "An object names a hook event that Helm does not know, such as Helm 2's `crd-install` or a " +
		"misspelling, so no installer ever gets it.",
	Remedy: "Correct the event. A CRD belongs in `crds/`, without the annotation.",
})

// UnknownHooks finds the documents that Helm leaves out of every render, because it knows no such hook event. No
// installer ever gets them, so templated must come from an experiment.
func UnknownHooks(templated []manifest.Manifest, record *delivery.Record) (found []Finding) {
	for _, m := range manifest.Place(templated, record.Namespace, record.After.Kinds.Namespaced) {
		for _, event := range m.HelmEvents() {
			if slices.Contains(manifest.Events, event) {
				continue
			}

			found = append(found, UnknownHook.In(record, Finding{
				Cause:  event,
				Object: new(m.Ref()),
				Path:   hookAnnotation,
				Source: &finding.Source{File: m.File},
				Message: fmt.Sprintf(
					"%s is never created: Helm knows no hook event %q, and drops the object from every render.",
					m.Ref(), event),
			}))
		}
	}
	return found
}
