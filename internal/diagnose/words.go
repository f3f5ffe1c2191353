package diagnose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// sentence makes another program's message one line with a full stop. It is shortened only after
// Secret values have been masked, lest a cut leave part of one.
func sentence(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(text), " "), ".") + "."
}

// list joins words as a sentence does, and counts those past the eighth.
func list[T any](items []T) string {
	const most = 8
	words := make([]string, 0, len(items))
	for _, item := range items[:min(len(items), most)] {
		words = append(words, fmt.Sprint(item))
	}

	if len(items) > most {
		words = append(words, fmt.Sprintf("%d more", len(items)-most))
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// show is a field's value for a message. A Secret's is never shown.
func show(key object.Key, path object.Path, value any) string {
	switch {
	case value == nil:
		return "absent"
	case key.IsSecret() && !path.Under("metadata") && !path.Under("type"):
		return "(secret)"
	}

	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil || text.Len() > 121 {
		return "(a long value)"
	}
	return strings.TrimSpace(text.String())
}

func installer(leg delivery.Leg) string {
	switch {
	case leg == delivery.Helm:
		return "Helm"
	case leg.ByArgoCD():
		return "Argo CD"
	}
	return "kubectl"
}

// because says what the factors are, as a sentence with a space before it.
func because(factors []manifest.Factor) string {
	var reasons, random []string
	for _, factor := range factors {
		switch factor.Name {
		case manifest.Capabilities:
			asked := "reads " + factor.Name
			if len(factor.APIVersions) > 0 {
				asked = fmt.Sprintf("asks %s for %s", factor.Name, list(factor.APIVersions))
			}
			reasons = append(reasons, asked+", and a render without the cluster gets another answer")
		case manifest.Lookup:
			reasons = append(reasons, "calls lookup, which sees the cluster only under Helm")
		case manifest.Revision:
			reasons = append(reasons, "reads "+factor.Name+", which Helm raises and every other installer keeps at 1")
		case manifest.IsUpgrade:
			reasons = append(
				reasons,
				"reads "+factor.Name+" or .Release.IsInstall, and only Helm knows an upgrade from an install",
			)
		case "now":
			reasons = append(reasons, "calls now")
		case "keys", "values":
			reasons = append(reasons, "calls "+factor.Name+", whose order is random without sortAlpha")
		default:
			random = append(random, factor.Name)
		}
	}

	if len(random) > 0 {
		reasons = slices.Insert(reasons, 0, "calls "+list(random)+", whose result is new at each render")
	}
	if len(reasons) == 0 {
		return ""
	}

	return " The template " + strings.Join(reasons, "; it ") + "."
}

func apiVersionFlags(factors []manifest.Factor) []string {
	var flags []string
	for _, factor := range factors {
		for _, version := range factor.APIVersions {
			flags = append(flags, "--api-versions", version)
		}
	}
	return flags
}
