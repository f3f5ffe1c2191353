package delivery

import (
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// The sync states say whether the cluster matches the source. They are Argo CD's terms, and any other reconciler's
// state is translated into them.
const (
	Synced    = "Synced"
	OutOfSync = "OutOfSync"
)

// The health states say how the delivered objects are doing.
const (
	Healthy     = "Healthy"
	Progressing = "Progressing"
	Degraded    = "Degraded"
	Suspended   = "Suspended"
	Missing     = "Missing"
)

// Unknown is the sync or the health of what a reconciler has not looked at.
const Unknown = "Unknown"

// Reconciler is the status that a controller such as Argo CD reports for a delivery. It holds neither values nor any
// manifest.
type Reconciler struct {
	Sync   string `json:"sync"`
	Health string `json:"health"`
	// Operation and Message describe the last sync.
	Operation string `json:"operation,omitempty"`
	Message   string `json:"message,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// Failed is true if the sync ended without success.
	Failed bool `json:"-"`

	// Origin is where it syncs from and to, and History lists the syncs that have succeeded.
	Origin   *Origin `json:"origin,omitempty"`
	LastSync *Sync   `json:"lastSync,omitempty"`
	History  []Sync  `json:"history,omitempty"`
	// Images and ExternalURLs are those of the live objects.
	Images       []string `json:"images,omitempty"`
	ExternalURLs []string `json:"externalURLs,omitempty"`
	// Root is the status of the parent that has created it, if there is one.
	Root *Reconciler `json:"-"`

	Conditions []Condition `json:"conditions,omitempty"`
	Resources  []Resource  `json:"resources,omitempty"`
	Tree       []TreeNode  `json:"-"`

	// SelfHeal is true if the reconciler undoes changes that others make.
	SelfHeal bool     `json:"-"`
	Ignored  []Ignore `json:"-"`
}

// Origin is the first source of a delivery, and its destination.
type Origin struct {
	RepoURL        string `json:"repoURL"`
	Path           string `json:"path,omitempty"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Server         string `json:"server,omitempty"`
	Namespace      string `json:"namespace,omitempty"`
}

// Sync is one run of a reconciler.
type Sync struct {
	// ID is its place in the history.
	ID         int64     `json:"id,omitempty"`
	Revision   string    `json:"revision,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Results counts the objects of the last sync by what came of them.
	Results map[string]int `json:"results,omitempty"`
}

// IsWell reports whether the reconciler waits for nothing.
func (r *Reconciler) IsWell() bool { return r.Health == Healthy || r.Health == Suspended }

// IsInvalid reports whether an error in the spec keeps the reconciler from even comparing the source with the cluster.
// It is false for a leg without a reconciler.
func (r *Reconciler) IsInvalid() bool {
	isOfSpec := func(c Condition) bool { return c.Fault == InSpec }
	return r != nil && len(r.Resources) == 0 && slices.ContainsFunc(r.Conditions, isOfSpec)
}

// Ignores reports whether the reconciler is told to overlook a field. It is false for a leg without a reconciler.
func (r *Reconciler) Ignores(key object.Key, path object.Path) bool {
	return r != nil && slices.ContainsFunc(r.Ignored, func(ignore Ignore) bool { return ignore.covers(key, path) })
}

// Ignore names fields in which a difference does not count.
type Ignore struct {
	// Object is a pattern. "*" matches anything, and so does an empty part, except that an empty group is the core one.
	Object object.Key
	// Fields holds JSON pointers and jq paths.
	Fields []string
	// ByManager is true if it also covers whatever some field manager owns.
	ByManager bool
}

func (i Ignore) covers(key object.Key, path object.Path) bool {
	fits := func(pattern, value string) bool { return pattern == "" || pattern == "*" || pattern == value }

	fitsGroup := i.Object.Group == key.Group || i.Object.Group == "*"
	fitsName := fits(i.Object.Kind, key.Kind) && fits(i.Object.Namespace, key.Namespace) &&
		fits(i.Object.Name, key.Name)
	fitsField := slices.Contains(i.Fields, path.Pointer()) || slices.Contains(i.Fields, "."+path.String())
	return fitsGroup && fitsName && (i.ByManager || fitsField)
}

// Fault says where the error of a condition lies.
type Fault int

// The faults.
const (
	// OnlyWarning is a condition that is no error.
	OnlyWarning Fault = iota
	InSpec
	InSync
	Elsewhere
)

// Condition is a warning or an error about a delivery as a whole.
type Condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`

	Fault  Fault          `json:"-"`
	Reason refusal.Reason `json:"-"`
}

// Resource is one object that a reconciler manages.
type Resource struct {
	object.Ref
	Sync    string `json:"sync,omitempty"`
	Health  string `json:"health,omitempty"`
	Message string `json:"message,omitempty"`
	Hook    bool   `json:"hook,omitempty"`
	// Live and Wanted are the two sides of the reconciler's diff, if they differ.
	Live   *object.Object `json:"-"`
	Wanted *object.Object `json:"-"`
}

// IsUnhealthy reports whether the resource has a health state other than Healthy.
func (r Resource) IsUnhealthy() bool { return r.Health != "" && r.Health != Healthy }

// TreeNode is a managed object, or one that such an object owns.
type TreeNode struct {
	object.Ref
	Health  string       `json:"health,omitempty"`
	Parents []object.Ref `json:"parents,omitempty"`
}
