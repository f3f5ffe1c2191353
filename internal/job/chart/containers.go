package chart

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
)

// containerRun is the second part of a run with --containers: some of its legs once more, with real containers.
type containerRun struct {
	*rehearsal

	// standsFor has, for each leg that is played, the others that hold the same objects.
	standsFor map[legs.Name][]legs.Name
	// twins has the embedded step of each step that is played.
	twins map[*step]*step
	// tested holds the embedded run's assumptions, as far as the containers have had a say.
	tested map[object.Key]delivery.Assumption
}

// runContainers plays with containers each leg that no other stands for, unless the run is blocked already.
func (r *rehearsal) runContainers(ctx context.Context) error {
	standsFor := r.groupLegs()
	if r.verdict.Result == finding.ResultBlocked || len(standsFor) == 0 {
		return nil
	}

	request := *r.request
	request.Target = request.ForContainers()
	request.Legs = legs.Where(func(leg legs.Name) bool { return standsFor[leg] != nil })

	c := &containerRun{
		rehearsal: &rehearsal{request: &request, pool: r.pool, board: r.board, secrets: r.secrets, in: r.in},
		standsFor: standsFor,
		twins:     map[*step]*step{},
		tested:    map[object.Key]delivery.Assumption{},
	}
	r.containers = c

	c.planAfter(r.tracks)
	if err := c.playAll(ctx); err != nil {
		return err
	}

	r.weigh(append(c.check(), c.testAssumptions()...))
	c.verdict = r.verdict
	return nil
}

// groupLegs gives each leg to the first one that starts the same containers. A leg without a render starts none.
func (r *rehearsal) groupLegs() map[legs.Name][]legs.Name {
	standsFor := map[legs.Name][]legs.Name{}
	var played []legs.Name

	for _, install := range r.recordsOf(delivery.Install) {
		if install.RenderError != "" {
			continue
		}

		leg := install.Leg
		if i := slices.IndexFunc(played, func(first legs.Name) bool { return r.covers(first, leg) }); i >= 0 {
			standsFor[played[i]] = append(standsFor[played[i]], leg)
			continue
		}

		played = append(played, leg)
		standsFor[leg] = []legs.Name{}
	}
	return standsFor
}

// covers reports whether one leg holds the same objects as a later one, and runs each pod that the later runs as a
// hook.
func (r *rehearsal) covers(first, later legs.Name) bool {
	differs := func(pair compare.Pair) bool { return pair.A.Leg == first && pair.B.Leg == later && !pair.Agree() }
	if slices.ContainsFunc(r.pairs, differs) {
		return false
	}

	hooks := r.hookPodsOf(first)
	return !slices.ContainsFunc(r.hookPodsOf(later), func(hook string) bool { return !slices.Contains(hooks, hook) })
}

// hookPodsOf names the hooks with pods that a leg runs in any phase. Each goes by its template, as its name may be
// random.
func (r *rehearsal) hookPodsOf(leg legs.Name) (names []string) {
	for _, s := range r.played() {
		if s.by == leg && !s.isBase {
			for _, item := range hooksWithPods(s.record) {
				names = append(names, item.Key().Kind+" "+cmp.Or(item.File, item.Key().Name))
			}
		}
	}
	return names
}

func hooksWithPods(record *delivery.Record) (hooks []delivery.Item) {
	for _, item := range record.Items {
		if item.Delivered() && item.Role != delivery.Ordinary && workload.TemplateOf(item.Object) != nil {
			hooks = append(hooks, item)
		}
	}
	return hooks
}

// planAfter repeats the embedded tracks of the legs that are played, without a resync that starts no pod.
func (c *containerRun) planAfter(embedded []*track) {
	for _, original := range embedded {
		if !slices.Contains(c.request.Legs, original.leg) {
			continue
		}

		t := &track{leg: original.leg, name: original.name, where: " on " + string(c.request.Cluster)}
		for _, twin := range original.steps {
			if twin.phase == delivery.Resync && twin.record != nil && !startsPods(twin.record) {
				continue
			}

			s := &step{by: twin.by, phase: twin.phase, subject: twin.subject, isBase: twin.isBase}
			c.twins[s] = twin
			t.steps = append(t.steps, s)
		}
		c.tracks = append(c.tracks, t)
	}
}

