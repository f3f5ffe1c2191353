package diagnose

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

// removal finds what an uninstall or an upgrade deletes although it should stay, and what it leaves.
func (s *scene) removal() {
	if s.Phase != delivery.Uninstall && s.Phase != delivery.Upgrade {
		return
	}

	for _, item := range s.Previous.Items {
		key := item.Key()
		now, rendered := s.Item(key)
		switch {
		case !s.Before.Has(key) || (item.Role != delivery.Ordinary && !item.FromCRDs()):
		case s.Phase == delivery.Upgrade && rendered && now.Role != delivery.Dropped:
			if s.gone(key) && (now.Role == delivery.Hook || now.Role == delivery.Idle) && key.Kind != "Job" &&
				!strings.Contains(deletePolicy(now), "hook-succeeded") {
				s.report(
					finding.KeptObjectLost,
					key.String(),
					now.Ref(),
					object.Fields("metadata", "annotations", "helm.sh/hook"),
					fmt.Sprintf(
						"%s has become a hook, so %s deletes it at the upgrade as an object that the release no longer has.",
						key,
						installer(s.Leg),
					),
					"Give the hook another name, or first release a version that marks the object helm.sh/resource-policy: keep.",
				)
			}
		case s.gone(key):
			s.lost(item)
		case s.Phase == delivery.Upgrade && !s.Halted() && !manifest.Kept(item.Object):
			s.leftBehind(s.now.Get(key), "the upgrade, although the chart no longer renders it")
		}
	}

	if s.Phase == delivery.Uninstall {
		for _, key := range s.now.Keys() {
			if o := s.now.Get(key); s.isLeftover(o) {
				s.leftBehind(o, "the uninstall")
			}
		}
	}
}

// gone reports whether an object is deleted, or will be once nothing holds it.
func (s *scene) gone(key object.Key) bool {
	return !s.now.Has(key) || s.now.Get(key).GetDeletionTimestamp() != nil
}

// precious objects hold what no render brings back.
func precious(key object.Key) bool {
	return key.IsSecret() || key.IsNamespace() || strings.HasPrefix(key.Kind, "PersistentVolume")
}

func (s *scene) lost(item delivery.Item) {
	key := item.Key()
	by := "prunes"
	if s.Phase == delivery.Uninstall {
		by = "deletes"
	}

	switch {
	case manifest.Kept(item.Object):
		f := s.report(
			finding.KeptObjectLost,
			key.GroupKind().String()+string(s.Phase),
			item.Ref(),
			object.Fields("metadata", "annotations", "helm.sh/resource-policy"),
			fmt.Sprintf(
				"%s is marked helm.sh/resource-policy: keep, but %s %s it at the %s.",
				item.Ref(),
				installer(s.Leg),
				by,
				s.Phase,
			),
			"Annotate it with argocd.argoproj.io/sync-options: Prune=false, in the version that still renders it.",
		)
		if s.Leg == delivery.Apply {
			f.Fix = "Keep it out of the files that kubectl deletes."
		}
		if !precious(key) && !key.IsCRD() {
			f.Severity = finding.Watch
		}
	case key.IsCRD() && item.FromCRDs():
		s.report(finding.KeptObjectLost, "crds", item.Ref(), nil,
			fmt.Sprintf("%s %s %s at the %s, and with it every resource of its kind. Helm never deletes what is in crds/.", installer(s.Leg), by, item.Ref(), s.Phase),
			"Deliver the CRDs apart from the rest.").Severity = finding.Watch
	case key.Kind == "PersistentVolumeClaim" && s.Phase == delivery.Upgrade:
		s.report(finding.KeptObjectLost, key.String(), item.Ref(), nil,
			fmt.Sprintf("The upgrade deletes %s, and its data, because the chart no longer renders it.", item.Ref()), "Keep its name, or move its data first.").Severity = finding.Watch
	}
}

// isLeftover leaves out what controllers keep, what goes with its owner, and what the chart asks to keep.
func (s *scene) isLeftover(o *object.Object) bool {
	key := object.KeyOf(o)
	kept := manifest.Kept(o) || assume.IsStandIn(o) || len(o.GetOwnerReferences()) > 0 || s.Baseline.Has(key) ||
		!s.Owns(key) ||
		s.now.Others[key]
	automatic := snapshot.IsAutomatic(o) ||
		(key.IsNamespace() && (key.Name == s.Namespace || o.GetDeletionTimestamp() != nil))
	return !kept && !automatic
}

func (s *scene) leftBehind(o *object.Object, after string) {
	ref := object.RefOf(o)
	f := s.report(
		finding.LeftBehind,
		ref.Kind+after,
		ref,
		nil,
		fmt.Sprintf("%s is still there after %s.", ref, after),
		finding.LeftBehind.Remedy,
	)
	if o.GetDeletionTimestamp() != nil {
		f.Severity = finding.Watch
		f.Cause = ref.String()
		f.Message += fmt.Sprintf(" It is held by the finalizer %s.", list(o.GetFinalizers()))
	} else if strings.HasSuffix(ref.Kind, "WebhookConfiguration") || ref.Kind == "APIService" {
		f.Severity = finding.Watch
	} else if item, _ := s.Previous.Item(ref.Key()); s.Leg == delivery.Helm && item.Object != nil && item.RunsAt("pre-install", "post-install") && ref.Kind != "Job" && ref.Kind != "Pod" {
		f.Severity = finding.Watch
		f.Cause = "hooks"
		f.Message = f.Message + " It is a hook, and Helm deletes those only by their helm.sh/hook-delete-policy."
	}
}
