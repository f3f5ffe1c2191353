package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// A set of Applications on one cluster, in one phase.

// These are reported by the walk command, from the Applications themselves.

var ProjectForbids = define(Rule{
	ID:       "project-forbids",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "An Application's AppProject does not permit its source, its destination, its own namespace or one of " +
		"its objects, or does not exist. It is `watch` if the input has no AppProject at all, so that the project " +
		"cannot be checked, and a `note` for the namespace of one without a parent, as that may be meant for " +
		"another Argo CD.",
	Remedy: "Permit it in the AppProject, or use another project.",
})

var UnknownDestination = define(Rule{
	ID:       "unknown-destination",
	Severity: finding.Watch,
	Topic:    sets,
	Meaning:  "The input lists Argo CD's clusters, and an Application's destination is not among them.",
	Remedy:   "Correct the destination, or add the cluster to the file of `--clusters`.",
})

var ParentCycle = define(Rule{
	ID:       "parent-cycle",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "Applications are each other's parents, so none can be deleted first, and with a health check for " +
		"Applications none becomes healthy. One that only manages itself is no cycle.",
	Remedy: "Take one of them out of its parent's source.",
})

var NotRehearsed = define(Rule{
	ID:       "not-rehearsed",
	Severity: finding.Watch,
	Topic:    sets,
	Meaning: "An Application is not rendered, or something that would give Applications is left out: a config " +
		"management plugin, a source that cannot be fetched, an ApplicationSet that generates nothing, or children " +
		"on a cluster without a known Argo CD. So is a Kustomization or a HelmRelease that uses what is not " +
		"supported, or that a chart or an Application only hands to Flux. An earlier revision that has it too does " +
		"not excuse it.",
	Remedy: "Give what it lacks with `--sources`, `--plugin`, `--clusters` or `--elements`, or leave it out with " +
		"`--exclude`.",
})

var InvalidApplication = define(Rule{
	ID:       "invalid-application",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "An Application, an ApplicationSet or an AppProject cannot be read, or the change keeps the " +
		"kustomization or chart that makes them from rendering. The other Applications are walked without it.",
	Remedy: "Correct it, or leave it out with `--exclude` if it is not meant for Argo CD.",
})

var UnknownRevision = define(Rule{
	ID:       "unknown-revision",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "An Application asks for a tag, a branch or a chart version that its source does not have. In the local " +
		"repository that is `watch`, since a clone may lack what its remote has.",
	Remedy: "Correct the `targetRevision`, or publish that revision first.",
})

// Member is one Application of a set in one phase.
type Member struct {
	Name string
	// Record is nil for one that was not rehearsed. Interim is the record as it was before a later wave began.
	Record, Interim *delivery.Record
	Lab             Lab
	// Start is the cluster before any member began the phase.
	Start *snapshot.Snapshot
	// Ranks lead from the top of the set to it.
	Ranks []Rank
	// CreatesNamespace is true if its sync creates its destination's namespace.
	CreatesNamespace bool
	// Children are the objects that stand for Applications which are judged on their own.
	Children []object.Key

	findings []Finding
}

// provider is a member that brings something, and the item by which it does. That is empty for the namespace that
// its sync creates.
type provider struct {
	*Member
	item delivery.Item
}

type appSet struct {
	members []*Member
	// providers are listed by the object that they bring or, under a key without a name, by the kind that they define.
	providers map[object.Key][]provider
	// shared are the findings about objects that several members own.
	shared []Finding
	// word rewords a finding for someone who edits a member.
	word func(*Finding, *delivery.Record)
}

