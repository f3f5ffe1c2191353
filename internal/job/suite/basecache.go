package suite

import (
	"context"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// This file keeps the findings of a base, so that the next push to a pull request plays only the head.

// baseResult is what the rehearsal of a base has found.
type baseResult struct {
	findings []finding.Finding
	// reused is nil if it was played in this run.
	reused *receipt.Reused
}

// storedBase is an entry of the cache. Its key holds the binary's identity, so no other build reads it.
type storedBase struct {
	Origin   receipt.Reused
	Findings []storedFinding
}

// storedFinding is a finding with the fields by which a later one is known to repeat it, which a receipt leaves out.
type storedFinding struct {
	Finding finding.Finding
	Cause   string
	Path    object.Path
	Paths   []object.Path
}

// baseKey is the digest of all that decides the result of a base, or "" if that cannot be known. It holds no commit,
// so it outlasts a rebase that leaves the chart alone.
func (r *suiteRun) baseKey(base prepared) string {
	if base.contentKey == "" {
		return ""
	}

	// The revision's files lie in another folder at each run.
	var args []string
	for _, arg := range base.chartArgs {
		args = append(args, strings.ReplaceAll(arg, r.since.root, ""))
	}
	return receipt.Digest([]any{"base", base.contentKey, args, base.Phases})
}

func (r *suiteRun) storedBase(ctx context.Context, key string) (_ baseResult, found bool) {
	var stored storedBase
	if key == "" || !r.bases.Get(ctx, key, &stored) {
		return baseResult{}, false
	}

	result := baseResult{reused: &stored.Origin}
	for _, s := range stored.Findings {
		f := s.Finding
		f.Cause, f.Path, f.Paths = s.Cause, s.Path, s.Paths
		result.findings = append(result.findings, f)
	}
	return result, true
}

func (r *suiteRun) storeBase(ctx context.Context, key string, played *receipt.Chart) {
	if key == "" || slices.ContainsFunc(played.Spec.Findings, isOfTheRun) {
		return
	}

	stored := storedBase{
		Origin: receipt.Reused{Commit: r.since.commit, InputsSHA256: key, PlayedAt: played.Metadata.CreatedAt},
	}
	for _, f := range played.Spec.Findings {
		stored.Findings = append(stored.Findings, storedFinding{f, f.Cause, f.Path, f.Paths})
	}
	r.bases.Put(ctx, key, stored)
}

// isOfTheRun reports whether a finding may say more of the machine than of the inputs.
func isOfTheRun(f finding.Finding) bool {
	return rules.TimedOut.Made(f) || rules.GaveUp.Made(f) || rules.NoCause.Made(f)
}
