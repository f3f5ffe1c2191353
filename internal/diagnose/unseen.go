package diagnose

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What is here Helm has hidden before any installer gets the render, so only an experiment shows it.

// UnknownHooks reports the documents that Helm leaves out of every render, because it knows no such hook event.
func UnknownHooks(templated []manifest.Manifest, record *delivery.Record) []finding.Finding {
	s := newScene(record, record.After, nil)
	for _, m := range manifest.Place(templated, record.Namespace, record.After.Kinds.Namespaced) {
		for _, event := range m.HelmEvents() {
			if !slices.Contains(manifest.Events, event) {
				s.report(finding.UnknownHook, event, m.Ref(), object.Fields("metadata", "annotations", "helm.sh/hook"),
					fmt.Sprintf("%s is never created: Helm knows no hook event %q, and drops the object from every render.", m.Ref(), event),
					finding.UnknownHook.Remedy).Source = &finding.Source{File: m.File}
			}
		}
	}
	return s.findings
}

// Respelt reports a value that YAML changed on its way from a values file into a field.
func Respelt(r manifest.Respelling, record *delivery.Record) []finding.Finding {
	s := newScene(record, record.After, nil)
	ref := manifest.Place([]manifest.Manifest{r.Manifest}, record.Namespace, record.After.Kinds.Namespaced)[0].Ref()
	message := fmt.Sprintf(
		"%s gets %s in %s, but the values say %s: unquoted, YAML does not read that as text.",
		ref,
		r.Read,
		r.Path,
		r.Written,
	)
	if ref.Key().IsSecret() {
		message = fmt.Sprintf(
			"%s gets another text in %s than the values give: unquoted, YAML does not read that as text.",
			ref,
			r.Path,
		)
	}
	s.report(finding.SpellingChanged, r.Value, ref, r.Path, message, fmt.Sprintf("Put %s in quotes in the values.", r.Value)).Source = &finding.Source{
		Value: r.Value,
	}
	return s.findings
}
