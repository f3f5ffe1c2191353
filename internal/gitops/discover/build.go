package discover

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Built is what came of rendering a root.
type Built struct {
	Objects []*object.Object
	// Failure is why Kustomize or Helm has failed. Unfetched is why neither could be tried.
	Failure, Unfetched string
}

// Builder renders an Application that has a root as its source.
type Builder func(*apps.Application) (Built, error)

// builderOf is the Application that renders a root, whose folder is dir.
func (s *Search) builderOf(dir Place, root *apps.Root) *apps.Application {
	repoURL := s.sourceOf(dir, root)
	path, _ := filepath.Rel(repoURL, root.At)

	app := &v1alpha1.Application{}
	app.Name = "root"
	app.Namespace = argo.Namespace
	app.Spec.Destination.Namespace = argo.Namespace
	app.Spec.Source = &v1alpha1.ApplicationSource{RepoURL: repoURL, Path: path}
	return &apps.Application{Application: app, File: dir.Name}
}

// sourceOf is the repository of a root. On disk that is the deepest folder with all that the root reads, unless that
// is the whole local repository or more.
func (s *Search) sourceOf(dir Place, root *apps.Root) (repoURL string) {
	if dir.Files != nil {
		return dir.Top
	}

	top := root.At
	for _, path := range root.Reads {
		for userfile.Exists(path) && !apps.Within(path, top) {
			top = filepath.Dir(top)
		}
	}

	if repo := s.Fetcher.Repo; repo != nil && apps.Within(root.At, repo.Dir) && apps.Within(repo.Dir, top) {
		return repo.Dir
	}
	return s.Fetcher.Folder(top)
}

// build renders a root. If that fails, it returns the objects of the root's files as they are written, and a gap.
func (s *Search) build(root *apps.Root, builder *apps.Application, fix string) (*apps.Set, error) {
	built, err := s.Build(builder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root.Name, err)
	}

	origin := fmt.Sprintf("the %s in %s", root.Kind, root.Name)
	if built.Failure+built.Unfetched == "" {
		set := apps.FromRender(built.Objects, origin, argo.Namespace)
		nameFiles(set, root.Set)
		return set, nil
	}

	gap := rootGap(root, apps.Unbuilt, "does not render: "+built.Failure, fix)
	if built.Unfetched != "" {
		gap = rootGap(root, apps.Unjudged, "is not rendered: "+built.Unfetched, "")
	}
	if len(root.Holders()) > 0 {
		gap.Message += " Its Applications are taken as their files have them."
	}

	set := &apps.Set{Gaps: []apps.Gap{gap}}
	set.Join(root.Set)
	return set, nil
}

func rootGap(root *apps.Root, kind apps.GapKind, what, fix string) apps.Gap {
	what = strings.TrimRight(strings.TrimSpace(what), ".")
	return apps.Gap{
		Kind:    kind,
		File:    root.Name,
		Root:    root,
		Message: fmt.Sprintf("The %s in %s, which is to give Applications, %s.", root.Kind, root.Name, what),
		Fix:     fix,
		Reads:   []string{apps.Anywhere},
	}
}

// nameFiles gives each built Application that is written in a file that file's name.
func nameFiles(built, written *apps.Set) {
	files := map[object.Key]string{}
	for _, app := range written.Applications {
		files[app.Holder] = app.File
	}

	for _, app := range built.Applications {
		app.File = cmp.Or(files[app.Holder], app.File)
	}
}
