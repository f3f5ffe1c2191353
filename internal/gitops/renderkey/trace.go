// Package renderkey works out, from a commit and without rendering, everything that the repo-server's render of a
// source depends on, and makes a cache key of it. It may name too much, but never too little: what it cannot follow,
// it reports as unknown. It reads only the git trees that it is given, and knows no cache.
package renderkey

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/app/discovery"
	jsonpatch "github.com/evanphx/json-patch"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// Place is a path in a repository.
type Place struct {
	// Ref is "" for the source's own repository, or else the name of another source, such as $values.
	Ref, Path string
}

// Input is what a render finds at a place. A folder with an ID counts with everything in it. A folder without an ID
// is only listed, and the files that are taken from it are inputs of their own.
type Input struct {
	Place
	Kind git.Kind
	ID   string
	// Implicit is true of a file that git or a tool looks for by itself, and that few repositories have.
	Implicit bool
	// Gains holds, for a folder that is only listed, examples of file names that would count if they were added.
	Gains []string
}

// NewFile is the example in Input.Gains for a folder in which any manifest would count.
const NewFile = "a-new-file.yaml"

// Origin is where a source's files are: in the git tree Tree, or in something immutable that Pin names, such as a
// version of a chart. If neither is set, the files may be anything.
type Origin struct {
	Tree *git.Tree
	Pin  string
	// Under is the folder of its repository that Tree is, unless that is the top.
	Under string
	// MakesUpSecrets is true if the render decrypts nothing, so that KSOPS depends on its files alone.
	MakesUpSecrets bool
}

// RemoteChart is a dependency, or an entry of helmCharts, that a render takes from a chart repository.
type RemoteChart struct{ Repo, Name, Version string }

// Trace is all that one source's render depends on, beside the request.
type Trace struct {
	Inputs []Input
	// Pins name what the render takes from elsewhere, in versions that cannot change.
	Pins   []string
	Charts []RemoteChart
	// Unknown, if set, says why the inputs do not decide the render. Incomplete is then true if more of the
	// repository than Inputs may matter too.
	Unknown    string
	Incomplete bool
	// SeesCluster is true if the cluster's API versions may matter.
	SeesCluster bool
	// Edits is true if the render may change the checkout, where other renders would see that.
	Edits bool
}

// tracer builds a Trace by following what Argo CD, Helm, Kustomize and Jsonnet would read.
type tracer struct {
	Trace
	request *apiclient.ManifestRequest
	source  *v1alpha1.ApplicationSource
	origins map[string]Origin
	found   map[Place]Input
	// visited holds what has been followed, by purpose and place.
	visited map[[3]string]bool
}

// Of traces the source that a request names. origins has that source under "", and each $ref under its name.
func Of(request *apiclient.ManifestRequest, origins map[string]Origin) *Trace {
	t := &tracer{
		request: request,
		source:  request.ApplicationSource,
		origins: origins,
		found:   map[Place]Input{},
		visited: map[[3]string]bool{},
	}

	isRefOnly := request.HasMultipleSources && t.source.Path == "" && t.source.Chart == ""
	if !isRefOnly {
		t.trace()
	}

	byPlace := func(a, b Input) int { return cmp.Or(strings.Compare(a.Ref, b.Ref), strings.Compare(a.Path, b.Path)) }
	t.Inputs = slices.SortedFunc(maps.Values(t.found), byPlace)
	return &t.Trace
}

func (t *tracer) trace() {
	var folder git.Entry
	dir := path.Clean("./" + t.source.Path)
	if t.enter("", t.source.RepoURL, t.source.TargetRevision) {
		_, folder = t.list(Place{Path: dir})
		if folder.Kind == git.Folder {
			t.override(dir, ".argocd-source.yaml", ".argocd-source-"+t.request.AppName+".yaml")
		}
	}

	if settings, _ := json.Marshal(t.source); strings.Contains(string(settings), RevisionVariable) {
		t.markIncomplete("it uses the variable " + RevisionVariable)
	}

	switch {
	case t.source.Plugin != nil:
		t.markIncomplete(strings.TrimSpace("it is rendered by the config management plugin " + t.source.Plugin.Name))
	case t.origins[""].Tree == nil:
		t.SeesCluster = true
		t.values(dir)
	case folder.Kind == git.Folder:
		t.byType(dir, folder)
	}
}

// RevisionVariable starts the name of each variable that holds the commit.
const RevisionVariable = "ARGOCD_APP_REVISION"

// byType follows each tool that Argo CD may pick for the source's folder.
func (t *tracer) byType(dir string, folder git.Entry) {
	types := t.sourceTypes(dir, folder)

	// Argo CD reads a plain directory if it finds no tool, or if the tool is disabled.
	plain := len(types) == 0 || types[v1alpha1.ApplicationSourceTypeDirectory]
	for kind := range types {
		plain = plain || !discovery.IsManifestGenerationEnabled(kind, t.request.EnabledSourceTypes)
	}

	if types[v1alpha1.ApplicationSourceTypeHelm] {
		t.helm(dir)
	}
	if types[v1alpha1.ApplicationSourceTypeKustomize] {
		t.kustomize(dir)
	}
	if plain {
		t.directory(dir, dir)
	}
}

