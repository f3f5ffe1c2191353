package rules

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

var ApplicationRace = define(Rule{
	ID:       "application-race",
	Severity: finding.Watch,
	Topic:    sets,
	Meaning: "An Application needs a CRD, a namespace or a webhook of another that syncs at the same time. Its " +
		"sync fails if it is first, and Argo CD retries only five times. It is a `note` if at worst a pod starts " +
		"late.",
	Remedy: "Put the two in different sync waves.",
})

var WavesIgnored = define(Rule{
	ID:       "waves-ignored",
	Severity: finding.Watch,
	Topic:    sets,
	Meaning: "The set relies on its sync waves, and nothing waits for them: the Applications are applied together, " +
		"or their parent does not wait for a child's health, which Argo CD does only with a health check for " +
		"Applications. It is a `note` if at worst a pod starts late.",
	Remedy: "Add that health check to `argocd-cm`.",
})

type race struct {
	finding.Race
	record *delivery.Record
	// skipped is the rank of a wave that would have ordered the two, had it been waited for.
	skipped *Rank
}

// dependency is something that an item needs of another member.
type dependency struct {
	provider
	// key is what it needs, and what says that in words.
	key  object.Key
	what string
	// failsSync is true if the item is refused without it. Otherwise a pod only starts late.
	failsSync bool
}

// races lists what a member needs of others, with nothing to make those finish first.
func (s *appSet) races(m *Member) (found []race) {
	if m.Record.Phase != delivery.Install && m.Record.Phase != delivery.Upgrade {
		return nil
	}

	webhooks := s.webhooksOfOthers(m)
	for _, key := range m.Record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := m.Record.Item(key)

		for _, d := range s.dependencies(m, item, webhooks) {
			order := sequenceOf(d.provider, m, item)
			isKnown := slices.ContainsFunc(found, func(r race) bool { return r.Needs == d.what })
			if isKnown || order.timing == inTime || order.timing == tooLate {
				continue
			}

			r := race{record: m.Record, Race: finding.Race{
				Application: m.Name, Needs: d.what, From: d.Name, Object: item.Ref(), SyncFails: d.failsSync,
			}}
			if order.timing == unawaited {
				r.skipped = &order.provider
			}
			found = append(found, r)
		}
	}
	return found
}

func (s *appSet) dependencies(m *Member, item delivery.Item, webhooks []provider) (all []dependency) {
	need := func(key object.Key, what string, failsSync bool) {
		if p, only := s.earliestProvider(m, item, key); only {
			all = append(all, dependency{p, key, what, failsSync})
		}
	}

	key := item.Key()
	need(kindKey(key.GroupKind()), "the CRD of "+key.GroupKind().String(), true)
	need(object.Core("Namespace", "", key.Namespace), "the namespace "+key.Namespace, true)

	if template := workload.TemplateOf(item.Object); template != nil {
		for _, n := range template.Needs() {
			if !n.Optional {
				need(n.Object, n.Object.String(), false)
			}
		}
	}

	for _, p := range webhooks {
		if name := intercepts(p.item.Object, item.Object, m.Record.After); name != "" {
			all = append(all, dependency{p, p.item.Key(), "the webhook " + name, true})
		}
	}
	return all
}

// earliestProvider finds who brings something that neither the member nor the cluster has.
func (s *appSet) earliestProvider(m *Member, item delivery.Item, key object.Key) (_ provider, found bool) {
	others := s.otherProviders(m, key)
	bringsItself := len(others) < len(s.providers[key])

	_, isServed := m.Start.Kinds[key.GroupKind()]
	wasThere := m.Start.Has(key) || (key.Name == "" && isServed)
	if len(others) == 0 || bringsItself || wasThere {
		return provider{}, false
	}

	return slices.MinFunc(others, func(a, b provider) int {
		return cmp.Compare(sequenceOf(a, m, item).timing, sequenceOf(b, m, item).timing)
	}), true
}

func (s *appSet) webhooksOfOthers(m *Member) (all []provider) {
	for _, kind := range webhookKinds {
		for _, config := range m.Record.After.List(admissionv1.GroupName, kind) {
			if key := object.KeyOf(config); !m.Start.Has(key) {
				all = append(all, s.otherProviders(m, key)...)
			}
		}
	}
	return all
}

