package run

import (
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/render/experiment"
)

// HiddenByHelm finds the faults that leave no trace in Helm's render. older is the lab of the chart that an upgrade
// starts from, or nil.
func (r *Release) HiddenByHelm(record *delivery.Record, older *experiment.Lab) []finding.Finding {
	if record.RenderError != "" {
		return nil
	}

	found := rules.UnknownHooks(r.Lab.WithUnknownHooks(record.Conditions), record)
	for _, respelling := range r.Lab.Respellings(record.Conditions, r.valuesTexts()) {
		found = append(found, rules.Respelt(respelling, record))
	}
	for _, value := range r.Lab.IdleValues(record.Conditions, r.Files, older) {
		found = append(found, rules.Idle(value, record))
	}
	return found
}

// valuesTexts are the chart's values file and the user's, as they are written.
func (r *Release) valuesTexts() (texts [][]byte) {
	for name, data := range r.Release.Chart.Files() {
		if name == "values.yaml" {
			texts = append(texts, data)
		}
	}

	for _, file := range r.Files {
		texts = append(texts, file.Text)
	}
	return texts
}
