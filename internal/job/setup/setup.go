// Package setup is `rehearse init`. It writes a settings file from what a repository has, and a job for its CI. It
// replaces no file, and prints nothing.
package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rehearse/rehearse/deploy/ci"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// CI is a service that runs a check for each pull request.
type CI string

// The services. Detect picks GitLab or GitHub by the repository.
const (
	Detect CI = "detect"
	GitHub CI = "github"
	GitLab CI = "gitlab"
	NoCI   CI = "none"
)

// Request is what `rehearse init` was asked to do.
type Request struct {
	affected.Request
	CI CI
}

// Run writes the files, and returns a sentence for each.
func Run(ctx context.Context, pool *run.Pool, request Request) (said []string, _ error) {
	request.MayBeEmpty = true
	surveyor, err := affected.NewSurveyor(ctx, pool, request.Request)
	if err != nil {
		return nil, err
	}
	defer surveyor.Close()

	surveys, err := surveyor.WorkingTree(ctx)
	if err != nil {
		return nil, surveyor.Masked(err)
	}

	flux, err := fluxwalk.Open(ctx, pool, fluxwalk.Request{Target: request.Target, Input: request.Input})
	if flux != nil && err == nil {
		err = flux.Plan(ctx)
	}
	if err != nil {
		return nil, err
	}

	found, err := describe(request.Request, surveys, flux)
	if err != nil {
		return nil, err
	}

	repo := surveys[0].Fetcher.Repo
	files := []newFile{{waiver.FileName, surveyor.Secrets.Text(found.text()), found.summary()}}
	files = append(files, jobFiles(ctx, repo, request.CI)...)

	for _, file := range files {
		sentence, err := file.write(repo)
		if err != nil {
			return said, err
		}
		said = append(said, sentence)
	}
	return said, nil
}

// newFile is a file to write, by its path from the top of the repository, and what there is to say of it.
type newFile struct{ path, text, about string }

func (f newFile) write(repo *git.Repo) (sentence string, _ error) {
	path := filepath.Join(repo.Shortest(), f.path)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Sprintf("Kept %s, which exists. Remove it to have it written anew.", path), nil
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	if err := userfile.WriteAtomic(path, []byte(f.text), 0o644); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s: %s.", path, f.about), nil
}

func jobFiles(ctx context.Context, repo *git.Repo, service CI) []newFile {
	if service == Detect {
		remotes, _ := repo.Remotes(ctx) // without them the files decide
		usesGitLab := userfile.Exists(filepath.Join(repo.Dir, ".gitlab-ci.yml")) ||
			strings.Contains(strings.Join(remotes, " "), "gitlab")

		service = GitHub
		if usesGitLab {
			service = GitLab
		}
	}

	switch service {
	case GitHub:
		return []newFile{{".github/workflows/rehearse.yaml", ci.GitHubWorkflow, "it checks each pull request"}}
	case GitLab:
		const path = ".gitlab/rehearse.yaml"
		return []newFile{{path, ci.GitLabJob, "add `include: [{local: " + path + "}]` to .gitlab-ci.yml"}}
	}
	return nil
}
