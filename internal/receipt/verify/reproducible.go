package verify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// reproducible is the part of a receipt that a run with the same inputs must repeat.
type reproducible struct {
	Spec struct {
		Result finding.Result `json:"result"`
		// Inputs and Versions are compared field by field, whatever fields they have.
		Inputs   map[string]any `json:"inputs"`
		Versions map[string]any `json:"versions"`
		Legs     map[string]struct {
			Result      finding.Result `json:"result"`
			ObjectCount int            `json:"objectCount"`
			Sync        string         `json:"sync"`
			Health      string         `json:"health"`
		} `json:"legs"`
		Applications []receipt.Application `json:"applications"`
		Findings     []finding.Finding     `json:"findings"`
		Assumptions  []delivery.Assumption `json:"assumptions"`
		Command      *receipt.Command      `json:"command"`
	} `json:"spec"`
}

// flatten returns each value that a rerun compares, under the name of its field.
func (r reproducible) flatten() map[string]string {
	spec := r.Spec
	fields := flattenTree(map[string]any{"inputs": spec.Inputs, "versions": spec.Versions})
	fields["spec.result"] = string(spec.Result)

	const outcome = "%s with %d objects %s %s"
	for name, leg := range spec.Legs {
		text := fmt.Sprintf(outcome, leg.Result, leg.ObjectCount, leg.Sync, leg.Health)
		fields["spec.legs."+name] = strings.TrimSpace(text)
	}
	for _, app := range spec.Applications {
		text := fmt.Sprintf(outcome, app.Result, app.ObjectCount, app.Sync, app.Health)
		fields["spec.applications["+app.Label()+"]"] = text
	}

	for _, f := range spec.Findings {
		if f.Severity == finding.Note {
			continue
		}
		subject := cmp.Or(f.Object, &object.Ref{Kind: "the", Name: "whole"})
		name := fmt.Sprintf("spec.findings[%s on %s]", f.Rule, subject)
		fields[name] = fmt.Sprint(f.Severity, " in ", f.Phase, " ", f.Legs)
	}

	for _, assumption := range spec.Assumptions {
		fields["spec.assumptions["+assumption.Object.String()+"]"] = "made"
	}
	return fields
}

// flattenTree returns the scalar values in a part of the spec, each under its path.
func flattenTree(tree map[string]any) map[string]string {
	fields := map[string]string{}
	object.Walk(tree, func(path object.Path, value any) bool {
		switch value.(type) {
		case map[string]any, []any:
			return true
		}

		// The digest of the render differs from run to run if the chart generates a value.
		if path.Last() != "renderSHA256" {
			fields[fieldName(tree, path)] = fmt.Sprint(value)
		}
		return true
	})
	return fields
}

// fieldName names the field at path. For the digest of a file in a list, it adds the file's name.
func fieldName(tree map[string]any, path object.Path) string {
	name := "spec." + path.String()

	parent := path[:len(path)-1].Get(tree)
	file, hasName := object.Fields("name").Get(parent).(string)
	isDigestInList := path.Last() == "sha256" && len(path) > 3
	if hasName && isDigestInList {
		name += " (" + file + ")"
	}
	return name
}
