package leg

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// beforeExec is how long running pods get to become ready without the user's command.
const beforeExec = 2 * diagnose.Briefly

// settleReal returns a real cluster once all that was delivered is ready, or has a cause that has held.
func (s *Stage) settleReal(ctx context.Context, records []*delivery.Record) (*snapshot.Snapshot, error) {
	since := map[diagnose.Wait]time.Time{}
	for wait := (embedded.Wait{}); ; wait = (embedded.Wait{Patience: time.Second, After: s.observer.Progress()}) {
		now, err := s.observer.Take(ctx, wait)
		if err != nil {
			return nil, err
		}

		waits := deletions(now)
		for _, record := range records {
			waits = append(waits, diagnose.Waits(record, now)...)
		}

		waits = slices.DeleteFunc(waits, func(w diagnose.Wait) bool { return s.abandoned[w.Object] })
		if len(waits) == 0 {
			return now, nil
		}

		over, shortest := held(waits, since)
		over = over || time.Now().After(s.deadline)
		if over || (shortest > beforeExec && !anyPodIs(now, corev1.PodPending)) {
			if ran, err := s.execIfStuck(ctx, now, records); err != nil {
				return nil, err
			} else if ran {
				clear(since)
				continue
			}
		}

		if over {
			for _, w := range waits {
				s.abandoned[w.Object] = true
			}
			s.deadline = time.Now().Add(s.timeout) // a later hook is not to blame
			return now, nil
		}
	}
}

// held notes when each cause was first seen. The wait is over once all have held, or a while after one that blocks
// has: what is still unready by then most likely waits for that.
func held(waits []diagnose.Wait, since map[diagnose.Wait]time.Time) (over bool, shortest time.Duration) {
	for w := range since {
		if !slices.Contains(waits, w) {
			delete(since, w)
		}
	}

	all := true
	decided := false
	shortest = diagnose.Endlessly
	for _, w := range waits {
		if since[w].IsZero() {
			since[w] = time.Now()
		}
		age := time.Since(since[w])
		all = all && age >= w.Patience
		decided = decided || (w.Blocks && age >= w.Patience+diagnose.AWhile)
		shortest = min(shortest, age)
	}
	return all || decided, shortest
}

// deletions are those of our objects. Argo CD lets go of its hooks only in its next turn.
func deletions(now *snapshot.Snapshot) (waits []diagnose.Wait) {
	for _, key := range now.Deleting() {
		if !now.Others[key] && !mounted(now, key) &&
			!slices.ContainsFunc(
				now.Get(key).GetFinalizers(),
				func(name string) bool { return strings.Contains(name, "argocd.argoproj.io") },
			) {
			waits = append(waits, diagnose.Wait{Object: key, Patience: diagnose.AWhile})
		}
	}
	return waits
}

// anyPodIs reports whether one of our pods is in a phase. One is pending while its kubelet pulls an image or runs init
// containers.
func anyPodIs(now *snapshot.Snapshot, phase corev1.PodPhase) bool {
	return slices.ContainsFunc(now.List("", "Pod"), func(pod *object.Object) bool {
		return !now.Others[object.KeyOf(pod)] && object.String(pod, "status", "phase") == string(phase)
	})
}
