package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// Request is what `rehearse suite` was asked to do.
type Request struct {
	run.Target
	Paths []string
	// ChartTesting is the path of a ct.yaml, and Config is the path of a settings file.
	ChartTesting, Config string
	// Namespace and Legs override the settings file.
	Namespace string
	Legs      []legs.Name
	Phases    []delivery.Phase
	// ChangedSince limits the suite to the charts that differ from that revision. Changed does the same for the
	// commit at which this branch left the target branch.
	ChangedSince string
	Changed      bool
	Shard        Shard
	// Out is the folder for the receipts, and Push is an OCI repository for the shard. Either may be empty.
	Out, Push string
	PlainHTTP bool
}

type suiteRun struct {
	Request
	pool *run.Pool
	ct   chartTesting
	// since is nil unless the suite is limited to the charts that have changed.
	since *baseRevision
}

// Run rehearses the jobs of the request's shard, one after another. A job that cannot be run becomes an entry with
// an error. If only the push fails, Run returns the runs together with that error.
func Run(
	ctx context.Context,
	pool *run.Pool,
	request Request,
	bar *progress.Bar,
) (*receipt.Suite, []receipt.Run, error) {
	r := &suiteRun{Request: request, pool: pool}
	index, err := r.runShard(ctx, bar)
	if err != nil {
		return nil, nil, err
	}

	runs, err := runsOf(index, r.Out)
	if err != nil || r.Push == "" {
		return index, runs, err
	}
	return index, runs, r.push(ctx, index)
}

// runShard plans the whole suite, runs this shard's jobs, and returns the shard's index.
func (r *suiteRun) runShard(ctx context.Context, bar *progress.Bar) (*receipt.Suite, error) {
	if r.Out == "" {
		r.Out = filepath.Join(r.pool.Dir(), "receipts")
	}
	if err := os.MkdirAll(r.Out, 0o755); err != nil {
		return nil, fmt.Errorf("--out: %w. Give a folder that you can write", err)
	}
	if err := r.Shard.begin(r.Out); err != nil {
		return nil, err
	}

	jobs, err := r.plan(ctx, bar)
	if err != nil {
		return nil, err
	}

	index := r.Shard.unfinishedIndex()
	index.ChangedSince = r.ChangedSince
	index.InputsSHA256 = r.identity(jobs)
	for _, job := range jobs {
		index.Planned = append(index.Planned, job.Name)
	}

	file := r.Shard.indexIn(r.Out)
	own := take(r.Shard, jobs)
	for i, job := range own {
		bar.Begin(i, len(own), job.Name)
		entry, err := r.runJob(ctx, job)
		if ctx.Err() != nil {
			return nil, errors.Join(
				errors.New("the suite was interrupted. With --out, the same command goes on where it stopped"),
				run.Unclean(err),
			)
		}
		if err != nil {
			entry.Error = err.Error()
		}
		bar.End(entry.Outcome())

		// If the suite is interrupted, the next one must know which receipts belong to this shard.
		index.Runs = append(index.Runs, entry)
		if err := writeIndex(file, index); err != nil {
			return nil, err
		}
	}

	index.Result = receipt.SuiteResult(index.Runs)
	return index, writeIndex(file, index)
}

// plan lists the jobs of all shards.
func (r *suiteRun) plan(ctx context.Context, bar *progress.Bar) (jobs []Job, err error) {
	if r.ct, err = readChartTesting(r.ChartTesting); err != nil {
		return nil, err
	}
	if len(r.ct.ignored) > 0 {
		bar.Say(fmt.Sprintf("%s: these keys are ignored: %s", r.ct.file, strings.Join(r.ct.ignored, ", ")))
	}

	if len(r.Paths) == 0 {
		if r.ct.file == "" {
			return nil, errors.New("suite takes the folders that hold the charts, or reads them from ct.yaml. " +
				"Try `rehearse suite charts/`")
		}
		r.Paths = r.ct.ChartDirs
	}
	if len(r.Paths) == 0 {
		r.Paths = []string{"charts"}
	}

	// A fault in the target or its facts would fail every job, so it is reported once, here.
	if _, err := run.ReadSetup(ctx, r.Target, r.pool.Dir(), redact.New()); err != nil {
		return nil, err
	}

	if jobs, err = find(r.Paths, r.ct.Excluded); err != nil {
		return nil, err
	}
	config := cmp.Or(r.Config, waiver.Find())
	if unknown := unknownCharts(config, jobs); len(unknown) > 0 {
		bar.Say(fmt.Sprintf("%s: no chart of this suite is named %s", config, strings.Join(unknown, " or ")))
	}

	if r.ChangedSince == "" && !r.Changed {
		return jobs, nil
	}
	if r.since, err = r.openBase(ctx); err != nil {
		return nil, err
	}
	defer r.since.objects.Close()

	return slices.DeleteFunc(jobs, func(job Job) bool { return !r.changed(job) }), nil
}
