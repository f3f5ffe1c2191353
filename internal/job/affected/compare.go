package affected

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Between compares the set at two revisions. An empty head is the working tree.
func Between(
	ctx context.Context,
	supply *run.Supply,
	request Request,
	baseRevision, headRevision string,
	withDiff bool,
) (*receipt.Affected, error) {
	s, err := NewSurveyor(ctx, supply, request)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	base, head, err := s.Both(ctx, baseRevision, headRevision)
	if err != nil {
		return nil, s.Masked(err)
	}

	all := s.Compare(base, head, withDiff)
	outcome := &receipt.Affected{
		APIVersion:   userfile.APIVersion,
		Kind:         "Affected",
		Result:       finding.Pass,
		Base:         base.Revision,
		Head:         cmp.Or(head.Revision, "working tree"),
		Applications: all,
		Rendered:     s.Rendered(),
		Notes:        s.Notes(),
	}
	for _, a := range all {
		if a.Error != "" && base.Apps[a.Namespace+"/"+a.Name].problem(failure) == "" {
			outcome.Result = finding.ResultBlocked
		}
	}
	return outcome, nil
}

// Masked is the error without any secret.
func (s *Surveyor) Masked(err error) error { return errors.New(s.Secrets.Text(err.Error())) }

func failure(s *Source) string   { return s.failure }
func unfetched(s *Source) string { return s.unfetched }
func unknown(s *Source) string   { return s.Unknown }

// problem is the first that any source has, of one sort.
func (a *App) problem(of func(*Source) string) (first string) {
	for i := 0; a != nil && i < len(a.Sources); i++ {
		first = cmp.Or(first, of(a.Sources[i]))
	}
	return first
}

