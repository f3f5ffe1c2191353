package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// What one of Flux's units needs of another, and whether that comes in time.

var MissingDependency = define(Rule{
	ID:       "missing-dependency",
	Severity: finding.Watch,
	Topic:    ofFlux,
	Meaning: "A Kustomization or a HelmRelease needs a CRD, a namespace or a webhook of another, and no `dependsOn` " +
		"puts that one first. On a new cluster it fails until a retry, and a HelmRelease may never be retried. It is " +
		"a `note` if at worst a pod starts late.",
	Remedy: "Add the `dependsOn`. It waits for what a Kustomization delivers only if that has `wait` or `healthChecks`.",
})

func (s *fluxSet) before(u *toolkit.Unit) toolkit.Past {
	if s.pasts[u] == nil {
		s.pasts[u] = s.set.Before(u)
	}
	return s.pasts[u]
}

// comesAfter returns the waits by which a provider starts only after a unit, or nil.
func (s *fluxSet) comesAfter(p provider, u *FluxUnit) []toolkit.Link {
	later := s.units[p.Member].Unit

	if past := s.before(later); past.Has(toolkit.Event{Unit: u.Unit}) {
		return past.Chain(later, toolkit.Event{Unit: u.Unit})
	}
	return nil
}

// deadlock rewords a finding about something that only units bring which wait for this one.
func (s *fluxSet) deadlock(u *FluxUnit, f Finding) (_ Finding, is bool) {
	providers := s.otherProviders(&u.Member, f.Needs)
	if len(providers) == 0 || s.isFreeToCome(u, f.Needs) || !f.IsSerious() || u.Stuck == "" {
		return f, false
	}

	giver := providers[0]
	chain := s.comesAfter(giver, u)

	f.Cause = u.Name + giver.Name
	f.Rule = DependencyCycle.ID
	f.Severity = DependencyCycle.Severity
	f.Message += fmt.Sprintf(" %s brings it, but %s.", giver.Name, strings.Join(clauses(chain), ", and "))
	f.Lacks = nil
	f.Paste = nil

	f.Fix = fmt.Sprintf("Let %s come first, or move what it brings to a Kustomization that does.", giver.Name)
	if len(chain) == 1 && !chain[0].Awaited.Ready {
		f.Fix = fmt.Sprintf("Move %s to a Kustomization of its own that depends on %s, and give %[2]s wait: true.",
			f.Object, u.Name)
	}
	return f, true
}

// unitDeadlocks finds what a unit would wait for in vain, and what has come only because the walk went on.
func (s *fluxSet) unitDeadlocks(u *FluxUnit) (found []Finding) {
	var held []Finding
	for _, key := range u.Inputs {
		message := fmt.Sprintf("%s is never applied: it waits for %s.", u.Unit.Key(), key)
		if u.Record != nil && !u.Start.Has(key) {
			held = append(held, DependencyCycle.In(u.Record, about(u.Unit, Finding{Needs: key, Message: message})))
		}
	}

	if u.Interim != nil {
		hasStayed := func(f Finding) bool { return slices.ContainsFunc(u.findings, f.HasCauseOf) }
		held = append(held, slices.DeleteFunc(s.checkRecord(u, u.Interim), hasStayed)...)
	}

	for _, f := range held {
		if deadlock, is := s.deadlock(u, f); is {
			found = append(found, deadlock)
		}
	}
	return found
}

// unitRaces lists what a unit needs of others, with nothing to make those come first.
func (s *fluxSet) unitRaces(u *FluxUnit) (found []race) {
	if u.Record == nil || u.Record.Phase == delivery.Resync {
		return nil
	}

	webhooks := s.webhooksOfOthers(&u.Member)
	for _, key := range u.Record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := u.Record.Item(key)

		for _, d := range s.dependencies(&u.Member, item, webhooks) {
			isKnown := slices.ContainsFunc(found, func(known race) bool { return known.Needs == d.what })
			if isKnown || s.isOrdered(u, d) {
				continue
			}

			found = append(found, race{record: u.Record, Race: finding.Race{
				Application: u.Name, Needs: d.what, From: d.Name, Object: item.Ref(), SyncFails: d.failsSync,
			}})
		}
	}
	return found
}

// isOrdered reports whether a unit and one that brings what it needs cannot start side by side.
func (s *fluxSet) isOrdered(u *FluxUnit, d dependency) bool {
	// A webhook also needs its pods.
	isWebhook := slices.Contains(webhookKinds, d.key.Kind)

	comesFirst := func(p provider) bool {
		giver := s.units[p.Member].Unit
		waitsForPods := giver.WaitsForAll() || len(giver.HealthChecks()) > 0
		return s.before(u.Unit).Has(toolkit.Event{Unit: giver, Ready: isWebhook}) && (!isWebhook || waitsForPods)
	}
	return slices.ContainsFunc(s.otherProviders(&u.Member, d.key), comesFirst) || !s.isFreeToCome(u, d.key)
}

func (s *fluxSet) missingDependencies(u *FluxUnit, races []race) (found []Finding) {
	for _, group := range groupRaces(races, race.pair) {
		giver := s.set[slices.IndexFunc(s.set, func(other *toolkit.Unit) bool { return other.Label == group[0].From })]

		f := about(u.Unit, Finding{
			Cause:   group[0].pair(),
			Path:    object.Fields("spec", "dependsOn"),
			Message: fmt.Sprintf("%s, and nothing makes it wait for that.", describeRaces(group)),
			Fix:     s.howToOrder(u.Unit, giver),
		})

		switch {
		case !slices.ContainsFunc(group, func(r race) bool { return r.SyncFails }):
			f.Severity = finding.Note
			f.Message += " A pod that comes too early only starts late."
		case u.Unit.IsRelease():
			f.Message += " An install that comes too early fails, and may not be tried again."
		default:
			f.Message += " If it comes too early it fails, until its retryInterval or its interval is over."
		}
		found = append(found, MissingDependency.In(u.Record, f))
	}
	return found
}

// howToOrder names the dependsOn that makes one unit wait for another. Units of different kinds are ordered through
// the Kustomizations that apply them.
func (s *fluxSet) howToOrder(u, giver *toolkit.Unit) string {
	later := u
	earlier := giver
	if u.IsRelease() != giver.IsRelease() {
		later = nearestKustomization(u)
		earlier = nearestKustomization(giver)
	}

	var steps []string
	if later != earlier && !s.before(u).Has(toolkit.Event{Unit: earlier, Ready: true}) {
		entry := earlier.Key().Name
		if namespace := earlier.Key().Namespace; namespace != later.Key().Namespace {
			entry = fmt.Sprintf("{name: %s, namespace: %s}", entry, namespace)
		}
		steps = append(steps, fmt.Sprintf("Add %s to the dependsOn of %s.", entry, later.Label))
	}
	if !earlier.WaitsForAll() && (earlier != giver || len(steps) == 0) {
		steps = append(steps, fmt.Sprintf("Let %s wait for its objects, with wait: true.", earlier.Label))
	}

	if len(steps) == 0 || later == earlier || later.Parent == earlier {
		return fmt.Sprintf("Move %s to a Kustomization of its own with wait: true, and let %s depend on that.",
			giver.Label, later.Label)
	}
	return strings.Join(steps, " ")
}

func nearestKustomization(u *toolkit.Unit) *toolkit.Unit {
	for u.IsRelease() {
		u = u.Parent
	}
	return u
}
