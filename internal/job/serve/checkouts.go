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

// checkouts keeps one request's edits from all others. The stock repo-server has one checkout of a repository, and
// resets it only when a request finds it unused. It shares it with a request that edits it, if the edit comes from
// an .argocd-source file or sets replicas. So every request that may use a checkout holds it here first.
type checkouts struct {
	locks sync.Map
}

// onRepository is a request that names a repository.
type onRepository interface{ GetRepo() *v1alpha1.Repository }

// hold takes the checkouts of a request: its own alone or shared, and those of its value files shared.
func (c *checkouts) hold(request onRepository, alone bool) (release func()) {
	if request.GetRepo() == nil {
		return func() {}
	}

	own := git.NormalizeGitURL(request.GetRepo().Repo)
	urls := []string{own}
	if withRefs, has := request.(interface {
		GetRefSources() map[string]*v1alpha1.RefTarget
	}); has {
		for _, target := range withRefs.GetRefSources() {
			urls = append(urls, git.NormalizeGitURL(target.Repo.Repo))
		}
	}

	// In one order, so that no two requests wait for each other.
	slices.Sort(urls)
	var held []sync.Locker
	for _, url := range slices.Compact(urls) {
		known, _ := c.locks.LoadOrStore(url, &sync.RWMutex{})
		lock := known.(*sync.RWMutex).RLocker()
		if alone && url == own {
			lock = known.(*sync.RWMutex)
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
	case *apiclient.ManifestRequest: // each of its steps holds what it needs
	case *apiclient.RepoServerAppDetailsQuery: // it builds a kustomization, with all overrides
		defer s.checkouts.hold(request, true)()
	case onRepository:
		defer s.checkouts.hold(request, false)()
	}
	return handle(ctx, request)
}
