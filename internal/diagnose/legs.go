package diagnose

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// renderFailure explains a render that failed here, by the conditions under which it succeeds.
func (s *scene) renderFailure() {
	underHelm := manifest.Conditions{APIVersions: s.Before.Kinds.APIVersions(), Revision: 1, Cluster: s.Before}
	if s.Leg == delivery.Helm {
		underHelm.Cluster = nil
	}

	factors := s.lab.Differs(s.Conditions, underHelm, object.Key{}, nil)
	f := s.report(
		finding.RenderFails,
		renderPlace(s.RenderError),
		object.Ref{},
		nil,
		fmt.Sprintf(
			"The chart does not render: %s%s",
			sentence(s.RenderError),
			because(factors),
		),
		finding.RenderFails.Remedy,
	)
	if flags := apiVersionFlags(factors); len(flags) > 0 && (s.Leg == delivery.Apply || s.Leg == delivery.OCI) {
		f.Fix = "Tell the render what the cluster serves."
		f.Paste = &finding.Paste{Flags: flags}
	}

	f.Source = renderSource(s.RenderError)
}

func (s *scene) emptiness() {
	if s.Phase == delivery.Install && len(s.Items) == 0 && !s.Onlooker && !s.Halted() {
		s.report(
			finding.RendersNothing,
			"",
			object.Ref{},
			nil,
			"The chart renders no object.",
			finding.RendersNothing.Remedy,
		)
	}
}

// Differences lists how two legs' clusters differ, where no refusal or stall has already said why.
func Differences(pair compare.Pair, lab Lab) []finding.Finding {
	s := newScene(pair.A, pair.A.After, lab)
	report := func(ref object.Ref, message string, paths ...object.Path) {
		key := ref.Key()
		path := append(paths, nil)[0]
		if pair.A.Refused(key) || pair.B.Refused(key) {
			return
		}

		factors := lab.Differs(pair.A.Conditions, pair.B.Conditions, key, path)
		f := s.report(finding.LegsDiffer, key.String(), ref, path, message+because(factors), finding.LegsDiffer.Remedy)
		f.Legs = append(f.Legs, pair.B.Leg)
		f.Paths = paths
		if _, inA := pair.A.Item(key); !inA {
			f.Record = pair.B
		}

		if flags := apiVersionFlags(factors); len(flags) > 0 && len(factors) == 1 {
			f.Fix = "Tell the render what the cluster serves."
			f.Paste = &finding.Paste{Flags: flags}
		}
	}

	alone := func(refs []object.Ref, has, lacks *delivery.Record) {
		for _, ref := range refs {
			item, rendered := lacks.Item(ref.Key())
			switch {
			case rendered && item.Role == delivery.Ignored && lacks.Leg.ByArgoCD():
				report(
					ref,
					fmt.Sprintf(
						"%s exists after the %s leg, but Argo CD's resource.exclusions keep it from the %s leg.",
						ref,
						has.Leg,
						lacks.Leg,
					),
				)
			case lacks.RenderError == "" && (!rendered || !lacks.Halted()):
				report(
					ref,
					fmt.Sprintf("%s exists after the %s leg, but not after the %s leg.", ref, has.Leg, lacks.Leg),
				)
			}
		}
	}

	alone(pair.Missing, pair.A, pair.B)
	alone(pair.Extra, pair.B, pair.A)
	for _, difference := range pair.Differing {
		key := difference.Object.Key()
		changes := slices.DeleteFunc(
			slices.Clone(difference.Changes),
			func(c compare.Change) bool { return s.unsettled(pair, key, c.Path) },
		)
		if len(changes) == 0 {
			continue
		}
		first := changes[0]
		paths := compare.Paths(changes)
		report(difference.Object, fmt.Sprintf(
			"%s differs in %s: %s in the %s leg, %s in the %s leg.%s",
			key,
			first.Path,
			show(key, first.Path, first.A),
			pair.A.Leg,
			show(key, first.Path, first.B),
			pair.B.Leg,
			alsoIn(paths),
		), paths...)
	}

	return s.findings
}

// unsettled reports whether a field differs only because a leg stopped before it got there.
func (s *scene) unsettled(pair compare.Pair, key object.Key, path object.Path) bool {
	if !pair.A.Halted() && !pair.B.Halted() {
		return false
	}
	return pair.A.Phase != delivery.Install || (path.Overlaps(replicas) && s.autoscalerOf(key) != nil) ||
		path.Under("rules")
}
