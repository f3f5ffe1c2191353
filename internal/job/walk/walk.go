// Package walk plays a set of Argo CD Applications, wave by wave, on a cluster for each destination, and makes the
// receipt. A walk renders each version of the set into a plan, plays the plans phase by phase in an environment, and
// then diagnoses what it has recorded. The package prints nothing, and knows nothing of the command line.
package walk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rehearse/rehearse/internal/diagnose/policies"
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
	// BaseCommit, if set, is that revision, and ChangedSince only its name.
	BaseCommit string
	// Surveyed is what differs from it, if the caller has found that out already.
	Surveyed     *Surveyed
	Cache        cache.Options
	Destinations []string
	Order        Order
	Phases       []delivery.Phase
	// Config is the file with waivers.
	Config    string
	Artifacts bool
	Command   *receipt.Command
	// LeftOut says what the paths hold for another installer, or is empty.
	LeftOut string
}

// Outcome is a walk's receipt, and the facts that its clusters lack.
type Outcome struct {
	*receipt.Walk
	Lacks []*facts.Facts
}

// job is what holds for a whole walk.
type job struct {
	*Request
	// ctx is kept for the labs: the rules ask them for experiments, and pure code has no context to pass.
	ctx   context.Context
	pool  *run.Pool
	board *progress.Board

	secrets *redact.Redactor
	// secretsMu guards secrets while Applications are handled concurrently.
	secretsMu sync.Mutex

	*apps.Environment
	setup    *leg.Setup
	waivers  []waiver.Waiver
	policies policies.Evaluator

	// walkers has one for each Argo CD.
	walkers []*walker
	// undivided are the head and the base, if there is one, with the roots of all Argo CDs. scopes tell those apart.
	undivided []*apps.Version
	scopes    apps.Scopes
	// notes say what the search for a change has left out.
	notes []string
}

// walker holds the state of the walk of one Argo CD.
type walker struct {
	*job
	// head is the version under test. base is the version that an upgrade starts from, or nil.
	head, base *apps.Version
	// argoNamespace is the namespace that the user's Argo CD runs in.
	argoNamespace string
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
	races    []finding.Race
}

// Walk rehearses a set. A broken set is a result; an error means that the job could not be done.
func Walk(ctx context.Context, pool *run.Pool, request *Request, board *progress.Board) (*Outcome, error) {
	j := &job{Request: request, ctx: ctx, pool: pool, board: board, secrets: redact.New()}
	j.policies.Scratch = pool.Dir()

	err := run.Steps(ctx, board, j.secrets, j.learnSecrets,
		run.Step{Name: "read inputs", Do: j.readInputs},
		run.Step{Name: "walk", Do: j.playAll},
		run.Step{Name: "diagnose", Do: j.judgeAll},
	)
	if err != nil {
		return nil, err
	}
	return j.outcome()
}

func (j *job) wants(phase delivery.Phase) bool { return slices.Contains(j.Phases, phase) }

func (j *job) readInputs(ctx context.Context) (err error) {
	j.Config = cmp.Or(j.Config, waiver.Find(j.Paths...))
	if j.Config != "" {
		if j.waivers, err = waiver.Read(j.Config); err != nil {
			return err
		}
	}

	if j.Environment, err = j.Input.Environment(); err != nil {
		return err
	}
	if j.setup, err = j.readSetup(ctx, apps.InCluster); err != nil {
		return err
	}
	j.Running = j.setup.Facts.ArgoCDSettings()

	if j.ChangedSince != "" {
		return j.readChange(ctx)
	}
	return j.openVersions(ctx)
}

// playAll walks one Argo CD after the other. It starts anew if the roots of one turn out to be those of several.
func (j *job) playAll(ctx context.Context) error {
	for _, w := range j.walkers {
		err := w.play(ctx)
		if errors.Is(err, errSeveralArgoCDs) {
			j.divide()
			return j.playAll(ctx)
		}
		if err != nil {
			return err
		}
	}

	if j.ChangedSince != "" || len(j.walkers) == 1 {
		return nil
	}

	// Of several Argo CDs, any one may have a destination.
	var nodes []*apps.Node
	for _, w := range j.walkers {
		nodes = append(nodes, cmp.Or(w.plan, emptyPlan()).Nodes...)
	}
	return checkDestinations(j.Destinations, nodes)
}

func (j *job) judgeAll(ctx context.Context) error {
	var clusters [][]*delivery.Record
	for _, pr := range j.allPhaseRuns() {
		clusters = append(clusters, pr.recordsByCluster()...)
	}
	if err := j.policies.Evaluate(ctx, clusters...); err != nil {
		return err
	}

	for _, w := range j.walkers {
		w.judge(ctx)
	}
	return nil
}

// readSetup reads the facts of one cluster: those of the request, with the cluster's own laid over them.
func (j *job) readSetup(ctx context.Context, c apps.Cluster) (*leg.Setup, error) {
	j.secretsMu.Lock()
	defer j.secretsMu.Unlock()

	target := j.Target
	target.Facts = slices.Concat(j.Facts, c.Facts)

	setup, err := run.ReadSetup(ctx, target, j.pool.Dir(), j.secrets, c.Name, c.Server)
	if err != nil {
		return nil, err
	}
	return setup.For(legs.ArgoCD, nil), nil
}

// learnSecrets tells the redactor of the secrets in all that was rendered, and in all that the clusters held.
func (j *job) learnSecrets() {
	for _, pr := range j.allPhaseRuns() {
		for _, ar := range pr.appRuns {
			if ar.record != nil {
				run.Learn(j.secrets, &delivery.Record{Items: ar.record.Items})
			}
		}

		for _, now := range pr.after {
			run.Learn(j.secrets, &delivery.Record{After: now})
		}
	}
}

func (j *job) allPhaseRuns() (all []*phaseRun) {
	for _, w := range j.walkers {
		all = append(all, w.phaseRuns...)
	}
	return all
}
