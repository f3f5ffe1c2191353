package run

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/catalogue"
	"github.com/rehearse/rehearse/internal/cluster/providers"
	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose/images"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Target is the cluster that is rehearsed against, and what is checked there.
type Target struct {
	// Facts are files and built-in sets, each laid over the last.
	Facts []string
	// Live is the layer below those, if --facts-from has read one.
	Live *facts.Live
	// KubeVersion is as the user wrote it. If it is empty, the facts decide.
	KubeVersion string
	Schemas     catalogue.Options
	// Helm renders for the pipeline and for Argo CD.
	Helm chart.Program

	// Cluster may be empty, for the default.
	Cluster clusters.Name
	// Context names a cluster that is shared.
	Context read.Context
	// Containers, if it is set, is the cluster to which a run on the embedded one goes on, to run its containers.
	Containers clusters.Name
	// NodeImages are for a cluster that takes them.
	NodeImages cluster.Images

	// CheckImages asks the registries that it would pull from.
	CheckImages bool
	Checks      stage.Checks
	// Timeout bounds the whole run, or each phase on a cluster where containers run.
	Timeout time.Duration
}

// Described is the target as far as a render may know it.
func (t Target) Described() Target {
	return Target{Facts: t.Facts, Live: t.Live, KubeVersion: t.KubeVersion, Helm: t.Helm}
}

// OnEmbedded is the target on the embedded cluster, without the user's checks. leftOut is true if that is another.
func (t Target) OnEmbedded() (_ Target, leftOut bool) {
	embedded := t.Described()
	embedded.Schemas = t.Schemas
	embedded.CheckImages = t.CheckImages
	embedded.Timeout = t.Timeout
	return embedded, t.ForContainers().Traits().RunsContainers || t.Checks != stage.Checks{}
}

// ClusterName is the sort of cluster, as a receipt names it.
func (t Target) ClusterName() clusters.Name { return cmp.Or(t.Cluster, clusters.Default) }

// Traits says what the cluster is like.
func (t Target) Traits() clusters.Traits { return t.ClusterName().Traits() }

// ForContainers is where a run ends: for one with Containers the cluster on which they run, and else the target itself.
func (t Target) ForContainers() Target {
	t.Cluster = cmp.Or(t.Containers, t.Cluster)
	t.Containers = ""
	return t
}

// OwnChecks are those that run on the target's own cluster. With Containers they run with the containers instead.
func (t Target) OwnChecks() stage.Checks {
	if t.Containers != "" {
		return stage.Checks{}
	}
	return t.Checks
}

// HasOwnVersion reports whether --kube-version has no say.
func (t Target) HasOwnVersion() bool {
	return t.ForContainers().Traits().Shared || t.NodeImages.Node != ""
}

// version is the Kubernetes version that the cluster has or will have. With Containers, both clusters have it.
func (t Target) version(ctx context.Context, asked string) (string, error) {
	environment := cluster.Environment{Context: t.Context, Images: t.NodeImages}
	version, err := providers.New(t.ForContainers().ClusterName(), environment).Version(ctx, asked)
	if err != nil || t.Containers == "" {
		return version, err
	}

	if _, err := buildinfo.KubeVersion(version); err != nil {
		return "", fmt.Errorf("--containers: %w, or leave the flag out and use --cluster %s", err, t.Containers)
	}
	return version, nil
}

// IsRepeatable reports whether the inputs that a receipt records are all that decides a result.
func (t Target) IsRepeatable() bool {
	asksOthers := t.CheckImages || t.Live != nil || len(t.Schemas.Locations) > 0
	return !t.ForContainers().Traits().RunsContainers && !asksOthers && t.Checks.Exec == ""
}

// SideBySide is how many legs may play at once. Where containers run, legs take turns. Otherwise four fit any number of
// cores, because each spends much of its time waiting, and memory is the hard limit.
func (t Target) SideBySide() int {
	if t.Traits().RunsContainers {
		return 1
	}

	byCores := max(4, runtime.GOMAXPROCS(0))
	byMemory := int(availableMemory() / memoryPerCluster)
	return max(1, min(byCores, byMemory))
}

// Limit ends the context of a run that plays a number of phases, with ErrTimedOut.
func (t Target) Limit(ctx context.Context, phases int) (context.Context, context.CancelFunc) {
	// Where containers run each wait ends by itself at the time-out, so this only stops what would hang otherwise.
	if t.Traits().RunsContainers {
		perPhase := 3*t.Timeout + t.Checks.Soak + 5*time.Minute
		return context.WithTimeoutCause(ctx, time.Duration(phases+1)*perPhase, ErrTimedOut)
	}

	// The user's command has a time-out of its own, so the clock stands while that runs.
	ctx, cancel := context.WithCancelCause(ctx)
	end := time.Now().Add(t.Timeout - stage.TimeInCommands())

	go func() {
		for left := t.Timeout; left > 0; left = time.Until(end.Add(stage.TimeInCommands())) {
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

// Images are the findings about the deliveries' images, as far as those are loaded or are to be checked.
func (t Target) Images(ctx context.Context, plainHTTP bool, records ...*delivery.Record) (found []finding.Finding) {
	for _, record := range records {
		found = append(found, rules.PulledThoughLoaded(record, t.NodeImages.Load)...)
	}
	if !t.CheckImages {
		return found
	}

	access := oci.Access{HelmLogins: chart.Logins(), PlainHTTP: plainHTTP}
	return append(found, images.Check(ctx, access, records)...)
}

// NotCovered is what no run on the target covers, and the checks that were skipped.
func (t Target) NotCovered(checks []delivery.Check) []string {
	traits := t.Traits()
	gaps := slices.Clone(traits.NotCovered)

	if traits.RunsContainers && !t.Checks.HelmTest {
		gaps = append(gaps, "Helm's tests were not run")
	}
	if traits.RunsContainers && t.Checks.Soak == 0 {
		gaps = append(gaps, "nothing was watched once it was ready")
	}

	for _, check := range checks {
		gap := "--" + string(check.Name) + " was skipped where " + check.Message
		if check.Outcome == delivery.CheckSkipped && !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
