package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	"github.com/argoproj/argo-cd/v3/util/git"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
)

// service is the stock repo-server with another GenerateManifest.
type service struct {
	*repository.Service
	ctx         context.Context // mirrors and warming outlast the request that starts them
	log         *slog.Logger
	cache       *cache.Cache
	redis       *cache.Redis // nil without --redis
	credentials git.CredsStore
	answers     *prometheus.CounterVec

	// renderer names the tools and the settings that a render depends on.
	renderer  string
	checkouts checkouts

	dir     string
	mirrors sync.Map
	// rendering makes requests for one key wait for each other, by the key's first bytes.
	rendering [1 << 12]sync.Mutex
	recent    recent
}

type outcome string

const (
	hit    outcome = "hit"
	miss   outcome = "miss"
	bypass outcome = "bypass"
)

// GenerateManifest answers from the cache where it can, and else exactly as the stock repo-server would.
func (s *service) GenerateManifest(
	ctx context.Context,
	q *apiclient.ManifestRequest,
) (*apiclient.ManifestResponse, error) {
	if q.ApplicationSource == nil || q.Repo == nil {
		return nil, errors.New("the request names no source")
	}

	s.recent.note(q)
	if s.redis.IsDown() {
		q.NoRevisionCache = true // another replica may have seen a newer commit, and cannot tell us
	}

	if q.HasMultipleSources && q.ApplicationSource.Path == "" && q.ApplicationSource.Chart == "" {
		return s.render(ctx, q, false) // it only has a revision
	}

	response, result, err := s.generate(ctx, q)
	s.answers.WithLabelValues(string(result)).Inc()
	return response, err
}

func (s *service) generate(
	ctx context.Context,
	q *apiclient.ManifestRequest,
) (*apiclient.ManifestResponse, outcome, error) {
	plan, err := s.plan(ctx, q)
	if err != nil {
		s.log.Info("not cached", "application", q.AppName, "reason", err)
		response, err := s.render(ctx, plan.uncached(q), plan.edits)
		return response, bypass, err
	}

	response := &apiclient.ManifestResponse{}
	result := hit
	slot, _ := strconv.ParseUint(plan.key[:3], 16, 12) // it is a digest
	s.rendering[slot].Lock()
	defer s.rendering[slot].Unlock()
	if q.NoCache || !s.cache.Get(ctx, plan.key, response) {
		if response, err = s.render(ctx, plan.pinned, plan.edits); err != nil {
			return nil, miss, err
		}
		s.log.Info("rendered", "application", q.AppName, "revision", response.Revision)
		s.cache.Put(ctx, plan.key, response)
		result = miss
	}

	if checked := plan.checked; checked != nil {
		response.Revision = checked.Revision
		response.SourceIntegrityResult = checked.SourceIntegrityResult
		response.VerifyResult = checked.VerifyResult //nolint:staticcheck // an older controller reads it
	}

	return response, result, nil
}

// render calls the stock repo-server. edits is true if that may change the checkout.
func (s *service) render(
	ctx context.Context,
	q *apiclient.ManifestRequest,
	edits bool,
) (*apiclient.ManifestResponse, error) {
	// Of what the Application itself sets, the stock repo-server knows some edits, and makes those alone.
	alone := edits && q.ApplicationSource.AllowsConcurrentProcessing()
	defer s.checkouts.hold(q, alone)()

	return s.Service.GenerateManifest(ctx, q)
}

// own is a copy of a request whose source the repo-server may change.
func own(q *apiclient.ManifestRequest) *apiclient.ManifestRequest {
	copied := *q
	copied.ApplicationSource = q.ApplicationSource.DeepCopy()
	return &copied
}

// plan is how a request is answered.
type plan struct {
	key string
	// pinned asks for the very commits that the key is of, however the branches move meanwhile.
	pinned *apiclient.ManifestRequest
	// checked is what the repo-server says of the source's commit, and is nil for a chart.
	checked *apiclient.ManifestResponse
	// edits is true unless the render is known to leave the checkout as it is.
	edits bool
}

// uncached is the request for a render that the cache is not for.
func (p plan) uncached(q *apiclient.ManifestRequest) *apiclient.ManifestRequest {
	q = own(q)
	if p.checked != nil && len(q.RefSources) == 0 {
		q.NoRevisionCache = false // the plan has just asked git
	}
	return q
}

