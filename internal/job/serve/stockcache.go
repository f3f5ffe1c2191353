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
// through Redis. Memory stands in where there is no Redis or it fails, which the stock client would not survive.
type stockCache struct {
	*cacheutil.InMemoryCache
	redis *cache.Redis
	// renderer keeps apart the renders of replicas that differ in their tools or settings.
	renderer string
}

func newStockCache(redis *cache.Redis, renderer string) *stockCache {
	return &stockCache{
		cacheutil.NewInMemoryCache(time.Hour),
		redis,
		fmt.Sprintf("%.8x", sha256.Sum256([]byte(renderer))),
	}
}

const notByCommitMark = "rehearse-keeps-this-render"

// notByCommit keeps a render out of this cache, whose keys leave settings out. It is a policy for no repository,
// and shows in the key. NoCache would do too, but walks the whole checkout each time.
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

func (c *stockCache) shared(key string) string {
	if isRefs(key) {
		return "stock|" + key
	}
	return "stock|" + c.renderer + "|" + key
}

func (c *stockCache) Get(key string, into any) error {
	if strings.Contains(key, notByCommitMark) {
		return cacheutil.ErrCacheMiss
	}

	packed, answered := c.redis.Get(context.Background(), c.shared(key))
	if !answered {
		return c.InMemoryCache.Get(key, into)
	}

	text, err := s2.Decode(nil, packed)
	if err != nil || json.Unmarshal(text, into) != nil {
		return cacheutil.ErrCacheMiss
	}
	return nil
}

func (c *stockCache) Set(item *cacheutil.Item) error {
	if strings.Contains(item.Key, notByCommitMark) {
		return nil
	}

	local := *item
	life := &local.CacheActionOpts.Expiration
	if c.redis != nil {
		text, err := json.Marshal(item.Object)
		if err != nil {
			return err
		}

		set := c.redis.Set
		if item.CacheActionOpts.DisableOverwrite {
			set = c.redis.Add
		}
		if set(context.Background(), c.shared(item.Key), s2.Encode(nil, text), cmp.Or(*life, 24*time.Hour)) {
			return nil
		}

		if isRefs(item.Key) {
			*life = time.Second // no other replica can replace them here
		}
	}

	*life = min(*life, time.Hour) // memory has no other bound
	return c.InMemoryCache.Set(&local)
}

func (c *stockCache) Delete(key string) error {
	c.redis.Delete(context.Background(), c.shared(key))
	return c.InMemoryCache.Delete(key)
}

// Rename would carry a render over to another commit, on the word of an annotation.
func (c *stockCache) Rename(string, string, time.Duration) error { return cacheutil.ErrCacheMiss }
