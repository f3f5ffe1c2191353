package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Request is what `rehearse suite` was asked to do.
type Request struct {
	run.Target
	Paths []string
	// ChartTesting and Config are files.
	ChartTesting, Config string
	// Namespace and Legs go before what a Config says.
	Namespace string
	Legs      []delivery.Leg
	Phases    []delivery.Phase
	// ChangedSince is a revision. Changed takes the place where this branch left the target branch.
	ChangedSince string
	Changed      bool
	Shard        Shard
	// Out is a folder, and Push a repository for its shard. Either may be empty.
	Out, Push string
	PlainHTTP bool
}

type suiteRun struct {
	Request
	supply *run.Supply
	ct     chartTesting
	// since is nil unless only what has changed is run.
	since *revision
}

// Run rehearses the jobs of its shard, one after another. One that cannot be done is an entry with an error.
// If only the push fails, the runs come with its error.
func Run(
	ctx context.Context,
	supply *run.Supply,
	request Request,
	bar *progress.Bar,
) (*receipt.Suite, []receipt.Run, error) {
	r := &suiteRun{Request: request, supply: supply}
	index, err := r.all(ctx, bar)
	if err != nil {
		return nil, nil, err
	}

	runs, err := runsOf(index, r.Out)
	if err == nil && r.Push != "" {
		err = r.push(ctx, index)
	}
	return index, runs, err
}

func (r *suiteRun) all(ctx context.Context, bar *progress.Bar) (*receipt.Suite, error) {
	if r.Out == "" {
		r.Out = filepath.Join(r.supply.Dir(), "receipts")
	}
	if err := os.MkdirAll(r.Out, 0o755); err != nil {
		return nil, fmt.Errorf("--out: %w. Give a folder that you can write", err)
	}
	if err := r.Shard.begin(r.Out); err != nil {
		return nil, err
	}

	index := r.Shard.unfinishedIndex()
	file := r.Shard.indexIn(r.Out)
	jobs, err := r.plan(ctx, bar)
	if err != nil {
		return nil, err
	}

	index.ChangedSince = r.ChangedSince
	index.InputsSHA256 = r.identity(jobs)
	for _, job := range jobs {
		index.Planned = append(index.Planned, job.Name)
	}

	own := take(r.Shard, jobs)
	for i, job := range own {
		bar.Begin(i, len(own), job.Name)
		entry, err := r.one(ctx, job)
		if ctx.Err() != nil {
			return nil, errors.Join(
				errors.New("the suite was interrupted. With --out, the same command goes on where it stopped"),
				run.Unclean(err),
			)
		} else if err != nil {
			entry.Error = err.Error()
		}

		bar.End(entry.Outcome())
		index.Runs = append(index.Runs, entry)
		// If the suite is cut off, the next must know which receipts are this shard's.
		if err := writeIndex(file, index); err != nil {
			return nil, err
		}
	}

	index.Result = receipt.SuiteResult(index.Runs)
	return index, writeIndex(file, index)
}

func (r *suiteRun) plan(ctx context.Context, bar *progress.Bar) (jobs []Job, err error) {
	if r.ct, err = readChartTesting(r.ChartTesting); err != nil {
		return nil, err
	}
	if len(r.ct.ignored) > 0 {
		bar.Say(fmt.Sprintf("%s: these keys are ignored: %s", r.ct.file, strings.Join(r.ct.ignored, ", ")))
	}

	if len(r.Paths) == 0 && r.ct.file == "" {
		return nil, errors.New(
			"suite takes the folders that hold the charts, or reads them from ct.yaml. Try `rehearse suite charts/`",
		)
	} else if len(r.Paths) == 0 {
		r.Paths = append(r.ct.ChartDirs, "charts")[:max(len(r.ct.ChartDirs), 1)]
	}

	if _, err := run.ReadSetup(ctx, r.Target, r.supply.Dir(), redact.New()); err != nil {
		return nil, err
	}
	if jobs, err = find(r.Paths, r.ct.Excluded); err != nil {
		return nil, err
	}
	if config := cmp.Or(r.Config, waiver.Find()); len(unknownCharts(config, jobs)) > 0 {
		bar.Say(
			fmt.Sprintf(
				"%s: no chart of this suite is named %s",
				config,
				strings.Join(unknownCharts(config, jobs), " or "),
			),
		)
	}
	if r.ChangedSince == "" && !r.Changed {
		return jobs, nil
	}
	if r.since, err = r.openRevision(ctx); err != nil {
		return nil, err
	}
	defer r.since.objects.Close()
	return slices.DeleteFunc(jobs, func(job Job) bool { return !r.changed(job) }), nil
}

