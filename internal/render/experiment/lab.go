// Package experiment finds out why renders differ, and where a field comes from, by rendering a chart again
// with one input changed at a time. It never infers behaviour from a template's text, because a
// template that merely contains lookup or randAlphaNum proves nothing.
package experiment

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	v2util "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Lab runs experiments on one release, and remembers their outcomes.
type Lab struct {
	ctx      context.Context // kept here because the callers are pure code, which has no context
	release  *chart.Release
	recorder *recorder
	prepared func() *prepared

	mu       sync.Mutex
	outcomes map[string]func() *outcome
	parsed   map[string][]manifest.Manifest
	// marked holds the files to which the numbers in line marks refer.
	marked      []string
	parsedMarks map[string]map[object.Key][]markedObject
}

// NewLab returns a lab for the release. It renders nothing until it is asked a question.
func NewLab(ctx context.Context, release *chart.Release) *Lab {
	return &Lab{
		prepared: sync.OnceValue(func() *prepared { return prepare(release) }),
		ctx:      ctx,
		release:  release,
		recorder: newRecorder(),
		outcomes: map[string]func() *outcome{},
		parsed:   map[string][]manifest.Manifest{},

		parsedMarks: map[string]map[object.Key][]markedObject{},
	}
}

// trial is the inputs of one render.
type trial struct {
	manifest.Conditions
	// vary is the one template function that gives new results.
	vary string
	// label identifies a trial that changes the values or the chart. It stands for the functions below in the
	// cache key.
	label string
	// values changes the user's values, and merged those that Helm has merged over the chart's.
	values, merged func(chart.Values)
	edit           func(*helmchart.Chart)
	// byProgram has the user's Helm render. That heeds nothing of a trial but its API versions.
	byProgram bool
}

// outcome is one render, parsed only as far as it is asked about.
type outcome struct {
	err    error
	files  map[string]string
	called map[string]bool
	// values are the user's, merged over the chart's.
	values  chart.Values
	objects func() map[object.Key]manifest.Manifest
}

// run returns the outcome of a trial. Each trial is rendered only once, however many callers ask for it.
func (l *Lab) run(t trial) *outcome {
	apiVersions := strings.Join(t.APIVersions, ",")
	id := fmt.Sprintf("%s|%d|%t|%p|%s|%s", apiVersions, t.Revision, t.IsUpgrade, t.Cluster, t.vary, t.label)

	l.mu.Lock()
	if l.outcomes[id] == nil {
		l.outcomes[id] = sync.OnceValue(func() *outcome {
			o, err := userfile.Interruptible(l.ctx, func() (*outcome, error) { return l.render(t) })
			if o == nil {
				o = &outcome{}
			}
			o.err = err
			o.objects = sync.OnceValue(func() map[object.Key]manifest.Manifest { return l.parse(o.files) })
			return o
		})
	}
	result := l.outcomes[id]
	l.mu.Unlock()

	return result()
}

func (l *Lab) render(t trial) (*outcome, error) {
	if t.byProgram {
		text, err := l.release.TextByProgram(l.ctx, t.APIVersions)
		return &outcome{files: map[string]string{"chart/all": text}}, err
	}

	loaded, err := l.release.Chart.Helm()
	if err != nil {
		return nil, err
	}

	values := chart.CopyValues(l.release.Values)
	if t.values != nil {
		t.values(values)
	}
	if err := v2util.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	if t.edit != nil {
		t.edit(loaded)
	}

	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(l.release.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities.KubeVersion = *version
	capabilities.APIVersions = t.APIVersions

	top, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, values, common.ReleaseOptions{
		Name:      l.release.Name,
		Namespace: l.release.Namespace,
		Revision:  t.Revision,
		IsInstall: !t.IsUpgrade,
		IsUpgrade: t.IsUpgrade,
	}, capabilities, true)
	if err != nil {
		return nil, err
	}

	o := &outcome{called: map[string]bool{}}
	if merged, err := top.Table("Values"); err == nil {
		if t.merged != nil {
			t.merged(merged)
		}
		o.values = chart.CopyValues(merged)
	}

	funcs := l.recorder.templateFuncs(t.vary, o.called)
	funcs[manifest.Lookup] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		o.called[manifest.Lookup] = true
		if t.Cluster == nil {
			return map[string]any{}, nil
		}
		return t.Cluster.Lookup(apiVersion, kind, namespace, name), nil
	}

	o.files, err = engine.Engine{CustomTemplateFuncs: chart.Bounded(funcs)}.RenderWithContext(l.ctx, loaded, top)
	maps.DeleteFunc(o.files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return o, err
}

// parse indexes a render by what its templates wrote: an object without a namespace has none in its key.
func (l *Lab) parse(files map[string]string) map[object.Key]manifest.Manifest {
	l.mu.Lock()
	defer l.mu.Unlock()

	objects := map[object.Key]manifest.Manifest{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		id := name + "\n" + files[name]
		if _, known := l.parsed[id]; !known {
			_, inChart, _ := strings.Cut(name, "/")
			l.parsed[id], _ = manifest.Parse(inChart, files[name]) // an object that does not parse counts as absent
			for i, m := range l.parsed[id] {
				l.parsed[id][i].Object = object.AsStored(m.Object)
			}
		}

		for _, m := range l.parsed[id] {
			objects[m.Key()] = m
		}
	}
	return objects
}

// find returns the rendered object that becomes the live object with the key. A template may leave the namespace out,
// or give the release's namespace to an object that has none.
func (l *Lab) find(o *outcome, key object.Key) (manifest.Manifest, bool) {
	namespaces := []string{key.Namespace}
	if key.Namespace == "" || key.Namespace == l.release.Namespace {
		namespaces = append(namespaces, "", l.release.Namespace)
	}

	for _, namespace := range namespaces {
		written := key
		written.Namespace = namespace
		if m, ok := o.objects()[written]; ok {
			return m, true
		}
	}
	return manifest.Manifest{}, false
}
