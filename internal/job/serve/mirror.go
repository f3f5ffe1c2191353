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

// mirror holds a repository's objects. The repo-server's own clone is locked, and unreadable between its requests.
type mirror struct {
	dir         string
	credentials argogit.CredsStore
	objects     *git.Objects
	fetching    sync.Mutex
}

func (s *service) mirror(repo *v1alpha1.Repository) *mirror {
	known, is := s.mirrors.Load(repo.Repo)
	if !is {
		dir := filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(repo.Repo))))
		known, _ = s.mirrors.LoadOrStore(
			repo.Repo,
			&mirror{dir: dir, credentials: s.credentials, objects: (&git.Repo{Dir: dir}).Objects(s.ctx)},
		)
	}
	return known.(*mirror)
}

// tree fetches a commit unless it is there.
func (m *mirror) tree(ctx context.Context, repo *v1alpha1.Repository, commit string) (*git.Tree, error) {
	if tree, is := m.objects.Known(commit); is {
		return tree, nil
	}

	m.fetching.Lock()
	defer m.fetching.Unlock()
	client, err := argogit.NewClientExt(
		repo.Repo,
		m.dir,
		repo.GetGitCreds(m.credentials),
		repo.IsInsecure(),
		false,
		repo.Proxy,
		repo.NoProxy,
	)
	if err == nil {
		err = client.Init()
	}
	if err != nil {
		return nil, err
	}

	// Branches first, which leaves names by which the next fetch knows what is here.
	first := ""
	if repo.Depth > 0 {
		first = commit
	}

	for _, what := range []string{first, commit} {
		if tree, err := m.objects.Tree(commit); err == nil {
			return tree, nil
		}
		err = client.Fetch(ctx, what, repo.Depth)
	}

	if err != nil {
		return nil, errors.New("its commit cannot be fetched") // git's words may hold credentials
	}

	return m.objects.Tree(commit)
}
