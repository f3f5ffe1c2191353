package controlplane

import (
	"sync/atomic"
	"testing"
)

func TestGivingUpOnQuietShows(t *testing.T) {
	tracker := newActivityTracker(func() bool { return false }, false)
	if err := tracker.awaitQuiet(t.Context()); err != nil || tracker.snapshot().GaveUp {
		t.Fatalf("an idle process is not quiet: %v", err)
	}

	var done atomic.Bool
	defer done.Store(true)
	go func() {
		for !done.Load() {
			continue
		}
	}()

	tracker.giveUpAfter = 20
	if err := tracker.awaitQuiet(t.Context()); err != nil || !tracker.snapshot().GaveUp {
		t.Errorf("a busy process counts as quiet: %v", err)
	}
}
