package fetch

import (
	"context"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/util/git"
)

var scpLike = regexp.MustCompile(`^(?:[^@/]+@)?([^:/]+):([^/].*|/[^/].*)$`)

// Identity is what the spellings of one repository's URL have in common, over SSH and HTTPS alike.
func Identity(address string) string {
	if isLocal(address) {
		path := strings.TrimPrefix(address, "file://")
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		return strings.TrimSuffix(strings.TrimSuffix(filepath.Clean(path), ".git"), "/")
	}

	address = strings.TrimPrefix(address, "oci://")
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		address = parsed.Host + parsed.Path
		if parsed.Scheme == "ssh" {
			address = parsed.Hostname() + parsed.Path
		}
	} else if match := scpLike.FindStringSubmatch(address); match != nil && strings.Contains(address, "@") {
		address = match[1] + "/" + strings.TrimPrefix(match[2], "/")
	}
	return strings.ToLower(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"))
}

// AtHand reports whether an address is that of the repository at hand. An error means that its remotes are not known.
func (f *Fetcher) AtHand(address Address) (bool, error) {
	if f.Repo == nil || !address.IsGit() {
		return false, nil
	}

	wanted := Identity(address.RepoURL)
	same := func(url string) bool { return Identity(url) == wanted }
	if same(f.Repo.Dir) || slices.ContainsFunc(f.URLs, same) {
		return true, nil
	}

	remotes, err := f.remotes()
	return slices.ContainsFunc(remotes, same), err
}

// Pinned returns the commit of a source that names a commit or a tag of the repository at hand. No edit can
// reach such a source. For any other it returns "".
func (f *Fetcher) Pinned(ctx context.Context, revision string) (string, error) {
	if revision == "" || revision == "HEAD" {
		return "", nil
	}
	if git.IsCommitSHA(revision) {
		return f.Repo.Commit(ctx, revision)
	}
	if commit, is := f.Repo.Tag(ctx, revision); is {
		return commit, nil
	}

	if git.IsTruncatedCommitSHA(revision) {
		commit, _ := f.Repo.Commit(ctx, revision) // or it is a branch that looks like one
		return commit, nil
	}
	return "", nil
}

func (f *Fetcher) fromRepo(ctx context.Context, address Address) (*Copy, error) {
	commit, err := f.memo("pin "+address.TargetRevision, func() (*Copy, error) {
		commit, err := f.Pinned(ctx, address.TargetRevision)
		return &Copy{Revision: commit}, err
	})
	if err != nil {
		return nil, err
	}
	if commit.Revision == "" {
		return f.Tree(ctx)
	}
	return f.export(ctx, commit.Revision)
}

// Tree is the copy of the repository at hand: of its working tree, or of the commit in that one's place.
func (f *Fetcher) Tree(ctx context.Context) (*Copy, error) {
	if f.Commit != "" {
		return f.export(ctx, f.Commit)
	}
	return f.memo("working tree", func() (*Copy, error) {
		return f.fill(WorkingTree, func(c *Copy) error { return f.Repo.CopyWorkingTree(ctx, c.Root) })
	})
}

func (f *Fetcher) export(ctx context.Context, commit string) (*Copy, error) {
	return f.memo("commit "+commit, func() (*Copy, error) {
		return f.fill(Commit, func(c *Copy) error {
			c.Revision = commit
			return f.Repo.Export(ctx, commit, c.Root)
		})
	})
}
