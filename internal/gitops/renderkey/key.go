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

// Tools names the programs that render.
var Tools = sync.OnceValue(func() string {
	return strings.Join([]string{buildinfo.Build(), buildinfo.ArgoCD(), buildinfo.Helm(), buildinfo.Kustomize()}, " ")
})

// Key is the digest of all that decides the render, and is empty if that is unknown. renderer names what does it.
func (t *Trace) Key(q *apiclient.ManifestRequest, renderer string) string {
	if t.Unknown != "" {
		return ""
	}

	// The whole request but for what is known not to matter, so that a new field of Argo CD's counts.
	settings := *q
	settings.Revision = ""
	settings.NoCache = false
	settings.NoRevisionCache = false
	settings.AnnotationManifestGeneratePaths = ""
	settings.SourceIntegrity = nil
	settings.RefSources = nil
	settings.ApiVersions = nil
	settings.Repo = nil
	// What is fetched for a render is permitted to these credentials and this project, and to no others.
	if len(t.Pins) == 0 {
		settings.Repos = nil
		settings.HelmRepoCreds = nil
		settings.ProjectSourceRepos = nil
	} else {
		settings.Repo = q.Repo
	}

	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(settings) // it came from a message
	fmt.Fprintf(sum, "%q %q %q %t %q\n", renderer, Tools(), q.Repo.Repo, q.Repo.EnableLFS, t.Pins)
	if t.SeesCluster {
		fmt.Fprintln(sum, slices.Sorted(slices.Values(q.ApiVersions)))
	}

	for _, in := range t.Inputs {
		fmt.Fprintf(sum, "%s\x00%s\x00%d%s\n", in.Ref, in.Path, in.Kind, in.ID)
	}

	return fmt.Sprintf("%x", sum.Sum(nil))
}

// IsVersion reports whether a text is one version, and no range.
func IsVersion(text string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	return err == nil
}

func sanitized(url string) string { return git.SanitizeRepoURL(url) }
