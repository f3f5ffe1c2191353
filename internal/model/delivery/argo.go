package delivery

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Argo is what Argo CD said of an Application. It holds neither the Application's values nor any manifest.
type Argo struct {
	Sync      string `json:"sync"`
	Health    string `json:"health"`
	Operation string `json:"operation,omitempty"`
	Message   string `json:"message,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// Failed is true if the sync ended without success.
	Failed     bool            `json:"-"`
	Conditions []ArgoCondition `json:"conditions,omitempty"`
	Resources  []ArgoResource  `json:"resources,omitempty"`
	Tree       []ArgoNode      `json:"-"`
	// SelfHeal and Ignored are from the Application's spec.
	SelfHeal bool         `json:"-"`
	Ignored  []ArgoIgnore `json:"-"`
}

// ArgoIgnore is one entry of an Application's ignoreDifferences. Empty parts of Object match anything but the group.
type ArgoIgnore struct {
	Object object.Key
	// Fields holds JSON pointers and jq paths. ByManager is true if it also ignores what some manager owns.
	Fields    []string
	ByManager bool
}

// Ignores reports whether Argo CD is told to overlook a field. It is false for a leg without Argo CD.
func (a *Argo) Ignores(key object.Key, path object.Path) bool {
	fits := func(pattern, value string) bool { return pattern == "" || pattern == "*" || pattern == value }
	return a != nil && slices.ContainsFunc(a.Ignored, func(ignore ArgoIgnore) bool {
		o := ignore.Object
		return (o.Group == key.Group || o.Group == "*") && fits(o.Kind, key.Kind) && fits(o.Namespace, key.Namespace) &&
			fits(o.Name, key.Name) &&
			(ignore.ByManager || slices.Contains(ignore.Fields, path.Pointer()) || slices.Contains(ignore.Fields, "."+path.String()))
	})
}

// Invalid reports whether Argo CD will not even compare the Application.
func (a *Argo) Invalid() bool {
	return len(a.Resources) == 0 &&
		slices.ContainsFunc(a.Conditions, func(c ArgoCondition) bool { return c.Type == "InvalidSpecError" })
}

// WipesOut is how a condition says that Argo CD declines to prune all that an Application has.
const WipesOut = "auto-sync will wipe out all resources"

// ArgoCondition is a warning or an error on an Application.
type ArgoCondition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// ArgoResource is one object that an Application manages.
type ArgoResource struct {
	object.Ref
	Sync    string `json:"sync,omitempty"`
	Health  string `json:"health,omitempty"`
	Message string `json:"message,omitempty"`
	// Live and Wanted are the two sides of Argo CD's diff, if they differ.
	Live   *object.Object `json:"-"`
	Wanted *object.Object `json:"-"`
}

// ArgoNode is one object of an Application's resource tree.
type ArgoNode struct {
	object.Ref
	Health  string       `json:"health,omitempty"`
	Parents []object.Ref `json:"parents,omitempty"`
}
