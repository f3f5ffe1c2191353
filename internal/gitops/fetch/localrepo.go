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

// scpLike matches git's short form of an SSH address, user@host:path.
var scpLike = regexp.MustCompile(`^(?:[^@/]+@)?([^:/]+):([^/].*|/[^/].*)$`)

// Identity normalizes a repository's URL, so that all its spellings are equal, over SSH and HTTPS alike.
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

// IsLocalRepo reports whether an address is that of the local repository, Options.Repo. An error means that the
// repository's remotes could not be listed.
func (f *Fetcher) IsLocalRepo(address Address) (bool, error) {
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

// Pinned returns the commit of a revision that names a commit or a tag of the local repository. No edit can reach a
// source at such a revision. For any other revision it returns "".
func (f *Fetcher) Pinned(ctx context.Context, revision string) (string, error) {
	if revision == "" || revision == "HEAD" {
		return "", nil
	}
	if git.IsCommitSHA(revision) {
		return f.Repo.Commit(ctx, revision)
	}
	if commit, ok := f.Repo.Tag(ctx, revision); ok {
		return commit, nil
	}

	if git.IsTruncatedCommitSHA(revision) {
		commit, _ := f.Repo.Commit(ctx, revision) // on an error, it is a branch whose name looks like a commit
		return commit, nil
	}
	return "", nil
}

// fromRepo copies a source from the local repository: the commit that it is pinned to, or else the working tree.
func (f *Fetcher) fromRepo(ctx context.Context, address Address) (*Copy, error) {
	// memo holds only copies, so a Copy without files carries the commit.
	pinned, err := f.memo("pin "+address.TargetRevision, func() (*Copy, error) {
		commit, err := f.Pinned(ctx, address.TargetRevision)
		return &Copy{Revision: commit}, err
	})
	if err != nil {
		return nil, err
	}

	if pinned.Revision == "" {
		return f.Tree(ctx)
	}
	return f.export(ctx, pinned.Revision)
}

// Tree returns the copy of the local repository: of Options.Commit if that is set, and else of the working tree.
func (f *Fetcher) Tree(ctx context.Context) (*Copy, error) {
	if f.Commit != "" {
		return f.export(ctx, f.Commit)
	}
	return f.memo("working tree", func() (*Copy, error) {
		return f.newCopy(WorkingTree, func(c *Copy) error { return f.Repo.CopyWorkingTree(ctx, c.Root) })
	})
}

func (f *Fetcher) export(ctx context.Context, commit string) (*Copy, error) {
	return f.memo("commit "+commit, func() (*Copy, error) {
		return f.newCopy(Commit, func(c *Copy) error {
			c.Revision = commit
			return f.Repo.Export(ctx, commit, c.Root)
		})
	})
}
