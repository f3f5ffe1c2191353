package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose/images"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// ClusterSort says where a run plays.
type ClusterSort string

// The sorts. Embedded is the default.
const (
	Embedded ClusterSort = receipt.Embedded
	Kind     ClusterSort = "kind"
	Existing ClusterSort = "existing"
)

// Target is the cluster that is rehearsed against, and what is checked there.
type Target struct {
	// Facts are files and built-in sets, each laid over the last.
	Facts []string
	// KubeVersion is as the user wrote it.
	KubeVersion string
	Cluster     ClusterSort
	// Context names the cluster that is Existing.
	Context read.Context
	// CheckImages asks the registries that it would pull from.
	CheckImages bool
	Checks      leg.Checks
	// Timeout bounds the whole run on the embedded cluster, and each phase on a real one.
	Timeout time.Duration
}

// IsReal reports whether containers run on the cluster.
func (t Target) IsReal() bool { return t.Cluster == Kind || t.Cluster == Existing }

// Sort is the cluster as a receipt names it.
func (t Target) Sort() string { return string(cmp.Or(t.Cluster, Embedded)) }

// IsRepeatable reports whether the inputs that a receipt records are all that decides a result.
func (t Target) IsRepeatable() bool { return !t.IsReal() && !t.CheckImages && t.Checks.Exec == "" }

// Limit ends the context of a run that plays a number of phases, with ErrTimedOut. On a real cluster each wait ends
// by itself at the time-out, so this only stops what would hang otherwise.
func (t Target) Limit(ctx context.Context, phases int) (context.Context, context.CancelFunc) {
	if t.IsReal() {
		return context.WithTimeoutCause(
			ctx,
			time.Duration(phases+1)*(3*t.Timeout+t.Checks.Soak+5*time.Minute),
			ErrTimedOut,
		)
	}

	// The user's command has a time-out of its own, so the clock stands while that runs.
	ctx, cancel := context.WithCancelCause(ctx)
	end := time.Now().Add(t.Timeout - leg.TimeInCommands())
	go func() {
		for left := t.Timeout; left > 0; left = time.Until(end.Add(leg.TimeInCommands())) {
			select {
			case <-time.After(left):
			case <-ctx.Done():
				return
			}
		}
		cancel(ErrTimedOut)
	}()
	return ctx, func() { cancel(nil) }
}

// Images are the findings about the deliveries' images, if those are to be checked.
func (t Target) Images(ctx context.Context, plainHTTP bool, records ...*delivery.Record) []finding.Finding {
	if !t.CheckImages {
		return nil
	}
	return images.Check(ctx, oci.Access{HelmLogins: chart.Logins(), PlainHTTP: plainHTTP}, records)
}

// Gaps is what no run on the target covers, and the checks that were skipped.
func (t Target) Gaps(checks []delivery.Check) (gaps []string) {
	switch t.Cluster {
	case Kind:
		gaps = []string{"the facts' ingress classes, load balancer, metrics and node sizes do not apply on kind"}
	case Existing:
		gaps = []string{"the facts' nodes, classes, load balancer and metrics do not apply: the cluster has its own"}
	default:
		gaps = []string{
			"no container ran: image pulls, crashes, probes and memory limits are not covered",
			"the kubelet, the volume provisioner, the load balancer, the ingress controller and metrics were simulated",
			"no webhook or operator ran: what they would change, refuse or create is not covered, beyond the assumptions",
			"no traffic flowed: network policies, DNS and Helm's tests are not covered",
		}
	}

	if t.IsReal() && !t.Checks.HelmTest {
		gaps = append(gaps, "Helm's tests were not run")
	}
	if t.IsReal() && t.Checks.Soak == 0 {
		gaps = append(gaps, "nothing was watched once it was ready")
	}

	for _, check := range checks {
		if gap := "--" + string(
			check.Name,
		) + " was skipped where " + check.Message; check.Outcome == delivery.CheckSkipped &&
			!slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}

	return gaps
}
