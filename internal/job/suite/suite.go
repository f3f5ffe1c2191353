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
	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Request is what `rehearse suite` was asked to do.
type Request struct {
	run.Target
	Paths []string
	// Skip, if set, leaves out the jobs for which it is true. With MayBeEmpty, it is no error if Paths hold no chart.
	Skip       func(job Job) bool
	MayBeEmpty bool
	// ChartTesting is the path of a ct.yaml, and Config is the path of a settings file.
	ChartTesting, Config string
	// Namespace and Legs override the settings file.
	Namespace string
	Legs      []legs.Name
	Phases    []delivery.Phase
	// Options apply to every chart, over those of the settings file.
	Options waiver.ChartOptions
	// Fetch says how the charts' dependencies are fetched.
	Fetch fetch.Options
	// ChangedSince limits the suite to the charts that differ from that revision. Changed does the same for the
	// commit at which this branch left the target branch.
	ChangedSince string
	Changed      bool
	// BaseName, if set, is what messages call that revision.
	BaseName string
	// Cache keeps the findings that charts have at that revision. If it is off, no receipt in Out is reused either.
	Cache cache.Options
	Shard Shard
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
	bases *cache.Cache
	// isBase is true in the copy that rehearses a chart as it was at that revision.
	isBase bool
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
	defer r.closeBase()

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
	if r.ChangedSince != "" {
		index.ChangedSince = r.baseName()
	}
	index.InputsSHA256 = r.identity(jobs)
	for _, job := range jobs {
		index.Planned = append(index.Planned, job.Name)
	}

	file := r.Shard.indexIn(r.Out)
	own := take(r.Shard, jobs)
	if r.since != nil && len(own) > 0 {
		if err := r.since.repo.Export(ctx, r.since.commit, r.since.root); err != nil {
			return nil, err
		}

		if r.bases, err = cache.Open(r.Cache); err != nil {
			bar.Say(err.Error())
		}
		defer r.bases.Close()
	}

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

	if err := checkFiles(r.Options); err != nil {
		return nil, err
	}
	if jobs, err = r.findJobs(bar); err != nil {
		return nil, err
	}

	if len(jobs) > 0 && (r.ChangedSince != "" || r.Changed) {
		if r.since, err = r.openBase(ctx); err != nil {
			return nil, err
		}
		jobs = slices.DeleteFunc(jobs, func(job Job) bool { return !r.changed(job) })
	}
	if len(jobs) == 0 {
		return nil, nil
	}

	// A fault in the target or its facts would fail every job, so it is reported once, here.
	_, err = run.ReadSetup(ctx, r.Target, r.pool.Dir(), redact.New())
	return jobs, err
}

// findJobs lists the jobs under the request's paths that it does not skip.
func (r *suiteRun) findJobs(bar *progress.Bar) (jobs []Job, err error) {
	if len(r.Paths) == 0 && r.MayBeEmpty {
		return nil, nil
	}
	if len(r.Paths) == 0 {
		if r.Paths, err = r.defaultPaths(); err != nil {
			return nil, err
		}
	}

	if jobs, err = find(r.Paths, r.ct.Excluded); err != nil {
		return nil, err
	}
	if len(jobs) == 0 && !r.MayBeEmpty {
		return nil, fmt.Errorf("there is no chart or package in %s. Give the folders that hold them",
			strings.Join(r.Paths, ", "))
	}

	config := cmp.Or(r.Config, waiver.Find())
	if unknown := unknownCharts(config, jobs); len(unknown) > 0 {
		bar.Say(fmt.Sprintf("%s: no chart of this suite is named %s", config, strings.Join(unknown, " or ")))
	}

	if r.Skip != nil {
		jobs = slices.DeleteFunc(jobs, r.Skip)
	}
	return jobs, nil
}

// defaultPaths are where the charts are if the request does not say.
func (r *suiteRun) defaultPaths() ([]string, error) {
	switch {
	case len(r.ct.ChartDirs) > 0:
		return r.ct.ChartDirs, nil
	case userfile.Exists("Chart.yaml"):
		return []string{"."}, nil
	case r.ct.file != "":
		return []string{"charts"}, nil
	}
	return nil, errors.New("suite takes the folders that hold the charts, or reads them from ct.yaml. " +
		"Try `rehearse suite charts/`")
}
