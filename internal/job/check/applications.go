package check

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// checkApplications finds the Applications that the change reaches, and walks them.
func (c *checker) checkApplications(ctx context.Context, board *progress.Board) (err error) {
	defer board.Close()

	request := &walk.Request{
		Target:       c.Target,
		Input:        c.Input,
		Cache:        c.Cache,
		Config:       c.Config,
		ChangedSince: c.base.Name,
		BaseCommit:   c.base.Commit,
		Order:        walk.Waves,
		Phases:       []delivery.Phase{delivery.Install, delivery.Resync, delivery.Upgrade},
		Artifacts:    c.Out != "",
	}

	err = board.Do("", "compare with "+c.base.Name, func() (err error) {
		c.surveyed, err = request.Survey(ctx, c.pool, true)
		return err
	})
	if err != nil {
		return err
	}
	defer c.surveyed.Close()

	if c.files, err = c.surveyed.Comparisons[0].Head.Files(); err != nil {
		return err
	}
	c.describeChange()

	hasWork := func(one *affected.Comparison) bool { return len(one.Reached)+len(one.Gaps) > 0 }
	if !slices.ContainsFunc(c.surveyed.Comparisons, hasWork) {
		return nil
	}

	request.Surveyed = c.surveyed
	outcome, err := walk.Walk(ctx, c.pool, request, board)
	if err != nil {
		return err
	}
	return c.addWalk(applicationsFolder, outcome.Walk)
}

// describeChange starts the result with what the renders show.
func (c *checker) describeChange() {
	comparisons := c.surveyed.Comparisons
	outcome := c.surveyed.Outcome(comparisons, true)

	c.result = &receipt.Check{
		APIVersion:       userfile.APIVersion,
		Kind:             receipt.CheckKind,
		Base:             c.base.Commit,
		BaseName:         c.base.Name,
		ChangedFiles:     len(comparisons[0].Files),
		ApplicationCount: len(outcome.Applications),
		Applications:     []receipt.AffectedApplication{},
		Images:           []receipt.ChangedImage{},
		NotJudged:        []receipt.NotRendered{},
		Notes:            outcome.Notes,
	}

	for _, a := range outcome.Applications {
		i := slices.IndexFunc(comparisons, func(one *affected.Comparison) bool { return one.Name() == a.ArgoCD })
		if !comparisons[i].Reached[a.Namespace+"/"+a.Name] {
			continue
		}
		c.result.Applications = append(c.result.Applications, a)

		if before, after := comparisons[i].Both(a); len(a.Diff) > 0 {
			changes := compare.Images(manifest.Objects(before.Manifests()), manifest.Objects(after.Manifests()))
			c.addImages(a.Label(), compare.MaskedImages(changes, c.surveyed.Secrets))
		}
	}

	// What the change reaches is a finding of the walk.
	for _, left := range outcome.NotRendered {
		if !left.Reached {
			c.result.NotJudged = append(c.result.NotJudged, left)
		}
	}
}

func (c *checker) addImages(in string, changes []compare.ImageChange) {
	for _, change := range changes {
		isSame := func(known receipt.ChangedImage) bool { return known.ImageChange == change }
		if i := slices.IndexFunc(c.result.Images, isSame); i >= 0 {
			c.result.Images[i].In = append(c.result.Images[i].In, in)
		} else {
			c.result.Images = append(c.result.Images, receipt.ChangedImage{ImageChange: change, In: []string{in}})
		}
	}
}

func (c *checker) addWalk(folder string, walked *receipt.Walk) error {
	notJudged := []receipt.NotRendered{} // never null in JSON
	for _, f := range walked.Spec.Findings {
		if !rules.NotRehearsed.Made(f) || !f.Counts() {
			continue
		}

		left := receipt.NotRendered{ArgoCD: f.ArgoCD, Reached: true, Reason: f.Message + " " + f.Fix}
		left.Name = cmp.Or(strings.Join(f.Applications, ", "), cmp.Or(f.Object, &object.Ref{}).Name, "Applications")
		notJudged = append(notJudged, left)
	}
	c.result.NotJudged = append(notJudged, c.result.NotJudged...)

	one := receipt.Run{Walk: walked, ChangedSince: c.base.Name}
	one.Name = folder
	one.Result = walked.Spec.Result
	c.result.Runs = append(c.result.Runs, one)

	if c.Out == "" {
		return nil
	}

	dir := filepath.Join(c.Out, folder)
	if err := receipt.Prepare(dir); err != nil {
		return err
	}
	return receipt.Write(dir, walked, walked.Spec.Artifacts)
}
