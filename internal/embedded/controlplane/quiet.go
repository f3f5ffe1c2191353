package controlplane

import (
	"context"
	"maps"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
)

// The whole control plane is this one process, and its parts talk through memory. So it has nothing left
// to do exactly when no goroutine can run, and that holds however busy the machine is.
const (
	// idleSamples is how many samples in a row must find no other goroutine that can run.
	idleSamples    = 3
	sampleInterval = 500 * time.Microsecond
	// longSampleLimit is how many samples may show work but no write before the wait gives up. That takes at least
	// half a minute.
	longSampleLimit = 60_000
	// shortSampleLimit applies once a wait has given up, and on a live cluster, where other clients may read
	// without end.
	shortSampleLimit = 2000
)

// activityTracker records writes and tells when the control plane has gone quiet.
type activityTracker struct {
	// writing counts the writes being served.
	writing atomic.Int64
	// busy reports work that waits on a timer, and so does not show as a runnable goroutine.
	busy func() bool
	// sampling admits one waiter at a time, as each would see the others run.
	sampling chan struct{}
	// giveUpAfter is a number of samples. It belongs to the waiter that is sampling.
	giveUpAfter int

	mu       sync.Mutex
	activity embedded.Activity
	// progressed is closed and replaced each time activity.Progress rises.
	progressed chan struct{}
}

func newActivityTracker(busy func() bool, live bool) *activityTracker {
	t := &activityTracker{
		busy:        busy,
		sampling:    make(chan struct{}, 1),
		giveUpAfter: longSampleLimit,
		progressed:  make(chan struct{}),
	}
	t.activity.Writes = map[string]int64{}
	if live {
		t.giveUpAfter = shortSampleLimit
	}
	return t
}

func (t *activityTracker) record(resource schema.GroupResource) {
	t.mu.Lock()
	defer t.mu.Unlock()

	// Events are no progress, because a stuck controller keeps sending them.
	if resource.Resource == "events" {
		t.activity.Writes["events"]++
		return
	}

	t.activity.Writes[resource.String()]++
	t.activity.Progress++
	close(t.progressed)
	t.progressed = make(chan struct{})
}

// progress returns the count of writes other than events, and a channel that is closed at the next one.
func (t *activityTracker) progress() (int64, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.activity.Progress, t.progressed
}

func (t *activityTracker) snapshot() embedded.Activity {
	t.mu.Lock()
	defer t.mu.Unlock()

	activity := t.activity
	activity.Writes = maps.Clone(activity.Writes)
	return activity
}

// count returns the number of writes to the given resources.
func (t *activityTracker) count(resources ...string) (writes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()

	for _, resource := range resources {
		writes += t.activity.Writes[resource]
	}
	return writes
}

func (t *activityTracker) giveUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.activity.GaveUp = true
	t.giveUpAfter = shortSampleLimit
}

// awaitProgress returns at the first write later than after, or when patience runs out.
func (t *activityTracker) awaitProgress(ctx context.Context, after int64, patience time.Duration) {
	progress, progressed := t.progress()
	if progress > after || patience <= 0 {
		return
	}

	select {
	case <-progressed:
	case <-time.After(patience):
	case <-ctx.Done():
	}
}

// awaitQuiet returns once the control plane has nothing left to do. If the control plane keeps working without
// writing, it gives up, which shows in the activity and is not an error.
func (t *activityTracker) awaitQuiet(ctx context.Context) error {
	select {
	case t.sampling <- struct{}{}:
		defer func() { <-t.sampling }()
	case <-ctx.Done():
		return ctx.Err()
	}

	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
	}
	last, _ := t.progress()
	idle := 0     // samples in a row in which no other goroutine could run
	readOnly := 0 // samples since the last write in which another goroutine could run

	for ctx.Err() == nil {
		time.Sleep(sampleInterval)
		metrics.Read(samples)
		others := samples[0].Value.Uint64() + samples[1].Value.Uint64() - 1 // without this goroutine
		progress, _ := t.progress()

		switch {
		case progress != last || t.writing.Load() > 0:
			last = progress
			idle = 0
			readOnly = 0
		case others > 0:
			idle = 0
			readOnly++
		default:
			idle++
		}

		looksQuiet := idle >= idleSamples
		if !looksQuiet && readOnly < t.giveUpAfter {
			continue
		}

		if t.busy() {
			idle = 0
			readOnly = 0
			t.awaitProgress(ctx, last, 20*time.Millisecond)
			continue
		}

		if !looksQuiet {
			t.giveUp()
		}
		return nil
	}

	return ctx.Err()
}
