package git

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
)

// Refs are the names that a repository has for commits.
type Refs struct {
	// Branches holds local and remote branches alike, without the remote's name.
	Branches, Tags []string
	// Shallow is true of a clone that may lack some.
	Shallow bool
}

// Refs lists the repository's branches and tags.
func (r *Repo) Refs(ctx context.Context) (refs Refs, _ error) {
	listed, err := r.run(ctx, "for-each-ref", "--format=%(refname)")
	if err != nil {
		return refs, err
	}

	for name := range strings.FieldsSeq(listed) {
		if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
			refs.Tags = append(refs.Tags, tag)
		}
		if branch, isLocal := strings.CutPrefix(name, "refs/heads/"); isLocal {
			refs.Branches = append(refs.Branches, branch)
		}
		if remote, isRemote := strings.CutPrefix(name, "refs/remotes/"); isRemote {
			_, branch, _ := strings.Cut(remote, "/")
			refs.Branches = append(refs.Branches, branch)
		}
	}

	shallow, err := r.run(ctx, "rev-parse", "--is-shallow-repository")
	refs.Shallow = strings.TrimSpace(shallow) == "true"
	return refs, err
}

// Has reports whether a name, short or in full, is that of a branch or a tag.
func (r Refs) Has(name string) bool {
	return slices.Contains(r.Branches, strings.TrimPrefix(name, "refs/heads/")) ||
		slices.Contains(r.Tags, strings.TrimPrefix(name, "refs/tags/"))
}

// WorkingFiles lists what `git add -A` would commit, and the files that are deleted but not yet committed.
func (r *Repo) WorkingFiles(ctx context.Context) ([]string, error) {
	listed, err := r.run(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
	return strings.FieldsFunc(listed, func(r rune) bool { return r == 0 }), err
}

// Mentions reports whether any file holds a text, in a commit or without one in the working tree. It errs towards yes.
func (r *Repo) Mentions(ctx context.Context, commit, text string) bool {
	where := cmp.Or(commit, "--untracked")
	_, err := r.run(ctx, "grep", "--quiet", "--fixed-strings", "-e", text, where, "--")

	exit, hasExited := errors.AsType[*exec.ExitError](err)
	return !hasExited || exit.ExitCode() != 1
}
