package experiment

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Generated names the template functions that make a field anew at each render. An empty path asks
// about the object's name.
func (l *Lab) Generated(conditions manifest.Conditions, key object.Key, path object.Path) []string {
	base := l.run(trial{Conditions: conditions})
	var functions []string
	for _, name := range slices.Sorted(maps.Keys(base.called)) {
		if !base.called[name] || name == manifest.Lookup {
			continue
		}
		varied := l.run(trial{Conditions: conditions, vary: name})
		if varied.err == nil &&
			(l.renamed(base, varied, key) || (len(path) > 0 && l.changed(base, varied, key, path))) {
			functions = append(functions, name)
		}
	}
	return functions
}

// Differs names each input that changes a field when it alone is taken from the other conditions.
// An empty path asks whether the object is rendered, and an empty key whether the chart renders at all.
func (l *Lab) Differs(from, to manifest.Conditions, key object.Key, path object.Path) []manifest.Factor {
	base := l.run(trial{Conditions: from})
	matters := func(change func(*manifest.Conditions)) bool {
		mixed := from
		change(&mixed)
		return l.changed(base, l.run(trial{Conditions: mixed}), key, path)
	}

	var factors []manifest.Factor
	if !slices.Equal(from.APIVersions, to.APIVersions) &&
		matters(func(c *manifest.Conditions) { c.APIVersions = to.APIVersions }) {
		factor := manifest.Factor{Name: manifest.Capabilities}
		for _, version := range l.probed(from.APIVersions, to.APIVersions) {
			if matters(func(c *manifest.Conditions) { c.APIVersions = toggle(c.APIVersions, version) }) {
				factor.APIVersions = append(factor.APIVersions, version)
			}
		}
		factors = append(factors, factor)
	}

	if from.Revision != to.Revision && matters(func(c *manifest.Conditions) { c.Revision = to.Revision }) {
		factors = append(factors, manifest.Factor{Name: manifest.Revision})
	}
	if from.IsUpgrade != to.IsUpgrade && matters(func(c *manifest.Conditions) { c.IsUpgrade = to.IsUpgrade }) {
		factors = append(factors, manifest.Factor{Name: manifest.IsUpgrade})
	}
	if from.Cluster != to.Cluster && (base.called[manifest.Lookup] || base.err != nil) &&
		matters(func(c *manifest.Conditions) { c.Cluster = to.Cluster }) {
		factors = append(factors, manifest.Factor{Name: manifest.Lookup})
	}

	return factors
}

// DiffersPinned reports whether a field would differ between two conditions even if nothing were generated anew.
func (l *Lab) DiffersPinned(a, b manifest.Conditions, key object.Key, path object.Path) bool {
	return l.changed(l.run(trial{Conditions: a, vary: pinned}), l.run(trial{Conditions: b, vary: pinned}), key, path)
}

func (l *Lab) changed(a, b *outcome, key object.Key, path object.Path) bool {
	if a.err != nil || b.err != nil {
		return key == object.Key{} && (a.err == nil) != (b.err == nil)
	}
	if maps.Equal(a.files, b.files) {
		return false
	}

	inA, hasA := l.find(a, key)
	inB, hasB := l.find(b, key)
	if !hasA || !hasB || len(path) == 0 || inA.Object == inB.Object {
		return hasA != hasB
	}
	return slices.ContainsFunc(
		compare.Diff(inA.Object, inB.Object),
		func(change compare.Change) bool { return change.Path.Overlaps(path) },
	)
}

// renamed reports whether key fits an object whose name differs between two renders.
func (l *Lab) renamed(a, b *outcome, key object.Key) bool {
	if _, stable := l.find(b, key); stable || maps.Equal(a.files, b.files) {
		return false
	}

	for old, before := range a.objects() {
		if _, kept := b.objects()[old]; kept || old.GroupKind() != key.GroupKind() {
			continue
		}
		for fresh, after := range b.objects() {
			if _, known := a.objects()[fresh]; !known && after.File == before.File && fresh.Kind == key.Kind &&
				strings.HasPrefix(key.Name, stem(old.Name, fresh.Name)) {
				return true
			}
		}
	}
	return false
}

// stem is the words that two names start with alike.
func stem(a, b string) string {
	end := 0
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '-' || a[i] == '.' {
			end = i + 1
		}
	}
	return a[:end]
}

// probed lists the API versions that only one side has and that a template spells out.
func (l *Lab) probed(a, b []string) []string {
	loaded, err := l.release.Chart.Helm()
	if err != nil {
		return nil
	}

	var text strings.Builder
	eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) { text.Write(*data) })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return slices.DeleteFunc(all, func(version string) bool {
		return slices.Contains(a, version) == slices.Contains(b, version) ||
			!strings.Contains(text.String(), `"`+version+`"`)
	})
}

func toggle(versions []string, version string) []string {
	if slices.Contains(versions, version) {
		return slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return v == version })
	}
	return append(slices.Clip(versions), version)
}

// eachTemplate visits the templates of a chart and its subcharts, by their paths inside the top chart.
func eachTemplate(c *helmchart.Chart, visit func(owner *helmchart.Chart, file string, data *[]byte)) {
	_, dir, _ := strings.Cut(c.ChartFullPath()+"/", "/")
	for _, file := range c.Templates {
		visit(c, dir+file.Name, &file.Data)
	}
	for _, dependency := range c.Dependencies() {
		eachTemplate(dependency, visit)
	}
}

var apiVersionInText = regexp.MustCompile(`"((?:[a-z0-9.-]+/)?v\d\w*(?:/\w+)?)"`)

// everyAPI is the conditions with each API version added that a template which reads .Capabilities spells out.
func (l *Lab) everyAPI(offline manifest.Conditions) manifest.Conditions {
	served := offline
	served.APIVersions = slices.Clone(offline.APIVersions)
	if loaded, err := l.release.Chart.Helm(); err == nil {
		eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) {
			if !bytes.Contains(*data, []byte("apabilities")) {
				return
			}
			for _, match := range apiVersionInText.FindAllSubmatch(*data, -1) {
				if version := string(match[1]); !slices.Contains(served.APIVersions, version) {
					served.APIVersions = append(served.APIVersions, version)
				}
			}
		})
	}
	return served
}

// WithEveryAPI is the render on a cluster that serves all that the chart asks for. It is nil if the chart asks for
// nothing more.
func (l *Lab) WithEveryAPI(offline manifest.Conditions) []manifest.Manifest {
	served := l.everyAPI(offline)
	if len(served.APIVersions) == len(offline.APIVersions) {
		return nil
	}
	return slices.Collect(maps.Values(l.run(trial{Conditions: served}).objects()))
}

// MayRenderOnCluster reports whether a render that fails without a cluster could succeed with one.
func (l *Lab) MayRenderOnCluster(offline manifest.Conditions) bool {
	base := l.run(trial{Conditions: offline})
	if base.err == nil {
		return false // it is the values schema, the Kubernetes version or the YAML that fails
	}
	other := l.run(trial{Conditions: l.everyAPI(offline)})
	return base.called[manifest.Lookup] || other.err == nil || other.err.Error() != base.err.Error()
}
