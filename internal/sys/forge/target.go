package forge

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// target is what a change is to be compared with.
type target struct {
	name string
	// revisions each stand for it, the most trusted first. A clone may lack any of them.
	revisions []string
	// exact is true if the revision itself is the base, and not the commit at which HEAD left it.
	exact bool
	// remote and refspec are what fetches it. Both are empty for a local branch.
	remote, refspec string
}

// ciRemote is what both platforms call the repository that they clone.
const ciRemote = "origin"

func remoteBranch(remote, branch string) *target {
	ref := "refs/remotes/" + remote + "/" + branch
	return &target{
		name:      remote + "/" + branch,
		revisions: []string{ref},
		remote:    remote,
		refspec:   "+refs/heads/" + branch + ":" + ref,
	}
}

// exactCommit is a target for a commit that a job names.
func exactCommit(id string) *target {
	return &target{name: id[:7], revisions: []string{id}, exact: true, remote: ciRemote, refspec: id}
}

var (
	// preferredRemotes puts upstream first, because origin is then a fork whose default branch may be far behind.
	preferredRemotes = []string{"upstream", "origin"}
	usualBranches    = []string{"main", "master", "trunk", "develop"}
)

func (c checkout) defaultBranch(ctx context.Context) (*target, error) {
	remotes, err := c.RemoteNames(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(remotes, func(a, b string) int { return cmp.Compare(rankOf(a), rankOf(b)) })

	for _, t := range c.defaultBranchCandidates(ctx, remotes) {
		if _, found := c.LookUp(ctx, t.revisions[0]); found {
			return t, nil
		}
	}

	if c.shallow && len(remotes) > 0 {
		remote := remotes[0]
		fetchAll := c.fetchCommand(remoteBranch(remote, "*"))
		err := c.lacks("the default branch", fetchAll+" && git remote set-head "+quoted(remote)+" --auto")
		return nil, fmt.Errorf("%w. Or give --base REV", err)
	}
	return nil, fmt.Errorf("%s has no default branch to compare with: no remote's HEAD, and none of %s. "+
		"Give --base REV", c.Dir, strings.Join(usualBranches, ", "))
}

func rankOf(remote string) int {
	if i := slices.Index(preferredRemotes, remote); i >= 0 {
		return i
	}
	return len(preferredRemotes)
}

// defaultBranchCandidates lists what may be the default branch, the most likely first.
func (c checkout) defaultBranchCandidates(ctx context.Context, remotes []string) (all []*target) {
	var heads []string
	for _, remote := range remotes {
		if branch, known := c.RemoteHead(ctx, remote); known {
			heads = append(heads, branch)
		}
	}

	// A remote that was added after the clone has no HEAD, so another remote's may name its branch.
	for _, branches := range [][]string{heads, usualBranches} {
		for _, remote := range remotes {
			for _, branch := range branches {
				all = append(all, remoteBranch(remote, branch))
			}
		}
	}

	for _, branch := range usualBranches {
		all = append(all, &target{name: branch, revisions: []string{"refs/heads/" + branch}})
	}
	return all
}

// fetchCommand brings a target and the whole history. It names the refspec, as a single-branch clone has no other.
func (c checkout) fetchCommand(t *target) string {
	words := []string{"git", "fetch"}
	if c.shallow {
		words = append(words, "--unshallow")
	}
	if t.remote != "" {
		words = append(words, quoted(t.remote), quoted(t.refspec))
	}
	return strings.Join(words, " ")
}

// lacks is the error for a part of the history that the clone does not have.
func (c checkout) lacks(what, command string) error {
	cause := fmt.Sprintf("%s lacks %s", c.Dir, what)
	if c.shallow {
		cause = fmt.Sprintf("%s is a shallow clone that lacks %s", c.Dir, what)
	}

	if c.shallow && c.fullClone != "" {
		return fmt.Errorf("%s. Run `%s`, or set %s", cause, command, c.fullClone)
	}
	return fmt.Errorf("%s. Run `%s`", cause, command)
}

var plainWord = regexp.MustCompile(`^[\w+:./-]+$`)

// quoted makes a word safe to paste into a shell.
func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
