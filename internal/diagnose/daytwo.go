package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/compare"
	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/standin"
)

// upgrade finds what an upgrade or a takeover leaves otherwise than the chart says.
func (s *scene) upgrade() {
	if s.Phase == delivery.Takeover && !s.Halted() {
		s.report(finding.HelmStillOwns, "", object.Ref{}, nil,
			"After the takeover Helm's release record and field ownership remain: `helm uninstall` would still delete everything.", finding.HelmStillOwns.Remedy)
	}
	if s.Phase != delivery.Upgrade {
		return
	}
	for _, item := range s.Items {
		live := s.now.Get(item.Key())
		switch {
		case item.FromCRDs() && item.Role == delivery.Ignored:
			s.staleCRD(item)
		case item.Role == delivery.Ordinary && live != nil && !s.Halted() && !item.Key().IsCRD():
			s.mergedPorts(item, live)
		}
	}
}

func (s *scene) staleCRD(item delivery.Item) {
	what := "is new in this version, and never installed"
	var path object.Path
	if earlier, known := s.Previous.Item(item.Key()); known {
		changes := slices.DeleteFunc(compare.Diff(earlier.Object, item.Object), func(c compare.Change) bool {
			_, prose := either(c).(string)
			return !c.Path.Under("spec") || (prose && c.Path.Last() == "description")
		})
		if len(changes) == 0 {
			// Only prose differs. The note takes the place of a difference between legs.
			if len(compare.Diff(earlier.Object, item.Object)) > 0 {
				s.report(finding.StaleCRD, "prose", item.Ref(), nil, fmt.Sprintf("%s keeps its old labels and descriptions: Helm skips crds/ at an upgrade.", item.Ref()),
					"Nothing.").Severity = finding.Note
			}
			return
		}
		path = changes[0].Path
		what = fmt.Sprintf("keeps its old schema, without the change to %s", shortSchemaPath(path))
	} else if s.now.Has(item.Key()) {
		return
	}
	s.report(finding.StaleCRD, "", item.Ref(), path, fmt.Sprintf("%s %s: Helm skips crds/ at an upgrade.", item.Ref(), what), finding.StaleCRD.Remedy)
}

func either(c compare.Change) any {
	if c.A != nil {
		return c.A
	}
	return c.B
}

// shortSchemaPath names the field that a place in a CRD's schema describes.
func shortSchemaPath(path object.Path) string {
	var fields []string
	for i, step := range path {
		if i > 0 && path[i-1].Field == "properties" {
			fields = append(fields, step.Field)
		}
	}
	if len(fields) == 0 {
		return path.String()
	}
	return strings.Join(fields, ".")
}

func (s *scene) mergedPorts(item delivery.Item, live *object.Object) {
	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		if _, isList := value.([]any); !isList || path.Last() != "ports" || s.now.Kinds[item.Key().GroupKind()].Custom {
			return true
		}
		if asked, held := ports(value), ports(path.Get(live.Object)); !slices.Equal(asked, held) {
			f := s.report(finding.MergedWrongly, item.Key().String(), item.Ref(), path,
				fmt.Sprintf("After the upgrade %s has the ports %s, but the chart asks for %s. Client-side apply merges ports by number alone.", item.Ref(), list(held), list(asked)),
				"Apply server-side.")
			if s.Leg == delivery.ArgoCD {
				f.Paste = &finding.Paste{Flags: []string{"--sync-option", "ServerSideApply=true"}}
			}
		}
		return false
	})
}

func ports(value any) []string {
	items, _ := value.([]any)
	var all []string
	for _, item := range items {
		field := func(name string) any { return object.Fields(name).Get(item) }
		protocol, _ := field("protocol").(string)
		if protocol == "" {
			protocol = "TCP"
		}
		all = append(all, fmt.Sprintf("%v/%s", either(compare.Change{A: field("port"), B: field("containerPort")}), protocol))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// removal finds what an uninstall or an upgrade deletes although it should stay, and what it leaves.
func (s *scene) removal() {
	if s.Phase != delivery.Uninstall && s.Phase != delivery.Upgrade {
		return
	}
	for _, item := range s.Previous.Items {
		key := item.Key()
		if now, rendered := s.Item(key); !s.Before.Has(key) || (item.Role != delivery.Ordinary && !item.FromCRDs()) || (s.Phase == delivery.Upgrade && rendered && now.Role != delivery.Dropped) {
			continue
		}
		if live := s.now.Get(key); live == nil || live.GetDeletionTimestamp() != nil {
			s.lost(item)
		} else if s.Phase == delivery.Upgrade && !s.Halted() && !manifest.Kept(item.Object) {
			s.leftBehind(live, "the upgrade, although the chart no longer renders it")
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

func (s *scene) lost(item delivery.Item) {
	key := item.Key()
	precious := key.IsSecret() || key.IsNamespace() || strings.HasPrefix(key.Kind, "PersistentVolume")
	by := map[bool]string{true: "deletes", false: "prunes"}[s.Phase == delivery.Uninstall]
	switch {
	case manifest.Kept(item.Object):
		f := s.report(finding.KeptObjectLost, key.GroupKind().String()+string(s.Phase), item.Ref(), object.Fields("metadata", "annotations", "helm.sh/resource-policy"),
			fmt.Sprintf("%s is marked helm.sh/resource-policy: keep, but %s %s it at the %s.", item.Ref(), installer(s.Leg), by, s.Phase),
			"Annotate it with argocd.argoproj.io/sync-options: Prune=false, in the version that still renders it.")
		if s.Leg == delivery.Apply {
			f.Fix = "Keep it out of the files that kubectl deletes."
		}
		if !precious && !key.IsCRD() {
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
	kept := manifest.Kept(o) || standin.IsStandIn(o) || len(o.GetOwnerReferences()) > 0 || s.Baseline.Has(key)
	automatic := key.Kind == "Event" || key.Kind == "PersistentVolume" || key.Name == "kube-root-ca.crt" || (key.Kind == "ServiceAccount" && key.Name == "default") ||
		(key.IsNamespace() && (key.Name == s.Namespace || o.GetDeletionTimestamp() != nil)) || (key.Kind == "APIService" && !object.Has(o, "spec", "service"))
	return !kept && !automatic
}

func (s *scene) leftBehind(o *object.Object, after string) {
	ref := object.RefOf(o)
	f := s.report(finding.LeftBehind, ref.Kind+after, ref, nil, fmt.Sprintf("%s is still there after %s.", ref, after), finding.LeftBehind.Remedy)
	if o.GetDeletionTimestamp() != nil {
		f.Severity, f.Cause = finding.Watch, ref.String()
		f.Message += fmt.Sprintf(" It is held by the finalizer %s.", list(o.GetFinalizers()))
	} else if strings.HasSuffix(ref.Kind, "WebhookConfiguration") || ref.Kind == "APIService" {
		f.Severity = finding.Watch
	}
}
