package stage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

func (s *Stage) steady(records []*delivery.Record) cluster.Steady {
	return cluster.Steady{
		Records:   records,
		Abandoned: s.abandoned,
		Deadline:  s.deadline,
		Next:      s.Next,
		Await:     func(ctx context.Context) (*snapshot.Snapshot, error) { return s.awaitAll(ctx, records...) },
	}
}

// soak watches until its time is over, or a container has restarted.
func (s *Stage) soak(ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record) error {
	hasFailed := func(record *delivery.Record) bool { return record.Halted() || len(record.Unsteady) > 0 }
	if slices.ContainsFunc(records, hasFailed) {
		s.skip(delivery.Soak, records[0])
		return nil
	}

	start := time.Now()
	_, restarted, err := cluster.Steady{Records: records, Next: s.Next}.WatchRestarts(ctx, now, start.Add(s.due.Soak))
	if err != nil {
		return err
	}

	message := fmt.Sprintf("no container restarted in %s", s.due.Soak)
	if restarted {
		message = "a container restarted"
	}
	s.note(records[0], start, delivery.Check{Name: delivery.Soak, Outcome: outcomeOf(!restarted), Message: message})
	return nil
}
