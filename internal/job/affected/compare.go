package affected

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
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

	comparisons, err := s.Compare(ctx, baseRevision, headRevision)
	if err != nil {
		return nil, s.Masked(err)
	}
	return s.Outcome(comparisons, withDiff), nil
}

// Outcome is what the comparisons show, without any secret.
func (s *Surveyor) Outcome(comparisons []*Comparison, withDiff bool) *receipt.Affected {
	outcome := &receipt.Affected{
		APIVersion:   userfile.APIVersion,
		Kind:         "Affected",
		Result:       finding.Pass,
		Base:         comparisons[0].Base.Commit,
		Head:         cmp.Or(comparisons[0].Head.Commit, "working tree"),
		Applications: []receipt.AffectedApplication{},
		Rendered:     s.Rendered(),
	}

	for _, c := range comparisons {
		for _, a := range c.Applications {
			if withDiff {
				a.Diff = s.diff(c, a)
			}
			outcome.Applications = append(outcome.Applications, a)
		}
		outcome.NotRendered = append(outcome.NotRendered, c.NotRendered...)
	}

	// Masking comes last, because a diff may find further secrets.
	for i, a := range outcome.Applications {
		outcome.Applications[i].Reason = s.Secrets.Text(a.Reason)
		outcome.Applications[i].Error = s.Secrets.Text(a.Error)
	}
	for i, left := range outcome.NotRendered {
		outcome.NotRendered[i].Reason = s.Secrets.Text(left.Reason)
		if outcome.Result != finding.ResultBlocked {
			outcome.Result = cmp.Or(left.Result, finding.ResultWatch)
		}
	}
	outcome.Notes = s.Notes()

	byName := func(a, b receipt.AffectedApplication) int { return strings.Compare(a.Name, b.Name) }
	slices.SortStableFunc(outcome.Applications, byName)
	return outcome
}

// diff lists how an affected Application's objects change, if both revisions are known.
func (s *Surveyor) diff(c *Comparison, a receipt.AffectedApplication) []compare.ObjectChange {
	before, after := c.Both(a)
	isUnreadable := after == nil && a.Change != receipt.Removed
	if !a.Affected || a.Error != "" || isUnreadable || before.problem(unfetched)+after.problem(unfetched) != "" {
		return nil
	}
	return compare.Renders(before.Manifests(), after.Manifests(), s.Secrets)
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

// Comparison is what a change does to the Applications of one Argo CD.
type Comparison struct {
	Pair
	// Applications has an entry for each Application of either revision, and NotRendered one for each thing that
	// the head does not show. Neither is masked yet.
	Applications []receipt.AffectedApplication
	NotRendered  []receipt.NotRendered
	// Reached holds the IDs of the Applications that the change may reach. Unlike "affected", that leaves out those
	// which only cannot be known to stay the same.
	Reached map[string]bool
	// Gaps are the head's gaps that the change may reach, and Revisions the unknown revisions that it brings in, by ID.
	Gaps      []WeighedGap
	Revisions map[string][]apps.UnknownRevision
	// Files are all that differ. Unexplained are those that are not for people, and that nothing is known to read.
	Files, Unexplained []string
}

// Both returns an entry's Application at each revision. One of them may be nil.
func (c *Comparison) Both(a receipt.AffectedApplication) (before, after *App) {
	id := a.Namespace + "/" + a.Name
	return c.Base.Apps[id], c.Head.Apps[id]
}

// Compare surveys two revisions, and compares them for each Argo CD. An empty headRevision means the working tree.
func (s *Surveyor) Compare(ctx context.Context, baseRevision, headRevision string) (all []*Comparison, _ error) {
	pairs, err := s.Both(ctx, baseRevision, headRevision)
	if err != nil {
		return nil, err
	}

	first := pairs[0]
	files, err := first.Head.files.Differing(".", first.Base.files.Top, first.Head.files.Top)
	if err != nil {
		return nil, err
	}

	for _, pair := range pairs {
		all = append(all, s.compare(pair, files))
	}

	unexplained := unexplainedFiles(files, all)
	for _, c := range all {
		c.Unexplained = unexplained
		c.weighApplications(ctx)
		c.weighGaps(c.doubts(ctx, s.newConflicts))
		s.noteWhatIsLeftOut(c)
	}
	return all, nil
}

func (s *Surveyor) compare(pair Pair, files []string) *Comparison {
	c := &Comparison{
		Pair:      pair,
		Files:     files,
		Reached:   map[string]bool{},
		Revisions: map[string][]apps.UnknownRevision{},
	}

	ids := slices.AppendSeq(slices.Collect(maps.Keys(pair.Base.Apps)), maps.Keys(pair.Head.Apps))
	shared := s.sharedChanges(pair.Base, pair.Head)

	for _, id := range sortedSet(ids) {
		a, isChanged := compareApp(pair.Base, pair.Head, id, shared)
		a.ArgoCD = pair.Name()
		c.Applications = append(c.Applications, a)
		if isChanged {
			c.Reached[id] = true
		}
	}
	return c
}

func (s *Surveyor) noteWhatIsLeftOut(c *Comparison) {
	s.NoteSurvey(c.Head)

	for _, gap := range c.Base.Gaps {
		isStillThere := func(now apps.Gap) bool { return now.ID() == gap.ID() }
		if !slices.ContainsFunc(c.Head.Gaps, isStillThere) {
			s.note("Left out of the base: %s", gap.Message)
		}
	}

	for _, a := range c.Applications {
		before, after := c.Both(a)
		if cause := before.problem(unfetched); cause != "" && after.problem(unfetched) == "" {
			s.note(
				"%s was not rendered at the base, so any Applications that it made are not listed: %s",
				a.Name,
				cause,
			)
		}
		if after != nil && c.Reached[after.ID()] && len(after.madeUp()) > 0 {
			s.note("%s was rendered with made-up values for %s", a.Name, report.Some(after.madeUp()))
		}
	}
}

// NoteSurvey adds to the notes what a survey has left out or taken for granted.
func (s *Surveyor) NoteSurvey(v *Survey) {
	for _, note := range v.Notes {
		s.note("%s", note)
	}
}

// NoteGaps adds a survey's gaps to the notes.
func (s *Surveyor) NoteGaps(v *Survey) {
	for _, gap := range v.Gaps {
		s.note("%s", strings.TrimSpace(gap.Message+" "+gap.Fix))
	}
}

// compareApp says whether one Application is affected, and why. shared holds the reasons that apply to all.
// isChanged is true if something that it is known to depend on has changed.
func compareApp(base, head *Survey, id string, shared []string) (_ receipt.AffectedApplication, isChanged bool) {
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
	case after == nil && (head.hasGap(before.Holder) || head.cannotRead(before)):
		reasons = []string{"it can no longer be read from " + app.File}
	case after == nil:
		a.Change = receipt.Removed
		reasons = []string{"it is removed from " + app.File}
	default:
		settingsReasons := settingsChanges(base, head, before, after)
		inputReasons, files := inputChanges(before, after)
		a.Files = files
		reasons = slices.Concat(shared, settingsReasons, inputReasons)
	}

	isChanged = len(reasons) > 0 || (before.problem(failure) == "") != (a.Error == "")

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
	return a, isChanged
}
