package chart

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// offerSwitches makes the chart's own switches the fix of a finding, if an experiment finds some that clear it.
func (r *rehearsal) offerSwitches(f *finding.Finding) {
	goal := rules.GoalOf(*f)
	if goal == finding.NoGoal || f.Record == nil || r.subjectOf(f.Record) != r.in.chart || r.request.Chart.Ref == "" {
		return
	}

	clearing, found := r.in.chart.Lab.Clear(f.Record.Conditions, f, goal)
	if !found {
		return
	}

	var settings []string
	f.Paste = &finding.Paste{}
	for _, each := range clearing.Switches {
		settings = append(settings, each.String())
		f.Paste.Flags = append(f.Paste.Flags, "--set", each.String())
	}

	if len(clearing.Secrets) > 0 {
		f.PasteFacts = &facts.Facts{Secrets: clearing.Secrets}
		layer := r.in.setup.Facts.Adding(*f.PasteFacts)
		f.Paste.Facts = layer.YAML()
	}

	effect := map[finding.Goal]string{
		finding.LeavesOut:           "with which the chart leaves it out",
		finding.RendersNeeded:       "with which the chart renders it",
		finding.TakesExistingSecret: "and create that Secret yourself",
		finding.RendersAtAll:        "with which the chart renders",
	}
	f.Fix = fmt.Sprintf("Set %s, %s. Otherwise: %s", strings.Join(settings, " and "), effect[goal], f.Fix)
}

// paste is one fix for all findings that count and have one, or nil.
func (r *rehearsal) paste() *finding.Paste {
	return diagnose.MergePastes(&r.in.setup.Facts, r.verdict.Findings)
}

// verifyFix plays the whole run again with its paste.
func (r *rehearsal) verifyFix(ctx context.Context) error {
	paste := r.paste()
	if paste == nil {
		return nil
	}

	dir, err := os.MkdirTemp(r.pool.Dir(), "fix-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fixed, err := r.asked.with(paste, dir)
	if err != nil {
		return err
	}

	quiet := progress.NewBoard(io.Discard, false)
	defer quiet.Close()

	// A paste with which the chart cannot even be played is a result too.
	outcome, err := Rehearse(ctx, r.pool, fixed, quiet)
	if err != nil {
		r.fixCheck = &receipt.FixCheck{Result: receipt.Failed, Error: err.Error(), Left: []finding.Finding{}}
		return context.Cause(ctx)
	}

	isSettled := func(f finding.Finding) bool { return !f.Counts() }
	r.fixCheck = &receipt.FixCheck{
		Result: outcome.Spec.Result,
		Left:   slices.DeleteFunc(outcome.Spec.Findings, isSettled),
	}
	return nil
}

// with returns the request as it would be with a paste on its command line. dir takes the files.
func (r Request) with(paste *finding.Paste, dir string) (*Request, error) {
	r.VerifyFix = false
	r.Artifacts = false

	lists := map[string]*[]string{
		"--set":          &r.Values.Values,
		"--set-string":   &r.Values.StringValues,
		"--api-versions": &r.APIVersions,
		"--sync-option":  &r.SyncOptions,
	}

	for pair := range slices.Chunk(paste.Flags, 2) {
		switch flag, value := pair[0], pair[1]; {
		case lists[flag] != nil:
			*lists[flag] = append(slices.Clip(*lists[flag]), value)
		case flag == "-n":
			r.Namespace = value
		case flag == "--hooks":
			r.Hooks = manifest.HookPolicy(value)
		default:
			return nil, fmt.Errorf("--verify-fix cannot play the flag %s. Run again with it", flag)
		}
	}

	if paste.Facts != "" {
		file := filepath.Join(dir, "facts.yaml")
		r.Facts = append(slices.Clip(r.Facts), file)
		if err := os.WriteFile(file, []byte(paste.Facts), 0o600); err != nil {
			return nil, err
		}
	}

	if paste.Application == "" {
		return &r, nil
	}

	r.addedToApplication = filepath.Join(dir, "application.yaml")
	return &r, os.WriteFile(r.addedToApplication, []byte(paste.Application), 0o600)
}
