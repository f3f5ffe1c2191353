package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	"github.com/klauspost/compress/s2"

	"github.com/rehearse/rehearse/internal/gitops/cache"
)

// stockCache is the stock repo-server's own cache: refs, chart indexes, and renders by commit. Replicas share it
// through Redis. If there is no Redis or it fails, memory is used instead. Argo CD's own client would not survive that.
type stockCache struct {
	*cacheutil.InMemoryCache
	redis *cache.Redis
	// renderer keeps apart the renders of replicas that differ in their tools or settings.
	renderer string
}

func newStockCache(redis *cache.Redis, renderer string) *stockCache {
	return &stockCache{
		InMemoryCache: cacheutil.NewInMemoryCache(time.Hour),
		redis:         redis,
		renderer:      fmt.Sprintf("%.8x", sha256.Sum256([]byte(renderer))),
	}
}

const notByCommitMark = "rehearse-keeps-this-render"

// notByCommit returns a marker that keeps a request's render out of the stock cache, whose keys leave out some
// settings. The marker is a signature policy that matches no repository. It shows in the key, where Get and Set look
// for it. NoCache would have the same effect, but makes the repo-server walk the whole checkout each time.
func notByCommit() *v1alpha1.SourceIntegrity {
	policy := &v1alpha1.SourceIntegrityGitPolicy{
		Repos: []v1alpha1.SourceIntegrityGitPolicyRepo{{URL: notByCommitMark}},
		GPG:   &v1alpha1.SourceIntegrityGitPolicyGPG{Mode: v1alpha1.SourceIntegrityGitPolicyGPGModeNone},
	}
	return &v1alpha1.SourceIntegrity{
		Git: &v1alpha1.SourceIntegrityGit{Policies: []*v1alpha1.SourceIntegrityGitPolicy{policy}},
	}
}

func isRefs(key string) bool { return strings.HasPrefix(key, "git-refs|") }

func (c *stockCache) redisKey(key string) string {
	if isRefs(key) {
		return "stock|" + key
	}
	return "stock|" + c.renderer + "|" + key
}

func (c *stockCache) Get(key string, into any) error {
	if strings.Contains(key, notByCommitMark) {
		return cacheutil.ErrCacheMiss
	}

	compressed, answered := c.redis.Get(context.Background(), c.redisKey(key))
	if !answered {
		return c.InMemoryCache.Get(key, into)
	}

	text, err := s2.Decode(nil, compressed)
	if err != nil || json.Unmarshal(text, into) != nil {
		return cacheutil.ErrCacheMiss
	}
	return nil
}

func (c *stockCache) Set(item *cacheutil.Item) error {
	if strings.Contains(item.Key, notByCommitMark) {
		return nil
	}

	ttl := item.CacheActionOpts.Expiration
	if c.redis != nil {
		text, err := json.Marshal(item.Object)
		if err != nil {
			return err
		}

		set := c.redis.Set
		if item.CacheActionOpts.DisableOverwrite {
			set = c.redis.Add
		}

		answered := set(context.Background(), c.redisKey(item.Key), s2.Encode(nil, text), cmp.Or(ttl, 24*time.Hour))
		if answered {
			return nil
		}

		if isRefs(item.Key) {
			ttl = time.Second // no other replica can update refs that are in this one's memory
		}
	}

	local := *item
	local.CacheActionOpts.Expiration = min(ttl, time.Hour) // only expiry limits the memory that is used
	return c.InMemoryCache.Set(&local)
}

func (c *stockCache) Delete(key string) error {
	c.redis.Delete(context.Background(), c.redisKey(key))
	return c.InMemoryCache.Delete(key)
}

// Rename always misses. The repo-server calls it to carry a render over to another commit, trusting only the
// manifest-generate-paths annotation.
func (c *stockCache) Rename(string, string, time.Duration) error { return cacheutil.ErrCacheMiss }
