package affected

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Between compares the set of Applications at two revisions. An empty headRevision means the working tree.
func Between(
	ctx context.Context,
	pool *run.Pool,
	request Request,
	baseRevision, headRevision string,
	withDiff bool,
) (*receipt.Affected, error) {
	s, err := NewSurveyor(ctx, pool, request)
	if err != nil {
		return nil, err
	}
	defer s.Close()

	base, head, err := s.Both(ctx, baseRevision, headRevision)
	if err != nil {
		return nil, s.Masked(err)
	}

	all := s.Compare(base, head, withDiff)
	outcome := &receipt.Affected{
		APIVersion:   userfile.APIVersion,
		Kind:         "Affected",
		Result:       finding.Pass,
		Base:         base.Revision,
		Head:         cmp.Or(head.Revision, "working tree"),
		Applications: all,
		Rendered:     s.Rendered(),
		Notes:        s.Notes(),
	}

	// Only a render failure that the base did not have blocks.
	for _, a := range all {
		if a.Error != "" && base.Apps[a.Namespace+"/"+a.Name].problem(failure) == "" {
			outcome.Result = finding.ResultBlocked
		}
	}
	return outcome, nil
}

// Masked returns the error with every known secret masked.
func (s *Surveyor) Masked(err error) error { return errors.New(s.Secrets.Text(err.Error())) }

// These select the kind of problem for App.problem.
func failure(s *Source) string   { return s.failure }
func unfetched(s *Source) string { return s.unfetched }
func unknown(s *Source) string   { return s.Unknown }

// problem returns the first problem of one kind that any source has, or "". A nil App has none.
func (a *App) problem(kind func(*Source) string) string {
	if a == nil {
		return ""
	}

	for _, source := range a.Sources {
		if problem := kind(source); problem != "" {
			return problem
		}
	}
	return ""
}

// Compare returns an entry for each Application of either revision, sorted by name.
func (s *Surveyor) Compare(base, head *Survey, withDiff bool) []receipt.AffectedApplication {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(base.Apps)), maps.Keys(head.Apps))
	shared := s.sharedChanges(base, head)

	all := []receipt.AffectedApplication{}
	for _, id := range sortedSet(ids) {
		a := compareApp(base, head, id, shared)

		before := base.Apps[id]
		after := head.Apps[id]
		if cause := cmp.Or(after.problem(unfetched), before.problem(unfetched)); cause != "" {
			s.note("%s was not rendered, so any Applications that it makes are not listed: %s", a.Name, cause)
		} else if a.Affected && withDiff && a.Error == "" {
			a.Diff = compare.Renders(manifestsOf(before), manifestsOf(after), s.Secrets)
		}
		all = append(all, a)
	}

	// Masking comes last, because a diff may find further secrets.
	for i := range all {
		all[i].Reason = s.Secrets.Text(all[i].Reason)
		all[i].Error = s.Secrets.Text(all[i].Error)
	}

	slices.SortStableFunc(all, func(a, b receipt.AffectedApplication) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// compareApp says whether one Application is affected, and why. shared holds the reasons that apply to all.
func compareApp(base, head *Survey, id string, shared []string) receipt.AffectedApplication {
	before := base.Apps[id]
	after := head.Apps[id]
	app := cmp.Or(after, before)
	a := receipt.AffectedApplication{
		Name:      app.Name,
		Namespace: app.Namespace,
		Error:     after.problem(failure),
		Change:    receipt.Changed,
	}

	var reasons []string
	switch {
	case before == nil:
		a.Change = receipt.Added
		reasons = []string{"it is added, by " + app.File}
	case after == nil:
		a.Change = receipt.Removed
		reasons = []string{"it is removed from " + app.File}
	default:
		settingsReasons := settingsChanges(base, head, before, after)
		inputReasons, files := inputChanges(before, after)
		a.Files = files
		reasons = slices.Concat(shared, settingsReasons, inputReasons)
	}

	if reason := after.problem(unknown); reason != "" {
		reasons = append(reasons, "it always counts, as "+reason)
	}
	if a.Error != "" {
		reasons = slices.Insert(reasons, 0, "it does not render: "+a.Error)
	} else if before.problem(failure) != "" && after != nil {
		reasons = append(reasons, "it did not render at the base")
	}

	a.Affected = len(reasons) > 0
	if !a.Affected {
		a.Change = receipt.Unchanged
		reasons = []string{"nothing that it reads has changed"}
	}
	a.Reason = strings.Join(reasons, "; ")
	return a
}

func manifestsOf(a *App) []manifest.Manifest {
	if a == nil {
		return nil
	}
	return a.Manifests()
}
