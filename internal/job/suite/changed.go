package suite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// baseRevision is the git revision that the working tree's charts are compared with.
type baseRevision struct {
	repo   *git.Repo
	commit string
	// root is the folder that the revision's files are exported to.
	root string
	// baseTree is the revision's own tree, and headTree is the working tree.
	baseTree, headTree *git.Tree
	objects            *git.Objects
}

// baseCommit is the commit of the base revision, or "" if the suite has none.
func (r *suiteRun) baseCommit() string {
	if r.since == nil {
		return ""
	}
	return r.since.commit
}

// baseName is what messages call the base revision.
func (r *suiteRun) baseName() string { return cmp.Or(r.BaseName, r.ChangedSince) }

// openBase resolves the base revision, and does not yet export its files. The caller closes its objects.
func (r *suiteRun) openBase(ctx context.Context) (since *baseRevision, err error) {
	since = &baseRevision{repo: git.Enclosing(r.Paths[0]), root: filepath.Join(r.pool.Dir(), "base")}
	if since.repo == nil {
		return nil, fmt.Errorf("%s is in no git repository, so no change can be told. "+
			"Leave out --changed and --changed-since", r.Paths[0])
	}

	if r.ChangedSince != "" {
		since.commit, err = since.repo.Commit(ctx, r.ChangedSince)
	} else {
		r.ChangedSince = cmp.Or(r.ct.Remote, "origin") + "/" + cmp.Or(r.ct.TargetBranch, "main")
		since.commit, err = since.repo.ForkPoint(ctx, r.ChangedSince)
	}
	if err != nil {
		return nil, err
	}

	frozen, workingTree, err := since.repo.Freeze(ctx, r.pool.Dir())
	if err != nil {
		return nil, err
	}

	since.objects = frozen.Objects(ctx)
	if since.baseTree, err = since.objects.Tree(since.commit); err != nil {
		return nil, err
	}
	if since.headTree, err = since.objects.Tree(workingTree); err != nil {
		return nil, err
	}

	return since, nil
}

// closeBase ends the reading of the base revision, if there is one.
func (r *suiteRun) closeBase() {
	if r.since != nil {
		r.since.objects.Close()
	}
}

// inputPaths lists the files and folders that a job is given, and those that they refer to.
// With an error, it still lists those that it found.
func (r *suiteRun) inputPaths(job Job) ([]string, error) {
	config := cmp.Or(r.Config, waiver.Find(job.Path))
	settings, err := waiver.ReadSettings(config, "")
	paths := []string{job.Path, cmp.Or(config, waiver.FileName)}
	layers := slices.Concat(settings.Facts, r.Facts)

	if file := packagefile.Find(job.Path); file != "" && err == nil {
		var selection *packagefile.Selection
		selection, err = packagefile.Select(file, packagefile.Choice{Base: job.Base})
		if err == nil {
			paths = slices.Concat(paths, selection.Values, []string{filepath.Dir(file), selection.Chart.Ref})
			layers = append(layers, selection.Facts...)
		}
	}

	factsFiles, factsErr := facts.Files(layers)
	dependencies := slices.Sorted(maps.Values(fetch.LocalDependencies(job.Path)))
	return slices.Concat(paths, factsFiles, dependencies, r.optionFiles(job, config)), cmp.Or(err, factsErr)
}

// changed reports whether any input of a job differs from the base revision. An input that cannot be compared
// counts as changed.
func (r *suiteRun) changed(job Job) bool {
	paths, err := r.inputPaths(job)
	if err != nil {
		return true
	}

	var inputs []string
	for _, path := range paths {
		if inside, inRepo := r.since.repo.Rel(path); inRepo && path != "" {
			inputs = append(inputs, inside)
		}
	}

	// Tracing the chart's render adds its file:// dependencies and the targets of its symbolic links.
	chartDir, inRepo := r.since.repo.Rel(job.Path)
	request := &apiclient.ManifestRequest{
		Repo:              &v1alpha1.Repository{},
		ApplicationSource: &v1alpha1.ApplicationSource{Path: chartDir, Helm: &v1alpha1.ApplicationSourceHelm{}},
	}
	trace := renderkey.Of(request, map[string]renderkey.Origin{"": {Tree: r.since.headTree}})
	for _, in := range trace.Inputs {
		inputs = append(inputs, in.Path)
	}

	_, chartEntry, _ := r.since.headTree.Resolve(chartDir, nil)
	unknownToGit := !inRepo || chartEntry.Kind == git.Absent
	return unknownToGit || slices.ContainsFunc(inputs, r.differs)
}

// differs reports whether a path of the repository differs from the base revision, or cannot be compared. The
// suite's own results do not count, though they lie in the chart if that is the whole repository.
func (r *suiteRun) differs(path string) bool {
	_, before, baseErr := r.since.baseTree.Resolve(path, nil)
	_, after, headErr := r.since.headTree.Resolve(path, nil)
	if baseErr != nil || headErr != nil {
		return true
	}

	out, inRepo := r.since.repo.Rel(r.Out)
	holdsResults := inRepo && (path == "." || strings.HasPrefix(out, path+"/"))
	if !holdsResults {
		return before.ID != after.ID
	}

	files, err := r.since.headTree.Differing(path, before, after)
	isInput := func(file string) bool { return !strings.HasPrefix(file, out+"/") }
	return err != nil || slices.ContainsFunc(files, isInput)
}
