package experiment

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/reads"
)

// A value does nothing if no template names it, and the render stays the same when it is changed or left out. Either
// test alone would raise false alarms: the first where templates compute a name, the second where a part is off.

// suspect is a key that no template names, and the values under it that someone has given.
type suspect struct {
	key    object.Path
	leaves []object.Path
	// inChart is true if the chart's own values.yaml sets it for a dependency.
	inChart bool
	// meant is the key that would reach a dependency, for one that the chart sets beside it.
	meant object.Path
}

// IdleValues lists the values that do nothing, among the user's and those that the chart sets for its dependencies.
// files are the user's. older is the lab of the chart that an upgrade starts from, or nil. If the check gives up, the
// list ends with one entry for the user's values that it left unchecked, and one for the chart's.
func (l *Lab) IdleValues(
	conditions manifest.Conditions,
	files []chart.ValuesFile,
	older *Lab,
) (idle []manifest.IdleValue) {
	declared, err := l.release.Chart.Helm()
	if err != nil || len(l.release.Values)+len(declared.Dependencies()) == 0 {
		return nil
	}

	suspects := l.suspects(declared)
	if len(suspects) == 0 || l.run(trial{Conditions: conditions}).err != nil {
		return nil
	}

	budget := 6 * maxTrials
	ineffective, untried := l.withoutEffect(conditions, suspects, &budget)

	// A template that was not followed may read a value in a part that is off.
	if l.prepared().index.GaveUp {
		return l.unchecked(slices.Concat(ineffective, untried), files)
	}

	for _, s := range ineffective {
		value := manifest.IdleValue{Key: chart.SetPath(s.key), InChart: s.inChart, Packaged: l.release.Chart.Packaged}
		l.addNearest(&value, s)

		if older != nil {
			value.WasRead = !s.inChart && older.names(s)
		}
		if holdsAnchor := l.addPlace(&value, s, files); !holdsAnchor {
			idle = append(idle, value)
		}
	}
	return append(idle, l.unchecked(untried, files)...)
}

// unchecked sums up the suspects that have no verdict: the user's in one entry, and the chart's in another.
func (l *Lab) unchecked(suspects []suspect, files []chart.ValuesFile) (sums []manifest.IdleValue) {
	for _, s := range suspects {
		value := manifest.IdleValue{Key: chart.SetPath(s.key), InChart: s.inChart, Unchecked: 1}
		if holdsAnchor := l.addPlace(&value, s, files); holdsAnchor {
			continue
		}

		i := slices.IndexFunc(sums, func(sum manifest.IdleValue) bool { return sum.InChart == s.inChart })
		if i < 0 {
			sums = append(sums, value)
		} else {
			sums[i].Unchecked++
		}
	}
	return sums
}

func (l *Lab) suspects(declared *helmchart.Chart) (all []suspect) {
	p := l.prepared()
	if p.index == nil {
		return nil
	}

	add := func(leaf object.Path, inChart bool, meant object.Path) {
		named := p.index.Seen(leaf)
		if named == len(leaf) || leaf[named].Field == "" || p.isSwitchedOff(leaf[:named+1]) || p.switchesOn(leaf) {
			return
		}

		key := leaf[:named+1]
		if p.index.GaveUp {
			key = leaf // what is beside it may be read, and must not vouch for it
		}

		i := slices.IndexFunc(all, func(s suspect) bool { return s.key.String() == key.String() })
		if i < 0 {
			all = append(all, suspect{key: key, inChart: inChart, meant: meant})
			i = len(all) - 1
		}
		all[i].leaves = append(all[i].leaves, leaf)
	}

	// Who repeats a default, as in a copy of values.yaml, asks for nothing.
	eachLeaf(l.release.Values, func(leaf object.Path, value any) {
		if !sameValue(value, defaultAt(p.enabled, declared.Values, leaf)) {
			add(leaf, false, nil)
		}
	})

	eachLeaf(declared.Values, func(leaf object.Path, value any) {
		dependency := dependencyNamed(p.enabled, leaf[0].Field)
		isInEffect := dependency != nil && sameValue(value, leaf.Get(p.values))
		if isInEffect && len(leaf) > 1 && !sameValue(value, defaultAt(dependency, dependency.Values, leaf[1:])) {
			add(leaf, true, nil)
		} else if meant := p.forDependency(leaf, value); dependency == nil && meant != nil {
			add(leaf, true, meant)
		}
	})
	return all
}

// eachLeaf visits the scalars that are set.
func eachLeaf(values chart.Values, visit func(object.Path, any)) {
	object.Walk(values, func(at object.Path, value any) bool {
		if isScalar(value) && !isUnset(value) {
			visit(at, value)
		}
		return true
	})
}

