package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// argoCD returns the run's Argo CD once it has started.
type argoCD func() (*argocd.Services, error)

// playLegs is playAll, and shows findings as they become known. With --containers, the cluster for those starts
// meanwhile.
func (r *rehearsal) playLegs(ctx context.Context) error {
	if r.request.Containers != "" {
		// The leg that needs the cluster gets the error.
		go func() { _ = r.pool.WarmStage(ctx, r.request.ForContainers(), r.in.setup.For(r.request.Legs[0], nil)) }()
	}

	finish := r.judgeEarly(ctx)
	err := r.playAll(ctx)
	finish(err != nil)
	return err
}

// playAll plays the tracks, as many at a time as the target allows.
func (r *rehearsal) playAll(ctx context.Context) error {
	const mostPhasesInTrack = 3

	ctx, cancel := r.request.Limit(ctx, mostPhasesInTrack*len(r.tracks))
	defer cancel()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.request.SideBySide())

	started := sync.OnceValues(func() (*argocd.Services, error) {
		services := &argocd.Services{}
		return services, r.board.Do("", "start Argo CD", func() error { return r.startArgoCD(ctx, services) })
	})

	if r.request.needsArgoCD() {
		go func() { _, _ = started() }() // the legs that need it get the error
		defer func() {
			cancel()
			services, _ := started()
			services.Close()
		}()
	}

	for _, t := range r.inOrderOfStart() {
		group.Go(func() error {
			err := r.playTrack(ctx, t, started)
			if run.IsTimeOut(ctx, err) {
				t.timeOut()
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// inOrderOfStart puts the longest tracks first, so that none of them runs alone at the end. Where tracks take turns,
// their order makes no difference to the time.
func (r *rehearsal) inOrderOfStart() []*track {
	if r.request.SideBySide() == 1 {
		return r.tracks
	}

	longerFirst := func(a, b *track) int { return b.length() - a.length() }
	return slices.SortedStableFunc(slices.Values(r.tracks), longerFirst)
}

func (r *rehearsal) startArgoCD(ctx context.Context, services *argocd.Services) (err error) {
	// The renders are made while Argo CD starts.
	expected := sync.OnceValue(r.expected)
	go expected()

	if services.Registry, err = oci.Start(); err != nil {
		return err
	}

	config := r.request.argoConfig(r.in.setup)
	if services.Hub, err = r.pool.Hub(ctx, config); err != nil {
		return err
	}

	if len(config.Settings) > 0 {
		if services.Checks, err = argo.HealthCall.Do(ctx, services.Hub.Process, child.None{}); err != nil {
			return fmt.Errorf("the facts' argocd.settings: %w. Correct that setting", err)
		}
	}
	return services.Expect(ctx, expected())
}

// setupFor is the setup of a track's cluster.
func (r *rehearsal) setupFor(t *track) *leg.Setup {
	rendered, _ := r.in.chart.Render(delivery.Install) // a leg reports that it fails
	setup := r.in.setup.For(t.leg, rendered)
	served := setup.APIVersions()

	coming := &leg.Coming{Release: r.in.chart.release().Name}
	for _, s := range t.steps {
		if s.by.RendersInPipeline() {
			s.subject.AddTo(coming, nil)
		} else {
			s.subject.AddTo(coming, served)
		}
	}
	return setup.Expecting(coming)
}

// expected is all that Argo CD may meet: the pipeline's renders, and what the charts add once they see a cluster.
func (r *rehearsal) expected() (all []manifest.Manifest) {
	rendersItself := func(leg legs.Name) bool { return leg.Renders() == legs.InReconciler }

	for _, s := range []*subject{r.in.chart, r.in.from} {
		if s == nil {
			continue
		}

		rendered, _ := s.Render(delivery.Install) // a leg reports that it fails
		all = append(all, rendered...)

		if slices.ContainsFunc(r.request.Legs, rendersItself) {
			all = append(all, s.Lab.WithEveryAPI(chart.Offline(s.APIVersions))...)
		}
	}
	return all
}

func (r *rehearsal) playTrack(ctx context.Context, t *track, started argoCD) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	var on *stage.Stage
	err := r.board.Do(string(t.leg), "start cluster"+t.where, func() (err error) {
		on, err = r.pool.Stage(ctx, r.request.Target, r.setupFor(t))
		return err
	})
	if err != nil {
		return err
	}

	err = r.playOn(ctx, on, t, started)

	leave := func() (err error) {
		t.leftovers, err = on.Close(ctx)
		return err
	}

	// Cleaning someone's cluster takes long enough to be a step of its own.
	if r.request.Traits().Shared {
		return errors.Join(err, r.board.Do(string(t.leg), "clean up"+t.where, leave))
	}
	return errors.Join(err, leave())
}

func (r *rehearsal) playOn(ctx context.Context, on *stage.Stage, t *track, started argoCD) error {
	ctx, unguard := on.Guard(ctx)
	defer unguard()

	wiring := leg.Wiring{Stage: on, Name: t.name}
	if !t.leg.Reconciles() {
		return r.playSteps(ctx, t, wiring)
	}

	err := r.board.Do(string(t.leg), "wait for Argo CD", func() (err error) {
		wiring.ArgoCD, err = started()
		return err
	})
	if err != nil {
		return err
	}

	on.UseChecks(wiring.ArgoCD.Checks)

	ctx, unguard = wiring.ArgoCD.Hub.Guard(ctx)
	defer unguard()
	defer wiring.ArgoCD.Forget(ctx, on)

	return r.playSteps(ctx, t, wiring)
}

func (r *rehearsal) playSteps(ctx context.Context, t *track, wiring leg.Wiring) error {
	installers := map[legs.Name]stage.Installer{}

	for i, s := range t.steps {
		if i > 0 && !r.follows(t.steps[i-1].record, s.phase) {
			t.skipFrom(i, fmt.Sprintf("the %s before it did not finish", t.steps[i-1].phase))
			return nil
		}

		if installers[s.by] == nil {
			installers[s.by] = leg.NewInstaller(s.by, wiring)
		}

		turn := stage.Turn{
			Installer: installers[s.by],
			Leg:       s.by,
			Phase:     s.phase,
			Input:     s.subject.Input,
			Checks:    r.request.OwnChecks().In(s.phase, s.isBase),
		}
		err := r.board.Do(string(t.leg), t.label(s)+t.where, func() (err error) {
			s.record, err = wiring.Stage.Play(ctx, turn)
			return err
		})
		if err != nil {
			return fmt.Errorf("the %s leg, at %s: %w", t.leg, s.phase, err)
		}

		if r.ended != nil {
			r.ended <- s
		}
	}
	return nil
}

// follows reports whether a phase is played after a delivery. Where old findings do not count, what they hold up must
// not hide a new one.
func (r *rehearsal) follows(before *delivery.Record, phase delivery.Phase) bool {
	mayHideNew := phase == delivery.Upgrade || phase == delivery.Resync
	return !before.Halted() || (r.request.KnownAt != "" && before.RenderError == "" && mayHideNew)
}