func startsPods(record *delivery.Record) bool {
	isNew := func(pod *object.Object) bool {
		before := record.Before.Get(object.KeyOf(pod))
		return before == nil || before.GetUID() != pod.GetUID()
	}
	return len(hooksWithPods(record)) > 0 || slices.ContainsFunc(record.After.List("", "Pod"), isNew)
}

// check runs the rules on each step. What a container does in one leg, it does in those that the leg stands for.
func (c *containerRun) check() (found []finding.Finding) {
	for _, t := range c.tracks {
		for _, s := range t.steps {
			s.found = c.checkStep(t, s)
			for i, f := range s.found {
				if rules.IsOfContainers(f) {
					s.found[i].Legs = append([]legs.Name{t.leg}, c.standsFor[t.leg]...)
				}
			}
			found = append(found, s.found...)
		}
		found = append(found, t.leftoverFindings()...)
	}
	return found
}

// testAssumptions holds each assumption against the phase in which it was first made. One refutation decides.
func (c *containerRun) testAssumptions() (found []finding.Finding) {
	weights := []delivery.AssumptionOutcome{"", delivery.Untested, delivery.Confirmed, delivery.Refuted}

	for _, s := range c.played() {
		embedded := c.twins[s].record
		if embedded == nil || len(embedded.Assumptions) == 0 {
			continue
		}

		pair := compare.Legs(s.record, embedded, generatedIn(s.subject.Lab, s.record, embedded))
		trial := rules.Trial{Real: s.record, Differing: pair.Differing}

		for _, assumed := range embedded.Assumptions {
			if embedded.Previous != nil && slices.Contains(embedded.Previous.Assumptions, assumed) {
				continue
			}

			tested, refuted := trial.Test(assumed)
			for _, f := range refuted {
				f.Legs = append(f.Legs, c.standsFor[s.by]...)
				found = append(found, f)
			}

			key := assumed.Object.Key()
			if slices.Index(weights, tested.Outcome) > slices.Index(weights, c.tested[key].Outcome) {
				c.tested[key] = tested
			}
		}
	}
	return found
}

// addTo completes the receipt of the embedded run.
func (c *containerRun) addTo(spec *receipt.ChartSpec) error {
	spec.Checks = run.MaskedChecks(c.checks(), c.secrets)
	spec.Containers = &receipt.Containers{
		Cluster:   c.request.Cluster,
		Legs:      map[legs.Name]receipt.LegResult{},
		StandsFor: c.standsFor,
	}
	for _, leg := range c.request.Legs {
		spec.Containers.Legs[leg] = c.recordLeg(leg)
	}

	for i, assumed := range spec.Assumptions {
		tested := c.tested[assumed.Object.Key()]
		spec.Assumptions[i].Outcome = cmp.Or(tested.Outcome, delivery.Untested)
		evidence := cmp.Or(tested.Evidence, "its leg or its phase was not played with containers")
		spec.Assumptions[i].Evidence = diagnose.Shorten(c.secrets.Text(evidence))
	}

	if !c.request.Artifacts {
		return nil
	}

	artifacts, err := c.artifacts()
	for _, artifact := range artifacts {
		artifact.Cluster = c.request.Cluster
		spec.Artifacts = append(spec.Artifacts, artifact)
	}
	return err
}

// gaps is what the containers have not shown.
func (c *containerRun) gaps() []string {
	gaps := append(c.request.NotCovered(c.checks()), c.skippedSteps()...)
	for _, leg := range c.request.Legs {
		for _, other := range c.standsFor[leg] {
			gaps = append(
				gaps,
				fmt.Sprintf("the %s leg holds the same objects as the %s leg, and so ran no container: "+
					"what its own order of delivery does to containers is not covered", other, leg),
			)
		}
	}
	return gaps
}
