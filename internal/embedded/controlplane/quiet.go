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
	idleSamples    = 3
	sampleInterval = 500 * time.Microsecond
	// After so many samples with work but no write, the wait gives up. That takes at least half a minute.
	patientSamples = 60_000
	// hastySamples takes their place once that has happened, and where other clients may read without end.
	hastySamples = 2000
)

// pulse records writes and tells when the control plane has gone quiet.
type pulse struct {
	// writing counts the writes being served.
	writing atomic.Int64
	// busy reports work that waits on a timer, and so shows as no goroutine.
	busy func() bool
	// sampling admits one waiter at a time, as each would see the others run.
	sampling chan struct{}
	// giveUpAfter is a number of samples. It belongs to the waiter that is sampling.
	giveUpAfter int

	mu       sync.Mutex
	activity embedded.Activity
	moved    chan struct{}
}

func newPulse(busy func() bool, live bool) *pulse {
	p := &pulse{busy: busy, sampling: make(chan struct{}, 1), giveUpAfter: patientSamples, moved: make(chan struct{})}
	p.activity.Writes = map[string]int64{}
	if live {
		p.giveUpAfter = hastySamples
	}
	return p
}

func (p *pulse) record(resource schema.GroupResource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if resource.Resource == "events" {
		p.activity.Writes["events"]++
		return
	}

	p.activity.Writes[resource.String()]++
	p.activity.Progress++
	close(p.moved)
	p.moved = make(chan struct{})
}

func (p *pulse) progress() (int64, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity.Progress, p.moved
}

func (p *pulse) snapshot() embedded.Activity {
	p.mu.Lock()
	defer p.mu.Unlock()

	activity := p.activity
	activity.Writes = maps.Clone(activity.Writes)
	return activity
}

// count is the number of writes to some resources.
func (p *pulse) count(resources ...string) (writes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()

	for _, resource := range resources {
		writes += p.activity.Writes[resource]
	}
	return writes
}

func (p *pulse) giveUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.GaveUp = true
	p.giveUpAfter = hastySamples
}

// awaitProgress returns at the first write later than after, or when patience runs out.
func (p *pulse) awaitProgress(ctx context.Context, after int64, patience time.Duration) {
	if progress, moved := p.progress(); progress <= after && patience > 0 {
		select {
		case <-moved:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
}

func (p *pulse) awaitQuiet(ctx context.Context) error {
	select {
	case p.sampling <- struct{}{}:
		defer func() { <-p.sampling }()
	case <-ctx.Done():
		return ctx.Err()
	}

	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
	}
	last, _ := p.progress()
	for idle, readOnly := 0, 0; ctx.Err() == nil; {
		time.Sleep(sampleInterval)
		metrics.Read(samples)
		others := samples[0].Value.Uint64() + samples[1].Value.Uint64() - 1
		progress, _ := p.progress()
		switch {
		case progress != last || p.writing.Load() > 0:
			last = progress
			idle = 0
			readOnly = 0
		case others > 0:
			idle = 0
			readOnly = readOnly + 1
		default:
			idle++
		}

		switch {
		case idle < idleSamples && readOnly < p.giveUpAfter:
		case p.busy():
			idle = 0
			readOnly = 0
			p.awaitProgress(ctx, last, 20*time.Millisecond)
		case idle < idleSamples:
			p.giveUp()
			return nil
		default:
			return nil
		}
	}

	return ctx.Err()
}
