package serve

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"

	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	"github.com/argoproj/argo-cd/v3/util/git"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rehearse/rehearse/internal/gitops/cache"
)

// service is the stock repo-server with a cache in front of GenerateManifest.
type service struct {
	*repository.Service
	ctx           context.Context // mirrors and warming outlast the request that starts them
	log           *slog.Logger
	cache         *cache.Cache
	redis         *cache.Redis // nil without --redis
	credentials   git.CredsStore
	requestsTotal *prometheus.CounterVec

	// renderer names the tools and the settings that a render depends on.
	renderer  string
	checkouts checkouts

	dir     string
	mirrors sync.Map
	// rendering makes requests for the same key wait for each other. The key's first three hex digits pick the lock.
	rendering [1 << 12]sync.Mutex
	recent    recent
}

// outcome is how the cache took part in an answer.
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

	if isRefOnly(q) {
		return s.render(ctx, q, false) // the answer has a revision and no manifests
	}

	response, result, err := s.generate(ctx, q)
	s.requestsTotal.WithLabelValues(string(result)).Inc()
	return response, err
}

// isRefOnly reports whether a request is for a source that only lends its files to other sources, through a $ref.
func isRefOnly(q *apiclient.ManifestRequest) bool {
	return q.HasMultipleSources && q.ApplicationSource.Path == "" && q.ApplicationSource.Chart == ""
}

// generate answers a request from the cache, or renders it. It caches the render if the request has a key.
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

	slot, _ := strconv.ParseUint(plan.key[:3], 16, 12) // it cannot fail, because the key is a hex digest
	s.rendering[slot].Lock()
	defer s.rendering[slot].Unlock()

	response := &apiclient.ManifestResponse{}
	result := hit
	cached := !q.NoCache && s.cache.Get(ctx, plan.key, response)
	if !cached {
		if response, err = s.render(ctx, plan.pinned, plan.edits); err != nil {
			return nil, miss, err
		}

		s.log.Info("rendered", "application", q.AppName, "revision", response.Revision)
		s.cache.Put(ctx, plan.key, response)
		result = miss
	}

	// A cached render may come from another commit, so the revision and its signature are taken from this request.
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
	// The stock repo-server recognizes some edits among the Application's own settings, and runs those renders alone.
	// Only the other edits need an exclusive lock here.
	exclusive := edits && q.ApplicationSource.AllowsConcurrentProcessing()
	release := s.checkouts.hold(q, exclusive)
	defer release()

	return s.Service.GenerateManifest(ctx, q)
}

// cloneRequest copies a request and its source, which the repo-server may change.
func cloneRequest(q *apiclient.ManifestRequest) *apiclient.ManifestRequest {
	copied := *q
	copied.ApplicationSource = q.ApplicationSource.DeepCopy()
	return &copied
}

// UpdateRevisionForPaths treats every manifest-generate-paths annotation as if it matched all files, so that an
// annotation which is too narrow cannot hide a change.
func (s *service) UpdateRevisionForPaths(
	ctx context.Context,
	q *apiclient.UpdateRevisionForPathsRequest,
) (*apiclient.UpdateRevisionForPathsResponse, error) {
	q.Paths = []string{"/"}
	return s.Service.UpdateRevisionForPaths(ctx, q)
}

func (s *service) close() {
	s.cache.Close()
	for _, m := range s.mirrors.Range {
		m.(*mirror).objects.Close()
	}
}
