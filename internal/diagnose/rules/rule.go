// Package rules turns the record of a delivery into findings. It is pure: it reads snapshots, and asks for
// experiments through an interface. It knows no installer's code and reaches no cluster.
//
// Each rule is one value, declared beside the code that finds its fault. Most faults can be told from the objects
// alone, and such a rule has a Check. The others are causes: why an object was refused, or is not ready. There the
// first obstacle decides which rule applies, so one tracer finds them all.
package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Finding is what a rule reports.
type Finding = finding.Finding

// Rule is one kind of fault.
type Rule struct {
	ID finding.RuleID
	// Severity is the usual one. Where a finding can weigh otherwise, Meaning says when.
	Severity finding.Severity
	Topic    Topic
	Meaning  string
	Remedy   string

	// Check finds the fault in one delivery. It leaves out of each finding what the rule and the record supply.
	// It is nil if only the tracer reports the rule, or code that sees more than one delivery.
	Check func(View) []Finding
	// Patience is how long the fault must last on a real cluster before it counts. Zero means Briefly.
	Patience time.Duration
}

// A real cluster is never quiet, and containers take their time. So a cause counts there only once it has lasted.
const (
	// NoLonger is for a fault that shows by itself how long it has lasted, as a count of restarts does.
	NoLonger = time.Second
	// Briefly is for what only someone else could mend.
	Briefly = 15 * time.Second
	// AWhile is for what a starting release, a cloud or an autoscaler often mends.
	AWhile = 90 * time.Second
	// Endlessly is for what may only be slow. The time-out ends such a wait.
	Endlessly = time.Duration(1 << 62)
)

// Topic is a heading under which rules are listed.
type Topic string

const (
	missing     Topic = "Something is missing"
	unhealthy   Topic = "Never healthy"
	wires       Topic = "Wires that lead nowhere"
	unread      Topic = "Values that do nothing"
	mechanics   Topic = "Apply mechanics"
	ordering    Topic = "Hooks and order"
	renders     Topic = "Renders that differ"
	drift       Topic = "Drift"
	dayTwo      Topic = "Upgrade, takeover and uninstall"
	yourCluster Topic = "Your cluster's schemas, policies and Helm"
	sets        Topic = "Sets of Applications"
	ofFlux      Topic = "Flux"
	running     Topic = "Only on a live cluster"
	theRun      Topic = "The run itself"
)

var topics = []Topic{
	missing,
	unhealthy,
	wires,
	unread,
	mechanics,
	ordering,
	renders,
	drift,
	dayTwo,
	yourCluster,
	sets,
	ofFlux,
	running,
	theRun,
}

var defined []*Rule

// define adds a rule to those that `rehearse explain`, docs/rules.md and waivers know.
func define(rule Rule) *Rule {
	defined = append(defined, &rule)
	return &rule
}

// All lists every rule, by topic and ID.
func All() []*Rule {
	return slices.SortedFunc(slices.Values(defined), func(a, b *Rule) int {
		return cmp.Or(slices.Index(topics, a.Topic)-slices.Index(topics, b.Topic), cmp.Compare(a.ID, b.ID))
	})
}

// Lookup finds a rule by its ID.
func Lookup(id string) (*Rule, error) {
	var ids []string
	for _, rule := range All() {
		if string(rule.ID) == id {
			return rule, nil
		}
		ids = append(ids, string(rule.ID))
	}

	if nearest, near := userfile.Nearest(id, ids); near {
		return nil, fmt.Errorf("there is no rule %q. Did you mean %q?", id, nearest)
	}
	return nil, fmt.Errorf("there is no rule %q. `rehearse explain` lists them", id)
}

// Complete makes a finding the rule's. It gets the rule's severity and remedy, unless it has its own.
func (r *Rule) Complete(f Finding) Finding {
	f.Rule = r.ID
	f.Severity = cmp.Or(f.Severity, r.Severity)
	f.Fix = cmp.Or(f.Fix, r.Remedy)

	if f.Object != nil && f.Object.Kind == "" {
		f.Object = nil
	}
	return f
}

// In is Complete for a finding that one delivery shows.
func (r *Rule) In(record *delivery.Record, f Finding) Finding {
	f.Phase = record.Phase
	f.Legs = []legs.Name{record.Leg}
	f.Record = record

	if f.Object != nil {
		if item, rendered := record.Item(f.Object.Key()); rendered {
			f.Path = byName(item.Object, f.Path)
			f.Message = namingItems(item.Object, f.Message)
		}
	}
	return r.Complete(f)
}

// Run returns the complete findings of the rule's Check.
func (r *Rule) Run(v View) []Finding { return r.inAll(v.Record, r.Check(v)) }

func (r *Rule) inAll(record *delivery.Record, found []Finding) []Finding {
	for i := range found {
		found[i] = r.In(record, found[i])
	}
	return found
}

// Made reports whether a finding is of this rule.
func (r *Rule) Made(f Finding) bool { return f.Rule == r.ID }
