// Package walk plays a set of Argo CD Applications, wave by wave, on a cluster for each destination, and makes the
// receipt. A walk renders each version of the set into a plan, plays the plans phase by phase in an environment, and
// then diagnoses what it has recorded. The package prints nothing, and knows nothing of the command line.
package walk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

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

// Phases lists the phases that can be asked for, in order.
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

// walker holds the state of one walk.
type walker struct {
	*Request
	// ctx is kept for the labs: the rules ask them for experiments, and pure code has no context to pass.
	ctx     context.Context
	pool    *run.Pool
	board   *progress.Board
	secrets *redact.Redactor
	// secretsMu guards secrets while Applications are handled concurrently.
	secretsMu sync.Mutex

	*apps.Environment
	// head is the version under test. base is the version that an upgrade starts from, or nil.
	head, base *apps.Version
	setup      *leg.Setup
	waivers    []waiver.Waiver
	// change is nil without --changed-since.
	change *change

	// plan is the plan of the head.
	plan *plan
	// phaseRuns are the phases that were played, in order.
	phaseRuns []*phaseRun
	// skipped has a sentence for each thing that the walk left out.
	skipped []string
	// findings are all that were found so far. The last step replaces them with those of the verdict.
	findings []finding.Finding
	result   finding.Result
	races    []finding.Race
}

// Walk rehearses a set. A broken set is a result; an error means that the job could not be done.
func Walk(ctx context.Context, pool *run.Pool, request *Request, board *progress.Board) (*Outcome, error) {
	w := &walker{Request: request, ctx: ctx, pool: pool, board: board, secrets: redact.New()}

	err := run.Steps(ctx, board, w.secrets, w.learnSecrets,
		run.Step{Name: "read inputs", Do: w.readInputs},
		run.Step{Name: "walk", Do: w.play},
		run.Step{Name: "diagnose", Do: w.judge},
	)
	if err != nil {
		return nil, err
	}
	return w.outcome()
}

func (w *walker) wants(phase delivery.Phase) bool { return slices.Contains(w.Phases, phase) }

func (w *walker) readInputs(ctx context.Context) (err error) {
	w.Config = cmp.Or(w.Config, waiver.Find(w.Paths...))
	if w.Config != "" {
		if w.waivers, err = waiver.Read(w.Config); err != nil {
			return err
		}
	}

	if w.Environment, err = w.Input.Environment(); err != nil {
		return err
	}
	if w.setup, err = w.readSetup(ctx, apps.InCluster); err != nil {
		return err
	}

	if w.ChangedSince != "" {
		return w.readChange(ctx)
	}

	if w.head, err = w.Open(ctx, w.Paths, "", w.pool.Dir()); err != nil {
		return err
	}
	if len(w.head.Applications)+len(w.head.Generators) == 0 {
		return fmt.Errorf(
			"there is no Application or ApplicationSet in %s. Give the files or the folder that hold them",
			strings.Join(w.Paths, ", "))
	}

	if w.base, err = w.openBase(ctx); err != nil {
		return fmt.Errorf("--from %s is read as a path if there is one, and else as a revision: %w", w.From, err)
	}
	return nil
}

// openBase reads the version that --from names. It returns nil without that flag.
func (w *walker) openBase(ctx context.Context) (*apps.Version, error) {
	if w.From == "" {
		return nil, nil
	}
	if _, err := os.Stat(w.From); err == nil {
		return w.Open(ctx, []string{w.From}, "", w.pool.Dir())
	}
	return w.Open(ctx, w.Paths, w.From, w.pool.Dir())
}

// readSetup reads the facts of one cluster: those of the request, with the cluster's own laid over them.
func (w *walker) readSetup(ctx context.Context, c apps.Cluster) (*leg.Setup, error) {
	w.secretsMu.Lock()
	defer w.secretsMu.Unlock()

	target := w.Target
	target.Facts = slices.Concat(w.Facts, c.Facts)

	setup, err := run.ReadSetup(ctx, target, w.pool.Dir(), w.secrets, c.Name, c.Server)
	if err != nil {
		return nil, err
	}
	return setup.For(legs.ArgoCD, nil), nil
}

// learnSecrets tells the redactor of the secrets in all that was rendered, and in all that the clusters held.
func (w *walker) learnSecrets() {
	for _, pr := range w.phaseRuns {
		for _, ar := range pr.appRuns {
			if ar.record != nil {
				run.Learn(w.secrets, &delivery.Record{Items: ar.record.Items})
			}
		}

		for _, now := range pr.after {
			run.Learn(w.secrets, &delivery.Record{After: now})
		}
	}
}
