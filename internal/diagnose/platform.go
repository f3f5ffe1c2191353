package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/compare"
	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/snapshot"
	"github.com/rehearse/rehearse/internal/standin"
)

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

	findings []finding.Finding
}

// gift is something that a member brings. The item is empty for the namespace that its sync creates.
type gift struct {
	by   *Member
	item delivery.Item
}

// troupe is the members on one cluster.
type troupe struct {
	members []*Member
	// gifts are by the object or, under a key without a name, by the kind that they define.
	gifts map[object.Key][]gift
}

// Platform lists every cause that the Applications on one cluster show in one phase, and what raced.
func Platform(members []*Member) (all []finding.Finding, raced []finding.Race) {
	var races []race
	t := &troupe{members: members, gifts: map[object.Key][]gift{}}
	playing := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Record == nil })
	for _, m := range playing {
		t.noteGifts(m)
	}
	shared := t.shared()
	for _, m := range playing {
		m.findings = t.own(m, m.Record, shared)
	}
	for _, m := range playing {
		all = append(all, t.deadlocks(m, shared)...)
	}
	for _, m := range playing {
		all = append(all, t.traced(m)...)
		races = append(races, t.races(m)...)
	}
	for _, r := range races {
		raced = append(raced, r.Race)
	}
	return slices.Concat(all, shared, raceFindings(races)), raced
}

func (t *troupe) noteGifts(m *Member) {
	give := func(key object.Key, item delivery.Item) { t.gifts[key] = append(t.gifts[key], gift{m, item}) }
	for _, key := range m.Record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := m.Record.Item(key)
		if give(key, item); key.IsCRD() {
			give(kindKey(manifest.DefinedKind(item.Object)), item)
		}
		for _, declared := range standin.Declarations(item.Object) {
			give(declared.Object, item)
		}
	}
	if m.CreatesNamespace {
		give(object.Core("Namespace", "", m.Record.Namespace), delivery.Item{})
	}
}

func kindKey(kind schema.GroupKind) object.Key { return object.Key{Group: kind.Group, Kind: kind.Kind} }

// others lists what members other than m bring under a key.
func (t *troupe) others(m *Member, key object.Key) []gift {
	return slices.DeleteFunc(slices.Clone(t.gifts[key]), func(g gift) bool { return g.by == m })
}

// own diagnoses one member, and leaves out what is another's to answer for.
func (t *troupe) own(m *Member, record *delivery.Record, shared []finding.Finding) []finding.Finding {
	alone := *record
	alone.Foreign = func(key object.Key) bool {
		_, had := cmp.Or(record.Previous, record).Item(key)
		return !had && (len(t.others(m, key)) > 0 || (key.Namespace != record.Namespace && (!key.IsNamespace() || !usesNamespace(record, key.Name))) || t.hadElsewhere(m, key))
	}
	// Whether a retry was needed to get past another's webhook depends on a race, which is reported as one.
	alone.Refusals = slices.DeleteFunc(slices.Clone(record.Refusals), func(r delivery.Refusal) bool { return r.Passing && !hasOwnWebhook(record, r.Message) })
	contested := func(key object.Key) bool {
		return slices.ContainsFunc(shared, func(f finding.Finding) bool { return f.Severity != finding.Note && f.Object.Key() == key })
	}
	found := slices.DeleteFunc(Delivery(&alone, m.Lab), func(f finding.Finding) bool {
		if f.Object == nil {
			return f.Rule == finding.NoCause.ID && (slices.ContainsFunc(record.Keys(delivery.Ordinary), contested) || waitsOnlyFor(record, m.Children))
		}
		symptom := slices.Contains([]finding.RuleID{finding.NeverInSync.ID, finding.ChangesAgain.ID, finding.FieldConflict.ID, finding.Refused.ID}, f.Rule)
		return (symptom && contested(f.Object.Key())) || (f.Rule == finding.Unhealthy.ID && slices.Contains(m.Children, f.Object.Key()))
	})
	for i := range found {
		found[i].Applications, found[i].Record = []string{m.Name}, m.Record
		forApplication(&found[i], record)
	}
	return found
}

func (t *troupe) hadElsewhere(m *Member, key object.Key) bool {
	return slices.ContainsFunc(t.members, func(other *Member) bool {
		if other == m || other.Record == nil || other.Record.Previous == nil {
			return false
		}
		_, had := other.Record.Previous.Item(key)
		return had
	})
}

func usesNamespace(record *delivery.Record, name string) bool {
	return slices.ContainsFunc(record.Items, func(item delivery.Item) bool { return item.Key().Namespace == name })
}

func hasOwnWebhook(record *delivery.Record, refusal string) bool {
	return slices.ContainsFunc(record.Items, func(item delivery.Item) bool {
		return slices.ContainsFunc(object.List(item.Object, "webhooks"), func(hook any) bool {
			return strings.Contains(refusal, fmt.Sprintf("%q", object.Fields("name").Get(hook)))
		})
	})
}

// waitsOnlyFor reports whether a parent is held up by nothing but children.
func waitsOnlyFor(record *delivery.Record, children []object.Key) bool {
	return len(record.Refusals) == 0 && record.Argo != nil && slices.ContainsFunc(record.Argo.Resources, func(r delivery.ArgoResource) bool {
		return r.Health != "" && r.Health != "Healthy" && r.Health != "Missing" && slices.Contains(children, r.Key())
	})
}

