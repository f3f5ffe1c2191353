// Package renderkey works out, from a commit and without rendering, all that the repo-server's render of a source
// depends on. It may name too much, and never too little: what it cannot follow, it reports as unknown.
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
	// Ref is "" for the source's own repository, and else a name such as $values.
	Ref, Path string
}

// Input is what a render found at a place. A folder counts with all in it; one without an ID is only listed,
// and the files that were taken from it are inputs of their own.
type Input struct {
	Place
	Kind git.Kind
	ID   string
	// Implicit is true of a file that git or a tool looks for by itself, and that few repositories have.
	Implicit bool
	// Gains is, for a folder that is listed, examples of files that would count if they were added.
	Gains []string
}

// NewFile is the name of such an example, where any manifest would do.
const NewFile = "a-new-file.yaml"

// Origin is where a source's files are: in a tree, or in something that cannot change and has the name Pin.
// With neither they may be anything.
type Origin struct {
	Tree *git.Tree
	Pin  string
}

// Trace is all that one source's render depends on, beside the request.
type Trace struct {
	Inputs []Input
	// Pins name what it takes from elsewhere, in versions that cannot change.
	Pins []string
	// Unknown is why the inputs do not decide the render, if they do not. Then Incomplete says whether
	// more of the repository may matter too.
	Unknown    string
	Incomplete bool
	// SeesCluster is true if the cluster's API versions may matter.
	SeesCluster bool
	// Edits is true if the render may change the checkout, where other renders would see that.
	Edits bool
}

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
	if !request.HasMultipleSources || t.source.Path != "" || t.source.Chart != "" {
		t.trace()
	}
	t.Inputs = slices.SortedFunc(
		maps.Values(t.found),
		func(a, b Input) int { return cmp.Or(strings.Compare(a.Ref, b.Ref), strings.Compare(a.Path, b.Path)) },
	)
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
		t.lost("it uses the variable " + RevisionVariable)
	}

	switch {
	case t.source.Plugin != nil:
		t.lost(strings.TrimSpace("it is rendered by the config management plugin " + t.source.Plugin.Name))
	case t.origins[""].Tree == nil:
		t.SeesCluster = true
		t.values(dir)
	case folder.Kind == git.Folder:
		t.byType(dir, folder)
	}
}

// RevisionVariable starts the name of each variable that holds the commit.
const RevisionVariable = "ARGOCD_APP_REVISION"

// byType follows each tool that Argo CD may pick.
func (t *tracer) byType(dir string, folder git.Entry) {
	explicit, err := t.source.ExplicitType()
	t.check(dir, err)
	types := map[v1alpha1.ApplicationSourceType]bool{}
	for _, e := range t.entries(Place{Path: dir}, folder) {
		if isChart := strings.HasSuffix(
			e.Name,
			"Chart.yaml",
		); explicit == nil &&
			(isChart || slices.Contains(kustomize.Names, e.Name)) {
			t.read(Place{Path: path.Join(dir, e.Name)})
			implied := v1alpha1.ApplicationSourceTypeKustomize
			if isChart {
				implied = v1alpha1.ApplicationSourceTypeHelm
			}
			types[implied] = true
			types[v1alpha1.ApplicationSourceTypeDirectory] = types[v1alpha1.ApplicationSourceTypeDirectory] ||
				e.Kind == git.Folder
		}
	}

	if explicit != nil {
		types[*explicit] = true
	}

	plain := len(types) == 0
	for kind, picked := range types {
		plain = plain ||
			(picked && (kind == v1alpha1.ApplicationSourceTypeDirectory || !discovery.IsManifestGenerationEnabled(kind, t.request.EnabledSourceTypes)))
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

// override lays the files with parameters over the source, as the repo-server does.
func (t *tracer) override(dir string, names ...string) {
	for _, name := range names {
		at := Place{Path: path.Join(dir, name)}
		file := t.probe(at)
		if file.Kind != git.File {
			continue
		}

		merged := &v1alpha1.ApplicationSource{}
		patch, invalid := yaml.YAMLToJSON([]byte(t.text(at, file)))
		settings, _ := json.Marshal(t.source) // it was read from JSON
		settings, unfit := jsonpatch.MergePatch(settings, patch)
		t.source.DeepCopyInto(merged)
		if t.check(at.Path, cmp.Or(invalid, unfit, json.Unmarshal(settings, merged))) {
			merged.Chart = t.source.Chart
			merged.Path = t.source.Path
			merged.RepoURL = t.source.RepoURL
			merged.TargetRevision = t.source.TargetRevision
			t.source = merged
		}
	}
}

// enter reports whether a repository's files can be followed.
func (t *tracer) enter(ref, url, revision string) bool {
	switch origin := t.origins[ref]; {
	case origin.Tree == nil && origin.Pin == "":
		t.unpinned(fmt.Sprintf("%s at %s", sanitized(url), cmp.Or(revision, "HEAD")))
	case !t.first("enter", Place{Ref: ref}):
	case origin.Tree == nil:
		t.Pins = append(t.Pins, origin.Pin)
	default:
		t.checkBounds(origin.Tree)
	}
	return t.origins[ref].Tree != nil
}

// checkBounds looks for the links for which the repo-server refuses a whole commit.
func (t *tracer) checkBounds(tree *git.Tree) {
	pointers, err := tree.Pointers(tree.Top)
	t.check(".", err)
	for _, link := range pointers {
		if link.Kind != git.Link {
			continue
		}
		target, err := tree.Target(link)
		if end := path.Join(
			path.Dir(link.Name),
			target,
		); err == nil &&
			(path.IsAbs(target) || end == ".." || strings.HasPrefix(end, "../")) {
			err = git.ErrOutside
		}
		t.check(link.Name, err)
	}
}

func (t *tracer) unpinned(what string) {
	t.Unknown = cmp.Or(t.Unknown, "it reads "+what+", which is remote and not pinned")
}

func (t *tracer) lost(reason string) {
	if !t.Incomplete {
		t.Unknown = reason
		t.Incomplete = true
	}
}

func (t *tracer) check(at string, err error) bool {
	if err != nil {
		t.lost(fmt.Sprintf("%s cannot be followed: %v", at, err))
	}
	return err == nil
}

func (t *tracer) first(purpose string, at Place) bool {
	key := [3]string{purpose, at.Ref, at.Path}
	seen := t.visited[key]
	t.visited[key] = true
	return !seen
}

var errSubmodule = errors.New("it is a submodule")

// expand fills in the variables that Argo CD offers, but for the revision.
func (t *tracer) expand(text string) string {
	q := t.request
	return v1alpha1.Env{
		{Name: "ARGOCD_APP_NAME", Value: q.AppName},
		{Name: "ARGOCD_APP_NAMESPACE", Value: q.Namespace},
		{
			Name:  "ARGOCD_APP_PROJECT_NAME",
			Value: q.ProjectName,
		},
		{Name: "ARGOCD_APP_SOURCE_REPO_URL", Value: q.Repo.Repo},
		{
			Name:  "ARGOCD_APP_SOURCE_PATH",
			Value: t.source.Path,
		},
		{Name: "ARGOCD_APP_SOURCE_TARGET_REVISION", Value: t.source.TargetRevision},
	}.Envsubst(text)
}
