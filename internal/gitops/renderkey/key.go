package renderkey

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// Tools names the versions of the programs that render.
var Tools = sync.OnceValue(func() string {
	return strings.Join([]string{buildinfo.Build(), buildinfo.ArgoCD(), buildinfo.Helm(), buildinfo.Kustomize()}, " ")
})

// Key is the digest of everything that decides the render, or "" if that is not known. renderer names the program
// that renders, with its settings.
func (t *Trace) Key(q *apiclient.ManifestRequest, renderer string) string {
	if t.Unknown != "" {
		return ""
	}

	// Hash the whole request except the fields that are known not to matter, so that a new field of Argo CD's counts.
	settings := *q
	settings.Revision = ""
	settings.NoCache = false
	settings.NoRevisionCache = false
	settings.AnnotationManifestGeneratePaths = ""
	settings.SourceIntegrity = nil
	settings.RefSources = nil
	settings.ApiVersions = nil
	settings.Repo = nil

	// If the render fetches something, only requests with the same credentials and project may share it.
	if len(t.Pins) == 0 {
		settings.Repos = nil
		settings.HelmRepoCreds = nil
		settings.ProjectSourceRepos = nil
	} else {
		settings.Repo = q.Repo
	}

	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(settings) // it cannot fail, because the request was decoded from a message
	fmt.Fprintf(sum, "%q %q %q %t %q\n", renderer, Tools(), q.Repo.Repo, q.Repo.EnableLFS, t.Pins)
	if t.SeesCluster {
		fmt.Fprintln(sum, slices.Sorted(slices.Values(q.ApiVersions)))
	}

	for _, in := range t.Inputs {
		fmt.Fprintf(sum, "%s\x00%s\x00%d%s\n", in.Ref, in.Path, in.Kind, in.ID)
	}

	return fmt.Sprintf("%x", sum.Sum(nil))
}

// IsVersion reports whether a text is one exact version, and not a range.
func IsVersion(text string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	return err == nil
}

// sanitized removes the credentials from a URL.
func sanitized(url string) string { return git.SanitizeRepoURL(url) }
