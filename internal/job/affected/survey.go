// Package affected tells which Applications differ between two revisions of a repository, through which files,
// and how. It renders only what the cache does not hold. It prints nothing.
package affected

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// Request says which set to look at, and for which clusters.
type Request struct {
	run.Target
	apps.Input
	Cache cache.Options
}

// Surveyor looks at revisions of one set. What it has rendered for one holds for the others.
type Surveyor struct {
	Request
	// Secrets knows the values that must not be shown. learning guards it, and notes.
	Secrets  *redact.Redactor
	learning sync.Mutex
	notes    []string

	ctx          context.Context // a cluster's answer serves every survey, and so outlasts the one that asks
	supply       *run.Supply
	surroundings *apps.Surroundings
	// settings is the part of a request to the repo-server that all Applications share.
	settings *apiclient.ManifestRequest
	cache    *cache.Cache
	renderer func() (*child.Process, error)
	// once holds the work that is done only once, by its key.
	once     sync.Map
	rendered atomic.Int64
	closers  sync.Map
}

// Survey is the set at one revision.
type Survey struct {
	*apps.Tree
	Version *apps.Version
	// Revision is a commit, or empty for the working tree.
	Revision string
	Apps     map[string]*App

	files   *git.Tree
	objects *git.Objects
	origins sync.Map
	home    string
}

// NewSurveyor reads the files that hold for every revision. The caller closes it.
func NewSurveyor(ctx context.Context, supply *run.Supply, request Request) (s *Surveyor, err error) {
	s = &Surveyor{Request: request, ctx: ctx, supply: supply, Secrets: redact.New()}
	if s.surroundings, err = request.Surroundings(); err != nil {
		return nil, err
	}
	if s.settings, err = render.Request(
		argo.Settings(ctx, s.surroundings.ArgoCD),
		&v1alpha1.Application{},
	); err != nil {
		return nil, err
	}
	if _, err := s.target(apps.InCluster); err != nil {
		return nil, err
	}
	if s.cache, err = cache.Open(request.Cache); err != nil {
		s.note("%v", err)
	}

	s.renderer = sync.OnceValues(
		func() (*child.Process, error) { return supply.Renderer(argo.Config{Online: !request.Offline}) },
	)
	return s, nil
}

// Close ends the reading of the repository.
func (s *Surveyor) Close() {
	s.cache.Close()
	for objects := range s.closers.Range {
		objects.(*git.Objects).Close()
	}
}

