package serve

import (
	"context"
	"slices"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/git"
	"google.golang.org/grpc"
)

// checkouts keeps one request's edits to a checkout from all other requests. The stock repo-server has one checkout
// of each repository, and resets it only when a request finds it unused. It lets other requests use the checkout
// during an edit, if the edit comes from an .argocd-source file or sets replicas. So every request that may use a
// checkout takes a lock here first.
type checkouts struct {
	locks sync.Map
}

// onRepository is a request that names a repository.
type repoRequest interface{ GetRepo() *v1alpha1.Repository }

// refRequest is a request whose value files may come from other repositories.
type refRequest interface {
	GetRefSources() map[string]*v1alpha1.RefTarget
}

// hold locks the checkouts that a request uses. The lock on the request's own repository is exclusive if asked for.
// Those on the repositories of its value files are always shared.
func (c *checkouts) hold(request repoRequest, exclusive bool) (release func()) {
	if request.GetRepo() == nil {
		return func() {}
	}

	own := git.NormalizeGitURL(request.GetRepo().Repo)
	urls := []string{own}
	if withRefs, ok := request.(refRequest); ok {
		for _, target := range withRefs.GetRefSources() {
			urls = append(urls, git.NormalizeGitURL(target.Repo.Repo))
		}
	}

	// Every request locks in the same order, so that no two can deadlock.
	slices.Sort(urls)
	var held []sync.Locker
	for _, url := range slices.Compact(urls) {
		known, _ := c.locks.LoadOrStore(url, &sync.RWMutex{})
		mutex := known.(*sync.RWMutex)

		lock := mutex.RLocker()
		if exclusive && url == own {
			lock = mutex
		}

		lock.Lock()
		held = append(held, lock)
	}

	return func() {
		for _, lock := range held {
			lock.Unlock()
		}
	}
}

// intercept holds the checkouts for the calls that go straight to the stock repo-server.
func (s *service) intercept(
	ctx context.Context,
	request any,
	_ *grpc.UnaryServerInfo,
	handle grpc.UnaryHandler,
) (any, error) {
	switch request := request.(type) {
	case *apiclient.ManifestRequest:
		// Each step of GenerateManifest takes the locks that it needs.
	case *apiclient.RepoServerAppDetailsQuery:
		// This call builds a kustomization with all its overrides, which edits the checkout.
		release := s.checkouts.hold(request, true)
		defer release()
	case repoRequest:
		release := s.checkouts.hold(request, false)
		defer release()
	}

	return handle(ctx, request)
}
