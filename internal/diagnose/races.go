package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

type race struct {
	finding.Race
	record *delivery.Record
	// skipped is the rank of a wave that would have ordered the two, had it been waited for.
	skipped *Rank
}

func (t *troupe) races(m *Member) (found []race) {
	record := m.Record
	if record.Phase != delivery.Install && record.Phase != delivery.Upgrade {
		return nil
	}

	add := func(item delivery.Item, needs string, fails bool, g gift, how standing, gives Rank) {
		r := race{
			Race: finding.Race{
				Application: m.Name,
				Needs:       needs,
				From:        g.by.Name,
				Object:      item.Ref(),
				SyncFails:   fails,
			},
			record: record,
		}
		if how == unawaited {
			r.skipped = &gives
		}
		if (how == unawaited || how == racing) &&
			!slices.ContainsFunc(found, func(have race) bool { return have.Needs == needs }) {
			found = append(found, r)
		}
	}

	need := func(item delivery.Item, key object.Key, needs string, fails bool) {
		gifts := t.others(m, key)
		if _, served := m.Start.Kinds[key.GroupKind()]; len(gifts) == 0 || len(gifts) < len(t.gifts[key]) ||
			m.Start.Has(key) ||
			(served && key.Name == "") {
			return
		}

		best := slices.MinFunc(gifts, func(a, b gift) int {
			x, _, _ := order(a.by, a.item, m, item)
			y, _, _ := order(b.by, b.item, m, item)
			return cmp.Compare(x, y)
		})

		how, gives, _ := order(best.by, best.item, m, item)
		add(item, needs, fails, best, how, gives)
	}

	webhooks := t.webhooksOfOthers(m)
	for _, key := range record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := record.Item(key)
		need(item, kindKey(key.GroupKind()), "the CRD of "+key.GroupKind().String(), true)
		need(item, object.Core("Namespace", "", key.Namespace), "the namespace "+key.Namespace, true)
		if template := workload.TemplateOf(item.Object); template != nil {
			for _, each := range template.Needs() {
				if !each.Optional {
					need(item, each.Object, each.Object.String(), false)
				}
			}
		}

		for _, g := range webhooks {
			if name := intercepts(g.item.Object, item.Object, record.After); name != "" {
				how, gives, _ := order(g.by, g.item, m, item)
				add(item, "the webhook "+name, true, g, how, gives)
			}
		}
	}

	return found
}

func (t *troupe) webhooksOfOthers(m *Member) (all []gift) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		for _, config := range m.Record.After.List(admissionv1.GroupName, kind) {
			if key := object.KeyOf(config); !m.Start.Has(key) {
				all = append(all, t.others(m, key)...)
			}
		}
	}
	return all
}

// intercepts names a webhook of the configuration that refuses to let the object be created while it has no ready pod.
func intercepts(config, o *object.Object, now *snapshot.Snapshot) string {
	key := object.KeyOf(o)
	covers := func(allowed []string, value string) bool {
		return slices.Contains(allowed, value) || slices.Contains(allowed, "*") || slices.Contains(allowed, "*/*")
	}
	selects := func(selector *metav1.LabelSelector, o *object.Object) bool {
		matcher, err := metav1.LabelSelectorAsSelector(selector)
		return selector == nil || o == nil || (err == nil && matcher.Matches(labels.Set(o.GetLabels())))
	}
	namespace := now.Get(object.Core("Namespace", "", key.Namespace))
	if key.IsNamespace() {
		namespace = cmp.Or(now.Get(key), o)
	}

	for _, entry := range object.List(config, "webhooks") {
		if object.Fields("failurePolicy").Get(entry) == "Ignore" ||
			object.Fields("clientConfig", "service").Get(entry) == nil ||
			object.Fields("matchConditions").Get(entry) != nil {
			continue
		}

		hook := object.Convert[admissionv1.ValidatingWebhook](entry)
		if key.Group != admissionv1.GroupName && selects(hook.NamespaceSelector, namespace) &&
			selects(hook.ObjectSelector, o) &&
			slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool {
				return (slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll)) &&
					covers(rule.APIGroups, key.Group) &&
					covers(rule.Resources, now.Kinds[key.GroupKind()].Resource)
			}) {
			return hook.Name
		}
	}

	return ""
}

// told says in one clause for each pair of Applications what one needs from the other.
func told(races []race) string {
	var clauses []string
	for i, first := range races {
		pair := func(r race) bool { return r.Application == first.Application && r.From == first.From }
		if !slices.ContainsFunc(races[:i], pair) {
			var needs []string
			for _, r := range slices.DeleteFunc(slices.Clone(races), func(r race) bool { return !pair(r) }) {
				needs = append(needs, r.Needs)
			}
			clauses = append(clauses, fmt.Sprintf("%s needs %s from %s", first.Application, list(needs), first.From))
		}
	}
	return strings.Join(clauses, "; ")
}

// childHealth is a health check that makes a parent wait for each child.
const childHealth = `data:
  resource.customizations.health.argoproj.io_Application: |
    local status = obj.status or {}
    if status.health == nil or (status.operationState or {}).phase == "Running" then
      return {status = "Progressing", message = "the child has not finished its sync"}
    end
    return {status = status.health.status, message = status.health.message or ""}
`

// raceFindings makes one finding of each parent whose waves are relied on, and one of each other pair that races.
func raceFindings(races []race) (found []finding.Finding) {
	causeOf := func(r race) string {
		if r.skipped != nil {
			return "among " + r.skipped.Among
		}
		return r.Application + " " + r.From
	}

	for i, first := range races {
		same := func(r race) bool { return causeOf(r) == causeOf(first) }
		if slices.ContainsFunc(races[:i], same) {
			continue
		}

		group := slices.DeleteFunc(slices.Clone(races), func(r race) bool { return !same(r) })
		slices.SortStableFunc(
			group,
			func(a, b race) int { return cmp.Compare(fmt.Sprint(b.SyncFails), fmt.Sprint(a.SyncFails)) },
		)
		f := finding.ApplicationRace.At(
			group[0].record,
			group[0].Object,
			fmt.Sprintf("%s, and no wave puts %s first.", told(group), first.From),
		)
		switch {
		case first.skipped == nil:
			f.Fix = fmt.Sprintf("Give %s a higher sync wave than %s.", first.Application, first.From)
		case first.skipped.Among == "":
			f.Rule = finding.WavesIgnored.ID
			f.Fix = "Apply them wave by wave, or through a parent Application that waits for its children."
			f.Message = fmt.Sprintf(
				"Applied together, the Applications ignore their sync waves. These race: %s.",
				told(group),
			)
		default:
			f.Rule = finding.WavesIgnored.ID
			f.Fix = "Give Argo CD a health check for Applications, in argocd-cm."
			f.Paste = &finding.Paste{ArgoCDSettings: childHealth}
			f.Message = fmt.Sprintf(
				"The parent %s creates its children wave by wave, but does not wait for their health, because Argo CD has no health check for Applications. So the waves order nothing, and these race: %s.",
				first.skipped.Among,
				told(group),
			)
		}

		f.Cause = causeOf(first)
		if group[0].SyncFails {
			f.Message += " A sync that loses fails, and succeeds only if one of its retries comes late enough."
		} else {
			f.Severity = finding.Note
			f.Message = f.Message + " A pod that loses only starts late."
		}

		for _, r := range group {
			f.Applications = append(f.Applications, r.Application)
		}

		found = append(found, f)
	}

	return found
}