func (s *Surveyor) note(format string, args ...any) {
	s.learning.Lock()
	defer s.learning.Unlock()
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// Notes say what was left out.
func (s *Surveyor) Notes() (masked []string) {
	for _, note := range slices.Compact(slices.Sorted(slices.Values(s.notes))) {
		masked = append(masked, s.Secrets.Text(note))
	}
	return masked
}

// Rendered counts the renders that were made, of one source each.
func (s *Surveyor) Rendered() int { return int(s.rendered.Load()) }

func once[T any](done *sync.Map, key string, work func() (T, error)) (T, error) {
	result, known := done.Load(key)
	if !known {
		result, _ = done.LoadOrStore(key, sync.OnceValues(work))
	}
	return result.(func() (T, error))()
}

// Both surveys two revisions side by side. An empty one is the working tree.
func (s *Surveyor) Both(ctx context.Context, baseRevision, headRevision string) (base, head *Survey, err error) {
	group, inner := errgroup.WithContext(ctx)
	if base, err = s.open(ctx, baseRevision); err != nil {
		return nil, nil, err
	}
	if head, err = s.open(ctx, headRevision); err != nil {
		return nil, nil, err
	}

	group.Go(func() error { return s.fill(inner, head, false) })
	var failed error
	group.Go(func() error { failed = s.fill(inner, base, true); return nil })
	if err := group.Wait(); err != nil {
		return nil, nil, err
	} else if failed != nil {
		return nil, nil, fmt.Errorf("at %s: %w", baseRevision, failed)
	}
	return base, head, s.checkFound(base, head)
}

// WorkingTree surveys the files as they are.
func (s *Surveyor) WorkingTree(ctx context.Context) (*Survey, error) {
	v, err := s.open(ctx, "")
	if err == nil {
		err = s.fill(ctx, v, false)
	}
	if err != nil {
		return nil, err
	}
	return v, s.checkFound(v)
}

func (s *Surveyor) checkFound(surveys ...*Survey) error {
	for _, path := range s.Paths {
		if !slices.ContainsFunc(surveys, func(v *Survey) bool { return s.locate(v, path, v.files).Exists() }) {
			return fmt.Errorf("%s does not exist. Check the path", path)
		}
	}
	if !slices.ContainsFunc(surveys, func(v *Survey) bool { return len(v.Nodes) > 0 }) {
		return fmt.Errorf(
			"there is no Application in %s. Give the files or the folder that hold them",
			cmp.Or(strings.Join(s.Paths, ", "), surveys[0].Version.Fetcher.Repo.Dir),
		)
	}
	return nil
}

func (s *Surveyor) open(ctx context.Context, revision string) (*Survey, error) {
	options, err := s.surroundings.Options(ctx, s.Paths, revision)
	switch {
	case err != nil:
		return nil, err
	case options.Repo == nil:
		return nil, errors.New("this folder is in no git repository. Give one with --repo")
	case slices.Contains(s.Paths, "-"):
		return nil, errors.New("standard input has no revisions. Give the files or folders that hold the Applications")
	}

	v := &Survey{Revision: options.Commit, Apps: map[string]*App{}}
	if revision == "" {
		if options.Repo, options.Commit, err = options.Repo.Freeze(ctx, s.supply.Dir()); err != nil {
			return nil, err
		}
	}

	v.Version = &apps.Version{Fetcher: fetch.NewFetcher(ctx, options, s.supply.Dir())}
	v.objects = options.Repo.Objects(ctx)
	s.closers.Store(v.objects, true)
	v.files, err = v.objects.Tree(options.Commit)
	return v, err
}

// locate finds a path in the revision, if it lies in the repository. One that is not here may count from its top.
func (s *Surveyor) locate(v *Survey, path string, files fs.FS) apps.Path {
	inside, is := v.Version.Fetcher.Repo.Rel(path)
	if _, absent := os.Stat(path); !is && absent != nil && filepath.IsLocal(path) {
		inside = filepath.Clean(path)
		is = true
		path = filepath.Join(v.Version.Fetcher.Repo.Dir, path)
	}

	if !is {
		return apps.Path{At: path, Name: path}
	}
	return apps.Path{At: inside, Name: path, Files: files}
}

// readable gives a tree's files. Only a checkout has those of its submodules.
func (v *Survey) readable(ctx context.Context, tree *git.Tree, address fetch.Address) (fs.FS, error) {
	if tree != nil {
		pointers, err := tree.Pointers(tree.Top)
		if err != nil || !slices.ContainsFunc(pointers, func(e git.Entry) bool { return e.Kind == git.Submodule }) {
			return tree, err
		}
	}
	return v.Version.Repos(ctx, address)
}

// fill reads the set, and renders it. A fault in an older revision's file can no longer be mended, so that file is left
// out.
func (s *Surveyor) fill(ctx context.Context, v *Survey, older bool) error {
	repo := v.Version.Fetcher.Repo
	files, err := v.readable(ctx, v.files, fetch.Address{RepoURL: repo.Dir})
	if err != nil {
		return err
	}

	paths := s.Paths
	if len(paths) == 0 {
		top, err := filepath.Rel(git.Resolved("."), repo.Dir)
		shorter := repo.Dir
		if err == nil && len(top) < len(repo.Dir) {
			shorter = top
		}
		paths = []string{shorter}
	}

	var located []apps.Path
	var patched []error
	for _, path := range paths {
		at := s.locate(v, path, files)
		at.Tolerate = func(fault error, kustomized bool) bool {
			if kustomized {
				patched = append(patched, fault)
			} else if older {
				s.note("Left out of the base: %v", fault)
			}
			return older || kustomized
		}

		if at.Exists() {
			located = append(located, at)
		}
	}

	if v.Version.Set, err = apps.Read(located); err != nil {
		return err
	}
	if err := s.applyKustomizations(ctx, v, patched); err != nil {
		return err
	}

	v.home = v.Version.Home()
	return s.grow(ctx, v)
}

// mostRounds bounds how often CRDs may bring further CRDs.
const mostRounds = 5

// grow renders the set until each cluster's API versions include those of the CRDs that the set brings to it.
func (s *Surveyor) grow(ctx context.Context, v *Survey) (err error) {
	repos := func(ctx context.Context, address fetch.Address) (fs.FS, error) {
		origin, err := v.origin(ctx, address)
		if err != nil {
			return nil, err
		}
		return v.readable(ctx, origin.Tree, address)
	}

	brought := map[string][]string{}
	for range mostRounds {
		earlier := v.Apps
		v.Apps = map[string]*App{}
		if v.Tree, err = v.Version.Grow(
			ctx,
			s.surroundings.Listed,
			repos,
			func(ctx context.Context, nodes []*apps.Node) ([][]*object.Object, error) {
				return s.generation(ctx, v, nodes, brought, earlier)
			},
		); err != nil {
			return err
		}

		next := map[string][]string{}
		for _, n := range v.Nodes {
			for _, o := range v.Apps[n.ID()].structural() {
				if object.KeyOf(o).IsCRD() {
					next[n.Cluster.Server] = append(next[n.Cluster.Server], manifest.APIVersionsOf(o)...)
				}
			}
		}

		for server, versions := range next {
			next[server] = slices.Compact(slices.Sorted(slices.Values(append(versions, brought[server]...))))
		}

		if maps.EqualFunc(next, brought, slices.Equal) {
			break
		}

		brought = next
	}

	return nil
}

func (s *Surveyor) generation(
	ctx context.Context,
	v *Survey,
	nodes []*apps.Node,
	brought map[string][]string,
	earlier map[string]*App,
) ([][]*object.Object, error) {
	apps := make([]*App, len(nodes))
	objects := make([][]*object.Object, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, n := range nodes {
		group.Go(func() (err error) {
			if known := earlier[n.ID()]; known != nil && known.Application == n.Application && !known.seesCluster() {
				apps[i] = &App{n, known.Sources}
			} else if apps[i], err = s.app(ctx, v, n, brought[n.Cluster.Server]); err != nil {
				return fmt.Errorf("the Application %s (%s): %w", n.Name, n.File, err)
			}
			objects[i] = apps[i].structural()
			return nil
		})
	}

	if err := group.Wait(); err != nil {
		return nil, err
	}

	for _, app := range apps {
		v.Apps[app.ID()] = app
	}
	return objects, nil
}

// Files lists the revision's files, in order.
func (v *Survey) Files() ([]string, error) {
	return v.files.Differing(".", git.Entry{}, v.files.Top)
}
