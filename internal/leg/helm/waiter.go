package helm

import (
	"cmp"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// The client is Helm's waiter too. It has the stage do the waiting, and records what Helm would wait for in vain.

// watcherTimeout is for Helm's own status watcher, which is asked only about objects that are ready.
const watcherTimeout = time.Minute

func (c *client) GetWaiter(strategy kube.WaitStrategy) (kube.Waiter, error) {
	if strategy == kube.HookOnlyStrategy {
		return onlyHooks{c}, nil
	}
	return c, nil
}

// onlyHooks is the waiter without --wait.
type onlyHooks struct{ *client }

func (onlyHooks) Wait(kube.ResourceList, time.Duration) error          { return nil }
func (onlyHooks) WaitWithJobs(kube.ResourceList, time.Duration) error  { return nil }
func (onlyHooks) WaitForDelete(kube.ResourceList, time.Duration) error { return nil }

// Wait is --wait. Once the stage finds all ready, Helm's own status watcher has the last word.
func (c *client) Wait(resources kube.ResourceList, _ time.Duration) error {
	if c.record.Items == nil {
		_, err := c.stage.Kinds(c.ctx) // it is crds/, before anything is rendered
		return c.fail(err)
	}

	if c.waitsAsHelm3 {
		return c.waitAsHelm3(resources)
	}

	now, stalled, err := c.waitFor(resources, func(_ *snapshot.Snapshot, o *object.Object) bool {
		return !isAssumedHealthy(o) && snapshot.HelmWaitsFor(o) != ""
	})
	if err != nil || stalled {
		return err
	}

	watched := resources.Filter(func(info *resource.Info) bool {
		key := refOf(info).Key()
		o := now.Get(key)
		return now.Unready(key) == "" && object.Has(o, "status") && !isAssumedHealthy(o) && !c.record.Refused(key)
	})
	if len(watched) == 0 {
		return nil
	}

	waiter, err := c.real.GetWaiterWithOptions(kube.StatusWatcherStrategy, kube.WithWaitContext(c.ctx))
	if err != nil {
		return c.fail(err)
	}
	return waiter.Wait(watched, watcherTimeout)
}

// waitAsHelm3 asks Helm's older checker, which knows a few built-in kinds and no others.
func (c *client) waitAsHelm3(resources kube.ResourceList) error {
	clientset, err := c.real.Factory.KubernetesClientSet()
	if err != nil {
		return c.fail(err)
	}
	checker := kube.NewReadyChecker(clientset, kube.PausedAsReady(true))

	byKey := map[object.Key]*resource.Info{}
	for _, info := range resources {
		byKey[refOf(info).Key()] = info
	}

	var unasked error
	_, _, err = c.waitFor(resources, func(_ *snapshot.Snapshot, o *object.Object) bool {
		key := object.KeyOf(o)
		if c.record.Refused(key) {
			return false
		}

		ready, err := checker.IsReady(c.ctx, byKey[key])
		unasked = cmp.Or(unasked, err)
		return !ready
	})
	return cmp.Or(err, c.fail(unasked))
}

// WaitWithJobs is --wait --wait-for-jobs.
func (c *client) WaitWithJobs(resources kube.ResourceList, timeout time.Duration) error {
	isJob := func(info *resource.Info) bool { return refOf(info).Key().Is("batch", "Job") }
	others := resources.Filter(func(info *resource.Info) bool { return !isJob(info) })

	if err := c.Wait(others, timeout); err != nil || len(others) == len(resources) {
		return err
	}

	_, _, err := c.waitFor(resources.Filter(isJob), func(_ *snapshot.Snapshot, job *object.Object) bool {
		return !object.ConditionOf(job, "Complete").True()
	})
	return err
}

// WatchUntilReady waits for a hook: Helm waits for a Job or a pod to end, and for nothing else.
func (c *client) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	resources = resources.Filter(func(info *resource.Info) bool {
		return refOf(info).Kind == "Job" || refOf(info).Kind == "Pod"
	})
	if len(resources) == 0 {
		return nil
	}

	_, _, err := c.waitFor(resources, func(now *snapshot.Snapshot, o *object.Object) bool {
		stillRuns := o.GetKind() == "Pod" && object.String(o, "status", "phase") != "Succeeded"
		return stillRuns || now.Unready(object.KeyOf(o)) != ""
	})
	return err
}

func (c *client) WaitForDelete(resources kube.ResourceList, _ time.Duration) error {
	exists := func(info *resource.Info) bool { return !apierrors.IsNotFound(info.Get()) }
	if !slices.ContainsFunc(resources, exists) {
		return nil
	}

	// After an uninstall, what stays is judged as left behind.
	_, _, err := c.waitFor(resources, func(_ *snapshot.Snapshot, o *object.Object) bool {
		return c.record.Phase != delivery.Uninstall && len(o.GetFinalizers()) > 0
	})
	return err
}

// waitFor has the stage wait. It records a stall if Helm would then still wait for some of the resources.
func (c *client) waitFor(
	resources kube.ResourceList, helmWaits func(*snapshot.Snapshot, *object.Object) bool,
) (now *snapshot.Snapshot, stalled bool, err error) {
	if now, err = c.stage.Await(c.ctx, c.record); err != nil {
		return nil, false, c.fail(err)
	}

	var waiting []object.Key
	for _, info := range resources {
		key := refOf(info).Key()
		if now.Has(key) && !now.Others[key] && helmWaits(now, now.Get(key)) {
			waiting = append(waiting, key)
		}
	}

	if len(waiting) > 0 {
		c.record.Stalls = append(c.record.Stalls, delivery.Stall{Waiting: waiting, Snapshot: now})
	}
	return now, len(waiting) > 0, nil
}

func isAssumedHealthy(o *object.Object) bool {
	return object.Has(o, "metadata", "annotations", assume.HealthyMark)
}
