package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var TestCannotRun = define(Rule{
	ID:       "test-cannot-run",
	Severity: finding.Watch,
	Topic:    ordering,
	Meaning: "`helm test` would fail before any container ran: the API server refuses a test hook in a dry run, or " +
		"its pod needs something that neither the release nor another test hook brings. Only the `helm` leg checks " +
		"this.",
	Remedy: "Correct the test.",
	Check:  eachRendered(brokenTest),
})

func isTest(item delivery.Item) bool { return item.RunsAt(manifest.TestEvents...) }

func brokenTest(v View, item delivery.Item) (found []Finding) {
	if item.Role != delivery.Idle || !isTest(item) || v.Tests != nil || v.Halted() {
		return nil
	}

	for _, r := range v.TestRefusals {
		if r.Object.Key() != item.Key() {
			continue
		}

		if r.Reason == refusal.UnknownField {
			found = append(found, unknownField(v, r))
		} else {
			found = append(found, inItsOwnWords(v, r))
		}
	}

	if template := v.templateOf(item.Object); template != nil {
		found = append(found, unmetInTest(v, template)...)
	}

	for i := range found {
		found[i].Message = "`helm test` would fail. " + found[i].Message
	}
	return found
}

func unmetInTest(v View, template *workload.Template) (found []Finding) {
	owner := template.Owner

	for _, need := range append(template.Needs(), accountOf(template)) {
		if why := v.whyTestLacks(need); why != "" {
			f := Finding{Cause: need.Object.String(), Object: &owner, Path: need.Path}
			f.Message = fmt.Sprintf("%s needs %s, %s.", owner, need.Object, why)
			found = append(found, f)
		}
	}

	for _, container := range template.Containers() {
		if fault := template.Fault(container, v.Graph.Entries); fault != nil {
			found = append(found, nodeRefuses(template, "create container "+container.Name, fault))
		}
	}

	if fault := template.SetUpFault(v.surroundings()); fault != nil {
		found = append(found, nodeRefuses(template, "set up the pods", fault))
	}
	return found
}

// whyTestLacks finishes a sentence about an object that a test needs, or is empty if the test will have it.
func (v View) whyTestLacks(need workload.Need) string {
	key := need.Object
	if need.Optional || (key.Kind == "ServiceAccount" && key.Name == "default") {
		return ""
	}

	item, rendered := v.Item(key)
	if v.Now.Lacks(key) && (!rendered || !isTest(item)) && !v.isPromised(key) {
		return "which does not exist then"
	}

	if holder := v.Graph.Find(key); holder != nil && rendered {
		if lacking := assume.MissingKeys(holder, need.Keys); len(lacking) > 0 {
			return "which has no key " + list(lacking)
		}
	}
	return ""
}

var APIWarning = define(Rule{
	ID:       "api-warning",
	Severity: finding.Note,
	Topic:    mechanics,
	Meaning: "The API server takes an object with a warning: of a deprecated version, field or value, of a setting " +
		"without effect, or from an admission policy that only warns.",
	Remedy: "Change what the warning names. A later Kubernetes may refuse it.",
	Check:  apiWarnings,
})

func apiWarnings(v View) (found []Finding) {
	for _, key := range v.Keys(delivery.Ordinary, delivery.Hook, delivery.HookAsObject) {
		for _, warning := range v.Now.Warnings[key] {
			// The rules for unknown fields and for keys that are given twice say more.
			if strings.HasPrefix(warning, "unknown field") &&
				slices.ContainsFunc(v.Earlier, func(f Finding) bool { return f.Hits(key) }) {
				continue
			}

			found = append(found, Finding{
				Cause:   warning,
				Object:  v.ref(key),
				Message: fmt.Sprintf("The API server warns of %s: %s", key, sentence(warning)),
			})
		}
	}
	return found
}
