package suite

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// keyFile lies beside a receipt, and holds the key of the job that the receipt is for.
const keyFile = "inputs.sha256"

var keyText = regexp.MustCompile(`^[0-9a-f]+\s*$`)

// runJob rehearses one job, or reuses its earlier receipt, and returns its entry for the shard's index.
func (r *suiteRun) runJob(ctx context.Context, job Job) (entry receipt.SuiteRun, err error) {
	entry = receipt.SuiteRun{
		Name:         job.Name,
		Path:         job.Path,
		Base:         job.Base,
		Values:       job.Values,
		Dependencies: fetch.LocalDependencies(job.Path),
	}
	var baseJob Job
	if r.since != nil {
		baseJob, entry.Note = r.since.jobAtBase(job)
	}

	scratch, err := os.MkdirTemp(r.pool.Dir(), "job-")
	if err != nil {
		return entry, err
	}
	defer os.RemoveAll(scratch)

	dir := filepath.Join(r.Out, job.Name)
	head, err := r.prepare(ctx, job, scratch)
	if err == nil && !r.Cache.Off {
		entry.Result = reusable(dir, head.key)
		if entry.Result != "" {
			entry.Reused = true
			return entry, nil
		}
	}

	// The old receipt is withdrawn first, so that an interruption never leaves it beside the new key.
	if err := errors.Join(err, receipt.Withdraw(dir)); err != nil {
		entry.WorkedAtBase = r.worksAtBase(ctx, baseJob, scratch)
		return entry, err
	}
	if head.library {
		entry.Skipped = "it is a library chart, which cannot be installed"
		return entry, nil
	}

	if err := prepareFolder(dir, head.key); err != nil {
		return entry, err
	}
	if err := r.tryRender(ctx, job, head, scratch); err != nil {
		entry.WorkedAtBase = r.worksAtBase(ctx, baseJob, scratch)
		return entry, err
	}

	err = r.rehearseAndRecord(ctx, &entry, baseJob, head.Request, scratch)
	return entry, err
}

// rehearseAndRecord rehearses baseJob, if it has a path, and then head. It writes head's receipt, and sets the
// entry's result and note.
func (r *suiteRun) rehearseAndRecord(
	ctx context.Context, entry *receipt.SuiteRun, baseJob Job, head *chartjob.Request, scratch string,
) error {
	var baseErr error
	if baseJob.Path != "" {
		upgrades := entry.Note == ""
		baseErr = r.startFromBase(ctx, baseJob, upgrades, head, scratch)
	}

	dir := filepath.Join(r.Out, entry.Name)
	head.Command.StoredIn(dir)
	outcome, err := r.rehearse(ctx, head)
	if err != nil {
		if ctx.Err() != nil {
			return err
		}
		entry.WorkedAtBase = baseJob.Path != "" && baseErr == nil
		return errors.New(strings.ReplaceAll(err.Error(), head.Chart.Ref, entry.Path))
	}

	// The run may have loaded temporary copies of the charts. The receipt names the user's path.
	if inputs := &outcome.Spec.Inputs; inputs.Package == nil {
		inputs.Chart.Ref = entry.Path
		if inputs.From != nil {
			inputs.From.Ref = entry.Path + " at " + r.since.commit
		}
	}

	if baseErr != nil {
		entry.Note = cmp.Or(entry.Note, "no upgrade: it cannot be rehearsed as it was")
		// The cause may be temporary, so the next suite must not reuse this receipt.
		if err := os.Remove(filepath.Join(dir, keyFile)); err != nil {
			return err
		}
	}
	if entry.Note != "" {
		outcome.Spec.NotCovered = append(outcome.Spec.NotCovered, entry.Note)
	}

	outcome.Seal()
	if err := receipt.Write(dir, outcome.Chart, outcome.Spec.Artifacts); err != nil {
		return err
	}
	entry.Result = outcome.Spec.Result
	return nil
}

// rehearse runs one chart without showing its progress.
func (r *suiteRun) rehearse(ctx context.Context, request *chartjob.Request) (*chartjob.Outcome, error) {
	board := progress.NewBoard(io.Discard, false)
	defer board.Close()
	return chartjob.Rehearse(ctx, r.pool, request, board)
}

// prepareFolder makes a folder ready for a receipt, and writes the job's key into it.
func prepareFolder(dir, key string) error {
	path := filepath.Join(dir, keyFile)
	if err := userfile.CheckReplaceable(path, keyText.Match); err != nil {
		return err
	}

	if err := receipt.Prepare(dir); err != nil {
		return err
	}
	return userfile.WriteAtomic(path, []byte(key), 0o644)
}

// reusable returns the result of the folder's receipt, if that receipt has the same key and verifies. Otherwise it
// returns "". A receipt with a time-out is not reused, because a time-out says nothing about the inputs.
func reusable(dir, key string) finding.Result {
	storedKey, _ := os.ReadFile(filepath.Join(dir, keyFile))
	if key == "" || string(storedKey) != key {
		return ""
	}
	if err := receipt.Restore(dir); err != nil {
		return ""
	}

	stored, err := receipt.Open(dir)
	if err != nil || len(verify.Receipt(stored)) > 0 {
		return ""
	}
	var decoded receipt.Chart
	if err := stored.Decode(&decoded); err != nil {
		return ""
	}

	timedOut := func(f finding.Finding) bool { return f.Rule == rules.TimedOut.ID }
	if slices.ContainsFunc(decoded.Spec.Findings, timedOut) {
		return ""
	}
	return decoded.Spec.Result
}
