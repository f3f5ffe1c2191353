package controlplane

import (
	"sync/atomic"
	"testing"
)

func TestGivingUpOnQuietShows(t *testing.T) {
	p := newPulse(func() bool { return false }, false)
	if err := p.awaitQuiet(t.Context()); err != nil || p.snapshot().GaveUp {
		t.Fatalf("an idle process is not quiet: %v", err)
	}

	var done atomic.Bool
	defer done.Store(true)
	go func() {
		for !done.Load() {
			continue
		}
	}()

	p.giveUpAfter = 20
	if err := p.awaitQuiet(t.Context()); err != nil || !p.snapshot().GaveUp {
		t.Errorf("a busy process counts as quiet: %v", err)
	}
}
