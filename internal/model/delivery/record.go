// Package delivery is the record of what one leg did in one phase: what it rendered, what the cluster
// refused, where it waited, and what the cluster held. Legs write it, and the diagnosis reads it. It is plain
// data, and knows no installer and no rule.
package delivery

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Phase is one step in a release's life.
type Phase string

// The phases. Rollback follows Upgrade in the helm leg, and cannot be asked for alone.
const (
	Install   Phase = "install"
	Resync    Phase = "resync"
	Upgrade   Phase = "upgrade"
	Rollback  Phase = "rollback"
	Takeover  Phase = "takeover"
	Uninstall Phase = "uninstall"
)

// Phases lists those that can be asked for, in order.
var Phases = []Phase{Install, Resync, Upgrade, Takeover, Uninstall}

// Role says how a leg treats a rendered object.
type Role int

// The roles.
const (
	// Ordinary objects are the release.
	Ordinary Role = iota
	// Hook is run by the installer in this phase, and may be deleted again.
	Hook
	// HookAsObject is a hook that the installer takes for an ordinary object.
	HookAsObject
	// Dropped is a hook that the render left out.
	Dropped
	// Idle is a hook for another phase, or one that the installer never runs.
	Idle
	// Ignored is an ordinary object of a kind that the installer leaves alone.
	Ignored
)

// Item is a rendered object, placed in its namespace.
type Item struct {
	manifest.Manifest
	Role Role
}

// Delivered reports whether the leg sends the object to the cluster.
func (i Item) Delivered() bool { return i.Role == Ordinary || i.Role == Hook || i.Role == HookAsObject }

// Refusal records that one object was rejected, and why.
type Refusal struct {
	Object object.Ref
	refusal.Refusal
	// Passing is true if a retry by the installer then succeeded.
	Passing bool
}

// Stall is a point at which the installer would wait forever.
type Stall struct {
	Waiting  []object.Key
	Snapshot *snapshot.Snapshot
}

// Assumption is something that a container would have done, taken as done.
type Assumption struct {
	Object  object.Ref `json:"object"`
	Message string     `json:"message"`
	// Under --containers, Outcome is what real containers have shown of it, and Evidence how.
	Outcome  AssumptionOutcome `json:"outcome,omitempty" jsonschema:"enum=confirmed,enum=refuted,enum=untested"`
	Evidence string            `json:"evidence,omitempty"`
}

// AssumptionOutcome says whether an assumption has held.
type AssumptionOutcome string

// The outcomes.
const (
	Confirmed AssumptionOutcome = "confirmed"
	Refuted   AssumptionOutcome = "refuted"
	Untested  AssumptionOutcome = "untested"
)

// Setting is what a delivery started from.
type Setting struct {
	Leg       legs.Name
	Cluster   clusters.Traits
	Facts     *facts.Facts
	Baseline  *snapshot.Snapshot
	Namespace string
	// APIVersions are those of all the facts' CRDs. The cluster has only the CRDs that the delivery touches.
	APIVersions []string
	// Policies are the facts' objects for Kyverno and Gatekeeper, which the cluster need not hold.
	Policies []*object.Object
	Gaps     []FactsGap
	// Helm is the version with which Argo CD renders.
	Helm string
	// Given reports whether the user's values spell out a name.
	Given func(name string) bool
	// Foreign reports whether an object belongs to another delivery. It is nil unless several share the cluster.
	Foreign func(object.Key) bool
	// Observed is true if only the outcome is seen. No installer is followed through its steps, so nothing is known
	// of their order.
	Observed bool
}

// Owns reports whether this delivery is responsible for an object that it did not render.
func (s Setting) Owns(key object.Key) bool { return s.Foreign == nil || !s.Foreign(key) }

// Record is one leg in one phase.
type Record struct {
	Setting
	Phase Phase
	// DryRun is true while the items have only been offered to the API server.
	DryRun bool
	// Previous is the phase before on the same cluster, if any.
	Previous      *Record
	Before, After *snapshot.Snapshot

	Conditions  manifest.Conditions
	RenderError string
	Items       []Item
	Refusals    []Refusal
	Stalls      []Stall
	// Unpatched is the render before the user's post-renderers. It is nil without any.
	Unpatched map[object.Key]*object.Object
	// DroppedFields are those that the installer has left out without a word, because their kind lacks them.
	DroppedFields map[object.Key][]object.Path
	// GaveUp names the waits that timed out, after which the leg went on.
	GaveUp []string
	// Staged are the Secrets that were kept out of an artifact and applied apart.
	Staged      []object.Ref
	Assumptions []Assumption
	// Reconciler is nil for a leg without a reconciler.
	Reconciler *Reconciler

	// PolicyResults are filled in after the phase, for an install and an upgrade.
	PolicyResults []PolicyResult

	Checks []Check
	// Tests is the record of `helm test`, if that was run.
	Tests *Record
	// TestRefusals are what a dry run of the test hooks has met, if they were not run.
	TestRefusals []Refusal
	// BeforeSoak is the cluster when the watch for restarts began, if there was one.
	BeforeSoak *snapshot.Snapshot
	// Unsteady holds the containers that have restarted so often that the watch has given up on them.
	Unsteady []snapshot.Container

	index map[object.Key]int
}

