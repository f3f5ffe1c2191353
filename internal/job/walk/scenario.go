package walk

import (
	"context"
	"fmt"
	"maps"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// A scenario is a series of phases that is played in one environment.
type scenario struct {
	play func(context.Context, *environment) error
	// settings are those of the environment's Argo CD.
	settings apps.Settings
}

// play plays every scenario within the time limit. Running out of time is a finding, and no error.
func (w *walker) play(ctx context.Context) error {
	ctx, cancel := w.Limit(ctx, len(Phases)+1)
	defer cancel()

	err := w.playScenarios(ctx)
	if !run.IsTimeOut(ctx, err) {
		return err
	}

	phase := delivery.Install
	if len(w.phaseRuns) > 0 {
		phase = w.phaseRuns[len(w.phaseRuns)-1].phase
	}

	w.findings = append(w.findings, setFinding(rules.TimedOut, finding.Finding{
		Phase:   phase,
		Message: fmt.Sprintf("The walk had not ended after %s.", w.Timeout),
	}))
	return nil
}

// playScenarios gives each scenario an environment of its own, so that the install is judged on untouched clusters.
func (w *walker) playScenarios(ctx context.Context) error {
	for _, s := range w.scenarios() {
		if err := w.inEnvironment(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) scenarios() []scenario {
	now := w.head.Settings

	switch {
	case w.change == nil && w.base == nil:
		return []scenario{{w.installAndUninstall, now}}
	case w.change == nil:
		return []scenario{{w.installAndUninstall, now}, {w.upgradeAndRollBack, now}}
	case len(w.change.Included) == 0:
		return nil // the change affects no Application
	case w.isAsAtBase(now):
		return []scenario{{w.upgradeChange, now}, {w.installChange, now}}
	}

	// Under the new settings the base would share the faults that those cause, and so excuse them.
	return []scenario{{w.upgradeChange, now}, {w.installChange, now}, {w.playBase, w.base.Settings}}
}

// isAsAtBase reports whether an Argo CD with some settings behaves as the base's did.
func (w *walker) isAsAtBase(settings apps.Settings) bool {
	return w.base != nil && maps.Equal(settings.Data, w.base.Settings.Data)
}

// installAndUninstall installs the head, and then resyncs and uninstalls it if those phases were asked for.
func (w *walker) installAndUninstall(ctx context.Context, env *environment) (err error) {
	if w.plan, err = env.makePlan(ctx, w.head); err != nil {
		return err
	}

	installed, err := env.install(ctx, w.plan)
	if err != nil {
		return err
	}

	if w.wants(delivery.Resync) {
		if _, err := env.playPhase(ctx, delivery.Resync, w.plan, ofHead); err != nil {
			return err
		}
	}

	if !w.wants(delivery.Uninstall) {
		return nil
	}
	if stuck := installed.firstHalted(); stuck != nil {
		w.skipped = append(w.skipped,
			fmt.Sprintf("the uninstall was not played: the install of %s did not finish", stuck.Name))
		return nil
	}

	_, err = env.playPhase(ctx, delivery.Uninstall, emptyPlan(), ofHead)
	return err
}

// upgradeAndRollBack installs the base, upgrades to the head, and goes back to the base.
func (w *walker) upgradeAndRollBack(ctx context.Context, env *environment) error {
	base, err := env.makePlan(ctx, w.base)
	if err != nil {
		return fmt.Errorf("in --from %s: %w", w.From, err)
	}
	head, err := env.makePlan(ctx, w.head)
	if err != nil {
		return err
	}

	if err := env.expectKinds(ctx, base, head); err != nil {
		return err
	}
	if _, err := env.playPhase(ctx, delivery.Install, base, ofBase); err != nil {
		return err
	}

	upgraded, err := env.playPhase(ctx, delivery.Upgrade, head, ofHead)
	if err != nil {
		return err
	}
	if stuck := upgraded.firstHalted(); stuck != nil {
		w.skipped = append(w.skipped,
			fmt.Sprintf("the rollback was not played: the upgrade of %s did not finish", stuck.Name))
		return nil
	}

	_, err = env.playPhase(ctx, delivery.Rollback, base, ofHead)
	return err
}

// upgradeChange takes the base through every phase that the head will meet, so that the base's findings are known.
// Then it upgrades to the head.
func (w *walker) upgradeChange(ctx context.Context, env *environment) (err error) {
	if w.change.base, err = env.makePlan(ctx, w.base); err != nil {
		return fmt.Errorf("at %s: %w", w.ChangedSince, err)
	}
	if w.plan, err = env.makePlan(ctx, w.head); err != nil {
		return err
	}

	if err := env.expectKinds(ctx, w.change.base, w.plan); err != nil {
		return err
	}
	if _, err := env.playPhase(ctx, delivery.Install, w.change.base, ofBase); err != nil {
		return err
	}

	if w.isAsAtBase(env.settings) {
		if err := env.upgradeAndResync(ctx, w.change.base, ofBase); err != nil {
			return err
		}
	}
	return env.upgradeAndResync(ctx, w.plan, ofHead)
}

// playBase takes the base alone through every phase that the head has met.
func (w *walker) playBase(ctx context.Context, env *environment) (err error) {
	if w.change.base, err = env.makePlan(ctx, w.base); err != nil {
		return fmt.Errorf("at %s: %w", w.ChangedSince, err)
	}

	if err := env.expectKinds(ctx, w.change.base); err != nil {
		return err
	}
	if _, err := env.playPhase(ctx, delivery.Install, w.change.base, ofBase); err != nil {
		return err
	}
	return env.upgradeAndResync(ctx, w.change.base, ofBase)
}

// upgradeAndResync plays those of the two phases that were asked for.
func (env *environment) upgradeAndResync(ctx context.Context, p *plan, isBase bool) error {
	for _, phase := range []delivery.Phase{delivery.Upgrade, delivery.Resync} {
		if !env.wants(phase) {
			continue
		}
		if _, err := env.playPhase(ctx, phase, p, isBase); err != nil {
			return err
		}
	}
	return nil
}

// installChange installs the head afresh. That shows what an upgrade hides: pods that keep running although they could
// not start again, and objects that only the base brought.
func (w *walker) installChange(ctx context.Context, env *environment) error {
	head, err := env.makePlan(ctx, w.head)
	if err != nil {
		return err
	}

	_, err = env.install(ctx, head)
	return err
}
