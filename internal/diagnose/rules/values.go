package rules

import (
	"fmt"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// No installer ever sees a value, so these rules have no Check. Experiments find what they report.

var UnusedValue = define(Rule{
	ID:       "unused-value",
	Severity: finding.Watch,
	Topic:    unread,
	Meaning: "You give a value, or the chart sets one for a dependency, that no template names, and the render is " +
		"the same with another value and with none. Not counted are a value of a part that is switched off, one " +
		"that repeats the chart's default, and a key that holds a YAML anchor. It is a `note` for what a packaged " +
		"chart sets for its dependency, unless a key that is read is near: only that chart's authors can remove it.",
	Remedy: "Correct the key or its level, or remove it.",
})

var ValueNoLongerRead = define(Rule{
	ID:       "value-no-longer-read",
	Severity: finding.Watch,
	Topic:    unread,
	Meaning:  "The chart that an upgrade starts from reads one of your values, and the new chart ignores it.",
	Remedy:   "Look in the chart's upgrade notes for what has taken its place.",
})

// Idle is the finding about a value that does nothing, or about those that the check has given up on.
func Idle(value manifest.IdleValue, record *delivery.Record) Finding {
	f := Finding{
		Cause: value.File + value.Key,
		Source: &finding.Source{
			File:    value.File,
			Line:    value.Line,
			Value:   value.Key,
			Outside: !value.InChart && value.File != "",
		},
		Message: fmt.Sprintf("No template reads the value %s, so it does nothing.", value.Key),
	}

	if value.Unchecked > 0 {
		return GaveUp.In(record, asUnchecked(f, value))
	}

	rule := UnusedValue
	switch {
	case value.WasRead:
		rule = ValueNoLongerRead
		f.Message = fmt.Sprintf("The older chart reads the value %s, and this one ignores it.", value.Key)
	case value.InChart:
		f.Message = fmt.Sprintf("The chart sets %s for a dependency, and no template reads it.", value.Key)
	}

	switch {
	case value.Meant != "":
		f.Message += fmt.Sprintf(" The nearest key that is read is %s.", value.Meant)
		f.Fix = fmt.Sprintf("Write %s in its place, or remove it.", value.Meant)
	case value.LacksCondition:
		f.Message += " The dependency is installed whatever it says."
		f.Fix = fmt.Sprintf("Give the dependency `condition: %s` in Chart.yaml.", value.Key)
	case len(value.Beside) > 0:
		f.Message += fmt.Sprintf(" At that level the templates read %s.", list(value.Beside))
	}

	if value.InChart && value.Packaged && value.Meant == "" {
		f.Severity = finding.Note
	}

	f = rule.In(record, f)
	if value.WasRead {
		f.Phase = delivery.Upgrade
	}
	return f
}

func asUnchecked(f Finding, value manifest.IdleValue) Finding {
	what := "the value " + value.Key
	if value.Unchecked > 1 {
		what += fmt.Sprintf(" and %d more", value.Unchecked-1)
	}

	f.Message = fmt.Sprintf("rehearse could not tell whether a template reads %s: "+
		"the chart is past the limits of that check.", what)
	f.Fix = "Compare the keys with the chart's documentation. If they are right, waive this finding."

	if value.InChart {
		f.Severity = finding.Note
	}
	return f
}

// blameUnset names the empty or absent value behind a finding's field, if an experiment finds one.
func (v View) blameUnset(f Finding) (_ Finding, blamed bool) {
	if f.Object == nil {
		return f, false
	}

	unset, found := v.Lab.Unset(v.Conditions, f.Object.Key(), f.Path)
	if !found {
		return f, false
	}

	f.Path = unset.Field
	f.Source = &finding.Source{Value: unset.Key}
	f.Message += fmt.Sprintf(" The template fills %s from the value %s, which is not set.", unset.Field, unset.Key)
	f.Fix = fmt.Sprintf("Set %s, or give it a default in the chart.", unset.Key)

	if len(unset.Beside) > 0 {
		f.Message += fmt.Sprintf(" The values have no such key, only %s.", list(unset.Beside))
		f.Fix = fmt.Sprintf("Set %s, or correct that key in the template.", unset.Key)
	}
	return f, true
}
