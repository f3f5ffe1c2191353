package publish

import (
	"context"
	"errors"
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
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Audit is what `rehearse verify` found.
type Audit struct {
	Verified bool `json:"verified"`
	// Checked says what was looked at, and Problems what is wrong with it, each with its place.
	Checked  []string `json:"checked"`
	Problems []string `json:"problems"`
	Notes    []string `json:"notes,omitempty"`
}

// AuditRequest is what it was asked to do. Progress gets the lines of a rerun.
type AuditRequest struct {
	// Target is a receipt, a render's folder, or a ref.
	Target           string
	Rerun, PlainHTTP bool
	Progress         io.Writer
}

// Verify checks a receipt, a render, or a published render and its receipts. Damage is a result, and no error.
func Verify(ctx context.Context, request AuditRequest) (*Audit, error) {
	audit := &Audit{Checked: []string{}, Problems: []string{}}
	receipts, problems, err := audit.gather(ctx, request)
	if _, damaged := errors.AsType[oci.Damage](err); damaged {
		problems = append(problems, err)
	} else if err != nil {
		return nil, err
	} else if request.Rerun && len(receipts) == 0 {
		return nil, fmt.Errorf(
			"%s has no receipt to run again. Attach one with `rehearse publish --receipt`",
			request.Target,
		)
	}

	for _, stored := range receipts {
		found := verify.Receipt(stored)
		audit.Notes = append(audit.Notes, verify.Unchecked(stored)...)
		audit.Checked = append(
			audit.Checked,
			stored.Place+": its schema, its artifacts' digests, and that its result follows from its evidence",
		)
		if request.Rerun && len(found) == 0 {
			var notes []string
			if found, notes, err = verify.Rerun(ctx, stored, request.Progress); err != nil {
				return nil, err
			}
			audit.Checked = append(audit.Checked, "a rerun: its inputs, results, findings and assumptions")
			audit.Notes = append(audit.Notes, notes...)
		}

		problems = append(problems, found...)
	}

	for _, problem := range problems {
		audit.Problems = append(audit.Problems, strings.Split(problem.Error(), "\n")...)
	}

	audit.Verified = len(problems) == 0
	audit.Notes = append(
		audit.Notes,
		"Digests show damage, not forgery. To prove who made an artifact, sign it with cosign.",
	)
	return audit, nil
}

func (a *Audit) gather(
	ctx context.Context,
	request AuditRequest,
) (receipts []*receipt.Stored, problems []error, err error) {
	target := request.Target
	info, absent := os.Stat(target)
	_, noReceipt := os.Stat(filepath.Join(target, receipt.FileName))
	_, noIndex := os.Stat(filepath.Join(target, bundle.IndexFile))
	if noIndex == nil {
		a.Checked = append(a.Checked, target+": each file's digest")
		_, problems, err = bundle.Read(target)
		problems = append(problems, bundle.Strays(target)...)
		if noReceipt != nil || err != nil {
			return nil, problems, err
		}
	}

	if noReceipt == nil || (absent == nil && !info.IsDir()) || manifest.IsFileName(target) || receipt.IsFolder(target) {
		stored, err := receipt.Open(target)
		if err == nil && stored.Kind() == "LiveHelmConfigHubParityReceipt" {
			err = fmt.Errorf("%s has no digests that rehearse could check. `rehearse report` shows it", target)
		}
		return []*receipt.Stored{stored}, problems, err
	}

	// A suite's folder has one for each run.
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		if dir := filepath.Join(target, entry.Name()); receipt.IsUnfinished(dir) {
			a.Notes = append(a.Notes, dir+" has no receipt, as its last run did not end with one.")
		}
	}

	if inside, _ := fs.Glob(os.DirFS(target), "*/"+receipt.FileName); len(inside)+len(a.Notes) > 0 {
		if len(inside) == 0 {
			return nil, nil, fmt.Errorf("%s has no receipt: no run into it has ended with one. Run again", target)
		}

		for _, file := range inside {
			stored, err := receipt.Open(filepath.Join(target, filepath.Dir(file)))
			if err != nil {
				return nil, nil, err
			}
			receipts = append(receipts, stored)
		}
		return receipts, problems, nil
	}

	if !strings.Contains(target, ":") && absent != nil {
		return nil, nil, fmt.Errorf(
			"%s does not exist. Give a receipt, a render's folder or oci://HOST/REPOSITORY",
			target,
		)
	}

	repository, err := Open(ctx, target, request.PlainHTTP)
	if err != nil {
		return nil, nil, err
	}

	a.Checked = append(a.Checked, repository.Ref.String()+": the digests of its manifest, its blobs and each object")
	_, receipts, err = repository.Check()
	if err == nil && len(receipts) == 0 {
		a.Notes = append(a.Notes, "No receipt is attached, so nothing says that it was rehearsed.")
	}

	return receipts, nil, err
}