// CheckSet lists every fault that the Applications on one cluster show in one phase, and what raced.
func CheckSet(members []*Member) (found []Finding, raced []finding.Race) {
	rehearsed := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Record == nil })

	s := &appSet{members: members, providers: map[object.Key][]provider{}, word: wordForApplication}
	for _, m := range rehearsed {
		s.addProvider(m)
	}

	s.shared = s.sharedObjects()
	for _, m := range rehearsed {
		m.findings = s.checkMember(m, m.Record)
	}

	for _, m := range rehearsed {
		found = append(found, s.deadlocks(m)...)
	}

	var races []race
	for _, m := range rehearsed {
		found = append(found, s.rootCauses(m)...)
		races = append(races, s.races(m)...)
	}

	if finding.Verdict(found) == finding.Pass {
		found = append(found, stuckWithoutCause(rehearsed)...)
	}

	for _, r := range races {
		raced = append(raced, r.Race)
	}
	return slices.Concat(found, s.shared, raceFindings(races)), raced
}

func (s *appSet) addProvider(m *Member) {
	provides := func(key object.Key, item delivery.Item) {
		s.providers[key] = append(s.providers[key], provider{m, item})
	}

	for _, key := range m.Record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := m.Record.Item(key)
		provides(key, item)

		if key.IsCRD() {
			provides(kindKey(manifest.DefinedKind(item.Object)), item)
		}
		for _, declared := range assume.Declarations(item.Object) {
			provides(declared.Object, item)
		}
	}

	if m.CreatesNamespace {
		provides(object.Core("Namespace", "", m.Record.Namespace), delivery.Item{})
	}
}

// otherProviders lists the members but m that bring something.
func (s *appSet) otherProviders(m *Member, key object.Key) []provider {
	return slices.DeleteFunc(slices.Clone(s.providers[key]), func(p provider) bool { return p.Member == m })
}

// checkMember checks one record of a member, and leaves out what is another member's to answer for.
func (s *appSet) checkMember(m *Member, record *delivery.Record) []Finding {
	alone := *record
	alone.Foreign = func(key object.Key) bool { return s.isForeign(m, record, key) }

	// Whether a retry was needed to get past another's webhook depends on a race, which is reported as one.
	alone.Refusals = slices.DeleteFunc(slices.Clone(record.Refusals), func(r delivery.Refusal) bool {
		return r.Passing && !bringsWebhook(record, r.Name)
	})

	found := slices.DeleteFunc(Check(&alone, m.Lab), func(f Finding) bool { return s.isOfOthers(m, record, f) })
	for i := range found {
		found[i].Applications = []string{m.Name}
		found[i].Record = m.Record
		s.word(&found[i], record)
	}
	return found
}

// isForeign reports whether an object that a member did not render is another's to answer for.
func (s *appSet) isForeign(m *Member, record *delivery.Record, key object.Key) bool {
	if cmp.Or(record.Previous, record).Brings(key) {
		return false
	}

	isInIt := func(item delivery.Item) bool { return item.Key().Namespace == key.Name }
	isNear := key.Namespace == record.Namespace || (key.IsNamespace() && slices.ContainsFunc(record.Items, isInIt))

	hadIt := func(other *Member) bool {
		return other != m && other.Record != nil && other.Record.Previous != nil && other.Record.Previous.Brings(key)
	}
	return !isNear || len(s.otherProviders(m, key)) > 0 || slices.ContainsFunc(s.members, hadIt)
}

// isOfOthers reports whether a member's finding comes of a shared object, of one that has moved, or of a child.
func (s *appSet) isOfOthers(m *Member, record *delivery.Record, f Finding) bool {
	if f.Object == nil {
		return NoCause.Made(f) &&
			(slices.ContainsFunc(record.Keys(delivery.Ordinary), s.isContested) || waitsOnlyFor(record, m.Children))
	}

	key := f.Object.Key()
	switch f.Rule {
	case NeverInSync.ID, ChangesAgain.ID, FieldConflict.ID, Refused.ID:
		return s.isContested(key)
	case LeftBehind.ID:
		return record.Phase == delivery.Upgrade && len(s.otherProviders(m, key)) > 0
	case Unhealthy.ID:
		return slices.Contains(m.Children, key)
	}
	return false
}

func (s *appSet) isContested(key object.Key) bool {
	return slices.ContainsFunc(s.shared, func(f Finding) bool { return f.IsSerious() && f.Object.Key() == key })
}

