package walk

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// phaseRun is one phase, played for a whole set.
type phaseRun struct {
	phase delivery.Phase
	plan  *plan
	// isBase is true for a phase that only prepares the upgrade to the head.
	isBase bool
	// excuses is true for a phase of the base under its own settings. Its findings are the old ones.
	excuses bool
	appRuns []*appRun
	// before and after are the clusters at the start and the end of the phase. after is nil if it did not end.
	before, after map[*destination]*snapshot.Snapshot
	assumptions   []delivery.Assumption
	checks        []delivery.Check
	// generation rises whenever something makes progress. An Application gets at most one attempt in each.
	generation int
	// steps counts the groups of Applications that have started.
	steps int
	// isAwaited reports whether the next wave waits for an Application.
	isAwaited func(*app) bool
	// found are the phase's findings, before those with one cause are merged.
	found []finding.Finding
}

// The values of phaseRun.isBase.
const (
	ofBase = true
	ofHead = false
)

// appRun is one Application in one phase.
type appRun struct {
	*app
	// member is nil until the Application has started. It stays nil for one that is not rehearsed.
	member *argocd.Member
	record *delivery.Record
	// origins holds, for each object, the index of the source that rendered it.
	origins map[object.Key]int
	// interim is the record as it was at the end of the Application's wave.
	interim *delivery.Record
	// stuckStatus is the status that the Application had before the walk went past its stuck sync.
	stuckStatus *delivery.Reconciler

	// step is the number of the group in which the Application started, counted from 1.
	step int
	// observedGeneration is the phase's generation at the Application's last attempt.
	observedGeneration int
	// bestProgress is the highest progress that the member has reported in this phase.
	bestProgress int
	removed      bool
}

func (ar *appRun) hasStarted() bool { return ar.step > 0 }

func (ar *appRun) isHalted() bool { return ar.record != nil && ar.record.Halted() }

// isDelivered reports whether the phase has delivered the Application, and not deleted it.
func (ar *appRun) isDelivered() bool { return ar.record != nil && !ar.removed }

// status is what Argo CD would show if the walk had not gone past a stuck sync.
func (ar *appRun) status() *delivery.Reconciler { return cmp.Or(ar.stuckStatus, ar.record.Reconciler) }

// find returns the first run that matches, or nil.
func (pr *phaseRun) find(matches func(*appRun) bool) *appRun {
	if i := slices.IndexFunc(pr.appRuns, matches); i >= 0 {
		return pr.appRuns[i]
	}
	return nil
}

// filter returns the runs that match, in a new slice.
func (pr *phaseRun) filter(matches func(*appRun) bool) (matching []*appRun) {
	for _, ar := range pr.appRuns {
		if matches(ar) {
			matching = append(matching, ar)
		}
	}
	return matching
}

func (pr *phaseRun) firstHalted() *appRun { return pr.find((*appRun).isHalted) }

func (pr *phaseRun) runOf(a *app) *appRun {
	return pr.find(func(ar *appRun) bool { return ar.app == a })
}

// destinations lists the clusters at the end of the phase, by name.
func (pr *phaseRun) destinations() []*destination {
	byName := func(x, y *destination) int { return strings.Compare(x.Name, y.Name) }
	return slices.SortedFunc(maps.Keys(pr.after), byName)
}

// progressLine names the phase in the progress output.
func (pr *phaseRun) progressLine() string {
	if pr.isBase {
		return "base"
	}
	return string(pr.phase)
}

// install plays a plan in an environment that nothing has touched.
func (env *environment) install(ctx context.Context, p *plan) (*phaseRun, error) {
	if err := env.expectKinds(ctx, p); err != nil {
		return nil, err
	}
	return env.playPhase(ctx, delivery.Install, p, ofHead)
}

