package forge_test

import "testing"

func TestBaseIsWhereHeadLeftTheDefaultBranch(t *testing.T) {
	origin := hosted(t)
	clone := origin.clone("--branch feature")
	clone.hasBase(origin.id("m2"), "origin/main")

	clone.sh("git remote set-head origin --delete")
	clone.hasBase(origin.id("m2"), "origin/main")

	origin.sh("git branch release f1")
	clone.sh("git fetch -q; git remote set-head origin release")
	clone.hasBase(origin.id("f1"), "origin/release")

	clone.sh("git remote add upstream " + origin.dir + "; git fetch -q upstream; git remote set-head upstream main")
	clone.hasBase(origin.id("m2"), "upstream/main")

	clone.sh("git remote remove upstream; git remote rename origin company")
	clone.hasBase(origin.id("f1"), "company/release")

	origin.sh("git checkout -q feature; git branch -m main trunk")
	origin.hasBase(origin.id("m2"), "trunk")
}

func TestOnTheDefaultBranchTheEditsOrTheLastCommitAreChecked(t *testing.T) {
	r := newRepo(t, "git init -qb main; commit first")
	r.hasBase(r.id("first"), "HEAD")

	r.sh("commit second")
	r.hasBase(r.id("first"), "HEAD~1")

	r.sh("git config status.showUntrackedFiles no; touch new")
	r.hasBase(r.id("second"), "main")
}

func TestRepositoriesWithoutABase(t *testing.T) {
	for script, want := range map[string]string{
		"git init -qb main":           "Make a first commit",
		"git init -qb work; commit a": "--base REV",
		"git init -qb main; commit a; git checkout -q --orphan other; commit b": "share no commit",
	} {
		_, err := newRepo(t, script).find()
		says(t, err, want)
	}
}

func TestShallowCloneIsMendedByTheCommandInTheError(t *testing.T) {
	origin := hosted(t)
	m2 := origin.id("m2")

	origin.clone("--depth 1").mend("HEAD~1").hasBase(origin.id("m3"), "HEAD~1")
	origin.clone("--depth 1 --branch feature").mend("--base REV").hasBase(m2, "origin/main")
	origin.clone("--depth 1 --branch feature --no-single-branch").mend("left origin/main").hasBase(m2, "origin/main")

	origin.sh("git branch -m main stable")
	origin.clone("--depth 1 --branch feature").mend("the default branch").hasBase(m2, "origin/stable")
}

func pullRequest(origin repo) []string {
	const text = `{"pull_request": {"number": 7, "base": {"ref": "main", "sha": %q}, "head": {"sha": %q}}}`
	return []string{
		"GITHUB_ACTIONS=true", "GITHUB_BASE_REF=main", "GITHUB_REPOSITORY=acme/shop",
		"GITHUB_SHA=" + origin.id("refs/pull/7/merge"),
		event(origin.t, text, origin.id("m2"), origin.id("f2")),
	}
}

func TestBaseOfAPullRequest(t *testing.T) {
	origin := hosted(t)
	env := pullRequest(origin)
	m2 := origin.id("m2")
	m3 := origin.id("m3")

	origin.checkout("refs/pull/7/merge", 0).hasBase(m3, "origin/main", env...)
	origin.checkout("refs/pull/7/merge", 2).hasBase(m3, "origin/main", env...)
	origin.checkout("refs/pull/7/merge", 1).mend("fetch-depth: 0", env...).hasBase(m3, "origin/main", env...)

	origin.checkout("feature", 0).hasBase(m2, "origin/main", env...)
	origin.checkout("feature", 3).hasBase(m2, "origin/main", env...)
	origin.clone("--depth 1 --branch feature").mend("fetch-depth: 0", env...).hasBase(m2, "origin/main", env...)

	onBase := append(env, "GITHUB_EVENT_NAME=pull_request_target", "GITHUB_SHA="+origin.id("m4"))
	_, err := origin.checkout("main", 0).find(onBase...)
	says(t, err, "Run the workflow on pull_request")

	// A job that is run again after the merge.
	origin.sh("git merge -q --no-edit feature")
	origin.checkout("feature", 0).hasBase(m2, "origin/main", env...)
}

func TestBaseOfOtherGitHubEvents(t *testing.T) {
	origin := hosted(t)
	m2 := origin.id("m2")
	m3 := origin.id("m3")

	push := func(branch, before string) string {
		const text = `{"ref": "refs/heads/%s", "before": %q, "repository": {"default_branch": "main"}}`
		return event(t, text, branch, before)
	}

	origin.checkout("main", 0).hasBase(m2, m2[:7], push("main", m2))
	origin.checkout("main", 1).mend("fetch-depth: 0", push("main", m2)).hasBase(m2, m2[:7], push("main", m2))
	origin.checkout("main", 0).hasBase(m3, "HEAD~1", push("main", noCommit))
	origin.checkout("feature", 0).hasBase(m2, "origin/main", push("feature", origin.id("f1")))
	origin.checkout("refs/pull/7/merge", 2).hasBase(m3, m3[:7], event(t, `{"merge_group": {"base_sha": %q}}`, m3))

	// A forced push has replaced a commit that no branch holds. A partial clone would fetch it if it were asked.
	f2 := origin.id("f2")
	forced := push("main", f2)
	origin.clone("--single-branch --filter=blob:none").mend("lacks the base", forced).hasBase(f2, f2[:7], forced)

	_, err := origin.find(event(t, "{"))
	says(t, err, "GITHUB_EVENT_PATH")
}

const noCommit = "0000000000000000000000000000000000000000"

func TestBaseOnGitLab(t *testing.T) {
	origin := hosted(t)
	m2 := origin.id("m2")
	m3 := origin.id("m3")

	job := func(variables ...string) []string {
		return append(variables, "GITLAB_CI=true", "CI_DEFAULT_BRANCH=main")
	}

	detached := job("CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "CI_MERGE_REQUEST_DIFF_BASE_SHA="+m2)
	origin.checkout("feature", 20).hasBase(m2, "origin/main", detached...)
	origin.checkout("feature", 1).mend(`GIT_DEPTH: "0"`, detached...).hasBase(m2, "origin/main", detached...)

	merged := append(detached, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA="+m3)
	origin.checkout("refs/pull/7/merge", 20).hasBase(m3, "origin/main", merged...)

	onMain := origin.checkout("main", 0)
	onMain.hasBase(m2, m2[:7], job("CI_COMMIT_BRANCH=main", "CI_COMMIT_BEFORE_SHA="+m2)...)
	onMain.hasBase(m3, "HEAD~1", job("CI_COMMIT_BRANCH=main", "CI_COMMIT_BEFORE_SHA="+noCommit)...)

	onBranch := job("CI_COMMIT_BRANCH=feature", "CI_COMMIT_BEFORE_SHA="+origin.id("f1"))
	origin.checkout("feature", 0).hasBase(m2, "origin/main", onBranch...)
}

func TestVariablesOfAnotherRepositoryAreIgnored(t *testing.T) {
	origin := hosted(t)
	other := newRepo(t, "git init -qb trunk; commit a; git checkout -qb work; commit b; commit c")

	other.hasBase(other.id("a"), "trunk", pullRequest(origin)...)
	other.hasBase(other.id("a"), "trunk", "GITLAB_CI=true", "CI_DEFAULT_BRANCH=main", "CI_COMMIT_SHA="+origin.id("m4"))

	other.sh("git remote add origin git@git.example:Acme/shop.git")
	_, err := other.find(pullRequest(origin)...)
	says(t, err, "lacks the base origin/main")
}