func sameValue(a, b any) bool {
	return reflect.DeepEqual(a, b) || (a != nil && b != nil && scalarText(a) == scalarText(b))
}

// defaultAt is what a chart with its own values, or else the dependency that the path leads into, has at a path.
func defaultAt(c *helmchart.Chart, own chart.Values, path object.Path) any {
	if value := path.Get(own); value != nil || len(path) < 2 {
		return value
	}

	if dependency := dependencyNamed(c, path[0].Field); dependency != nil {
		return defaultAt(dependency, dependency.Values, path[1:])
	}
	return nil
}

func dependencyNamed(c *helmchart.Chart, name string) *helmchart.Chart {
	for _, dependency := range c.Dependencies() {
		if dependency.Name() == name {
			return dependency
		}
	}
	return nil
}

// isSwitchedOff reports whether a key is inside a part that is off. A slip for the part's own switch is not.
func (p *prepared) isSwitchedOff(key object.Path) bool {
	if _, isSlip := nearestName(key.Last(), []string{"enabled"}); isSlip {
		key = key[:len(key)-1]
	}

	for depth := 1; depth < len(key); depth++ {
		part := key[:depth]
		enabled := part.Field("enabled")

		isOff := enabled.Get(p.values) == false && p.names(enabled)
		if isOff || slices.ContainsFunc(p.index.Off, isKeyOf(part)) {
			return true
		}
	}

	// A global may be meant for a dependency that is off, and whose templates are not read.
	return key.Under("global") && len(p.index.Off) > 0
}

// switchesOn reports whether a value says that a dependency is on which always is. That is no surprise to anyone.
func (p *prepared) switchesOn(leaf object.Path) bool {
	return leaf.Last() == "enabled" && leaf.Get(p.values) == true &&
		slices.ContainsFunc(p.index.On, isKeyOf(leaf[:len(leaf)-1]))
}

func isKeyOf(path object.Path) func(reads.Key) bool {
	return func(key reads.Key) bool { return len(key) == len(path) && path.Under(key...) }
}

// withoutEffect returns those of the suspects that change no render, and those that the budget does not reach. It tries
// them together, and then in halves.
func (l *Lab) withoutEffect(
	conditions manifest.Conditions,
	suspects []suspect,
	budget *int,
) (ineffective, untried []suspect) {
	if *budget == 0 {
		return nil, suspects
	}

	*budget--
	if !l.matter(conditions, suspects) {
		return suspects, nil
	}

	half := len(suspects) / 2
	if half == 0 {
		return nil, nil
	}

	first, firstUntried := l.withoutEffect(conditions, suspects[:half], budget)
	second, secondUntried := l.withoutEffect(conditions, suspects[half:], budget)
	return slices.Concat(first, second), slices.Concat(firstUntried, secondUntried)
}

func (l *Lab) matter(conditions manifest.Conditions, suspects []suspect) bool {
	change := func(merged chart.Values) {
		for _, s := range suspects {
			for _, leaf := range s.leaves {
				l.eachCopy(
					merged,
					leaf,
					func(at object.Path) { set(merged, merged, at, differentValue(at.Get(merged))) },
				)
			}
		}
	}
	remove := func(merged chart.Values) {
		for _, s := range suspects {
			l.eachCopy(merged, s.key, func(at object.Path) {
				parent, _ := at[:len(at)-1].Get(merged).(map[string]any)
				delete(parent, at.Last())
			})
		}
	}

	base := l.run(trial{Conditions: conditions})
	differs := func(what string, edit func(chart.Values)) bool {
		tried := l.run(trial{Conditions: conditions, label: fmt.Sprint(what, suspects), merged: edit})
		return tried.err != nil || !maps.Equal(base.files, tried.files)
	}
	return differs("change", change) || differs("remove", remove)
}

// eachCopy visits where a value is among the merged ones. Helm copies a global into each dependency.
func (l *Lab) eachCopy(merged chart.Values, path object.Path, visit func(object.Path)) {
	places := []object.Path{path}
	if path.Under("global") {
		for _, scope := range l.prepared().index.On {
			places = append(places, object.Fields(scope...).Join(path))
		}
	}

	for _, at := range places {
		if at.Get(merged) != nil {
			visit(at)
		}
	}
}

// names reports whether this chart's templates name a value that is another's suspect.
func (l *Lab) names(s suspect) bool {
	index := l.prepared().index
	isNamed := func(leaf object.Path) bool { return index.Named(leaf) == len(leaf) }
	return index != nil && slices.ContainsFunc(s.leaves, isNamed)
}
