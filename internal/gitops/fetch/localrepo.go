package fetch

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	argogit "github.com/argoproj/argo-cd/v3/util/git"
	"github.com/argoproj/argo-cd/v3/util/versions"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// IsLocalRepo reports whether an address is that of the local repository, Options.Repo. An error means that the
// repository's remotes could not be listed.
func (f *Fetcher) IsLocalRepo(address Address) (bool, error) {
	if f.Repo == nil || !address.IsGit() {
		return false, nil
	}

	wanted := f.identity(address.RepoURL)
	same := func(url string) bool { return f.identity(url) == wanted }
	if same(f.Repo.Dir) || slices.ContainsFunc(slices.Concat(f.URLs, f.Mirrors()), same) {
		return true, nil
	}

	remotes, err := f.remotes()
	return slices.ContainsFunc(remotes, same), err
}

func (f *Fetcher) identity(url string) string {
	known, found := f.identities.Load(url)
	if !found {
		known, _ = f.identities.LoadOrStore(url, Identity(url))
	}
	return known.(string)
}

// Pinned returns the commit of a revision that names a commit or a tag of the local repository. No edit can reach a
// source at such a revision. For any other revision it returns "".
func (f *Fetcher) Pinned(ctx context.Context, revision string) (string, error) {
	// memo holds only copies, so a Copy without files carries the commit.
	pinned, err := f.memo("pin "+revision, func() (*Copy, error) {
		commit, err := f.resolvePin(ctx, revision)
		return &Copy{Revision: commit}, err
	})
	return pinned.Revision, err
}

func (f *Fetcher) resolvePin(ctx context.Context, revision string) (string, error) {
	if revision == "" || revision == "HEAD" {
		return "", nil
	}
	if argogit.IsCommitSHA(revision) {
		return f.Repo.Commit(ctx, revision)
	}
	if commit, ok := f.Repo.Tag(ctx, revision); ok {
		return commit, nil
	}

	if versions.IsConstraint(revision) {
		refs, _ := f.refs() // without them it is taken for a branch
		if tag, err := versions.MaxVersion(revision, refs.Tags, ""); err == nil && !refs.Has(revision) {
			return f.Repo.Commit(ctx, "refs/tags/"+tag)
		}
	}

	if argogit.IsTruncatedCommitSHA(revision) {
		commit, _ := f.Repo.Commit(ctx, revision) // on an error, it is a branch whose name looks like a commit
		return commit, nil
	}
	return "", nil
}

// fromRepo copies a source from the local repository: the commit that it is pinned to, or else the working tree.
func (f *Fetcher) fromRepo(ctx context.Context, address Address) (*Copy, error) {
	commit, err := f.Pinned(ctx, address.TargetRevision)
	switch {
	case err != nil:
		return nil, err
	case commit == "":
		return f.Tree(ctx)
	}
	return f.export(ctx, commit)
}

// Standing says how a source's revision relates to the local repository.
type Standing int

// The standings.
const (
	// Exact is any source that is taken at the very revision that it names.
	Exact Standing = iota
	// Branch is a branch of the local repository, for which the working tree stands in.
	Branch
	// UnknownBranch and UnknownTag are names that the local repository lacks. The working tree stands in for them too.
	UnknownBranch
	UnknownTag
)

// looksLikeTag matches a revision with a version or a range of versions, other than a release branch.
var looksLikeTag = regexp.MustCompile(`^refs/tags/|^[v^~<>=]*\d+(\.[\d*]+)*$|\d+\.\d+\.\d+|\*|^[0-9a-f]{7,}$`)

// StandingOf says whether the working tree stands in for a source's revision, and whether that revision exists.
func (f *Fetcher) StandingOf(ctx context.Context, address Address) Standing {
	revision := address.TargetRevision
	isLocalRepo, _ := f.IsLocalRepo(address)
	if !isLocalRepo || f.ReplacementOf(address) != nil || revision == "" || revision == "HEAD" {
		return Exact
	}

	if commit, err := f.Pinned(ctx, revision); commit != "" || err != nil {
		return Exact // the fetch reports the error
	}

	refs, _ := f.refs()
	switch {
	case refs.Has(revision):
		return Branch
	case looksLikeTag.MatchString(revision):
		return UnknownTag
	}
	return UnknownBranch
}

// HasAllTags reports whether the local repository can be trusted to have its remote's tags.
func (f *Fetcher) HasAllTags() bool {
	refs, err := f.refs()
	return err == nil && !refs.Shallow && len(refs.Tags) > 0
}

// OnDisk is where the user keeps a source's folder, or "" if that is not on this machine.
func (f *Fetcher) OnDisk(address Address, path string) string {
	path = filepath.Clean("/" + path)
	if replacement := f.ReplacementOf(address); replacement != nil {
		return filepath.Join(git.Resolved(replacement.Path), path)
	}

	if isLocalRepo, _ := f.IsLocalRepo(address); isLocalRepo {
		return filepath.Join(f.Repo.Dir, path)
	}
	return ""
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
