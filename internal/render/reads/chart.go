package reads

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/object"
)

// source is a text that runs with a chart's root object.
type source struct {
	// file is empty unless it is a template's own.
	file, text string
	scope      Key
	tree       *parse.Tree
}

// Of indexes a chart. declared is the chart as it was loaded, and enabled as Helm has it once it has processed the
// dependencies. values are the merged ones.
func Of(declared, enabled *helmchart.Chart, values map[string]any) *Index {
	a := &analysis{
		index:     &Index{top: &node{}, Uses: map[string][]Use{}},
		defines:   map[string][]source{},
		calls:     map[string]uses{},
		scopes:    map[string]bool{},
		libraries: map[string]bool{},
		called:    map[string]bool{},
	}

	a.addChart(enabled, nil)
	a.addConditions(declared, nil)
	a.addValues(values)

	for _, s := range a.sources {
		a.run(s)
	}

	// A helper that nothing seems to call may be called in a way that is not followed here.
	a.isGuessing = true
	for _, name := range slices.Sorted(maps.Keys(a.defines)) {
		for _, s := range a.defines[name] {
			if !a.called[name] && !a.libraries[s.scope.id()] {
				a.run(s)
			}
		}
	}

	a.index.addCopies(a.copies)
	a.index.GaveUp = a.steps >= mostSteps
	return a.index
}

func (a *analysis) addChart(c *helmchart.Chart, scope Key) {
	a.scopes[scope.id()] = true
	a.libraries[scope.id()] = c.Metadata.Type == "library"

	_, dir, _ := strings.Cut(c.ChartFullPath()+"/", "/")
	for _, file := range c.Templates {
		if !a.addText(dir+file.Name, string(file.Data), scope) {
			a.index.top.add(scope, true)
		}
	}

	// tpl can run any other file.
	for _, file := range c.Files {
		if bytes.Contains(file.Data, []byte("Values")) && !strings.HasSuffix(file.Name, ".md") {
			a.addText("", string(file.Data), scope)
		}
	}

	for _, dependency := range c.Dependencies() {
		a.index.On = append(a.index.On, scope.with(dependency.Name()))
		a.addChart(dependency, scope.with(dependency.Name()))
	}
}

// addText reports whether the text is a template.
func (a *analysis) addText(file, text string, scope Key) bool {
	trees, parses := parseText(text)

	for _, name := range slices.Sorted(maps.Keys(trees)) {
		s := source{text: text, scope: scope, tree: trees[name]}
		if name != "" {
			a.defines[name] = append(a.defines[name], s)
			continue
		}

		s.file = file
		a.sources = append(a.sources, s)
	}
	return parses
}

func parseText(text string) (trees map[string]*parse.Tree, parses bool) {
	if !strings.Contains(text, "{{") {
		return nil, true
	}

	trees = map[string]*parse.Tree{}
	parser := parse.New("")
	parser.Mode = parse.SkipFuncCheck
	_, err := parser.Parse(text, "", "", trees)
	return trees, err == nil
}

// addValues adds the values that tpl may run. Any chart on the way to one may do that.
func (a *analysis) addValues(values map[string]any) {
	object.Walk(values, func(path object.Path, value any) bool {
		text, _ := value.(string)
		if !strings.Contains(text, "{{") {
			return true
		}

		var scope Key
		for _, step := range path {
			if a.scopes[scope.id()] {
				a.addText("", text, scope)
			}
			scope = scope.with(step.Field)
		}
		return true
	})
}

// addConditions adds what Helm itself reads for a chart's dependencies.
func (a *analysis) addConditions(c *helmchart.Chart, scope Key) {
	for _, dependency := range c.Metadata.Dependencies {
		own := scope.with(cmp.Or(dependency.Alias, dependency.Name))
		a.index.top.add(own, len(dependency.ImportValues) > 0)

		for condition := range strings.SplitSeq(dependency.Condition, ",") {
			if condition = strings.TrimSpace(condition); condition != "" {
				a.index.top.add(scope.with(strings.Split(condition, ".")...), false)
			}
		}
		for _, tag := range dependency.Tags {
			a.index.top.add(Key{"tags", tag}, false)
		}

		if !a.scopes[own.id()] {
			a.index.Off = append(a.index.Off, own)
			continue
		}

		isIt := func(subchart *helmchart.Chart) bool { return subchart.Name() == dependency.Name }
		if i := slices.IndexFunc(c.Dependencies(), isIt); i >= 0 {
			a.addConditions(c.Dependencies()[i], own)
		}
	}
}
