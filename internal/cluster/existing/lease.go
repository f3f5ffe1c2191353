package existing

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const (
	leaseName     = "rehearse"
	leaseKey      = metav1.NamespaceDefault + "/" + leaseName
	leaseDuration = 15 * time.Second
	renewInterval = leaseDuration / 5
)

// lease is the right to use a cluster. The inventory is stored in the Lease itself. So a run that has lost the Lease
// can create nothing more, and a run that takes it over knows what to remove.
type lease struct {
	client coordination.LeaseInterface
	holder string

	mu        sync.Mutex
	held      *coordinationv1.Lease
	inventory inventory
}

var errLost = errors.New("another run has taken the Lease " + leaseKey + ", or someone has deleted it. Run again")

// acquire takes a Lease that is free, or that has not been renewed for its duration by our own clock.
func acquire(
	ctx context.Context, client kubernetes.Interface, patience time.Duration, say func(string),
) (*lease, error) {
	host, _ := os.Hostname()
	l := &lease{
		client: client.CoordinationV1().Leases(metav1.NamespaceDefault),
		holder: fmt.Sprintf("%s-%d-%s", host, os.Getpid(), rand.Text()[:6]),
	}

	seenVersion := ""
	unchangedSince := time.Now()
	deadline := time.Now().Add(max(patience, leaseDuration+renewInterval))

	for ; ctx.Err() == nil; time.Sleep(renewInterval / 6) {
		current, err := l.getOrCreate(ctx)
		if apierrors.IsAlreadyExists(err) {
			continue // another run has just created it
		}
		if err != nil {
			return nil, err
		}

		if _, ours := current.Annotations[inventoryAnnotation]; !ours {
			return nil, fmt.Errorf("the Lease %s is not rehearse's. Use another cluster, or delete it", leaseKey)
		}

		holder := current.Spec.HolderIdentity
		if holder != nil && seenVersion == "" {
			say(fmt.Sprintf("Waiting for %s, which holds the Lease %s.", *holder, leaseKey))
		}

		if current.ResourceVersion != seenVersion {
			seenVersion = current.ResourceVersion
			unchangedSince = time.Now()
		}

		if holder == nil || time.Since(unchangedSince) > leaseDuration {
			if err := l.takeOver(ctx, current); !errors.Is(err, errLost) {
				return l, err
			}
		} else if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s still holds the Lease %s. Wait until that run has ended, or raise --timeout",
				*holder, leaseKey)
		}
	}

	return nil, context.Cause(ctx)
}

// getOrCreate reads the Lease, and creates it without a holder if there is none.
func (l *lease) getOrCreate(ctx context.Context) (*coordinationv1.Lease, error) {
	current, err := l.client.Get(ctx, leaseName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return current, err
	}

	meta := metav1.ObjectMeta{Name: leaseName, Annotations: map[string]string{inventoryAnnotation: ""}}
	return l.client.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
}

// takeOver makes this run the holder, and inherits the inventory. It returns errLost if another run was faster.
func (l *lease) takeOver(ctx context.Context, current *coordinationv1.Lease) (err error) {
	l.inventory, err = decodeInventory(current.Annotations[inventoryAnnotation])
	if err != nil {
		return fmt.Errorf("the Lease %s is damaged (%w). Remove what the last run left by hand, and delete the Lease",
			leaseKey, err)
	}
	if len(l.inventory.Entries) > 0 && l.inventory.Until.IsZero() {
		l.inventory.Until = lastWrite(current)
	}

	l.held = current
	current.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &l.holder,
		LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
		AcquireTime:          new(metav1.NowMicro()),
	}
	return l.write(ctx, func(*inventory) {})
}

// lastWrite is when the Lease was last written. It uses the API server's clock, as creation timestamps do.
func lastWrite(current *coordinationv1.Lease) time.Time {
	last := current.CreationTimestamp.Time
	for _, fields := range current.ManagedFields {
		if fields.Time != nil && fields.Time.After(last) {
			last = fields.Time.Time
		}
	}
	return last
}

// edit changes the inventory in memory. The next write stores that.
func (l *lease) edit(change func(*inventory)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.inventory)
}

func (l *lease) read() inventory {
	l.mu.Lock()
	defer l.mu.Unlock()
	return inventory{Entries: slices.Clone(l.inventory.Entries), Until: l.inventory.Until}
}

// write changes the inventory, and renews the Lease with it.
func (l *lease) write(ctx context.Context, change func(*inventory)) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	change(&l.inventory)

	for {
		next := l.held.DeepCopy()
		next.Spec.RenewTime = new(metav1.NowMicro())
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, inventoryAnnotation, l.inventory.encode())

		stored, err := l.client.Update(ctx, next, metav1.UpdateOptions{})
		if err == nil {
			l.held = stored
			return nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot write the Lease %s: %w", leaseKey, err)
		}

		// An earlier write of ours may have arrived although its answer did not.
		current, err := l.client.Get(ctx, leaseName, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}

		stillOurs := err == nil && current.Spec.HolderIdentity != nil && *current.Spec.HolderIdentity == l.holder
		if !stillOurs {
			return errLost
		}

		l.held.ResourceVersion = current.ResourceVersion
	}
}

// keepRenewing renews the Lease until ctx ends or the Lease is lost.
func (l *lease) keepRenewing(ctx context.Context) error {
	tick := time.Tick(renewInterval)

	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			if err := l.write(ctx, func(*inventory) {}); errors.Is(err, errLost) {
				return err
			}
		}
	}
}

// release deletes the Lease. If the inventory still has entries, it only clears the holder, so that the next run
// finds them.
func (l *lease) release(ctx context.Context) error {
	left := len(l.read().Entries) > 0
	err := l.write(ctx, func(*inventory) {
		if left {
			l.held.Spec.HolderIdentity = nil
		}
	})

	if errors.Is(err, errLost) {
		return nil
	}
	if err != nil || left {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client.Delete(ctx, leaseName, *metav1.NewRVDeletionPrecondition(l.held.ResourceVersion))
}