func bringsWebhook(record *delivery.Record, name string) bool {
	hasName := func(webhook any) bool { return object.Fields("name").Get(webhook) == name }

	return slices.ContainsFunc(record.Items, func(item delivery.Item) bool {
		return slices.ContainsFunc(object.List(item.Object, "webhooks"), hasName)
	})
}

// waitsOnlyFor reports whether a parent is held up by nothing but children.
func waitsOnlyFor(record *delivery.Record, children []object.Key) bool {
	if len(record.Refusals) > 0 || record.Reconciler == nil {
		return false
	}

	return slices.ContainsFunc(record.Reconciler.Resources, func(r delivery.Resource) bool {
		return r.IsUnhealthy() && r.Health != delivery.Missing && slices.Contains(children, r.Key())
	})
}

// rootCauses returns a member's findings. One that follows from another member's trouble gives way to that.
func (s *appSet) rootCauses(m *Member) (found []Finding) {
	unrendered := slices.IndexFunc(s.members, func(other *Member) bool {
		return other.Record == nil || other.Record.RenderError != ""
	})

	for _, f := range m.findings {
		if root, follows := s.rootOf(m, f); follows {
			root.Applications = append(slices.Clone(root.Applications), m.Name)
			found = append(found, root)
			continue
		}

		if unrendered >= 0 && f.Needs.Kind != "" && f.Severity == finding.Blocked {
			f.Severity = finding.Watch
			f.Message += fmt.Sprintf(
				" The Application %s, which was not rendered, may bring it.",
				s.members[unrendered].Name,
			)
		}
		found = append(found, f)
	}
	return found
}

// rootOf finds the trouble of the member that should have brought what a finding misses.
func (s *appSet) rootOf(m *Member, f Finding) (root Finding, follows bool) {
	if !f.IsSerious() {
		return root, false
	}

	for _, p := range s.otherProviders(m, f.Needs) {
		i := slices.IndexFunc(p.findings, Finding.IsSerious)
		if i >= 0 && len(s.otherProviders(p.Member, p.findings[i].Needs)) == 0 {
			root = p.findings[i]
			follows = true
		}
	}
	return root, follows
}

var SharedObject = define(Rule{
	ID:       "shared-object",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "Two Applications own one object, and each sync undoes the other's. It is `watch` if they agree on " +
		"its fields, and then a `note` for a CRD, which Argo CD does not mark. In `status` it is `watch`.",
	Remedy: "Leave the object to one of them.",
})

func (s *appSet) sharedObjects() (found []Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(s.providers), object.Key.Compare) {
		owners := slices.DeleteFunc(slices.Clone(s.providers[key]), func(p provider) bool {
			return p.item.Object == nil || p.item.Key() != key || p.item.Role != delivery.Ordinary
		})

		if len(owners) > 1 {
			found = append(found, SharedObject.In(owners[0].Record, sharedObject(key, owners)))
		}
	}
	return found
}

func sharedObject(key object.Key, owners []provider) Finding {
	var names []string
	differing := ""
	for _, owner := range owners {
		names = append(names, owner.Name)
		if changes := compare.Diff(owners[0].item.Object, owner.item.Object); len(changes) > 0 {
			differing = changes[0].Path.String()
		}
	}

	f := Finding{
		Cause:        fmt.Sprint(names, differing != "", key.IsCRD()),
		Applications: names,
		Object:       new(owners[0].item.Ref()),
		Message:      fmt.Sprintf("%s is owned by the Applications %s", key, list(names)),
	}

	switch {
	case differing != "":
		f.Message += fmt.Sprintf(", which differ in %s. Each sync undoes the other's.", differing)
	case key.IsCRD():
		f.Severity = finding.Note
		f.Message += ". They agree on it, until one of them is upgraded."
	default:
		f.Severity = finding.Watch
		f.Message += ". Each marks it as its own, so one is always OutOfSync, and deleting either deletes it."
	}
	return f
}