// forApplication words a finding for someone who edits an Application and has no flags to add.
func forApplication(f *finding.Finding, record *delivery.Record) {
	words := strings.NewReplacer("the chart", "the source", "The chart", "The source", "install with -n ", "set spec.destination.namespace to ", "Install with -n ", "Set spec.destination.namespace to ",
		" Argo CD stays Progressing; Helm and kubectl do not wait.", " Argo CD stays Progressing.", ", or render the object into .Release.Namespace", ", or leave the object's namespace out")
	f.Message, f.Fix = words.Replace(f.Message), words.Replace(f.Fix)
	option := ""
	if f.Needs == object.Core("Namespace", "", record.Namespace) {
		option, f.Fix = "CreateNamespace=true", "Add the sync option CreateNamespace=true, or create the namespace in an earlier wave."
	}
	if f.Paste != nil && len(f.Paste.Flags) > 0 {
		if f.Paste.Flags[0] == "--sync-option" {
			option = f.Paste.Flags[1]
		}
		f.Paste = nil
	}
	if option != "" {
		f.Paste = &finding.Paste{Application: "spec:\n  syncPolicy:\n    syncOptions:\n      - " + option + "\n"}
	}
}

// traced returns a member's findings, less those that follow from another member's trouble.
func (t *troupe) traced(m *Member) (kept []finding.Finding) {
	serious := func(f finding.Finding) bool { return f.Severity != finding.Note }
	for _, f := range m.findings {
		var root *finding.Finding
		for _, g := range t.others(m, f.Needs) {
			if i := slices.IndexFunc(g.by.findings, serious); i >= 0 && serious(f) && len(t.others(g.by, g.by.findings[i].Needs)) == 0 {
				root = new(g.by.findings[i])
			}
		}
		if root != nil {
			root.Applications = append(slices.Clone(root.Applications), m.Name)
			kept = append(kept, *root)
			continue
		}
		if i := slices.IndexFunc(t.members, func(other *Member) bool { return other.Record == nil || other.Record.RenderError != "" }); i >= 0 && f.Needs.Kind != "" && f.Severity == finding.Blocked {
			f.Severity, f.Message = finding.Watch, f.Message+fmt.Sprintf(" The Application %s, which was not rendered, may bring it.", t.members[i].Name)
		}
		kept = append(kept, f)
	}
	return kept
}

// deadlocks finds the causes that held a member up in its own wave, and that went away once a later one had run.
func (t *troupe) deadlocks(m *Member, shared []finding.Finding) (found []finding.Finding) {
	if m.Interim == nil {
		return nil
	}
	then := m.Interim
	stuck := then.Halted() || then.Argo.Health != "Healthy"
	for _, f := range t.own(m, then, shared) {
		if f.Severity == finding.Note || slices.ContainsFunc(m.findings, func(still finding.Finding) bool { return still.Rule == f.Rule && still.Cause == f.Cause }) {
			continue
		}
		var about delivery.Item
		holdsUp := stuck && f.Severity == finding.Blocked
		if f.Object != nil {
			about, _ = then.Item(f.Object.Key())
			live := then.After.Get(f.Object.Key())
			// Its operator would not have called it healthy.
			assumed := live != nil && object.Has(live, "metadata", "annotations", standin.HealthyMark)
			holdsUp = (assumed && f.Severity == finding.Blocked) || (stuck && (then.After.Unready(f.Object.Key()) != "" || f.Rule == finding.Unhealthy.ID))
		}
		brings, fix, gifts := " A later wave mends that, but no later wave starts before this one is healthy.", finding.WaveOrder.Remedy, t.others(m, f.Needs)
		holdsUp = holdsUp && (stuck || len(gifts) > 0)
		for _, g := range gifts {
			how, gives, takes := order(g.by, g.item, m, about)
			if holdsUp = holdsUp && how == later; holdsUp {
				brings = fmt.Sprintf(" The Application %s brings it in wave %d, which waits for %s in wave %d.", g.by.Name, gives.Wave, m.Name, takes.Wave)
				fix = fmt.Sprintf("Give %s a higher sync wave than %s.", cmp.Or(takes.Name, "the object"), cmp.Or(gives.Name, "that object"))
			}
		}
		if holdsUp {
			f.Cause, f.Message, f.Fix = m.Name+string(f.Rule)+f.Cause, f.Message+brings, fix
			f.Rule, f.Severity, f.Lacks, f.Paste = finding.WaveOrder.ID, finding.Blocked, nil, nil
			found = append(found, f)
		}
	}
	return found
}

// shared finds the objects that several members own.
func (t *troupe) shared() (found []finding.Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(t.gifts), object.Key.Compare) {
		owners := slices.DeleteFunc(slices.Clone(t.gifts[key]), func(g gift) bool {
			return g.item.Object == nil || g.item.Key() != key || g.item.Role != delivery.Ordinary
		})
		if len(owners) < 2 {
			continue
		}
		var names []string
		differ := ""
		for _, g := range owners {
			if changes := compare.Diff(owners[0].item.Object, g.item.Object); len(changes) > 0 {
				differ = changes[0].Path.String()
			}
			names = append(names, g.by.Name)
		}
		f := finding.SharedObject.At(owners[0].by.Record, owners[0].item.Ref(), fmt.Sprintf("%s is owned by the Applications %s", key, list(names)))
		f.Applications, f.Cause = names, fmt.Sprint(names, differ != "", key.IsCRD())
		switch {
		case differ != "":
			f.Message += fmt.Sprintf(", which differ in %s. Each sync undoes the other's.", differ)
		case key.IsCRD():
			f.Severity, f.Message = finding.Note, f.Message+". They agree on it, until one of them is upgraded."
		default:
			f.Severity, f.Message = finding.Watch, f.Message+". Each marks it as its own, so one is always OutOfSync, and deleting either deletes it."
		}
		found = append(found, f)
	}
	return found
}
