// Package existing runs legs on a real cluster, one at a time, and leaves the cluster as it was. A Lease keeps other
// runs away. Installers reach the cluster only through a proxy, which records what they create in an inventory and
// lets them change nothing else. The package does not know which installer a leg uses.
package existing

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/cluster/read"
)

// Cluster is a real cluster whose Lease this process holds.
type Cluster struct {
	*read.Cluster
	// Throwaway is true if nobody else uses it. Then all that appears on it is ours, it is cleaned only when it is
	// needed again, and the facts' cloud is simulated.
	Throwaway bool
	// used is the session whose objects are still on a throwaway cluster.
	used *Session

	typed  kubernetes.Interface
	client dynamic.Interface
	lease  *lease
	cache  *read.Cache
	// life is cancelled, with the cause, when the Lease is lost or released.
	life context.Context
	end  context.CancelCauseFunc
	say  func(string)
}

// Take acquires the cluster's Lease, and waits at most patience for another run to release it. It calls say to tell
// the user about steps that take time.
func Take(ctx context.Context, from read.Context, patience time.Duration, say func(string)) (*Cluster, error) {
	connected, err := from.Connect(ctx)
	if err != nil {
		return nil, err
	}

	c := &Cluster{
		Cluster: connected,
		say:     say,
		typed:   kubernetes.NewForConfigOrDie(connected.Config),
		client:  dynamic.NewForConfigOrDie(connected.Config),
	}
	if err := c.checkAccess(ctx); err != nil {
		return nil, err
	}

	c.lease, err = acquire(ctx, c.typed, patience, say)
	if err != nil {
		return nil, fmt.Errorf("the context %s: %w", c.Name, err)
	}

	c.life, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	c.cache = connected.Cache(c.life)
	go func() { c.end(c.lease.keepRenewing(c.life)) }()
	return c, nil
}

// checkAccess requires a cluster administrator. Otherwise a refusal that is due to the user's permissions would be
// blamed on the chart.
func (c *Cluster) checkAccess(ctx context.Context) error {
	everything := &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}
	request := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: everything},
	}

	review, err := c.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("the context %s: %w. Check that you are logged in", c.Name, err)
	}
	if !review.Status.Allowed {
		return fmt.Errorf("the identity of the context %s is no cluster administrator. "+
			"Argo CD and the clean-up read every kind, so choose a context that is", c.Name)
	}
	return nil
}

// Close releases the Lease. Objects that could not be removed stay in its inventory, for the next run.
func (c *Cluster) Close() error {
	c.end(nil)

	ctx, cancel := context.WithTimeout(context.Background(), leaseDuration)
	defer cancel()

	if err := c.lease.release(ctx); err != nil {
		return fmt.Errorf("cannot give up the Lease %s in the context %s: %w. The next run takes it over",
			leaseKey, c.Name, err)
	}
	return nil
}