// Compare has an entry for each Application of either revision, by name.
func (s *Surveyor) Compare(base, head *Survey, withDiff bool) []receipt.AffectedApplication {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(base.Apps)), maps.Keys(head.Apps))
	slices.Sort(ids)
	all := []receipt.AffectedApplication{}
	shared := s.sharedChanges(base, head)
	for _, id := range slices.Compact(ids) {
		before := base.Apps[id]
		after := head.Apps[id]
		app := cmp.Or(after, before)
		a := receipt.AffectedApplication{
			Name:      app.Name,
			Namespace: app.Namespace,
			Error:     after.problem(failure),
			Change:    receipt.Changed,
		}
		var reasons []string
		switch {
		case before == nil:
			a.Change = receipt.Added
			reasons = []string{"it is added, by " + app.File}
		case after == nil:
			a.Change = receipt.Removed
			reasons = []string{"it is removed from " + app.File}
		default:
			reasons = slices.Concat(shared, settingsChanges(base, head, before, after), inputChanges(before, after, &a))
		}

		if reason := after.problem(unknown); reason != "" {
			reasons = append(reasons, "it always counts, as "+reason)
		}

		if a.Error != "" {
			reasons = slices.Insert(reasons, 0, "it does not render: "+a.Error)
		} else if before.problem(failure) != "" && after != nil {
			reasons = append(reasons, "it did not render at the base")
		}

		a.Affected = len(reasons) > 0
		if !a.Affected {
			a.Change = receipt.Unchanged
			reasons = []string{"nothing that it reads has changed"}
		}

		if cause := cmp.Or(after.problem(unfetched), before.problem(unfetched)); cause != "" {
			s.note("%s was not rendered, so any Applications that it makes are not listed: %s", app.Name, cause)
		} else if a.Affected && withDiff && a.Error == "" {
			a.Diff = compare.Renders(manifestsOf(before), manifestsOf(after), s.Secrets)
		}

		a.Reason = strings.Join(reasons, "; ")
		all = append(all, a)
	}

	for i := range all {
		all[i].Reason, all[i].Error = s.Secrets.Text(all[i].Reason), s.Secrets.Text(all[i].Error)
	}

	slices.SortStableFunc(all, func(a, b receipt.AffectedApplication) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func manifestsOf(a *App) []manifest.Manifest {
	if a == nil {
		return nil
	}
	return a.Manifests()
}

// sharedChanges are those of the files that describe Argo CD and the clusters, if the repository holds them.
// They are read only as they are now, so it cannot be told which Applications they spare.
func (s *Surveyor) sharedChanges(base, head *Survey) (reasons []string) {
	layers := slices.Clone(s.Facts)
	for _, c := range s.surroundings.Listed {
		layers = append(layers, c.Facts...)
	}

	files, _ := facts.Files(layers) // the survey has read them
	for _, file := range append(files, s.Settings, s.Clusters, s.Sources) {
		if inside, is := head.Version.Fetcher.Repo.Rel(file); is && file != "" {
			_, before, _ := base.files.Resolve(inside, nil)
			if _, after, _ := head.files.Resolve(inside, nil); before.Kind != git.Absent && before.ID != after.ID {
				reasons = append(reasons, inside+" changed, which holds for every Application")
			}
		}
	}
	return reasons
}

// settingsChanges are those of the Application itself, of its cluster's address and of its project.
func settingsChanges(base, head *Survey, before, after *App) (reasons []string) {
	settings := func(a *App) *v1alpha1.Application {
		return &v1alpha1.Application{Spec: a.Spec, ObjectMeta: a.ObjectMeta}
	}
	if !reflect.DeepEqual(settings(before), settings(after)) {
		from, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(
			settings(before),
		) // they were read from that form
		to, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(settings(after))
		var fields []string
		for _, path := range compare.Paths(compare.Diff(&object.Object{Object: from}, &object.Object{Object: to})) {
			fields = append(fields, path.String())
		}
		if len(fields) > 0 {
			reasons = append(reasons, fmt.Sprintf("%s changed in %s", report.Some(fields), after.File))
		}
	}

	if before.Cluster.Server != after.Cluster.Server && len(reasons) == 0 {
		reasons = append(reasons, "its destination has another address")
	}

	project := func(v *Survey) *v1alpha1.AppProjectSpec {
		if i := slices.IndexFunc(
			v.Projects,
			func(p *v1alpha1.AppProject) bool { return p.Name == after.Spec.GetProject() },
		); i >= 0 {
			return &v.Projects[i].Spec
		}
		return nil
	}

	if !reflect.DeepEqual(project(base), project(head)) {
		reasons = append(reasons, "its AppProject "+after.Spec.GetProject()+" changed")
	}

	return reasons
}

func inputChanges(before, after *App, a *receipt.AffectedApplication) (reasons []string) {
	var other, served []string
	sameRender := len(before.Sources) == len(after.Sources) &&
		after.problem(unknown)+after.problem(unfetched)+after.problem(failure) == ""
	for i := range min(len(before.Sources), len(after.Sources)) {
		from := before.Sources[i]
		to := after.Sources[i]
		same := slices.Equal(from.Manifests, to.Manifests) && from.unfetched+to.unfetched == ""
		sameRender = sameRender && same
		switch {
		case from.local != to.local || to.local == "":
			files := differing(from, to)
			a.Files = append(a.Files, files...)
			if !slices.Equal(from.Pins, to.Pins) {
				other = append(other, "what it takes from elsewhere changed")
			} else if len(files) == 0 && to.local != "" && reflect.DeepEqual(before.Spec, after.Spec) {
				other = append(other, "its folder changed")
			}
		case from.key != to.key && !same:
			served = append(served, onlyInOne(from.apiVersions, to.apiVersions)...)
		}
	}

	a.Files = slices.Compact(slices.Sorted(slices.Values(a.Files)))
	if len(a.Files) > 0 {
		though := ""
		if sameRender {
			though = ", though the render is the same"
		}
		reasons = append(reasons, report.Some(a.Files)+" changed"+though)
	}

	if len(served) > 0 {
		reasons = append(reasons, "the cluster's API versions changed: "+report.Some(served))
	}

	return append(reasons, slices.Compact(other)...)
}

func onlyInOne(a, b []string) []string {
	return slices.DeleteFunc(
		slices.Concat(a, b),
		func(version string) bool { return slices.Contains(a, version) && slices.Contains(b, version) },
	)
}

// differing names the files that either side read, and that are not the same on the other.
func differing(from, to *Source) (files []string) {
	for _, in := range slices.Concat(from.Inputs, to.Inputs) {
		trees := []*git.Tree{from.Origins[in.Ref].Tree, to.Origins[in.Ref].Tree}
		if trees[0] == nil || trees[1] == nil || (in.Kind == git.Folder && in.ID == "") {
			continue
		}
		// The trace has read all of this, so an error cannot be new.
		changed, _ := trees[1].Differing(in.Path, entryAt(trees[0], in), entryAt(trees[1], in))
		files = append(files, changed...)
	}
	return files
}

func entryAt(tree *git.Tree, in renderkey.Input) git.Entry {
	e := tree.Top
	for name := range strings.SplitSeq(in.Path, "/") {
		if name != "." {
			e, _ = tree.Child(e, name)
		}
	}
	return e
}
