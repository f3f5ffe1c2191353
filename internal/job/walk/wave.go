package walk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
)

// nextWave returns the Applications to start next. The children that a stuck parent has not delivered come first, and
// then the Applications that the user gave.
func (pr *phaseRun) nextWave() []*appRun {
	waiting := pr.filter(func(ar *appRun) bool { return !ar.hasStarted() })
	if pr.phase == delivery.Resync || len(waiting) == 0 {
		return waiting
	}

	first := waiting[0]
	parentHasStarted := func(ar *appRun) bool { return ar.parent != nil && pr.runOf(ar.parent).hasStarted() }
	if i := slices.IndexFunc(waiting, parentHasStarted); i >= 0 {
		first = waiting[i]
	}

	inWaves := pr.isAwaited(first.app)
	startsLater := func(ar *appRun) bool {
		return ar.parent != first.parent || (inWaves && ar.StartWave() != first.StartWave())
	}
	return slices.DeleteFunc(waiting, startsLater)
}

// awaits reports whether the next wave waits for an Application.
func (env *environment) awaits(a *app) bool {
	if a.parent == nil {
		return env.Order == Waves
	}
	return env.awaitsChildren && a.SetName() == ""
}

// waveTitle names a wave in the progress output.
func (pr *phaseRun) waveTitle(wave []*appRun) string {
	if pr.phase == delivery.Resync || !pr.isAwaited(wave[0].app) {
		return fmt.Sprintf("all %d", len(wave))
	}
	return fmt.Sprintf("wave %d (%d)", wave[0].StartWave(), len(wave))
}

func (env *environment) playWave(ctx context.Context, pr *phaseRun, wave []*appRun) error {
	if err := env.checkpoint(ctx, pr, nil); err != nil {
		return err
	}
	if err := env.startApps(ctx, pr, wave); err != nil {
		return err
	}
	return env.finishSyncs(ctx, pr, withoutParents)
}

// checkpoint keeps a copy of the records of a wave that has ended. If ancestor is not nil, it copies only the records
// of that Application's descendants.
func (env *environment) checkpoint(ctx context.Context, pr *phaseRun, ancestor *app) error {
	now, err := env.snapshots(ctx)
	if err != nil {
		return err
	}

	for _, ar := range pr.appRuns {
		inScope := ancestor == nil || ancestor.isAncestorOf(ar.app)
		if !inScope || ar.record == nil || ar.interim != nil {
			continue
		}

		ar.interim = new(*ar.record)
		ar.interim.After = now[ar.destination]
		ar.interim.Reconciler = ar.status()
	}
	return nil
}

// startApps starts a group of Applications as one step.
func (env *environment) startApps(ctx context.Context, pr *phaseRun, group []*appRun) error {
	pr.steps++
	pr.generation++

	for _, ar := range group {
		ar.step = pr.steps
		if ar.destination == nil {
			continue // it is not rehearsed
		}
		if err := env.startApp(ctx, pr, ar); err != nil {
			return err
		}
	}
	return nil
}

// startApp creates an Application in the hub, or gives an existing one its new version.
func (env *environment) startApp(ctx context.Context, pr *phaseRun, ar *appRun) error {
	existing := env.existing[ar.ID()]
	ar.member = argocd.NewMember(ar.destination.stage, env.hub, ar.hubName)
	if existing != nil && existing.destination == ar.destination {
		ar.member = existing.member
	}

	version := argocd.Version{Namespace: ar.Spec.Destination.Namespace, Scopes: pr.plan.scopes, SeesCRDs: ar.seesCRDs}
	record, err := ar.member.Begin(ctx, pr.phase, version)
	if err != nil {
		return err
	}

	env.existing[ar.ID()] = ar
	ar.record = record
	ar.record.Given = env.givenBy(ar.app)

	if pr.phase == delivery.Resync {
		return nil
	}
	return ar.member.Point(ctx, ar.local, ar.inHub(), existing != nil)
}

// The values of finishSyncs's includeParents.
const (
	withParents    = true
	withoutParents = false
)

// finishSyncs lets Argo CD work until nothing makes progress, and then goes past the syncs that are stuck.
// A parent's sync is left until the end of the phase, because its children may yet become healthy.
func (env *environment) finishSyncs(ctx context.Context, pr *phaseRun, includeParents bool) error {
	isNewlyStuck := func(ar *appRun) bool {
		isIncluded := includeParents || len(ar.Children) == 0
		return isIncluded && ar.isDelivered() && ar.isHalted() && ar.stuckStatus == nil
	}

	for {
		if err := env.settle(ctx, pr); err != nil {
			return err
		}

		stuck := pr.filter(isNewlyStuck)
		if len(stuck) == 0 {
			return nil
		}

		for _, ar := range stuck {
			ar.stuckStatus = ar.record.Reconciler
		}
		if err := pr.concurrently(ctx, stuck, (*argocd.Member).GoOn); err != nil {
			return err
		}
	}
}

// settle has Argo CD make attempts until no further attempt could end differently.
func (env *environment) settle(ctx context.Context, pr *phaseRun) error {
	for {
		if err := env.bridge(ctx, pr); err != nil {
			return err
		}

		now, err := env.snapshots(ctx)
		if err != nil {
			return err
		}

		due := pr.filter(func(ar *appRun) bool {
			isActive := ar.member != nil && !ar.removed
			return isActive && ar.observedGeneration != pr.generation && ar.member.MayMove(now[ar.destination])
		})
		if len(due) == 0 {
			return nil
		}

		for _, ar := range due {
			ar.observedGeneration = pr.generation
			ar.stuckStatus = nil
		}
		if err := pr.concurrently(ctx, due, (*argocd.Member).Attempt); err != nil {
			return err
		}
	}
}

// memberWork is something that a member does, such as one attempt to sync.
type memberWork = func(*argocd.Member, context.Context) error

// concurrently has Applications do a piece of work side by side. It starts a new generation if one of them gets
// further than it has been in this phase.
func (pr *phaseRun) concurrently(ctx context.Context, group []*appRun, work memberWork) error {
	members := make([]*argocd.Member, len(group))
	for i, ar := range group {
		members[i] = ar.member
	}

	if err := argocd.Together(ctx, members, work); err != nil {
		return err
	}

	for _, ar := range group {
		if reached := ar.member.Progress(); reached > ar.bestProgress {
			ar.bestProgress = reached
			pr.generation++
		}
	}
	return nil
}
