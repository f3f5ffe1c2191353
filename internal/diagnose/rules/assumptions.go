package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var AssumptionRefuted = define(Rule{
	ID:       "assumption-refuted",
	Severity: finding.Watch,
	Topic:    running,
	Meaning: "With `--containers`: the embedded run took something as done that the real containers did not do. What it " +
		"says of the other legs rests on that too.",
	Remedy: "Correct what was meant to do it, or give the object in the chart or in the facts.",
})

// Trial is one phase of one leg, played once on the embedded cluster and once with containers.
type Trial struct {
	// Real is the record with containers.
	Real *delivery.Record
	// Differing are the objects whose rendered fields the two clusters hold differently.
	Differing []compare.Difference
}

// Test says what the containers have shown of an assumption of the embedded run. A refuted one is also a finding.
func (t Trial) Test(assumed delivery.Assumption) (delivery.Assumption, []Finding) {
	assumed.Outcome, assumed.Evidence = t.outcomeOf(assumed.Object.Key())
	if assumed.Outcome != delivery.Refuted {
		return assumed, nil
	}

	return assumed, []Finding{AssumptionRefuted.In(t.Real, Finding{
		Cause:  assumed.Object.String(),
		Object: &assumed.Object,
		Message: fmt.Sprintf("The embedded run assumed of %s: %s With containers, %s",
			assumed.Object, sentence(assumed.Message), sentence(assumed.Evidence)),
	})}
}

func (t Trial) outcomeOf(key object.Key) (_ delivery.AssumptionOutcome, evidence string) {
	now := t.Real.After
	isAboutIt := func(a delivery.Assumption) bool { return a.Object.Key() == key }

	switch {
	case slices.ContainsFunc(t.Real.Assumptions, isAboutIt):
		return delivery.Untested, "the facts have only the CRD of its operator, so it was assumed there too"
	case key.IsSecret() || key.Is("", "ConfigMap"):
		return t.ofConfig(key)
	case !now.Has(key):
		return delivery.Untested, "it was not there at the end"
	case slices.Contains(webhookKinds, key.Kind):
		return t.ofWebhooks(key)
	case key.IsCRD():
		return t.ofConversion(key)
	case now.Unready(key) != "":
		return delivery.Refuted, "it is not ready: " + cmp.Or(now.Reports[key], now.Unready(key))
	}
	return delivery.Confirmed, "it became ready"
}

func (t Trial) ofConfig(key object.Key) (_ delivery.AssumptionOutcome, evidence string) {
	now := t.Real.After
	isNeeded := false

	for _, w := range now.Workloads() {
		for _, need := range workload.TemplateOf(w).Needs() {
			if need.Object != key || need.Optional {
				continue
			}

			isNeeded = true
			if now.Has(key) && len(assume.MissingKeys(now.Get(key), need.Keys)) > 0 {
				return delivery.Refuted, "it lacks the key " + list(assume.MissingKeys(now.Get(key), need.Keys))
			}
		}
	}

	switch {
	case now.Has(key):
		return delivery.Confirmed, "it is there, with the keys that pods read"
	case isNeeded:
		return delivery.Refuted, "nothing made it"
	}
	return delivery.Untested, "no pod that reads it was there at the end"
}

func (t Trial) refusals() []refusal.Refusal {
	all := slices.Collect(maps.Values(t.Real.After.PodRefusals))
	for _, r := range t.Real.Refusals {
		if !r.Passing {
			all = append(all, r.Refusal)
		}
	}
	return all
}

func (t Trial) ofWebhooks(key object.Key) (_ delivery.AssumptionOutcome, evidence string) {
	// The two kinds have these fields in common.
	config := typed[admissionv1.MutatingWebhookConfiguration](t.Real.After, key)

	for _, hook := range config.Webhooks {
		for _, no := range t.refusals() {
			if denier, words := no.Denial(); denier == hook.Name {
				return delivery.Refuted, fmt.Sprintf("its webhook %s refused an object: %s", hook.Name, words)
			}
			if no.Reason == refusal.WebhookDown && no.Name == hook.Name {
				return delivery.Refuted, fmt.Sprintf("its webhook %s could not be called", hook.Name)
			}
		}

		for _, changed := range t.Differing {
			if key.Kind == "MutatingWebhookConfiguration" && t.intercepts(hook, changed.Object.Key()) {
				return delivery.Refuted, fmt.Sprintf(
					"%s, which passes its webhook %s, has another %s than was rendered",
					changed.Object,
					hook.Name,
					changed.Changes[0].Path,
				)
			}
		}
	}

	v := NewView(t.Real, t.Real.After, NoLab{})
	isUnready := func(server *workload.Template) bool { return v.Now.Unready(server.Owner.Key()) != "" }
	for _, hook := range v.webhooks() {
		if hook.config.Key() == key && slices.ContainsFunc(v.behind(hook), isUnready) {
			return delivery.Untested, "its pods did not become ready"
		}
	}
	return delivery.Confirmed, "it refused nothing, and changed no field that the chart sets"
}

// intercepts reports whether a webhook's rules name an object's resource.
func (t Trial) intercepts(hook admissionv1.MutatingWebhook, key object.Key) bool {
	access := t.Real.After.Access(key)
	names := func(all []string, one string) bool { return slices.Contains(all, one) || slices.Contains(all, "*") }

	return slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return names(rule.APIGroups, access.Group) && names(rule.Resources, access.Resource)
	})
}

func (t Trial) ofConversion(key object.Key) (_ delivery.AssumptionOutcome, evidence string) {
	now := t.Real.After
	kind := manifest.DefinedKind(now.Get(key))
	isOfIt := func(no refusal.Refusal) bool { return no.IsOfConversion() && strings.Contains(no.Whole, kind.Kind) }

	switch {
	case now.Unread[kind] || slices.ContainsFunc(t.refusals(), isOfIt):
		return delivery.Refuted, "its conversion webhook failed"
	case len(now.List(kind.Group, kind.Kind)) == 0:
		return delivery.Untested, "there was no object to convert"
	}
	return delivery.Confirmed, "its objects could be written and read"
}
