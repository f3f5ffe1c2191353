package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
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

	// Whatever the cause, a wave that never ends must not pass.
	if i := slices.IndexFunc(
		playing,
		func(m *Member) bool { return m.wasStuck() && len(m.Children) == 0 },
	); i >= 0 &&
		finding.Verdict(all) == finding.Pass {
		f := finding.WaveOrder.At(
			playing[i].Record,
			object.Ref{},
			fmt.Sprintf(
				"The Application %s becomes healthy only after a later wave, which waits for it.",
				playing[i].Name,
			),
		)
		f.Applications = []string{playing[i].Name}
		all = append(all, f)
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
		give(key, item)
		if key.IsCRD() {
			give(kindKey(manifest.DefinedKind(item.Object)), item)
		}
		for _, declared := range assume.Declarations(item.Object) {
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
		return !had &&
			(len(t.others(m, key)) > 0 || (key.Namespace != record.Namespace && (!key.IsNamespace() || !usesNamespace(record, key.Name))) || t.hadElsewhere(m, key))
	}
	// Whether a retry was needed to get past another's webhook depends on a race, which is reported as one.
	alone.Refusals = slices.DeleteFunc(
		slices.Clone(record.Refusals),
		func(r delivery.Refusal) bool { return r.Passing && !hasOwnWebhook(record, r.Message) },
	)
	contested := func(key object.Key) bool {
		return slices.ContainsFunc(
			shared,
			func(f finding.Finding) bool { return f.Severity != finding.Note && f.Object.Key() == key },
		)
	}
	found := slices.DeleteFunc(Delivery(&alone, m.Lab), func(f finding.Finding) bool {
		if f.Object == nil {
			return f.Rule == finding.NoCause.ID &&
				(slices.ContainsFunc(record.Keys(delivery.Ordinary), contested) || waitsOnlyFor(record, m.Children))
		}
		symptom := slices.Contains(
			[]finding.RuleID{
				finding.NeverInSync.ID,
				finding.ChangesAgain.ID,
				finding.FieldConflict.ID,
				finding.Refused.ID,
			},
			f.Rule,
		)
		moved := f.Rule == finding.LeftBehind.ID && record.Phase == delivery.Upgrade &&
			len(t.others(m, f.Object.Key())) > 0
		return moved || (symptom && contested(f.Object.Key())) ||
			(f.Rule == finding.Unhealthy.ID && slices.Contains(m.Children, f.Object.Key()))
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
	return len(record.Refusals) == 0 && record.Argo != nil &&
		slices.ContainsFunc(record.Argo.Resources, func(r delivery.ArgoResource) bool {
			return r.Health != "" && r.Health != "Healthy" && r.Health != "Missing" &&
				slices.Contains(children, r.Key())
		})
}

// forApplication words a finding for someone who edits an Application and has no flags to add.
func forApplication(f *finding.Finding, record *delivery.Record) {
	words := strings.NewReplacer(
		"the chart",
		"the source",
		"The chart",
		"The source",
		"install with -n ",
		"set spec.destination.namespace to ",
		"Install with -n ",
		"Set spec.destination.namespace to ",
		" Argo CD stays Progressing; Helm and kubectl do not wait.",
		" Argo CD stays Progressing.",
		", or render the object into .Release.Namespace",
		", or leave the object's namespace out",
	)
	f.Message = words.Replace(f.Message)
	f.Fix = words.Replace(f.Fix)
	if f.Rule == finding.RenderFails.ID && !strings.Contains(f.Message, "templates/") {
		f.Fix = "Correct what the message names, in the source or in the Application."
	}

	option := ""
	if f.Needs == object.Core("Namespace", "", record.Namespace) {
		option = "CreateNamespace=true"
		f.Fix = "Add the sync option CreateNamespace=true, or create the namespace in an earlier wave."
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
			if i := slices.IndexFunc(
				g.by.findings,
				serious,
			); i >= 0 && serious(f) &&
				len(t.others(g.by, g.by.findings[i].Needs)) == 0 {
				root = new(g.by.findings[i])
			}
		}

		if root != nil {
			root.Applications = append(slices.Clone(root.Applications), m.Name)
			kept = append(kept, *root)
			continue
		}

		if i := slices.IndexFunc(
			t.members,
			func(other *Member) bool { return other.Record == nil || other.Record.RenderError != "" },
		); i >= 0 && f.Needs.Kind != "" &&
			f.Severity == finding.Blocked {
			f.Severity = finding.Watch
			f.Message = f.Message + fmt.Sprintf(
				" The Application %s, which was not rendered, may bring it.",
				t.members[i].Name,
			)
		}

		kept = append(kept, f)
	}
	return kept
}
