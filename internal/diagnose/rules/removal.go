package rules

import (
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// What an uninstall or an upgrade deletes although it should stay, and what it leaves.

// earlierItems lists what the release had before an uninstall or an upgrade.
func earlierItems(v View) (items []delivery.Item) {
	if v.Phase != delivery.Uninstall && v.Phase != delivery.Upgrade {
		return nil
	}

	for _, item := range v.Previous.Items {
		if v.Before.Has(item.Key()) && (item.Role == delivery.Ordinary || item.FromCRDs()) {
			items = append(items, item)
		}
	}
	return items
}

// successor is the item that takes an earlier one's place in an upgrade.
func (v View) successor(key object.Key) (delivery.Item, bool) {
	item, rendered := v.Item(key)
	return item, rendered && v.Phase == delivery.Upgrade && item.Role != delivery.Dropped
}

var KeptObjectLost = define(Rule{
	ID:       "kept-object-lost",
	Severity: finding.Blocked,
	Topic:    dayTwo,
	Meaning: "An object marked `helm.sh/resource-policy: keep` is deleted by an installer that ignores the mark: " +
		"kubectl at uninstall, or Argo CD when it prunes. It is `watch` unless the object is a Secret, a volume or " +
		"its claim, a CRD or a namespace. The rule also covers what an upgrade deletes unasked: a claim, or an " +
		"object that has become a hook.",
	Remedy: "Add `argocd.argoproj.io/sync-options: Prune=false,Delete=false`, and keep the object out of the " +
		"files that kubectl deletes.",
	Check: each(earlierItems, lostObject),
})

func lostObject(v View, item delivery.Item) []Finding {
	key := item.Key()
	if !v.isGone(key) {
		return nil
	}
	if successor, has := v.successor(key); has {
		return becameHook(v, successor)
	}

	verb := "prunes"
	if v.Phase == delivery.Uninstall {
		verb = "deletes"
	}

	f := Finding{Severity: finding.Watch, Object: new(item.Ref())}
	switch {
	case manifest.Kept(item.Object):
		f.Cause = key.GroupKind().String() + string(v.Phase)
		f.Path = object.Fields("metadata", "annotations", "helm.sh/resource-policy")
		f.Message = fmt.Sprintf("%s is marked helm.sh/resource-policy: keep, but %s %s it at the %s.",
			item.Ref(), v.Leg.Installer(), verb, v.Phase)
		f.Fix = "Annotate it with argocd.argoproj.io/sync-options: Prune=false, in the version that still renders it."

		if !v.Leg.TracksObjects() {
			f.Fix = fmt.Sprintf("Keep it out of the files that %s deletes.", v.Leg.Installer())
		}
		if isPrecious(key) || key.IsCRD() {
			f.Severity = finding.Blocked
		}

	case key.IsCRD() && item.FromCRDs():
		f.Cause = "crds"
		f.Message = fmt.Sprintf("%s %s %s at the %s, and with it every resource of its kind. "+
			"Helm never deletes what is in crds/.", v.Leg.Installer(), verb, item.Ref(), v.Phase)
		f.Fix = "Deliver the CRDs apart from the rest."

	case key.Kind == "PersistentVolumeClaim" && v.Phase == delivery.Upgrade:
		f.Cause = key.String()
		f.Message = fmt.Sprintf(
			"The upgrade deletes %s, and its data, because the chart no longer renders it.",
			item.Ref(),
		)
		f.Fix = "Keep its name, or move its data first."

	default:
		return nil
	}
	return []Finding{f}
}

// becameHook finds an object that an upgrade has deleted because it is a hook now.
func becameHook(v View, item delivery.Item) []Finding {
	isHook := item.Role == delivery.Hook || item.Role == delivery.Idle
	if !isHook || item.Key().Kind == "Job" || isDeletedOnSuccess(item) {
		return nil
	}

	return []Finding{
		{
			Cause:  item.Key().String(),
			Object: new(item.Ref()),
			Path:   hookAnnotation,
			Message: fmt.Sprintf(
				"%s has become a hook, so %s deletes it at the upgrade as an object that the release no longer has.",
				item.Key(), v.Leg.Installer()),
			Fix: "Give the hook another name, or first release a version that marks the object helm.sh/resource-policy: keep.",
		},
	}
}

var LeftBehind = define(Rule{
	ID:       "left-behind",
	Severity: finding.Note,
	Topic:    dayTwo,
	Meaning: "An object is still there after the uninstall, or after an upgrade that no longer renders it. It is " +
		"`watch` if a finalizer holds it, if it is an install hook other than a Job or a pod, or if it is a webhook " +
		"or an APIService, which can break the cluster without its pods.",
	Remedy: "Delete it by hand, or give a hook a delete policy.",
	Check:  leftovers,
})

func leftovers(v View) (found []Finding) {
	if v.Phase != delivery.Uninstall {
		return each(earlierItems, notPruned)(v)
	}

	for _, key := range v.Now.Keys() {
		if o := v.Now.Get(key); isLeftover(v, o) {
			f := leftBehind(v, o, "the uninstall")
			f.Position = len(v.Previous.Items)
			found = append(found, f)
		}
	}
	return found
}

func notPruned(v View, item delivery.Item) []Finding {
	_, isStillRendered := v.successor(item.Key())
	if isStillRendered || v.isGone(item.Key()) || v.Halted() || manifest.Kept(item.Object) {
		return nil
	}
	return []Finding{leftBehind(v, v.Now.Get(item.Key()), "the upgrade, although the chart no longer renders it")}
}

// isLeftover leaves out what controllers keep, what goes with its owner, and what the chart asks to keep.
func isLeftover(v View, o *object.Object) bool {
	key := object.KeyOf(o)

	isAnothers := v.Baseline.Has(key) || !v.Owns(key) || v.Now.Others[key] || assume.IsStandIn(o)
	isAutomatic := snapshot.IsAutomatic(o) || len(o.GetOwnerReferences()) > 0
	isSpareNamespace := key.IsNamespace() && (key.Name == v.Namespace || o.GetDeletionTimestamp() != nil)
	return !isAnothers && !isAutomatic && !isSpareNamespace && !manifest.Kept(o)
}

func leftBehind(v View, o *object.Object, after string) Finding {
	ref := object.RefOf(o)
	f := Finding{
		Cause:   ref.Kind + after,
		Object:  &ref,
		Message: fmt.Sprintf("%s is still there after %s.", ref, after),
	}

	item, wasRendered := v.Previous.Item(ref.Key())
	isLastingHook := wasRendered && isInstallHook(item) && ref.Kind != "Job" && ref.Kind != "Pod"

	switch {
	case o.GetDeletionTimestamp() != nil:
		f.Severity = finding.Watch
		f.Cause = ref.String()
		f.Message += fmt.Sprintf(" It is held by the finalizer %s.", list(o.GetFinalizers()))

	case strings.HasSuffix(ref.Kind, "WebhookConfiguration") || ref.Kind == "APIService":
		f.Severity = finding.Watch

	case isLastingHook && v.Leg.KeepsRelease():
		f.Severity = finding.Watch
		f.Cause = "hooks"
		f.Message += " It is a hook, and Helm deletes those only by their helm.sh/hook-delete-policy."
	}
	return f
}