// intercepts names a webhook of the configuration that refuses to let the object be created while it has no ready pod.
func intercepts(config, o *object.Object, now *snapshot.Snapshot) string {
	key := object.KeyOf(o)
	if key.Group == admissionv1.GroupName {
		return "" // no webhook is asked about webhooks
	}

	namespace := now.Get(object.Core("Namespace", "", key.Namespace))
	if key.IsNamespace() {
		namespace = cmp.Or(now.Get(key), o)
	}

	coversCreation := func(rule admissionv1.RuleWithOperations) bool {
		onCreate := slices.Contains(rule.Operations, admissionv1.Create) ||
			slices.Contains(rule.Operations, admissionv1.OperationAll)
		return onCreate && covers(rule.APIGroups, key.Group) &&
			covers(rule.Resources, now.Kinds[key.GroupKind()].Resource)
	}

	for _, entry := range object.List(config, "webhooks") {
		failsOpen := object.Fields("failurePolicy").Get(entry) == "Ignore"
		hasService := object.Fields("clientConfig", "service").Get(entry) != nil
		hasConditions := object.Fields("matchConditions").Get(entry) != nil
		if failsOpen || !hasService || hasConditions {
			continue
		}

		hook := object.Convert[admissionv1.ValidatingWebhook](entry)
		isSelected := selects(hook.NamespaceSelector, namespace) && selects(hook.ObjectSelector, o)
		if isSelected && slices.ContainsFunc(hook.Rules, coversCreation) {
			return hook.Name
		}
	}
	return ""
}

func covers(allowed []string, value string) bool {
	return slices.Contains(allowed, value) || slices.Contains(allowed, "*") || slices.Contains(allowed, "*/*")
}

func selects(selector *metav1.LabelSelector, o *object.Object) bool {
	if selector == nil || o == nil {
		return true
	}

	matcher, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && matcher.Matches(labels.Set(o.GetLabels()))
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
func raceFindings(races []race) (found []Finding) {
	for _, group := range groupRaces(races, race.cause) {
		found = append(found, raceFinding(group))
	}
	return found
}

func (r race) pair() string { return r.Application + " " + r.From }

func (r race) cause() string {
	if r.skipped != nil {
		return "among " + r.skipped.Among
	}
	return r.pair()
}

// groupRaces keeps the order in which the groups first appear.
func groupRaces(races []race, keyOf func(race) string) (groups [][]race) {
	for _, r := range races {
		i := slices.IndexFunc(groups, func(group []race) bool { return keyOf(group[0]) == keyOf(r) })
		if i < 0 {
			groups = append(groups, []race{r})
		} else {
			groups[i] = append(groups[i], r)
		}
	}
	return groups
}

func raceFinding(group []race) Finding {
	// Those that fail a sync come first.
	failsSync := func(r race) bool { return r.SyncFails }
	onlyDelays := func(r race) bool { return !r.SyncFails }
	group = slices.Concat(
		slices.DeleteFunc(slices.Clone(group), onlyDelays),
		slices.DeleteFunc(slices.Clone(group), failsSync),
	)

	worst := group[0]
	rule := WavesIgnored
	f := Finding{Cause: worst.cause(), Object: &worst.Object}

	switch {
	case worst.skipped == nil:
		rule = ApplicationRace
		f.Message = fmt.Sprintf("%s, and no wave puts %s first.", describeRaces(group), worst.From)
		f.Fix = fmt.Sprintf("Give %s a higher sync wave than %s.", worst.Application, worst.From)

	case worst.skipped.Among == "":
		f.Message = fmt.Sprintf(
			"Applied together, the Applications ignore their sync waves. These race: %s.", describeRaces(group))
		f.Fix = "Apply them wave by wave, or through a parent Application that waits for its children."

	default:
		f.Message = fmt.Sprintf("The parent %s creates its children wave by wave, but does not wait for their health, "+
			"because Argo CD has no health check for Applications. So the waves order nothing, and these race: %s.",
			worst.skipped.Among, describeRaces(group))
		f.Fix = "Give Argo CD a health check for Applications, in argocd-cm."
		f.Paste = &finding.Paste{ArgoCDSettings: childHealth}
	}

	if worst.SyncFails {
		f.Message += " A sync that loses fails, and succeeds only if one of its retries comes late enough."
	} else {
		f.Severity = finding.Note
		f.Message += " A pod that loses only starts late."
	}

	for _, r := range group {
		f.Applications = append(f.Applications, r.Application)
	}
	return rule.In(worst.record, f)
}

// describeRaces says in one clause for each pair of Applications what one needs from the other.
func describeRaces(races []race) string {
	var clauses []string
	for _, pair := range groupRaces(races, race.pair) {
		var needed []string
		for _, r := range pair {
			needed = append(needed, r.Needs)
		}
		clauses = append(clauses, fmt.Sprintf("%s needs %s from %s", pair[0].Application, list(needed), pair[0].From))
	}
	return strings.Join(clauses, "; ")
}
