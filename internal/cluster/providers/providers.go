// Package providers is the list that joins each sort of cluster to its code.
package providers

import (
	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/cluster/existing"
	"github.com/rehearse/rehearse/internal/cluster/kind"
	"github.com/rehearse/rehearse/internal/model/clusters"
)

var constructors = map[clusters.Name]func(cluster.Environment) cluster.Provider{
	clusters.Embedded: embedded.NewProvider,
	clusters.Kind:     kind.NewProvider,
	clusters.Existing: existing.NewProvider,
}

// New returns the provider of a sort of cluster. It starts nothing.
func New(name clusters.Name, environment cluster.Environment) cluster.Provider {
	return constructors[name](environment)
}
