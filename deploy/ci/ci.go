// Package ci holds the CI files that `rehearse init` writes.
package ci

import _ "embed"

// GitHubWorkflow is a whole workflow that checks each pull request.
//
//go:embed github-action.yaml
var GitHubWorkflow string

// GitLabJob is a job that checks each merge request.
//
//go:embed gitlab-ci.yaml
var GitLabJob string
