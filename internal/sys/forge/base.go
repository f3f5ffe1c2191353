package forge

import (
	"context"
	"fmt"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// Base is the commit that a working tree is compared with.
type Base struct {
	Commit string
	// Name is short and for people, such as "origin/main" or "HEAD~1".
	Name string
}

// checkout is the repository whose base is sought.
type checkout struct {
	*git.Repo
	head    string
	shallow bool
	// fullClone is the CI setting that would have cloned the whole history. It is empty outside CI.
	fullClone string
}

// FindBase gives the commit that the working tree is to be compared with. In CI that is what the change would be merged
// into, or what a push has replaced. Elsewhere it is where HEAD left the default branch. If that leaves nothing to
// compare, it is HEAD's parent. FindBase never fetches: where history is missing, the error has the command that does.
func FindBase(ctx context.Context, repo *git.Repo, getenv func(string) string) (Base, error) {
	c, err := openCheckout(ctx, repo)
	if err != nil {
		return Base{}, err
	}

	var wanted *target
	if job := currentJob(getenv); job != nil && job.subject().is(ctx, repo) {
		c.fullClone = job.subject().fullClone
		wanted, err = job.target(ctx, c)
	}
	if wanted == nil && err == nil {
		wanted, err = c.defaultBranch(ctx)
	}
	if err != nil {
		return Base{}, err
	}

	base, err := c.baseOf(ctx, wanted)
	if err != nil || base.Commit != c.head {
		return base, err
	}

	clean, err := repo.IsClean(ctx)
	if err != nil || !clean {
		return base, err
	}
	return c.parent(ctx, wanted)
}

func openCheckout(ctx context.Context, repo *git.Repo) (checkout, error) {
	shallow, err := repo.IsShallow(ctx)
	if err != nil {
		return checkout{}, err
	}

	head, found := repo.LookUp(ctx, "HEAD")
	if !found {
		return checkout{}, fmt.Errorf("%s has no commit to compare with. Make a first commit", repo.Dir)
	}
	return checkout{Repo: repo, head: head, shallow: shallow}, nil
}

// baseOf takes the first of the target's revisions that leaves something to compare, or else HEAD.
func (c checkout) baseOf(ctx context.Context, t *target) (Base, error) {
	var isPresent, holdsHead bool

	for _, revision := range t.revisions {
		commit, found := c.LookUp(ctx, revision)
		if !found {
			continue
		}
		if t.exact {
			return Base{Commit: commit, Name: t.name}, nil
		}

		shared, err := c.MergeBase(ctx, commit, c.head)
		if err != nil {
			return Base{}, err
		}
		if shared != "" && shared != c.head {
			return Base{Commit: shared, Name: t.name}, nil
		}

		isPresent = true
		holdsHead = holdsHead || shared == c.head
	}

	switch {
	case holdsHead:
		return Base{Commit: c.head, Name: t.name}, nil
	case !isPresent:
		return Base{}, c.lacks("the base "+t.name, c.fetchCommand(t))
	case c.shallow:
		return Base{}, c.lacks("the commit at which HEAD left "+t.name, c.fetchCommand(t))
	}
	return Base{}, fmt.Errorf("HEAD and %s share no commit in %s. Give --base REV", t.name, c.Dir)
}

// parent is the base that has the last commit checked.
func (c checkout) parent(ctx context.Context, t *target) (Base, error) {
	parents, err := c.Parents(ctx, c.head)
	if err != nil {
		return Base{}, err
	}
	if len(parents) == 0 {
		return Base{Commit: c.head, Name: "HEAD"}, nil
	}

	if _, found := c.LookUp(ctx, parents[0]); !found {
		return Base{}, c.lacks("the base HEAD~1", c.fetchCommand(t))
	}
	return Base{Commit: parents[0], Name: "HEAD~1"}, nil
}
