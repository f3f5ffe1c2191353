// Package walk plays a set of Argo CD Applications, wave by wave, on a cluster for each destination, and makes
// the receipt. It prints nothing.
package walk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// Order says when the Applications that the user gives start.
type Order string

// The orders.
const (
	Waves    Order = "waves"
	Together Order = "together"
)

// Phases lists those that can be asked for, in order.
var Phases = []delivery.Phase{
	delivery.Install,
	delivery.Resync,
	delivery.Upgrade,
	delivery.Rollback,
	delivery.Uninstall,
}

// Request is what `rehearse walk` was asked to do.
type Request struct {
	run.Target
	apps.Input
	// From is a path or a revision with the set that an upgrade starts from.
	From string
	// ChangedSince is a revision. Only what differs from it is walked, and only new findings count.
	ChangedSince string
	Cache        cache.Options
	Destinations []string
	Order        Order
	Phases       []delivery.Phase
	// Config is the file with waivers.
	Config    string
	Artifacts bool
	Command   *receipt.Command
}

// Outcome is a walk's receipt, and the facts that its clusters lack.
type Outcome struct {
	*receipt.Walk
	Lacks []*facts.Facts
}

// walker is one walk, as it goes through its steps.
type walker struct {
	*Request
	ctx     context.Context // experiments are asked for by pure code, which has none
	pool    *run.Pool
	board   *progress.Board
	secrets *redact.Redactor
	// learning guards secrets while work goes on side by side.
	learning sync.Mutex

	*apps.Environment
	head, base *apps.Version
	setup      *leg.Setup
	waivers    []waiver.Waiver
	// since is nil unless the walk is of a change.
	since *change

	// plan is the head's, and acts are the phases that were played.
	plan    *plan
	acts    []*act
	skipped []string
	// findings are all that were found, and after the last step those of the verdict.
	findings []finding.Finding
	result   finding.Result
	races    []finding.Race
}

// Walk rehearses a set. A broken set is a result; an error means that the job could not be done.
func Walk(ctx context.Context, pool *run.Pool, request *Request, board *progress.Board) (*Outcome, error) {
	r := &walker{Request: request, ctx: ctx, pool: pool, board: board, secrets: redact.New()}
	if err := run.Steps(ctx, board, r.secrets, r.learnSecrets,
		run.Step{Name: "read inputs", Do: r.readInputs},
		run.Step{Name: "walk", Do: r.play},
		run.Step{Name: "diagnose", Do: r.judge},
	); err != nil {
		return nil, err
	}
	return r.outcome()
}

func (r *walker) wants(phase delivery.Phase) bool { return slices.Contains(r.Phases, phase) }

func (r *walker) readInputs(ctx context.Context) (err error) {
	r.Config = cmp.Or(r.Config, waiver.Find(r.Paths...))
	if r.Config != "" {
		if r.waivers, err = waiver.Read(r.Config); err != nil {
			return err
		}
	}

	if r.Environment, err = r.Input.Environment(); err != nil {
		return err
	}
	if r.setup, err = r.readSetup(ctx, apps.InCluster); err != nil {
		return err
	}
	if r.ChangedSince != "" {
		return r.readChange(ctx)
	}
	if r.head, err = r.Open(ctx, r.Paths, "", r.pool.Dir()); err != nil {
		return err
	}
	if len(r.head.Applications)+len(r.head.Generators) == 0 {
		return fmt.Errorf(
			"there is no Application or ApplicationSet in %s. Give the files or the folder that hold them",
			strings.Join(r.Paths, ", "),
		)
	}

	if _, isPath := os.Stat(r.From); isPath == nil {
		r.base, err = r.Open(ctx, []string{r.From}, "", r.pool.Dir())
	} else if r.From != "" {
		r.base, err = r.Open(ctx, r.Paths, r.From, r.pool.Dir())
	}

	if err != nil {
		return fmt.Errorf("--from %s is read as a path if there is one, and else as a revision: %w", r.From, err)
	}

	return nil
}

func (r *walker) readSetup(ctx context.Context, c apps.Cluster) (*leg.Setup, error) {
	r.learning.Lock()
	defer r.learning.Unlock()
	target := r.Target
	target.Facts = slices.Concat(r.Facts, c.Facts)
	setup, err := run.ReadSetup(ctx, target, r.pool.Dir(), r.secrets, c.Name, c.Server)
	if err != nil {
		return nil, err
	}
	return setup.For(legs.ArgoCD, nil), nil
}

func (r *walker) learnSecrets() {
	for _, a := range r.acts {
		for _, e := range a.entries {
			if e.record != nil {
				run.Learn(r.secrets, &delivery.Record{Items: e.record.Items})
			}
		}
		for _, now := range a.after {
			run.Learn(r.secrets, &delivery.Record{After: now})
		}
	}
}

// play gives the install and the upgrade clusters of their own, so that the install is judged on untouched ones.
func (r *walker) play(ctx context.Context) error {
	ctx, cancel := r.Limit(ctx, len(Phases)+1)
	defer cancel()
	var err error
	if r.since == nil {
		err = r.inWorld(ctx, r.life)
		if err == nil && r.base != nil {
			err = r.inWorld(ctx, r.upgrade)
		}
	} else if len(r.since.taken) > 0 {
		err = r.inWorld(ctx, r.playChange)
		if err == nil {
			err = r.inWorld(ctx, r.installChange)
		}
	}

	if run.IsTimeOut(ctx, err) {
		phase := delivery.Install
		if len(r.acts) > 0 {
			phase = r.acts[len(r.acts)-1].phase
		}
		r.report(rules.TimedOut, phase, nil, fmt.Sprintf("The walk had not ended after %s.", r.Timeout))
		return nil
	}
	return err
}

func (r *walker) life(ctx context.Context, w *world) (err error) {
	if r.plan, err = w.plan(ctx, r.head); err != nil {
		return err
	}

	installed, err := w.install(ctx, r.plan)
	if err == nil && r.wants(delivery.Resync) {
		_, err = w.play(ctx, delivery.Resync, r.plan, false)
	}
	if err != nil || !r.wants(delivery.Uninstall) {
		return err
	}

	if stuck := installed.halted(); stuck != nil {
		r.skipped = append(
			r.skipped,
			fmt.Sprintf("the uninstall was not played: the install of %s did not finish", stuck.Name),
		)
		return nil
	}

	_, err = w.play(ctx, delivery.Uninstall, &plan{Tree: &apps.Tree{}}, false)
	return err
}

func (r *walker) upgrade(ctx context.Context, w *world) error {
	base, err := w.plan(ctx, r.base)
	if err != nil {
		return fmt.Errorf("in --from %s: %w", r.From, err)
	}

	head, err := w.plan(ctx, r.head)
	if err == nil {
		err = w.expect(ctx, base, head)
	}
	if err != nil {
		return err
	}
	if _, err := w.play(ctx, delivery.Install, base, true); err != nil {
		return err
	}

	upgraded, err := w.play(ctx, delivery.Upgrade, head, false)
	if err != nil {
		return err
	}

	if stuck := upgraded.halted(); stuck != nil {
		r.skipped = append(
			r.skipped,
			fmt.Sprintf("the rollback was not played: the upgrade of %s did not finish", stuck.Name),
		)
		return nil
	}

	_, err = w.play(ctx, delivery.Rollback, base, false)
	return err
}

// report adds a finding that no record shows. about may be nil.
func (r *walker) report(rule *rules.Rule, phase delivery.Phase, about *app, message string) *finding.Finding {
	r.findings = append(r.findings, about.finding(rule, phase, message))
	return &r.findings[len(r.findings)-1]
}
