package providers

import (
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/model/clusters"
)

func TestEveryClusterHasAProvider(t *testing.T) {
	for _, name := range clusters.All() {
		if constructors[name] == nil {
			t.Errorf("--cluster %s has no provider", name)
		}
	}

	for name := range constructors {
		if !slices.Contains(clusters.All(), name) {
			t.Errorf("%s has a provider, and package clusters does not declare it", name)
		}
	}
}
