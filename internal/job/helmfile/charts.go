package helmfile

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// aliasesOf lists the repositories' URLs by name. helmfile adds them to Helm, so they serve every helmfile.
func aliasesOf(states []*state) map[string]string {
	aliases := map[string]string{}
	for _, s := range states {
		for _, repo := range s.Repositories {
			aliases[repo.Name] = repo.address()
		}
	}
	return aliases
}

func (r repository) address() string {
	if r.OCI {
		return "oci://" + strings.TrimPrefix(r.URL, "oci://")
	}
	return r.URL
}

// fetchChart returns the path of the release's chart, with all its dependencies, and notes where that came from.
func (r *release) fetchChart(ctx context.Context, fetcher *fetch.Fetcher) (string, error) {
	local := r.state.resolve(r.chart())
	if r.chart() != "" && userfile.Exists(local) {
		r.source = receipt.ApplicationSource{RepoURL: ".", Path: local}
		return r.completeLocal(ctx, fetcher, local)
	}

	address, err := r.address(fetcher.Aliases)
	if err != nil {
		return "", err
	}
	r.source = receipt.ApplicationSource{
		RepoURL:        address.RepoURL,
		Chart:          address.Chart,
		TargetRevision: address.TargetRevision,
	}

	copied, err := fetcher.Fetch(ctx, address)
	if err != nil {
		return "", err
	}

	r.source.Revision = copied.Revision
	return copied.Root, fetcher.Complete(ctx, copied, copied.Root)
}

func (r *release) completeLocal(ctx context.Context, fetcher *fetch.Fetcher, local string) (string, error) {
	if !userfile.IsDir(local) {
		return local, nil // an archive
	}
	if !userfile.Exists(filepath.Join(local, "Chart.yaml")) {
		return "", fmt.Errorf("%s is a kustomization or a plain folder, of which helmfile makes a chart. %s",
			local, renderIt)
	}

	r.localChart = local
	return fetcher.Completed(ctx, local)
}

// address is where a chart that is not on disk comes from. A registry has no scheme in it, as in a Sources file.
func (r *release) address(aliases map[string]string) (fetch.Address, error) {
	whole, err := r.chartURL(aliases)
	if err != nil {
		return fetch.Address{}, err
	}

	slash := strings.LastIndex(whole, "/")
	repoURL, inRegistry := strings.CutPrefix(whole[:slash], "oci://")
	address := fetch.Address{RepoURL: repoURL, Chart: path.Base(whole), TargetRevision: r.version()}
	if !inRegistry {
		return address, nil
	}

	// A reference may end in :TAG, @DIGEST or both.
	tagged, digest, _ := strings.Cut(address.Chart, "@")
	name, tag, _ := strings.Cut(tagged, ":")
	version, pinned, _ := strings.Cut(address.TargetRevision, "@")

	address.Chart = name
	address.TargetRevision = cmp.Or(digest, pinned, tag, version)
	return address, nil
}

// chartURL is the URL of the chart's repository, followed by the chart's name.
func (r *release) chartURL(aliases map[string]string) (string, error) {
	ref := r.chart()
	alias, name, _ := strings.Cut(ref, "/")

	switch {
	case strings.HasPrefix(ref, "oci://"):
		return ref, nil
	case strings.Contains(ref, "://") || strings.Contains(ref, "::"):
		return "", fmt.Errorf("its chart is the URL %s, which is not fetched here. "+
			"Name the chart by its repository, or by a path", ref)
	case name == "" || alias == "" || alias == "." || alias == "..":
		return "", fmt.Errorf("its chart %s does not exist. Run rehearse in the folder of %s",
			r.state.resolve(ref), r.state.FilePath)
	}

	for _, own := range r.state.Repositories {
		if own.Name == alias {
			return strings.TrimRight(own.address(), "/") + "/" + name, nil
		}
	}

	url := cmp.Or(aliases[alias], chart.RepositoryURL(alias))
	if url == "" {
		return "", fmt.Errorf("its chart %s is neither on disk nor in a known repository. "+
			"List %s under repositories, or run rehearse in the folder of %s", ref, alias, r.state.FilePath)
	}
	return strings.TrimRight(url, "/") + "/" + name, nil
}

// version is the release's, or else the range of which Helm takes the highest. A registry's tag latest plays
// no part.
func (r *release) version() string {
	if flag(r.spec.Settings.Devel, r.state.Defaults.Devel, false) {
		return cmp.Or(r.spec.Version, ">0.0.0-0")
	}
	return cmp.Or(r.spec.Version, "*")
}
