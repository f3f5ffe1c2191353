package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// tutorialStep is one shell block of the tutorial, with what the page says of it before the next one.
type tutorialStep struct {
	script string
	// code is 0 unless the page states another.
	code   int
	output string
}

var (
	shownOutput = regexp.MustCompile("(?s)\n```text\n(.*?)\n```\n")
	statedCode  = regexp.MustCompile(`exit\s+code\s+is\s+(\d)`)
)

func tutorialSteps(t *testing.T) (steps []tutorialStep) {
	t.Helper()
	page, err := os.ReadFile("../../docs/tutorial.md")
	must(t, err)

	for _, section := range strings.Split(string(page), "\n```sh\n")[1:] {
		script, after, _ := strings.Cut(section, "\n```\n")
		step := tutorialStep{script: script}

		if match := statedCode.FindStringSubmatch(after); match != nil {
			step.code, err = strconv.Atoi(match[1])
			must(t, err)
		}
		for _, match := range shownOutput.FindAllStringSubmatch(after, -1) {
			step.output += match[1] + "\n"
		}
		steps = append(steps, step)
	}
	return steps
}

// printsInOrder requires each shown line. A page may leave lines out, wrap them, and show other times.
func printsInOrder(t *testing.T, printed, shown string) {
	t.Helper()
	squeeze := func(text string) string {
		return strings.Join(strings.Fields(seconds.ReplaceAllString(text, "")), " ")
	}

	rest := squeeze(printed)
	for line := range strings.Lines(shown) {
		_, after, found := strings.Cut(rest, squeeze(line))
		if !found {
			t.Errorf("the page shows %q, which is missing or out of order in:\n%s", line, printed)
			return
		}
		rest = after
	}
}

// The tutorial is its own script: its shell blocks run in order, in one folder that starts empty.
func TestTutorialRunsAsWritten(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	needs(t, "sh")

	sh, err := exec.LookPath("sh")
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(binary, filepath.Join(bin, "rehearse")))

	dir := t.TempDir()
	for _, step := range tutorialSteps(t) {
		t.Log(step.script)
		if strings.Contains("\n"+step.script, "\nrehearse ") && step.output == "" {
			t.Error("the page shows no output of this rehearsal")
		}

		p := command(t, dir)
		p.Path = sh
		p.Args = []string{"sh", "-e", "-c", step.script}
		p.Env = append(p.Env, "PATH="+bin+":"+os.Getenv("PATH"),
			"GIT_AUTHOR_NAME=reader", "GIT_AUTHOR_EMAIL=reader@example.com",
			"GIT_COMMITTER_NAME=reader", "GIT_COMMITTER_EMAIL=reader@example.com")
		printsInOrder(t, p.run().exits(step.code).stdout, step.output)
	}

	// Another test has actionlint check the original.
	original := contentOf(t, "../../deploy/ci")["github-action.yaml"]
	if written := contentOf(t, dir)[".github/workflows/rehearse.yaml"]; written != original {
		t.Errorf("the tutorial's workflow is not deploy/ci/github-action.yaml:\n%s", written)
	}
}
