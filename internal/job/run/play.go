package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// ErrTimedOut is the cause with which a run's context ends at the time-out.
var ErrTimedOut = errors.New("--timeout ran out")

// playAll plays the tracks side by side, as many at a time as the machine has memory for. On a real cluster they take
// turns.
func (r *run) playAll(ctx context.Context) error {
	ctx, cancel := r.request.Limit(ctx, 3*len(r.tracks))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(sideBySide())
	if r.request.IsReal() {
		group.SetLimit(1)
	}

	var gitOps leg.GitOps
	startGitOps := sync.OnceValues(func() (leg.GitOps, error) {
		err := r.board.Do("", "start Argo CD", func() error { return r.startGitOps(ctx, &gitOps) })
		return gitOps, err
	})
	if slices.ContainsFunc(r.request.Legs, delivery.Leg.ByArgoCD) {
		go func() { _, _ = startGitOps() }() // the legs that need it get the error
		defer func() {
			cancel()
			_, _ = startGitOps()
			if gitOps.Hub != nil {
				gitOps.Hub.Stop()
			}
			if gitOps.Registry != nil {
				_ = gitOps.Registry.Close()
			}
		}()
	}

	for _, t := range r.tracks {
		group.Go(func() error {
			err := r.playTrack(ctx, t, startGitOps)
			if err != nil && errors.Is(context.Cause(ctx), ErrTimedOut) && Unclean(err) == nil {
				t.timeOut()
				return nil
			}
			return err
		})
	}

	return group.Wait()
}

func (r *run) startGitOps(ctx context.Context, gitOps *leg.GitOps) (err error) {
	expected := sync.OnceValue(r.expected)
	go expected()
	if gitOps.Registry, err = oci.Start(); err != nil {
		return err
	}
	if gitOps.Hub, err = r.supply.hubs.take(ctx, struct{}{}); err != nil {
		return err
	}
	return gitOps.Expect(ctx, expected())
}

// expected is all that Argo CD may meet: the pipeline's renders, and what the charts add once they see a cluster.
func (r *run) expected() (all []manifest.Manifest) {
	for _, s := range []*subject{r.in.chart, r.in.from} {
		if s == nil {
			continue
		}
		rendered, _ := s.Render(delivery.Install)
		all = append(all, rendered...)
		if slices.Contains(r.request.Legs, delivery.ArgoCD) {
			all = append(all, s.lab.WithEveryAPI(chart.Offline(s.APIVersions))...)
		}
	}
	return all
}

func (r *run) playTrack(ctx context.Context, t *track, startGitOps func() (leg.GitOps, error)) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	var stage Stage
	if err := r.board.Do(string(t.leg), "start cluster", func() error {
		rendered, _ := r.in.chart.Render(delivery.Install)
		stage, err = r.supply.Stage(ctx, r.request.Target, r.in.setup.For(t.leg, rendered))
		return err
	}); err != nil {
		return err
	}

	err = r.playSteps(ctx, t, stage.Stage, startGitOps)
	leave := func() (err error) { t.doubtful, err = stage.Close(ctx); return err }
	if r.request.IsReal() {
		return errors.Join(err, r.board.Do(string(t.leg), "clean up", leave))
	}
	return errors.Join(err, leave())
}

func (r *run) playSteps(
	ctx context.Context,
	t *track,
	stage *leg.Stage,
	startGitOps func() (leg.GitOps, error),
) (err error) {
	ctx, unguard := stage.Guard(ctx)
	defer unguard()

	installers := map[delivery.Leg]leg.Installer{delivery.Helm: leg.NewHelm(stage), delivery.Apply: leg.NewApply(stage)}
	if t.leg.ByArgoCD() {
		var gitOps leg.GitOps
		if err := r.board.Do(
			string(t.leg),
			"wait for Argo CD",
			func() error { gitOps, err = startGitOps(); return err },
		); err != nil {
			return err
		}
		ctx, unguard = gitOps.Hub.Guard(ctx)
		defer unguard()
		defer gitOps.Forget(ctx, stage)
		installers[delivery.OCI], installers[delivery.ArgoCD] = leg.NewOCI(
			stage,
			gitOps,
			t.name,
		), leg.NewArgoCD(
			stage,
			gitOps,
			t.name,
		)
	}

	for i, s := range t.steps {
		if i > 0 && !r.follows(t.steps[i-1].record, s.phase) {
			t.skipFrom(i, fmt.Sprintf("the %s before it did not finish", t.steps[i-1].phase))
			return nil
		}

		if err := r.board.Do(string(t.leg), s.label(t), func() error {
			record, err := stage.Play(
				ctx,
				installers[s.by],
				s.by,
				s.phase,
				s.subject.Input,
				r.request.Checks.In(s.phase, s.base),
			)
			if err == nil {
				s.record = record
			}
			return err
		}); err != nil {
			return fmt.Errorf("the %s leg, at %s: %w", t.leg, s.phase, err)
		}
	}

	return nil
}

// follows reports whether a phase is played after a delivery. Where old findings do not count, what they hold up must
// not hide a new one.
func (r *run) follows(before *delivery.Record, phase delivery.Phase) bool {
	return !before.Halted() ||
		(r.request.KnownAt != "" && before.RenderError == "" && (phase == delivery.Upgrade || phase == delivery.Resync))
}

func clusterConfig(kubeVersion string) embedded.Config { return embedded.Config{Version: kubeVersion} }

func (t *track) skipFrom(first int, why string) {
	for _, s := range t.steps[first:] {
		s.skipped = why
	}
}

func (t *track) timeOut() {
	if i := slices.IndexFunc(t.steps, func(s *step) bool { return s.record == nil }); i >= 0 {
		t.steps[i].timedOut = true
		t.skipFrom(i, ErrTimedOut.Error())
	}
}
