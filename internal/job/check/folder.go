package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/export"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// What a check keeps in its folder.
const (
	resultFile         = "check.yaml"
	commentFile        = "comment.md"
	pageFile           = "report.html"
	applicationsFolder = "applications"
	fluxFolder         = receipt.Flux
	chartsFolder       = "charts"
)

// marks are what each file of ours holds, so that no other file is replaced.
var marks = map[string]string{
	resultFile:  "kind: " + receipt.CheckKind + "\n",
	commentFile: "### rehearse: ",
	pageFile:    "<title>rehearse: ",
}

// Prepare makes sure that a folder can take the results, and withdraws earlier ones. A folder that it makes is ignored
// by git, so that the results are no part of the next change.
func Prepare(dir string) error {
	if !userfile.Exists(dir) {
		mkdirErr := os.MkdirAll(dir, 0o755)
		writeErr := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
		if err := cmp.Or(mkdirErr, writeErr); err != nil {
			return fmt.Errorf("--out %s: %w. Give a folder that you can write", dir, err)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(marks)) {
		isOurs := func(text []byte) bool { return bytes.Contains(text, []byte(marks[name])) }
		if err := userfile.CheckReplaceable(filepath.Join(dir, name), isOurs); err != nil {
			return err
		}
		if err := userfile.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}

	err := errors.Join(
		receipt.Withdraw(filepath.Join(dir, applicationsFolder)),
		receipt.Withdraw(filepath.Join(dir, fluxFolder)),
	)
	if charts := filepath.Join(dir, chartsFolder); userfile.Exists(charts) {
		err = errors.Join(err, suite.Withdraw(charts, ""))
	}
	return err
}

// Store writes the comment, the page, and last the result. The runs have stored their own receipts.
func Store(dir string, result *receipt.Check) error {
	page, err := export.CheckHTML(result)
	if err != nil {
		return err
	}

	stored := *result
	stored.Runs = nil
	text, err := userfile.YAML(stored)
	if err != nil {
		return err
	}

	return errors.Join(
		userfile.WriteAtomic(filepath.Join(dir, commentFile), []byte(report.CheckMarkdown(result)), 0o644),
		userfile.WriteAtomic(filepath.Join(dir, pageFile), []byte(page), 0o644),
		userfile.WriteAtomic(filepath.Join(dir, resultFile), text, 0o644),
	)
}

// IsFolder reports whether a folder holds the result of a check.
func IsFolder(dir string) bool { return userfile.Exists(filepath.Join(dir, resultFile)) }

// Read reads the result in a folder, with its runs. It fails if a receipt is damaged or does not fit the result.
func Read(ctx context.Context, dir string) (*receipt.Check, error) {
	file := filepath.Join(dir, resultFile)
	text, err := userfile.Read(file)
	if err != nil {
		return nil, err
	}

	damaged := fmt.Errorf("%s is damaged. Run the check again", file)
	result := &receipt.Check{}
	if err := yaml.Unmarshal(text, result); err != nil || result.Kind != receipt.CheckKind {
		return nil, damaged
	}

	places := []string{filepath.Join(dir, chartsFolder)}
	for _, folder := range []string{applicationsFolder, fluxFolder} {
		if walked := filepath.Join(dir, folder); userfile.Exists(filepath.Join(walked, receipt.FileName)) {
			places = append(places, walked)
		}
	}
	if result.Runs, err = suite.Gather(ctx, places, false, ""); err != nil {
		return nil, err
	}

	for i := range result.Runs {
		if walked := result.Runs[i].Walk; walked != nil {
			result.Runs[i].Name = cmp.Or(walked.Spec.Installer, applicationsFolder)
		}
	}

	// A cluster that is gone is not walked.
	isWalked := func(a receipt.AffectedApplication) bool { return a.Kind == "" || a.Change != receipt.Removed }
	lacksWalk := slices.ContainsFunc(result.Applications, isWalked) && result.Walk() == nil
	if lacksWalk || result.Verdict() != result.Result {
		return nil, damaged
	}
	return result, nil
}
