package run

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// track is the phases that one leg plays on one cluster, in order.
type track struct {
	leg delivery.Leg
	// name is unique in a run.
	name  string
	steps []*step
	// doubtful is what it may have left on a real cluster.
	doubtful []object.Ref
}

// step is one phase, and what came of it.
type step struct {
	// by is the leg that delivers. It is not the track's when Helm installs what another leg takes over.
	by      delivery.Leg
	phase   delivery.Phase
	subject *subject
	// base is true for the install that only prepares an upgrade or a takeover. It is not judged.
	base bool

	record   *delivery.Record
	skipped  string
	timedOut bool
}

// plan gives the install, the upgrade and the takeover of each leg a cluster each, so that the install is
// judged on an untouched one whatever else is asked for.
func plan(request *Request, in *inputs) []*track {
	wants := func(phase delivery.Phase) bool { return slices.Contains(request.Phases, phase) }
	var main, others []*track
	for _, leg := range request.Legs {
		play := func(phase delivery.Phase, s *subject) *step { return &step{by: leg, phase: phase, subject: s} }
		life := &track{leg: leg, name: string(leg), steps: []*step{play(delivery.Install, in.chart)}}
		for _, phase := range []delivery.Phase{delivery.Resync, delivery.Uninstall} {
			if wants(phase) {
				life.steps = append(life.steps, play(phase, in.chart))
			}
		}

		main = append(main, life)
		if wants(delivery.Upgrade) {
			upgrade := &track{leg: leg, name: string(leg) + "-upgrade", steps: []*step{
				{by: leg, phase: delivery.Install, subject: in.from, base: true}, play(delivery.Upgrade, in.chart),
			}}
			if leg == delivery.Helm {
				upgrade.steps = append(upgrade.steps, play(delivery.Rollback, in.from))
			}
			others = append(others, upgrade)
		}

		if wants(delivery.Takeover) && leg != delivery.Helm {
			others = append(others, &track{leg: leg, name: string(leg) + "-takeover", steps: []*step{
				{
					by:      delivery.Helm,
					phase:   delivery.Install,
					subject: in.chart,
					base:    true,
				},
				play(delivery.Takeover, in.chart),
			}})
		}
	}

	return append(main, others...)
}

// label is the step's name in progress lines and timings.
func (s *step) label(t *track) string {
	if s.base {
		return "install for " + string(t.steps[1].phase)
	}
	return string(s.phase)
}
