package stage

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// barrier keeps deliveries that share a stage in step. Each goes on until it waits. Only when all wait do pods start,
// and the cluster is read once for them all.
type barrier struct {
	stage *Stage

	mu      sync.Mutex
	working int
	next    *round
}

// round is one wait for several records.
type round struct {
	records []*delivery.Record
	// now and err are set before over is closed.
	over chan struct{}
	now  *snapshot.Snapshot
	err  error
}

// Worker is one of several deliveries that run side by side.
type Worker struct {
	Stage *Stage
	Work  func(context.Context) error
}

// Together runs the workers side by side, and returns when all have ended.
func Together(ctx context.Context, workers []Worker) error {
	for _, w := range workers {
		if w.Stage.barrier == nil {
			w.Stage.barrier = &barrier{stage: w.Stage}
			defer func() { w.Stage.barrier = nil }()
		}
		w.Stage.barrier.working++
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, w := range workers {
		group.Go(func() error {
			ctx, unguard := w.Stage.Guard(ctx)
			defer unguard()

			if err := w.Work(ctx); err != nil {
				return err
			}
			w.Stage.barrier.arrive(ctx, nil)
			return nil
		})
	}
	return group.Wait()
}

// AwaitOthers is Await where deliveries run side by side. One that runs alone has nobody to wait for, and gets the
// cluster as its phase found it.
func (s *Stage) AwaitOthers(ctx context.Context, record *delivery.Record) (*snapshot.Snapshot, error) {
	if s.barrier == nil {
		return record.Before, nil
	}
	return s.barrier.await(ctx, record)
}

// arrive counts a worker out: until the next round is over or, without a record, for good. The last to arrive does
// the waiting for all.
func (b *barrier) arrive(ctx context.Context, record *delivery.Record) *round {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.next == nil {
		b.next = &round{over: make(chan struct{})}
	}
	r := b.next

	b.working--
	if record != nil {
		r.records = append(r.records, record)
	}

	if b.working == 0 && len(r.records) > 0 {
		r.now, r.err = b.stage.awaitAll(ctx, r.records...)
		b.next = nil
		b.working = len(r.records)
		close(r.over)
	}
	return r
}

func (b *barrier) await(ctx context.Context, record *delivery.Record) (*snapshot.Snapshot, error) {
	r := b.arrive(ctx, record)

	select {
	case <-r.over:
		return r.now, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
