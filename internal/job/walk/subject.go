package walk

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// subject is one source that is a chart.
type subject = run.Release

// subjects has an entry for each source, which is nil unless that is a chart that Argo CD has rendered.
func (r *walker) subjects(a *app) []*subject {
	if a.labs == nil {
		a.labs = sync.OnceValue(func() (all []*subject) {
			for _, local := range a.pointing.Sources {
				all = append(all, r.subject(r.ctx, a, local))
			}
			return all
		})
	}
	return a.labs()
}

func (r *walker) subject(ctx context.Context, a *app, local argo.Local) *subject {
	dir := filepath.Join(local.Root, local.Path)
	own := local.Source
	if _, err := os.Stat(
		filepath.Join(dir, "Chart.yaml"),
	); err != nil || len(a.planned) == 0 || own.Directory != nil ||
		own.Kustomize != nil {
		return nil
	}

	loaded, err := chart.Load(ctx, chart.Source{Ref: dir, AnyChart: true}, "")
	if err != nil {
		return nil
	}

	helm := cmp.Or(own.Helm, &v1alpha1.ApplicationSourceHelm{})
	values, _, err := chart.ReadValues(ctx, apps.ValueFlags(local, a.pointing.Sources), r.pool.Dir())
	if err != nil {
		return nil
	}

	r.learning.Lock()
	defer r.learning.Unlock()
	r.secrets.LearnValues(values)
	release := &chart.Release{
		Chart:  loaded,
		Values: values,
		Name:   cmp.Or(helm.ReleaseName, a.Name),
		Namespace: own.GetNamespaceOrDefault(
			a.Spec.Destination.Namespace,
		),
		KubeVersion: own.GetKubeVersionOrDefault(r.setup.KubeVersion),
	}
	return run.NewRelease(ctx, release, stage.Options{})
}

// given reports whether an Application's values spell out a name.
func (r *walker) given(a *app) func(string) bool {
	subjects := r.subjects(a)
	return func(name string) bool {
		return slices.ContainsFunc(subjects, func(s *subject) bool { return s != nil && s.Given(name) })
	}
}

// labs asks, for each object, the lab of the source that rendered it.
type labs struct {
	subjects []*subject
	origins  map[object.Key]int
}

func (l labs) of(key object.Key) rules.Lab {
	if s := l.subjects[l.origins[key]]; s != nil {
		return s.Lab
	}
	return rules.NoLab{}
}

func (l labs) Generated(c manifest.Conditions, key object.Key, path object.Path) []string {
	return l.of(key).Generated(c, key, path)
}

func (l labs) Differs(from, to manifest.Conditions, key object.Key, path object.Path) []manifest.Factor {
	return l.of(key).Differs(from, to, key, path)
}

func (l labs) Supplies(c manifest.Conditions, key object.Key, path object.Path) string {
	return l.of(key).Supplies(c, key, path)
}

func (l labs) Spells(c manifest.Conditions, key object.Key, number string) bool {
	return l.of(key).Spells(c, key, number)
}
