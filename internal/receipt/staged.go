package receipt

import (
	"github.com/rehearse/rehearse/internal/model/object"
)

// Staged is the artifact that says what a leg's cluster had before the install, and what was put there beside it.
type Staged struct {
	// SchedulableNodes are those that take any pod. MinimumNodes is how many the facts ask for.
	SchedulableNodes []string `json:"schedulableNodes"`
	MinimumNodes     int      `json:"minimumNodes,omitempty"`
	// These come from the facts.
	Namespaces []string       `json:"namespaces"`
	Secrets    []StagedSecret `json:"secrets"`
	CRDs       []string       `json:"crds"`
	// SeparatedSecrets are the release's own that were kept out of an artifact, and applied apart.
	SeparatedSecrets []object.Ref `json:"separatedSecrets"`
}

// StagedSecret is a Secret of the facts, whose values are made up.
type StagedSecret struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Keys      []string `json:"keys"`
}
