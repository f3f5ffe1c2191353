package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// upgrade finds what an upgrade or a takeover leaves otherwise than the chart says.
func (s *scene) upgrade() {
	if s.Phase == delivery.Takeover && !s.Halted() {
		s.report(
			finding.HelmStillOwns,
			"",
			object.Ref{},
			nil,
			"After the takeover Helm's release record and field ownership remain: `helm uninstall` would still delete everything.",
			finding.HelmStillOwns.Remedy,
		)
	}

	if s.Phase != delivery.Upgrade {
		return
	}

	for _, item := range s.Items {
		live := s.now.Get(item.Key())
		switch {
		case item.FromCRDs() && item.Role == delivery.Ignored:
			s.staleCRD(item)
		case item.Role == delivery.Ordinary && !s.Halted() && !slices.Contains(s.now.Kinds[item.Key().GroupKind()].Versions, item.Object.GroupVersionKind().Version):
			s.missingKind(
				delivery.Refusal{Object: item.Ref()},
				nil,
			) // its CRD has changed under it, and the next sync will fail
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
			_, prose := c.Either().(string)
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

	s.report(
		finding.StaleCRD,
		"",
		item.Ref(),
		path,
		fmt.Sprintf("%s %s: Helm skips crds/ at an upgrade.", item.Ref(), what),
		finding.StaleCRD.Remedy,
	)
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
			f := s.report(
				finding.MergedWrongly,
				item.Key().String(),
				item.Ref(),
				path,
				fmt.Sprintf(
					"After the upgrade %s has the ports %s, but the chart asks for %s. Client-side apply merges ports by number alone.",
					item.Ref(),
					list(held),
					list(asked),
				),
				"Apply server-side.",
			)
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
		all = append(all, fmt.Sprintf("%v/%s", cmp.Or(field("port"), field("containerPort")), protocol))
	}

	slices.Sort(all)
	return slices.Compact(all)
}