// playPhase brings the environment to a plan. It goes on when an Application is stuck, so that every cause shows.
func (env *environment) playPhase(ctx context.Context, phase delivery.Phase, p *plan, isBase bool) (*phaseRun, error) {
	pr := &phaseRun{phase: phase, plan: p, isBase: isBase, isAwaited: env.awaits}
	pr.excuses = isBase && env.isAsAtBase(env.settings)
	env.phaseRuns = append(env.phaseRuns, pr)
	if err := env.beginPhase(ctx, pr); err != nil {
		return nil, err
	}

	for wave := pr.nextWave(); len(wave) > 0; wave = pr.nextWave() {
		err := env.board.Do(pr.progressLine(), pr.waveTitle(wave), func() error { return env.playWave(ctx, pr, wave) })
		if err != nil {
			return nil, err
		}
	}

	if err := env.removeDropped(ctx, pr); err != nil {
		return nil, err
	}
	if err := env.finishSyncs(ctx, pr, withParents); err != nil {
		return nil, err
	}
	if err := env.runChecks(ctx, pr); err != nil {
		return nil, err
	}

	return pr, env.endPhase(ctx, pr)
}

// beginPhase chooses the Applications that take part, and prepares the clusters and the hub.
func (env *environment) beginPhase(ctx context.Context, pr *phaseRun) (err error) {
	for _, a := range pr.plan.apps {
		if env.takesPart(a, pr.phase) {
			pr.appRuns = append(pr.appRuns, &appRun{app: a})
		}
	}

	if pr.before, err = env.snapshots(ctx); err != nil {
		return err
	}

	for d, now := range pr.before {
		d.stage.Begin(pr.phase, env.Checks.In(pr.phase, pr.isBase), "")
		if err := d.stage.ExpireJobs(ctx, now); err != nil {
			return err
		}
	}

	if pr.phase == delivery.Resync || pr.phase == delivery.Uninstall {
		return nil
	}
	_, err = argo.ProjectsCall.Do(ctx, env.hub.Process, env.projectsInHub(pr.plan))
	return err
}

// takesPart reports whether an Application is played in a phase. One that a change only needs is put in place by the
// install, and then left alone, unless it has children to deliver.
func (env *environment) takesPart(a *app, phase delivery.Phase) bool {
	isLeftAlone := env.change.onlyNeeds(a.Node) && env.existing[a.ID()] != nil
	if phase == delivery.Resync {
		return !isLeftAlone && env.canResync(a)
	}
	return !isLeftAlone || len(a.Children) > 0
}

// canResync reports whether an Application exists and has finished its last sync.
func (env *environment) canResync(a *app) bool {
	existing := env.existing[a.ID()]
	return existing != nil && !existing.record.Halted()
}

// runChecks runs the checks that the user has asked for, once on each cluster. Their results for a base are not kept.
func (env *environment) runChecks(ctx context.Context, pr *phaseRun) error {
	for _, server := range slices.Sorted(maps.Keys(env.destinations)) {
		d := env.destinations[server]

		var records []*delivery.Record
		for _, ar := range pr.appRuns {
			if ar.destination == d && ar.isDelivered() {
				records = append(records, ar.record)
			}
		}
		if len(records) == 0 {
			continue
		}

		checks, err := d.stage.Check(ctx, records...)
		if err != nil {
			return err
		}
		if pr.isBase {
			continue
		}

		for i := range checks {
			checks[i].Destination = d.Name
		}
		pr.checks = append(pr.checks, checks...)
	}
	return nil
}

// endPhase completes the records with the final state of the clusters.
func (env *environment) endPhase(ctx context.Context, pr *phaseRun) error {
	after, err := env.snapshots(ctx)
	if err != nil {
		return err
	}

	for _, ar := range pr.appRuns {
		if ar.record != nil {
			ar.record.After = after[ar.destination]
			ar.origins = ar.member.Origins
		}
	}

	for d, now := range after {
		pr.assumptions = append(pr.assumptions, d.stage.Assumptions(now)...)
	}

	pr.after = after
	return nil
}