// sourceTypes returns the type that the source states, or else every type that the names in its folder imply.
func (t *tracer) sourceTypes(dir string, folder git.Entry) map[v1alpha1.ApplicationSourceType]bool {
	explicit, err := t.source.ExplicitType()
	t.check(dir, err)

	entries := t.entries(Place{Path: dir}, folder)
	if explicit != nil {
		return map[v1alpha1.ApplicationSourceType]bool{*explicit: true}
	}

	types := map[v1alpha1.ApplicationSourceType]bool{}
	for _, e := range entries {
		switch {
		case strings.HasSuffix(e.Name, "Chart.yaml"):
			types[v1alpha1.ApplicationSourceTypeHelm] = true
		case slices.Contains(kustomize.Names, e.Name):
			types[v1alpha1.ApplicationSourceTypeKustomize] = true
		default:
			continue
		}

		t.read(Place{Path: path.Join(dir, e.Name)})
		if e.Kind == git.Folder {
			types[v1alpha1.ApplicationSourceTypeDirectory] = true
		}
	}

	return types
}

// override merges the named override files of dir into the source's settings, as the repo-server does.
func (t *tracer) override(dir string, names ...string) {
	for _, name := range names {
		at := Place{Path: path.Join(dir, name)}
		file := t.probe(at)
		if file.Kind != git.File {
			continue
		}

		merged, err := patchSource(t.source, t.text(at, file))
		if t.check(at.Path, err) {
			t.source = merged
		}
	}
}

// patchSource returns a copy of source with a merge patch, written in YAML, applied to it.
func patchSource(source *v1alpha1.ApplicationSource, text string) (*v1alpha1.ApplicationSource, error) {
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}

	settings, _ := json.Marshal(source) // it cannot fail, because the source was read from JSON
	settings, err = jsonpatch.MergePatch(settings, patch)
	if err != nil {
		return nil, err
	}

	merged := source.DeepCopy()
	if err := json.Unmarshal(settings, merged); err != nil {
		return nil, err
	}

	// An override cannot change where the source is.
	merged.Chart = source.Chart
	merged.Path = source.Path
	merged.RepoURL = source.RepoURL
	merged.TargetRevision = source.TargetRevision
	return merged, nil
}

// enter notes that the render uses the repository ref, and reports whether that repository's files can be followed.
func (t *tracer) enter(ref, url, revision string) bool {
	origin := t.origins[ref]
	if origin.Tree == nil && origin.Pin == "" {
		t.markUnpinned(fmt.Sprintf("%s at %s", sanitized(url), cmp.Or(revision, "HEAD")))
		return false
	}

	if t.firstVisit("enter", Place{Ref: ref}) {
		if origin.Tree == nil {
			t.Pins = append(t.Pins, origin.Pin)
		} else {
			t.checkBounds(origin.Tree)
		}
	}

	return origin.Tree != nil
}

// checkBounds looks for symlinks that lead out of the repository. The repo-server refuses a whole commit that has one.
func (t *tracer) checkBounds(tree *git.Tree) {
	pointers, err := tree.Pointers(tree.Top)
	t.check(".", err)

	for _, link := range pointers {
		if link.Kind != git.Link {
			continue
		}

		target, err := tree.Target(link)
		end := path.Join(path.Dir(link.Name), target)
		leadsOut := path.IsAbs(target) || end == ".." || strings.HasPrefix(end, "../")
		if err == nil && leadsOut {
			err = git.ErrOutside
		}
		t.check(link.Name, err)
	}
}

// markUnpinned notes that the render reads something remote that can change. An earlier reason is kept.
func (t *tracer) markUnpinned(what string) {
	t.Unknown = cmp.Or(t.Unknown, "it reads "+what+", which is remote and not pinned")
}

// markIncomplete notes that the render may read files that are not among the inputs. The first such reason is kept,
// and replaces one from markUnpinned.
func (t *tracer) markIncomplete(reason string) {
	if !t.Incomplete {
		t.Unknown = reason
		t.Incomplete = true
	}
}

// check marks the trace as incomplete if there is an error about the path at. It reports whether err is nil.
func (t *tracer) check(at string, err error) bool {
	if err != nil {
		t.markIncomplete(fmt.Sprintf("%s cannot be followed: %v", at, err))
	}
	return err == nil
}

// firstVisit marks a place as visited for a purpose, and reports whether it was not yet.
func (t *tracer) firstVisit(purpose string, at Place) bool {
	key := [3]string{purpose, at.Ref, at.Path}
	seen := t.visited[key]
	t.visited[key] = true
	return !seen
}

var errSubmodule = errors.New("it is a submodule")

// expand fills in the variables that Argo CD offers, except those of the revision.
func (t *tracer) expand(text string) string {
	q := t.request
	return v1alpha1.Env{
		{Name: "ARGOCD_APP_NAME", Value: q.AppName},
		{Name: "ARGOCD_APP_NAMESPACE", Value: q.Namespace},
		{Name: "ARGOCD_APP_PROJECT_NAME", Value: q.ProjectName},
		{Name: "ARGOCD_APP_SOURCE_REPO_URL", Value: q.Repo.Repo},
		{Name: "ARGOCD_APP_SOURCE_PATH", Value: t.source.Path},
		{Name: "ARGOCD_APP_SOURCE_TARGET_REVISION", Value: t.source.TargetRevision},
	}.Envsubst(text)
}
