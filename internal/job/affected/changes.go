package affected

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// This file finds the reasons why an Application that is in both revisions is affected.

// sharedChanges reports changes to the files that describe Argo CD and the clusters, if the repository holds them.
// Only the current version of those files is read, so a change counts for every Application.
func (s *Surveyor) sharedChanges(base, head *Survey) (reasons []string) {
	layers := slices.Clone(s.Facts)
	for _, c := range s.surroundings.Listed {
		layers = append(layers, c.Facts...)
	}
	files, _ := facts.Files(layers) // The survey has already read them without an error.

	for _, file := range append(files, s.Settings, s.Clusters, s.Sources, s.Elements) {
		inside, inRepo := head.Fetcher.Repo.Rel(file)
		if !inRepo || file == "" {
			continue
		}

		_, before, _ := base.files.Resolve(inside, nil)
		_, after, _ := head.files.Resolve(inside, nil)
		if before.Kind != git.Absent && before.ID != after.ID {
			reasons = append(reasons, inside+" changed, which holds for every Application")
		}
	}

	before := base.Version.Settings
	after := head.Version.Settings
	if s.Settings == "" && !maps.Equal(before.Data, after.Data) {
		files := report.Some(sortedSet(slices.Concat(before.Files, after.Files)))
		reasons = append(reasons, "Argo CD's settings changed in "+files+", which hold for every Application")
	}
	return reasons
}

// settingsChanges reports changes to the Application itself, to its cluster's address and to its project.
func settingsChanges(base, head *Survey, before, after *App) (reasons []string) {
	if fields := changedFields(before, after); len(fields) > 0 {
		reasons = append(reasons, fmt.Sprintf("%s changed in %s", report.Some(fields), after.File))
	} else if before.Cluster.Server != after.Cluster.Server {
		reasons = append(reasons, "its destination has another address")
	}

	project := after.Spec.GetProject()
	if !reflect.DeepEqual(base.projectSpec(project), head.projectSpec(project)) {
		reasons = append(reasons, "its AppProject "+project+" changed")
	}
	return reasons
}

// changedFields lists the paths in an Application's metadata and spec that differ.
func changedFields(before, after *App) (fields []string) {
	oldSettings := &v1alpha1.Application{Spec: before.Spec, ObjectMeta: before.ObjectMeta}
	newSettings := &v1alpha1.Application{Spec: after.Spec, ObjectMeta: after.ObjectMeta}
	if reflect.DeepEqual(oldSettings, newSettings) {
		return nil
	}

	// The conversions cannot fail, because both Applications were read from that form.
	from, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(oldSettings)
	to, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(newSettings)
	diff := compare.Diff(&object.Object{Object: from}, &object.Object{Object: to})
	for _, path := range compare.Paths(diff) {
		fields = append(fields, path.String())
	}
	return fields
}

// projectSpec returns the spec of the AppProject with a name, or nil.
func (v *Survey) projectSpec(name string) *v1alpha1.AppProjectSpec {
	for _, project := range v.Projects {
		if project.Name == name {
			return &project.Spec
		}
	}
	return nil
}

// inputChanges reports changes to what an Application's sources read, and lists the files that changed.
func inputChanges(before, after *App) (reasons, files []string) {
	var otherReasons, apiVersions []string
	hasProblem := after.problem(unknown) != "" || after.problem(unfetched) != "" || after.problem(failure) != ""
	sameRender := len(before.Sources) == len(after.Sources) && !hasProblem

	for i := range min(len(before.Sources), len(after.Sources)) {
		from := before.Sources[i]
		to := after.Sources[i]
		sameManifests := slices.Equal(from.Manifests, to.Manifests) && from.unfetched == "" && to.unfetched == ""
		sameRender = sameRender && sameManifests

		switch {
		case from.inputsKey != to.inputsKey || to.inputsKey == "":
			changed := changedFiles(from, to)
			files = append(files, changed...)
			if !slices.Equal(from.Pins, to.Pins) {
				otherReasons = append(otherReasons, "what it takes from elsewhere changed")
			} else if len(changed) == 0 && to.inputsKey != "" && reflect.DeepEqual(before.Spec, after.Spec) {
				otherReasons = append(otherReasons, "its folder changed")
			}
		case from.key != to.key && !sameManifests:
			apiVersions = append(apiVersions, onlyInOne(from.apiVersions, to.apiVersions)...)
		}
	}

	files = sortedSet(files)
	if len(files) > 0 {
		reason := report.Some(files) + " changed"
		if sameRender {
			reason += ", though the render is the same"
		}
		reasons = append(reasons, reason)
	}
	if len(apiVersions) > 0 {
		reasons = append(reasons, "the cluster's API versions changed: "+report.Some(apiVersions))
	}

	return append(reasons, slices.Compact(otherReasons)...), files
}

func onlyInOne(a, b []string) []string {
	inBoth := func(item string) bool { return slices.Contains(a, item) && slices.Contains(b, item) }
	return slices.DeleteFunc(slices.Concat(a, b), inBoth)
}

// sortedSet returns a sorted copy without duplicates.
func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// changedFiles lists the files that a source reads at either revision, and that differ between the two.
func changedFiles(from, to *Source) (files []string) {
	for _, in := range slices.Concat(from.Inputs, to.Inputs) {
		fromTree := from.Origins[in.Ref].Tree
		toTree := to.Origins[in.Ref].Tree
		onlyListed := in.Kind == git.Folder && in.ID == ""
		if fromTree == nil || toTree == nil || onlyListed {
			continue
		}

		at := path.Join(to.Origins[in.Ref].Under, in.Path)

		// The trace has already read these entries, so no new error can occur.
		changed, _ := toTree.Differing(at, entryAt(fromTree, in), entryAt(toTree, in))
		files = append(files, changed...)
	}
	return files
}

// entryAt returns a tree's entry at an input's path, without following symbolic links.
func entryAt(tree *git.Tree, in renderkey.Input) git.Entry {
	entry := tree.Top
	for name := range strings.SplitSeq(in.Path, "/") {
		if name != "." {
			entry, _ = tree.Child(entry, name)
		}
	}
	return entry
}