// SetItems records the render. Of two objects with the same key the last counts, as it does on a cluster, unless only
// the earlier one is delivered.
func (r *Record) SetItems(items []Item) {
	r.Items = items
	r.index = make(map[object.Key]int, len(items))

	for i, item := range items {
		earlier, twice := r.index[item.Key()]
		if !twice || item.Delivered() || !items[earlier].Delivered() {
			r.index[item.Key()] = i
		}
	}
}

// Place records a render, each object in its namespace and in the role that the leg gives it.
func (r *Record) Place(manifests []manifest.Manifest, role func(manifest.Manifest) Role) {
	items := make([]Item, len(manifests))
	for i, m := range manifest.Place(manifests, r.Namespace, r.Before.Kinds.Namespaced) {
		items[i] = Item{Manifest: m, Role: role(m)}
	}
	r.SetItems(items)
}

// As gives every object one role.
func As(role Role) func(manifest.Manifest) Role {
	return func(manifest.Manifest) Role { return role }
}

// Item returns the rendered object with that key.
func (r *Record) Item(key object.Key) (Item, bool) {
	i, ok := r.index[key]
	if !ok {
		return Item{}, false
	}
	return r.Items[i], true
}

// Objects are those that the leg sends.
func (r *Record) Objects() (all []*object.Object) {
	for _, item := range r.Items {
		if item.Delivered() {
			all = append(all, item.Object)
		}
	}
	return all
}

// Brings reports whether the render holds the object.
func (r *Record) Brings(key object.Key) bool {
	_, rendered := r.index[key]
	return rendered
}

// Position is where an object stands in the render.
func (r *Record) Position(key object.Key) int { return r.index[key] }

// Keys lists the objects in the given roles, each once, in the order of the render.
func (r *Record) Keys(roles ...Role) []object.Key {
	var keys []object.Key
	for i, item := range r.Items {
		if slices.Contains(roles, item.Role) && r.index[item.Key()] == i {
			keys = append(keys, item.Key())
		}
	}
	return keys
}

// Refuse records a refusal, unless the object has one already.
func (r *Record) Refuse(ref object.Ref, why refusal.Refusal) {
	if !r.Refused(ref.Key()) {
		r.Refusals = append(r.Refusals, Refusal{Object: ref, Refusal: why})
	}
}

// Note records err if it is a refusal of the object, and then returns nil. It returns any other error unchanged.
func (r *Record) Note(ref object.Ref, err error) error {
	why, refused := refusal.Of(err)
	if !refused {
		return err
	}

	r.Refuse(ref, why)
	return nil
}

// Refused reports whether the object was refused for good.
func (r *Record) Refused(key object.Key) bool {
	isFinal := func(refused Refusal) bool { return !refused.Passing && refused.Object.Key() == key }
	return slices.ContainsFunc(r.Refusals, isFinal)
}

// Halted reports whether the installer, left to itself, would not have finished.
func (r *Record) Halted() bool {
	syncFailed := r.Reconciler != nil && (r.Reconciler.Failed || r.Reconciler.IsInvalid())
	refused := slices.ContainsFunc(r.Refusals, func(each Refusal) bool { return !each.Passing })
	return r.RenderError != "" || len(r.Stalls) > 0 || syncFailed || refused
}

// Observe starts the record of a cluster that rehearse did not set up, and of which it assumes nothing.
func Observe(leg legs.Name, namespace string, required facts.Facts, now *snapshot.Snapshot) *Record {
	required.LoadBalancer = new(false)

	setting := Setting{
		Leg:       leg,
		Cluster:   clusters.Traits{RunsContainers: true, Shared: true},
		Facts:     &required,
		Baseline:  now,
		Namespace: namespace,
		Given:     func(string) bool { return false },
		Observed:  true,
	}
	return &Record{Setting: setting, Before: now, After: now}
}