// plan fails for a request that the cache is not for.
func (s *service) plan(ctx context.Context, q *apiclient.ManifestRequest) (p plan, err error) {
	wanted := q.ApplicationSource
	origins := map[string]renderkey.Origin{}
	p.pinned = own(q)
	revision := cmp.Or(q.Revision, wanted.TargetRevision)
	switch {
	case wanted.IsOCI() || (wanted.IsHelm() && !renderkey.IsVersion(revision)):
		return p, errors.New("its revision is no commit, and no exact version of a chart")
	case wanted.Plugin != nil:
		return p, errPlugin
	case wanted.IsHelm():
		origins[""] = renderkey.Origin{Pin: revision}
	default:
		p.edits = true
		if p.checked, origins[""], err = s.commit(
			ctx,
			q,
			q.Repo,
			revision,
			wanted.TagPrefix,
			q.SourceIntegrity,
		); err != nil {
			return p, err
		}
		p.pinned.Revision = p.checked.Revision
	}

	if err := s.pinRefs(ctx, q, &p, origins); err != nil {
		return p, err
	}

	trace := renderkey.Of(q, origins)
	p.edits = trace.Edits
	if explicit, _ := wanted.ExplicitType(); explicit == nil && hasPlugins() {
		return p, errPlugin
	}

	trace.SeesCluster = true // the answer quotes Helm's command, with every API version
	p.key = trace.Key(q, s.renderer)
	if p.key == "" {
		return p, errors.New(trace.Unknown)
	}

	p.pinned.SourceIntegrity = notByCommit()
	return p, nil
}

var errPlugin = errors.New("a config management plugin may render it")

// UpdateRevisionForPaths takes every annotation to match every file, so that none can be too narrow.
func (s *service) UpdateRevisionForPaths(
	ctx context.Context,
	q *apiclient.UpdateRevisionForPathsRequest,
) (*apiclient.UpdateRevisionForPathsResponse, error) {
	q.Paths = []string{"/"}
	return s.Service.UpdateRevisionForPaths(ctx, q)
}

// pinRefs resolves the sources that value files refer to.
func (s *service) pinRefs(
	ctx context.Context,
	q *apiclient.ManifestRequest,
	p *plan,
	origins map[string]renderkey.Origin,
) error {
	p.pinned.RefSources = maps.Clone(q.RefSources)
	asked := map[string]string{}
	for _, file := range renderkey.HelmFiles(q.ApplicationSource) {
		name, _, _ := strings.Cut(file, "/")
		target := q.RefSources[name]
		if target == nil || origins[name].Tree != nil {
			continue
		}

		checked, origin, err := s.commit(ctx, q, &target.Repo, target.TargetRevision, "", nil)
		if err != nil {
			return err
		}

		url := git.NormalizeGitURL(target.Repo.Repo)
		if other, twice := asked[url]; (twice && other != target.TargetRevision) || target.Chart != "" ||
			!q.HasMultipleSources ||
			(url == git.NormalizeGitURL(q.ApplicationSource.RepoURL) && checked.Revision != p.pinned.Revision) {
			return fmt.Errorf("%s is a reference that Argo CD refuses", name)
		}

		asked[url] = target.TargetRevision
		origins[name] = origin
		p.pinned.RefSources[name] = &v1alpha1.RefTarget{Repo: target.Repo, TargetRevision: checked.Revision}
	}
	return nil
}

// commit has the stock repo-server render nothing at a revision. For that it does all that it would before any
// render, and keeps the outcome by commit: it resolves and fetches with the request's credentials, and checks
// links and signatures. So a cached answer passes the very same checks as a fresh one.
func (s *service) commit(
	ctx context.Context,
	q *apiclient.ManifestRequest,
	repo *v1alpha1.Repository,
	revision, tagPrefix string,
	integrity *v1alpha1.SourceIntegrity,
) (*apiclient.ManifestResponse, renderkey.Origin, error) {
	checked, err := s.render(ctx, &apiclient.ManifestRequest{
		Repo:            repo,
		Revision:        revision,
		NoCache:         q.NoCache,
		NoRevisionCache: q.NoRevisionCache,
		SourceIntegrity: integrity,
		// A tag has a signature of its own, so each name of a commit is checked.
		AppName: fmt.Sprintf("rehearse-%x", sha256.Sum256([]byte(revision))),
		ApplicationSource: &v1alpha1.ApplicationSource{
			RepoURL:        repo.Repo,
			Path:           ".",
			TargetRevision: revision,
			TagPrefix:      tagPrefix,
			Directory:      &v1alpha1.ApplicationSourceDirectory{Exclude: "*"},
		},
	}, false)

	if err != nil {
		return nil, renderkey.Origin{}, errors.New("the repo-server refuses its commit")
	}

	tree, err := s.mirror(repo).tree(ctx, repo, checked.Revision)
	return checked, renderkey.Origin{Tree: tree}, err
}

func hasPlugins() bool {
	sockets, _ := os.ReadDir(common.GetPluginSockFilePath())
	return slices.ContainsFunc(sockets, func(e fs.DirEntry) bool { return e.Type() == fs.ModeSocket })
}

func (s *service) close() {
	s.cache.Close()
	for _, m := range s.mirrors.Range {
		m.(*mirror).objects.Close()
	}
}
