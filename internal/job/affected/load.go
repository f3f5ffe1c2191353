package affected

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// load reads the set of Applications at a survey's revision, and renders it.
// A faulty file in the base revision can no longer be fixed, so there it is left out with a note.
func (s *Surveyor) load(ctx context.Context, v *Survey, isBase bool) error {
	repo := v.Version.Fetcher.Repo
	files, err := v.fileSystem(ctx, v.files, fetch.Address{RepoURL: repo.Dir})
	if err != nil {
		return err
	}

	paths := s.Paths
	if len(paths) == 0 {
		paths = []string{shortestPathTo(repo.Dir)}
	}

	var patchFaults []error
	tolerate := func(fault error, kustomized bool) bool {
		if kustomized {
			patchFaults = append(patchFaults, fault)
		} else if isBase {
			s.note("Left out of the base: %v", fault)
		}
		return isBase || kustomized
	}

	var located []apps.Path
	for _, path := range paths {
		at := s.locate(v, path, files)
		at.Tolerate = tolerate
		if at.Exists() {
			located = append(located, at)
		}
	}

	if v.Version.Set, err = apps.Read(located); err != nil {
		return err
	}
	if err := s.applyKustomizations(ctx, v, patchFaults); err != nil {
		return err
	}

	v.argoNamespace = v.Version.ArgoNamespace()
	return s.renderUntilStable(ctx, v)
}

// shortestPathTo returns a folder's path relative to the working directory, if that is shorter than dir.
func shortestPathTo(dir string) string {
	relative, err := filepath.Rel(git.Resolved("."), dir)
	if err == nil && len(relative) < len(dir) {
		return relative
	}
	return dir
}

// locate finds a path in the revision, if the path lies in the repository. A relative path that does not exist in
// the working directory is taken as relative to the repository's root.
func (s *Surveyor) locate(v *Survey, path string, files fs.FS) apps.Path {
	repo := v.Version.Fetcher.Repo
	if inside, inRepo := repo.Rel(path); inRepo {
		return apps.Path{At: inside, Name: path, Files: files}
	}

	if _, err := os.Stat(path); err != nil && filepath.IsLocal(path) {
		return apps.Path{At: filepath.Clean(path), Name: filepath.Join(repo.Dir, path), Files: files}
	}
	return apps.Path{At: path, Name: path}
}

// fileSystem returns the files at an address. It reads them from the git tree if there is one without submodules,
// because only a checkout has the files of submodules.
func (v *Survey) fileSystem(ctx context.Context, tree *git.Tree, address fetch.Address) (fs.FS, error) {
	if tree != nil {
		isSubmodule := func(e git.Entry) bool { return e.Kind == git.Submodule }
		pointers, err := tree.Pointers(tree.Top)
		if err != nil || !slices.ContainsFunc(pointers, isSubmodule) {
			return tree, err
		}
	}
	return v.Version.Repos(ctx, address)
}

// maxRounds limits how often the API versions of new CRDs may cause further CRDs to be rendered.
const maxRounds = 5

// renderUntilStable renders the set again and again, until each cluster's API versions include those of all CRDs
// that the set installs on that cluster.
func (s *Surveyor) renderUntilStable(ctx context.Context, v *Survey) (err error) {
	repos := func(ctx context.Context, address fetch.Address) (fs.FS, error) {
		origin, err := v.origin(ctx, address)
		if err != nil {
			return nil, err
		}
		return v.fileSystem(ctx, origin.Tree, address)
	}

	crdVersions := map[string][]string{}
	for range maxRounds {
		lastRound := v.Apps
		v.Apps = map[string]*App{}
		render := func(ctx context.Context, nodes []*apps.Node) ([][]*object.Object, error) {
			return s.renderGeneration(ctx, v, nodes, crdVersions, lastRound)
		}
		if v.Tree, err = v.Version.BuildTree(ctx, s.surroundings.Listed, repos, render); err != nil {
			return err
		}

		next := v.crdVersions(crdVersions)
		if maps.EqualFunc(next, crdVersions, slices.Equal) {
			return nil
		}
		crdVersions = next
	}

	s.note("The set's CRDs and the renders that ask for them through .Capabilities still changed each other "+
		"after %d rounds. The last round is compared.", maxRounds)
	return nil
}

// crdVersions lists the API versions of the rendered CRDs, by cluster address. A cluster that has CRDs also keeps
// its known versions.
func (v *Survey) crdVersions(known map[string][]string) map[string][]string {
	byServer := map[string][]string{}
	for _, n := range v.Nodes {
		server := n.Cluster.Server
		for _, o := range v.Apps[n.ID()].structural() {
			if object.KeyOf(o).IsCRD() {
				byServer[server] = append(byServer[server], manifest.APIVersionsOf(o)...)
			}
		}
	}

	for server, versions := range byServer {
		byServer[server] = sortedSet(append(versions, known[server]...))
	}
	return byServer
}

// renderGeneration renders some Applications in parallel, adds them to the survey, and returns the structural
// objects of each. It keeps the last round's render of an Application that does not look at API versions.
func (s *Surveyor) renderGeneration(
	ctx context.Context, v *Survey, nodes []*apps.Node, crdVersions map[string][]string, lastRound map[string]*App,
) ([][]*object.Object, error) {
	render := func(ctx context.Context, n *apps.Node) (*App, error) {
		last := lastRound[n.ID()]
		if last != nil && last.Application == n.Application && !last.seesCluster() {
			return &App{n, last.Sources}, nil
		}
		return s.renderApp(ctx, v, n, crdVersions[n.Cluster.Server])
	}

	rendered := make([]*App, len(nodes))
	objects := make([][]*object.Object, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, n := range nodes {
		group.Go(func() error {
			app, err := render(ctx, n)
			if err != nil {
				return fmt.Errorf("the Application %s (%s): %w", n.Name, n.File, err)
			}
			rendered[i] = app
			objects[i] = app.structural()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	for _, app := range rendered {
		v.Apps[app.ID()] = app
	}
	return objects, nil
}
