package leg

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// company is the members that work on one stage at once. Each goes on until it waits, and only when all
// wait do pods start and is the cluster read, once for them all.
type company struct {
	stage *Stage

	mu      sync.Mutex
	working int
	next    *meeting
}

type meeting struct {
	records []*delivery.Record
	over    chan struct{}
	now     *snapshot.Snapshot
	err     error
}

// Together has the members work side by side, and returns when all have ended.
func Together(ctx context.Context, members []*Member, work func(*Member, context.Context) error) error {
	for _, m := range members {
		if m.stage.company == nil {
			m.stage.company = &company{stage: m.stage}
			defer func() { m.stage.company = nil }()
		}
		m.stage.company.working++
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, m := range members {
		group.Go(func() error {
			ctx, unguard := m.stage.Guard(ctx)
			defer unguard()
			if err := work(m, ctx); err != nil {
				return fmt.Errorf("the Application %s: %w", m.name, m.stage.Explain(ctx, err))
			}
			m.stage.company.arrive(ctx, nil)
			return nil
		})
	}
	return group.Wait()
}

// arrive counts a member out: until the next meeting is over or, without a record, for good. The last holds the
// meeting.
func (c *company) arrive(ctx context.Context, record *delivery.Record) *meeting {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &meeting{over: make(chan struct{})}
	}

	held := c.next
	c.working--
	if record != nil {
		held.records = append(held.records, record)
	}

	if c.working == 0 && len(held.records) > 0 {
		held.now, held.err = c.stage.settle(ctx, held.records...)
		c.next = nil
		c.working = len(held.records)
		close(held.over)
	}
	return held
}

func (c *company) await(ctx context.Context, record *delivery.Record) (*snapshot.Snapshot, error) {
	held := c.arrive(ctx, record)
	select {
	case <-held.over:
		return held.now, held.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
