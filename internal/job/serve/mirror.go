package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	argogit "github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// mirror is our own copy of a repository's git objects. The repo-server's clone cannot be used, because it is locked,
// and is unreadable between requests.
type mirror struct {
	dir         string
	credentials argogit.CredsStore
	objects     *git.Objects
	fetching    sync.Mutex
}

// mirror returns the one mirror of a repository, which starts out empty.
func (s *service) mirror(repo *v1alpha1.Repository) *mirror {
	if known, ok := s.mirrors.Load(repo.Repo); ok {
		return known.(*mirror)
	}

	dir := filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(repo.Repo))))
	gitRepo := &git.Repo{Dir: dir}
	created := &mirror{dir: dir, credentials: s.credentials, objects: gitRepo.Objects(s.ctx)}

	known, _ := s.mirrors.LoadOrStore(repo.Repo, created)
	return known.(*mirror)
}

// tree returns the tree of a commit. It fetches the commit if the mirror lacks it.
func (m *mirror) tree(ctx context.Context, repo *v1alpha1.Repository, commit string) (*git.Tree, error) {
	if tree, ok := m.objects.Known(commit); ok {
		return tree, nil
	}

	m.fetching.Lock()
	defer m.fetching.Unlock()

	const enableLFS = false
	credentials := repo.GetGitCreds(m.credentials)
	client, err := argogit.NewClientExt(
		repo.Repo, m.dir, credentials, repo.IsInsecure(), enableLFS, repo.Proxy, repo.NoProxy)
	if err != nil {
		return nil, err
	}
	if err := client.Init(); err != nil {
		return nil, err
	}

	// Fetch the branches ("") before the commit itself. That leaves refs, by which the next fetch knows what is
	// already here. A shallow clone asks only for the commit.
	revisions := []string{"", commit}
	if repo.Depth > 0 {
		revisions[0] = commit
	}

	var fetchErr error
	for _, revision := range revisions {
		if tree, err := m.objects.Tree(commit); err == nil {
			return tree, nil
		}
		fetchErr = client.Fetch(ctx, revision, repo.Depth)
	}
	if fetchErr != nil {
		return nil, errors.New("its commit cannot be fetched") // git's own message may hold credentials
	}

	return m.objects.Tree(commit)
}
