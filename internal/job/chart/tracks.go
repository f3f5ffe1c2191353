package chart

import (
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

// track is the phases that one leg plays on one cluster, in order.
type track struct {
	leg legs.Name
	// name is unique in a run.
	name  string
	steps []*step
	// where follows the name of each step in progress lines and timings, if the run has two sorts of cluster.
	where string

	// leftovers is what it may have left on a real cluster.
	leftovers []object.Ref
}

// step is one phase, and what came of it.
type step struct {
	// by is the leg that delivers. It is not the track's when Helm installs what another leg takes over.
	by      legs.Name
	phase   delivery.Phase
	subject *subject
	// isBase is true for the install that only prepares an upgrade or a takeover. It is not judged.
	isBase bool

	// record is nil unless it was played to its end. skipped then says why not.
	record   *delivery.Record
	skipped  string
	timedOut bool
	// checked is what the rules have found as soon as it ended, if they were asked then.
	checked *[]finding.Finding
	// found is what it showed, before causes are merged.
	found []finding.Finding
}

// plan gives the install, the upgrade and the takeover of each leg a cluster each, so that the install is judged on
// an untouched one whatever else is asked for. The installs come first.
func plan(request *Request, in *inputs) []*track {
	var installs, others []*track

	for _, leg := range request.Legs {
		install := &track{leg: leg, name: string(leg)}
		install.add(delivery.Install, in.chart)
		for _, phase := range []delivery.Phase{delivery.Resync, delivery.Uninstall} {
			if request.wants(phase) {
				install.add(phase, in.chart)
			}
		}
		installs = append(installs, install)

		if request.wants(delivery.Upgrade) {
			upgrade := afterBase(leg, delivery.Upgrade, leg, in.from)
			upgrade.add(delivery.Upgrade, in.chart)
			if leg.KeepsRelease() {
				upgrade.add(delivery.Rollback, in.from)
			}
			others = append(others, upgrade)
		}

		if request.wants(delivery.Takeover) && leg.TakesOver() {
			takeover := afterBase(leg, delivery.Takeover, legs.Helm, in.chart)
			takeover.add(delivery.Takeover, in.chart)
			others = append(others, takeover)
		}
	}
	return append(installs, others...)
}

// afterBase starts the track of a phase with the install that prepares it.
func afterBase(leg legs.Name, phase delivery.Phase, installedBy legs.Name, base *subject) *track {
	install := &step{by: installedBy, phase: delivery.Install, subject: base, isBase: true}
	return &track{leg: leg, name: string(leg) + "-" + string(phase), steps: []*step{install}}
}

func (t *track) add(phase delivery.Phase, s *subject) {
	t.steps = append(t.steps, &step{by: t.leg, phase: phase, subject: s})
}

// length estimates how long the track takes, in steps of Helm. A step through Argo CD takes about three.
func (t *track) length() (length int) {
	for _, s := range t.steps {
		length++
		if s.by.Reconciles() {
			length += 2
		}
	}
	return length
}

// prepared is the phase that the track's base is installed for.
func (t *track) prepared() delivery.Phase { return t.steps[1].phase }

// label is a step's name in progress lines and timings.
func (t *track) label(s *step) string {
	if s.isBase {
		return "install for " + string(t.prepared())
	}
	return string(s.phase)
}

func (t *track) skipFrom(first int, why string) {
	for _, s := range t.steps[first:] {
		s.skipped = why
	}
}

func (t *track) timeOut() {
	if i := slices.IndexFunc(t.steps, func(s *step) bool { return s.record == nil }); i >= 0 {
		t.steps[i].timedOut = true
		t.skipFrom(i, run.ErrTimedOut.Error())
	}
}

func (t *track) leftoverFindings() []finding.Finding {
	if first := t.steps[0].record; first != nil {
		return rules.Leftovers(first, t.leftovers)
	}
	return nil
}