// keyFile lies beside a receipt, and names its inputs.
const keyFile = "inputs.sha256"

var keyText = regexp.MustCompile(`^[0-9a-f]+\s*$`)

func prepareFolder(dir, key string) error {
	path := filepath.Join(dir, keyFile)
	if err := userfile.CheckReplaceable(path, keyText.Match); err != nil {
		return err
	}

	if err := receipt.Prepare(dir); err != nil {
		return err
	}
	return userfile.WriteWhole(path, []byte(key), 0o644)
}

func (r *suiteRun) one(ctx context.Context, job Job) (entry receipt.SuiteRun, err error) {
	entry = receipt.SuiteRun{
		Name:         job.Name,
		Path:         job.Path,
		Base:         job.Base,
		Values:       job.Values,
		Dependencies: fetch.LocalDependencies(job.Path),
	}
	var was Job
	if r.since != nil {
		was, entry.Note = r.since.earlier(job)
	}

	dir := filepath.Join(r.Out, job.Name)
	scratch, err := os.MkdirTemp(r.supply.Dir(), "job-")
	if err != nil {
		return entry, err
	}
	defer os.RemoveAll(scratch)
	head, err := r.prepare(ctx, job, scratch)
	if err == nil {
		entry.Result = reusable(dir, head.key)
		if entry.Result != "" {
			entry.Reused = true
			return entry, nil
		}
	}

	// The old receipt goes first, so that whenever this is cut off, none stands beside another's key.
	err = errors.Join(err, receipt.Withdraw(dir))
	if err != nil {
		return entry, err
	} else if head.library {
		entry.Skipped = "it is a library chart, which cannot be installed"
		return entry, nil
	}

	if err := prepareFolder(dir, head.key); err != nil {
		return entry, err
	}
	if err := r.tryRender(ctx, job, head.Request, scratch); err != nil {
		return entry, err
	}

	var noBase error
	if was.Path != "" {
		noBase = r.startFromBase(ctx, was, entry.Note == "", head.Request, scratch)
	}

	head.Command.StoredIn(dir)
	outcome, err := r.rehearse(ctx, head.Request)
	if ctx.Err() != nil && err != nil {
		return entry, err
	} else if err != nil {
		return entry, errors.New(strings.ReplaceAll(err.Error(), head.Chart.Ref, job.Path))
	}

	if inputs := &outcome.Spec.Inputs; inputs.Package == nil {
		inputs.Chart.Ref = job.Path
		if inputs.From != nil {
			inputs.From.Ref = job.Path + " at " + r.since.commit
		}
	}

	if noBase != nil {
		entry.Note = cmp.Or(entry.Note, "no upgrade: it cannot be rehearsed as it was")
		if err := os.Remove(filepath.Join(dir, keyFile)); err != nil { // the cause may pass
			return entry, err
		}
	}

	if entry.Note != "" {
		outcome.Spec.NotCovered = append(outcome.Spec.NotCovered, entry.Note)
	}

	outcome.Seal()
	err = receipt.Write(dir, outcome.Chart, outcome.Spec.Artifacts)
	if err == nil {
		entry.Result = outcome.Spec.Result
	}

	return entry, err
}

func (r *suiteRun) rehearse(ctx context.Context, request *run.Request) (*run.Outcome, error) {
	board := progress.NewBoard(io.Discard, false)
	defer board.Close()
	return run.Chart(ctx, r.supply, request, board)
}

// reusable returns the result of a sound receipt of the same inputs. A time-out says nothing of those.
func reusable(dir, key string) finding.Result {
	if known, _ := os.ReadFile(filepath.Join(dir, keyFile)); key == "" || string(known) != key {
		return ""
	}
	if receipt.Restore(dir) != nil {
		return ""
	}

	var whole receipt.Chart
	stored, err := receipt.Open(dir)
	if err != nil || len(verify.Receipt(stored)) > 0 || stored.Decode(&whole) != nil ||
		slices.ContainsFunc(
			whole.Spec.Findings,
			func(f finding.Finding) bool { return f.Rule == finding.TimedOut.ID },
		) {
		return ""
	}
	return whole.Spec.Result
}
