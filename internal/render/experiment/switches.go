package experiment

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/reads"
)

// Switch is a value of the chart's own, and what to set it to.
type Switch struct {
	at object.Path
	to any
}

func (s Switch) String() string { return fmt.Sprintf("%s=%v", chart.SetPath(s.at), s.to) }

// Clearing is the switches with which a finding's cause is no longer rendered, and the Secrets that they then need.
type Clearing struct {
	Switches []Switch
	Secrets  []facts.Secret
}

// namesExisting matches the values that name a Secret which the user brings.
var namesExisting = regexp.MustCompile(`(?i)existing\w*secret(name)?$|^secretName$|secret(name)?Existing$`)

// existingSuffix makes the name of that Secret. With the generated one's own name, an upgrade would delete it.
const existingSuffix = "-existing"

// switchSearch is the state of one call of Clear.
type switchSearch struct {
	lab        *Lab
	conditions manifest.Conditions
	finding    *finding.Finding
	goal       finding.Goal
	base       *outcome
	found      []Switch
	// budget is how many more renders the search may take.
	budget int
}

// Clear searches for switches that reach a goal for each object of a finding, and break nothing else that a render
// shows. It leaves alone what the user has set.
func (l *Lab) Clear(conditions manifest.Conditions, f *finding.Finding, goal finding.Goal) (Clearing, bool) {
	if l.prepared().index == nil {
		return Clearing{}, false
	}

	s := &switchSearch{lab: l, conditions: conditions, finding: f, goal: goal, budget: 2 * maxTrials}
	s.base = s.render(nil)

	for _, subject := range s.subjects() {
		if !s.reached(s.render(s.found), subject) && !s.search(subject) {
			return Clearing{}, false
		}
	}

	secrets, _ := s.newNeeds(s.render(s.found))
	return Clearing{Switches: s.found, Secrets: secrets}, len(s.found) > 0
}

// subjects are the objects for which the goal must be reached.
func (s *switchSearch) subjects() (keys []object.Key) {
	switch s.goal {
	case finding.RendersAtAll:
		return []object.Key{{}}
	case finding.RendersNeeded:
		return []object.Key{s.finding.Needs}
	}

	for _, ref := range s.finding.Objects() {
		if s.goal == finding.LeavesOut || ref.Key().IsSecret() {
			keys = append(keys, ref.Key())
		}
	}
	return keys
}

func (s *switchSearch) render(switches []Switch) *outcome {
	if len(switches) == 0 {
		return s.lab.run(trial{Conditions: s.conditions})
	}

	return s.lab.run(
		trial{Conditions: s.conditions, label: fmt.Sprint("switch ", switches), values: func(v chart.Values) {
			for _, each := range switches {
				set(v, s.lab.prepared().values, each.at, each.to)
			}
		}},
	)
}

func (s *switchSearch) reached(o *outcome, subject object.Key) bool {
	m, rendered := s.lab.find(o, subject)

	switch {
	case o.err != nil:
		return false
	case s.goal == finding.RendersAtAll:
		return true
	case s.goal == finding.RendersNeeded:
		return rendered
	case s.goal == finding.TakesExistingSecret && rendered:
		isStillThere := func(field object.Path) bool { return field.Get(m.Object.Object) != nil }
		return !slices.ContainsFunc(s.finding.Fields(), isStillThere)
	}
	return !rendered
}

func (s *switchSearch) search(subject object.Key) bool {
	for _, candidate := range s.candidates(subject) {
		if s.budget--; s.budget < 0 {
			return false
		}

		with := append(slices.Clip(s.found), candidate)
		if tried := s.render(with); s.reached(tried, subject) && s.breaksNothing(tried) {
			s.found = with
			return true
		}
	}
	return false
}

// candidates lists the switches that the subject's template tests, those around its first line first.
func (s *switchSearch) candidates(subject object.Key) (all []Switch) {
	values := s.lab.prepared().values

	isSwitch := func(use reads.Use) bool {
		at, isOne := use.Key.Path()
		if !isOne || len(at) == 0 || at.Get(s.lab.release.Values) != nil || !canBeSet(values, at) {
			return false
		}
		if s.goal == finding.TakesExistingSecret {
			return isUnset(at.Get(values)) && namesExisting.MatchString(at.Last()) && !at.Under("global")
		}

		isOn, isBool := at.Get(values).(bool)
		return isBool && (s.goal != finding.RendersNeeded || !isOn)
	}

	for _, place := range s.places(subject) {
		for _, at := range s.lab.usesAround(place, object.Fields(subject.Kind, subject.Name), isSwitch) {
			to := differentValue(at.Get(values))
			if s.goal == finding.TakesExistingSecret {
				to = subject.Name + existingSuffix
			}
			all = append(all, Switch{at, to})
		}
	}
	return all
}

// places are the templates that decide on the subject.
func (s *switchSearch) places(subject object.Key) (places []Place) {
	if m, rendered := s.lab.find(s.base, subject); rendered {
		return []Place{{File: m.File, Line: s.lab.lineIn(s.conditions, m, subject, nil)}}
	}
	if s.goal == finding.RendersAtAll && s.finding.Source != nil {
		return []Place{{File: s.finding.Source.File, Line: s.finding.Source.Line}}
	}

	// An object that is not rendered comes from a template of its kind that gives nothing now.
	ofKind := regexp.MustCompile(`(?m)^kind: *"?` + regexp.QuoteMeta(subject.Kind) + `"?\s*$`)
	texts := map[string][]byte{}
	eachTemplate(s.lab.prepared().enabled, func(_ *helmchart.Chart, file string, data *[]byte) { texts[file] = *data })

	for _, m := range s.base.objects() {
		delete(texts, m.File)
	}
	for _, file := range slices.Sorted(maps.Keys(texts)) {
		if ofKind.Match(texts[file]) {
			places = append(places, Place{File: file, Line: 1})
		}
	}
	return places
}
