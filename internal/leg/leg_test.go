package leg

import (
	"testing"

	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestEveryLegHasAnInstaller(t *testing.T) {
	for _, leg := range legs.All() {
		if installers[leg] == nil {
			t.Errorf("the %s leg has no installer", leg)
		}
	}

	for leg := range installers {
		if !leg.IsKnown() {
			t.Errorf("%s has an installer, and package legs does not declare it", leg)
		}
	}
}
