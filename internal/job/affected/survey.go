// Package affected tells which Applications differ between two revisions of a repository, through which files,
// and how. A Survey is the rendered set of Applications at one revision, and a Surveyor makes and compares surveys.
// The package renders only what the cache does not hold. It prints nothing.
package affected

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// Request says which set of Applications to look at, and for which clusters.
type Request struct {
	run.Target
	apps.Input
	Cache cache.Options
}

// Surveyor looks at revisions of one set of Applications. It reuses the renders of one revision for the others.
type Surveyor struct {
	Request
	// Secrets knows the values that must not be shown.
	Secrets *redact.Redactor
	// mu guards Secrets and notes.
	mu    sync.Mutex
	notes []string

	// ctx is for discovering a cluster's API versions. The answer serves every survey, so it must outlive the
	// context of the survey that asks first.
	ctx          context.Context
	pool         *run.Pool
	surroundings *apps.Environment
	// settings is the part of a request to the repo-server that all Applications share.
	settings *apiclient.ManifestRequest
	cache    *cache.Cache
	renderer func() (*child.Process, error)
	// once holds the work that is done only once, by its key.
	once     sync.Map
	rendered atomic.Int64
	// closers has each *git.Objects that Close must close as a key.
	closers sync.Map
}

// Survey is the set of Applications at one revision.
type Survey struct {
	*apps.Tree
	Version *apps.Version
	// Revision is a commit, or empty for the working tree.
	Revision string
	Apps     map[string]*App

	files   *git.Tree
	objects *git.Objects
	origins sync.Map
	// argoNamespace is the namespace that Argo CD is assumed to run in.
	argoNamespace string
}

// NewSurveyor reads the files that apply to every revision. The caller closes the Surveyor.
func NewSurveyor(ctx context.Context, pool *run.Pool, request Request) (s *Surveyor, err error) {
	s = &Surveyor{Request: request, ctx: ctx, pool: pool, Secrets: redact.New()}
	if s.surroundings, err = request.Environment(); err != nil {
		return nil, err
	}

	argoSettings := argo.Settings(ctx, s.surroundings.ArgoCD)
	if s.settings, err = render.Request(argoSettings, &v1alpha1.Application{}); err != nil {
		return nil, err
	}
	if _, err := s.target(apps.InCluster); err != nil {
		return nil, err
	}

	if s.cache, err = cache.Open(request.Cache); err != nil {
		s.note("%v", err)
	}

	s.renderer = sync.OnceValues(func() (*child.Process, error) {
		return pool.Renderer(argo.Config{Online: !request.Offline})
	})
	return s, nil
}

// Close closes the cache and the readers of the git repository.
func (s *Surveyor) Close() {
	s.cache.Close()
	for objects := range s.closers.Range {
		objects.(*git.Objects).Close()
	}
}

func (s *Surveyor) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// Notes say what was left out.
func (s *Surveyor) Notes() (masked []string) {
	for _, note := range sortedSet(s.notes) {
		masked = append(masked, s.Secrets.Text(note))
	}
	return masked
}

// Rendered counts the renders that were made, of one source each.
func (s *Surveyor) Rendered() int { return int(s.rendered.Load()) }

// once does the work for a key at most once. Every caller with that key waits for the same result.
func once[T any](done *sync.Map, key string, work func() (T, error)) (T, error) {
	result, known := done.Load(key)
	if !known {
		result, _ = done.LoadOrStore(key, sync.OnceValues(work))
	}
	return result.(func() (T, error))()
}

// Both surveys two revisions in parallel. An empty revision means the working tree.
func (s *Surveyor) Both(ctx context.Context, baseRevision, headRevision string) (base, head *Survey, err error) {
	group, inner := errgroup.WithContext(ctx)
	if base, err = s.open(ctx, baseRevision); err != nil {
		return nil, nil, err
	}
	if head, err = s.open(ctx, headRevision); err != nil {
		return nil, nil, err
	}

	// An error of the head takes precedence, so an error of the base must not cancel the group.
	var baseErr error
	group.Go(func() error { return s.load(inner, head, false) })
	group.Go(func() error {
		baseErr = s.load(inner, base, true)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	if baseErr != nil {
		return nil, nil, fmt.Errorf("at %s: %w", baseRevision, baseErr)
	}

	return base, head, s.checkFound(base, head)
}

// WorkingTree surveys the files as they are on disk.
func (s *Surveyor) WorkingTree(ctx context.Context) (*Survey, error) {
	v, err := s.open(ctx, "")
	if err != nil {
		return nil, err
	}

	if err := s.load(ctx, v, false); err != nil {
		return nil, err
	}
	return v, s.checkFound(v)
}

// checkFound fails if a requested path is in none of the surveys, or if none of them has an Application.
func (s *Surveyor) checkFound(surveys ...*Survey) error {
	for _, path := range s.Paths {
		hasPath := func(v *Survey) bool { return s.locate(v, path, v.files).Exists() }
		if !slices.ContainsFunc(surveys, hasPath) {
			return fmt.Errorf("%s does not exist. Check the path", path)
		}
	}

	hasApplications := func(v *Survey) bool { return len(v.Nodes) > 0 }
	if !slices.ContainsFunc(surveys, hasApplications) {
		searched := cmp.Or(strings.Join(s.Paths, ", "), surveys[0].Version.Fetcher.Repo.Dir)
		return fmt.Errorf("there is no Application in %s. Give the files or the folder that hold them", searched)
	}
	return nil
}

// open returns a survey that has a revision's git tree, and no Applications yet.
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
		if options.Repo, options.Commit, err = options.Repo.Freeze(ctx, s.pool.Dir()); err != nil {
			return nil, err
		}
	}

	v.Version = &apps.Version{Fetcher: fetch.NewFetcher(ctx, options, s.pool.Dir())}
	v.objects = options.Repo.Objects(ctx)
	s.closers.Store(v.objects, true)
	v.files, err = v.objects.Tree(options.Commit)
	return v, err
}

// Files lists the revision's files, sorted.
func (v *Survey) Files() ([]string, error) {
	return v.files.Differing(".", git.Entry{}, v.files.Top)
}
