package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/test/forgeserver"
)

// action runs the Action's script with its default inputs and the rehearse in bin. It also returns the files output
// and summary.
func action(t *testing.T, dir, bin string, env ...string) (result, files) {
	t.Helper()
	script, _ := filepath.Abs("../../deploy/action/run.sh")
	out := t.TempDir()

	p := command(t, dir)
	p.Path = script
	p.Args = []string{script}
	p.Env = append(p.Env, "PATH="+bin+":"+os.Getenv("PATH"), "ARGS=", "FAIL_ON=blocked", "OUT=rehearse-results",
		"COMMENT=true", "COMMENT_TOKEN="+forgeserver.Token,
		"GITHUB_OUTPUT="+out+"/output", "GITHUB_STEP_SUMMARY="+out+"/summary")
	p.Env = append(p.Env, env...)

	ran := p.run()
	return ran, contentOf(t, out)
}

func TestActionKeepsOneCommentUpToDate(t *testing.T) {
	t.Parallel()
	mounting := func(name string) files {
		return files{"chart/templates/all.yaml": join(deployment("web", mountsSecret(name)...), secret(name, "k: v"))}
	}

	dir := repositoryOf(t, mounting("old"))
	runGit(t, dir, "update-ref", "refs/remotes/origin/main", "HEAD")
	runGit(t, dir, "checkout", "-q", "-b", "change")
	server := forgeserver.GitHub(t, forgeserver.Options{})

	push := func(change files, code int, want string) forgeserver.Comment {
		t.Helper()
		// A step has no GITHUB_TOKEN unless the script makes it of the input.
		env := append(server.Env(), "COMMAND=check", "GITHUB_TOKEN=", "GITHUB_SHA="+commit(t, dir, change))
		ran, written := action(t, dir, filepath.Dir(binary), env...)
		ran.exits(code)
		must(t, os.RemoveAll(filepath.Join(dir, "rehearse-results")))

		contains(t, written["output"], "result="+want+"\n")
		contains(t, strings.ToLower(written["summary"]), want)

		comments := server.Comments()
		if len(comments) != 1 {
			t.Fatalf("the comments are %+v\n%s", comments, ran.stderr)
		}
		return comments[0]
	}

	faulty := files{"chart/templates/all.yaml": deployment("web", mountsSecret("new")...)}
	first := push(faulty, 1, "blocked")
	contains(t, first.Body, "missing-secret")

	second := push(mounting("new"), 0, "pass")
	if second.Edits != 1 || strings.Contains(second.Body, "missing-secret") {
		t.Errorf("once the chart is mended, the comment is %+v", second)
	}
}

func TestActionGivesItsTokenOnlyToACheckThatComments(t *testing.T) {
	t.Parallel()
	bin := write(t, files{"rehearse": "#!/bin/sh\necho \"[$*] [$GITHUB_TOKEN] [$COMMENT_TOKEN]\"\n"})
	must(t, os.Chmod(filepath.Join(bin, "rehearse"), 0o755))

	for env, want := range map[string]string{
		"COMMAND=check": "[check --fail-on watch --comment --out rehearse-results] [" + forgeserver.Token + "] []",

		"COMMAND=check COMMENT=false":    "[check --fail-on watch --out rehearse-results] [] []",
		"COMMAND=suite":                  "[suite --out rehearse-results] [] []",
		"COMMAND=suite GITHUB_TOKEN=own": "[suite --out rehearse-results] [own] []",
		"COMMAND=check COMMENT=yes":      "comment takes true or false",
	} {
		ran, _ := action(t, t.TempDir(), bin, strings.Fields(env)...)
		contains(t, ran.stdout, want)
	}
}
