package publish

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// Audit is what `rehearse verify` found.
type Audit struct {
	Verified bool `json:"verified"`
	// Checked says what was looked at, and Problems says what is wrong. Each line names its place.
	Checked  []string `json:"checked"`
	Problems []string `json:"problems"`
	Notes    []string `json:"notes,omitempty"`
}

// AuditRequest is what `rehearse verify` was asked to do. Progress gets the progress lines of a rerun.
type AuditRequest struct {
	// Target is a receipt, a render's folder, or a ref.
	Target           string
	Rerun, PlainHTTP bool
	Progress         io.Writer
}

// Verify checks a receipt, a render, or a published render and its receipts. Damage is a result, not an error.
func Verify(ctx context.Context, request AuditRequest) (*Audit, error) {
	audit := &Audit{Checked: []string{}, Problems: []string{}}
	receipts, problems, err := audit.gather(ctx, request)
	switch {
	case isDamage(err):
		problems = append(problems, err)
	case err != nil:
		return nil, err
	case request.Rerun && len(receipts) == 0:
		return nil, fmt.Errorf("%s has no receipt to run again. Attach one with `rehearse publish --receipt`",
			request.Target)
	}

	for _, stored := range receipts {
		found, err := audit.checkReceipt(ctx, stored, request)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}

	for _, problem := range problems {
		audit.Problems = append(audit.Problems, strings.Split(problem.Error(), "\n")...)
	}
	audit.Verified = len(problems) == 0
	audit.Notes = append(audit.Notes,
		"Digests show damage, not forgery. To prove who made an artifact, sign it with cosign.")
	return audit, nil
}

// checkReceipt verifies one receipt. If that finds no problem and the request asks for a rerun, it also reruns it.
func (a *Audit) checkReceipt(
	ctx context.Context, stored *receipt.Stored, request AuditRequest,
) (problems []error, _ error) {
	problems = verify.Receipt(stored)
	a.Notes = append(a.Notes, verify.Unchecked(stored)...)
	a.Checked = append(a.Checked,
		stored.Place+": its schema, its artifacts' digests, and that its result follows from its evidence")
	if !request.Rerun || len(problems) > 0 {
		return problems, nil
	}

	problems, notes, err := verify.Rerun(ctx, stored, request.Progress)
	if err != nil {
		return nil, err
	}
	a.Checked = append(a.Checked, "a rerun: its inputs, results, findings and assumptions")
	a.Notes = append(a.Notes, notes...)
	return problems, nil
}

// gather finds out what the target is, and returns its receipts. If the target has a render, it checks that too.
func (a *Audit) gather(
	ctx context.Context, request AuditRequest,
) (receipts []*receipt.Stored, problems []error, err error) {
	target := request.Target
	info, statErr := os.Stat(target)
	isFile := statErr == nil && !info.IsDir()
	hasReceipt := canStat(filepath.Join(target, receipt.FileName))
	hasRender := canStat(filepath.Join(target, bundle.IndexFile))

	if hasRender {
		a.Checked = append(a.Checked, target+": each file's digest")
		_, problems, err = bundle.Read(target)
		problems = append(problems, bundle.Strays(target)...)
		if !hasReceipt || err != nil {
			return nil, problems, err
		}
	}

	if hasReceipt || isFile || manifest.IsFileName(target) || receipt.IsFolder(target) {
		stored, err := receipt.Open(target)
		if err == nil && stored.Kind() == "LiveHelmConfigHubParityReceipt" {
			err = fmt.Errorf("%s has no digests that rehearse could check. `rehearse report` shows it", target)
		}
		return []*receipt.Stored{stored}, problems, err
	}

	receipts, err = a.gatherSuite(target)
	if err != nil || len(receipts) > 0 {
		return receipts, nil, err
	}

	if !strings.Contains(target, ":") && statErr != nil {
		return nil, nil, fmt.Errorf("%s does not exist. Give a receipt, a render's folder or oci://HOST/REPOSITORY",
			target)
	}
	receipts, err = a.gatherPublished(ctx, request)
	return receipts, nil, err
}

func canStat(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// gatherSuite opens the receipts in a suite's folder, which has a subfolder for each run.
// It returns none, and no error, if the target is not such a folder.
func (a *Audit) gatherSuite(target string) (receipts []*receipt.Stored, _ error) {
	hasUnfinished := false
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		if dir := filepath.Join(target, entry.Name()); receipt.IsUnfinished(dir) {
			hasUnfinished = true
			a.Notes = append(a.Notes, dir+" has no receipt, as its last run did not end with one.")
		}
	}

	files, _ := fs.Glob(os.DirFS(target), "*/"+receipt.FileName)
	if len(files) == 0 && hasUnfinished {
		return nil, fmt.Errorf("%s has no receipt: no run into it has ended with one. Run again", target)
	}

	for _, file := range files {
		stored, err := receipt.Open(filepath.Join(target, filepath.Dir(file)))
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, stored)
	}
	return receipts, nil
}

// gatherPublished checks the render at a ref, and returns the receipts that are attached to it.
func (a *Audit) gatherPublished(ctx context.Context, request AuditRequest) (receipts []*receipt.Stored, err error) {
	repository, err := Open(ctx, request.Target, request.PlainHTTP)
	if err != nil {
		return nil, err
	}

	a.Checked = append(a.Checked, repository.Ref.String()+": the digests of its manifest, its blobs and each object")
	_, receipts, err = repository.Check()
	if err == nil && len(receipts) == 0 {
		a.Notes = append(a.Notes, "No receipt is attached, so nothing says that it was rehearsed.")
	}
	return receipts, err
}
