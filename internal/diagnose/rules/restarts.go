package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var Restarts = define(Rule{
	ID:       "restarts",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning:  "A container restarts after it has been ready: during `--soak`, or else again and again.",
	Remedy:   "Correct what its log names, and check its memory limit and its liveness probe.",
})

// deliveredContainers lists those of all pods under the delivered objects, whichever controller has made the pods.
func (v View) deliveredContainers() (all []liveContainer) {
	for _, key := range v.Keys(delivery.Ordinary) {
		owner := v.Now.Get(key)
		if owner == nil {
			continue
		}

		// A custom resource has no template in which a finding could point at a field.
		template := cmp.Or(v.templateOf(owner), &workload.Template{Owner: object.RefOf(owner)})
		all = append(all, v.liveContainers(template, v.Now.Pods(owner))...)
	}
	return all
}

// restartedContainers lists those that have restarted since the watch for that began.
func (v View) restartedContainers() []liveContainer {
	if v.BeforeSoak == nil && len(v.Unsteady) == 0 {
		return nil
	}

	return slices.DeleteFunc(v.deliveredContainers(), func(c liveContainer) bool { return !c.isUnsteady() })
}

func (c liveContainer) isUnsteady() bool {
	return slices.Contains(c.Unsteady, c.id()) || c.hasRestartedSince(c.BeforeSoak)
}

func (c liveContainer) hasRestartedSince(then *snapshot.Snapshot) bool {
	if then == nil || !then.Has(c.template.Owner.Key()) {
		return false
	}

	for _, pod := range then.Pods(then.Get(c.template.Owner.Key())) {
		for _, status := range snapshot.Statuses(pod) {
			if pod.UID == c.pod.UID && status.Name == c.status.Name {
				return c.status.RestartCount > status.RestartCount
			}
		}
	}
	return c.status.RestartCount > 0
}

// Restart is a container that has restarted since the watch for that began.
type Restart struct {
	snapshot.Container
	Workload object.Key
	// HasLasted is true once it has done so often enough to need no more patience.
	HasLasted bool
}

// Restarted lists them.
func Restarted(v View) (all []Restart) {
	for _, c := range v.restartedContainers() {
		all = append(all, Restart{c.id(), c.template.Owner.Key(), c.restarted().Patience == NoLonger})
	}
	return all
}

func (c liveContainer) restarted() Finding {
	what := "restarted after it had been ready."
	if ended := c.status.LastTerminationState.Terminated; ended != nil {
		what += fmt.Sprintf(" It exited with code %d (%s).", ended.ExitCode, cmp.Or(ended.Reason, "Error"))
	}

	f := c.finding(c.field(), what)
	f.Patience = c.patienceUntil(lastingKills)
	switch {
	case c.isOutOfMemory():
		f.Path = c.outOfMemory().Path
		f.Fix = OutOfMemory.Remedy
	case c.isKilledByProbe():
		killed := c.killedByProbe()
		f.Message += " " + killed.Message
		f.Path = killed.Path
		f.Fix = cmp.Or(killed.Fix, ProbeFails.Remedy)
	default:
		f.Patience = c.patienceUntil(lastingCrashes)
		c.blameEnd(&f)
	}
	return f
}

func (v View) hasSoaked() bool {
	return slices.ContainsFunc(v.Checks, func(check delivery.Check) bool {
		return check.Name == delivery.Soak && check.Outcome != delivery.CheckSkipped
	})
}

// restarts reports each restarted container that no earlier finding blocks.
func restarts(v View) (found []Finding) {
	for _, c := range v.restartedContainers() {
		rule, f := c.causeOfRestarts()
		isKnown := func(earlier Finding) bool { return earlier.Cause == f.Cause && earlier.Severity == finding.Blocked }

		if !slices.ContainsFunc(v.Earlier, isKnown) {
			found = append(found, rule.In(v.Record, f))
		}
	}
	return found
}

// causeOfRestarts names the same rule as for a container that is down. One that ends again and again may be ready in
// between, and its finding must not depend on the moment.
func (c liveContainer) causeOfRestarts() (*Rule, Finding) {
	switch {
	case c.hasSoaked():
		return Restarts, c.restarted()
	case c.isOutOfMemory():
		return OutOfMemory, c.outOfMemory()
	case c.isKilledByProbe():
		return ProbeFails, c.killedByProbe()
	}
	return c.orForbidden(Restarts, c.restarted())
}

// longestBackOff is how long a container must run before its kubelet forgets that it has crashed.
const longestBackOff = 10 * time.Minute

// Relapses finds the containers that are ready in one look at a cluster, but have ended again and again until just now.
func Relapses(record *delivery.Record, now time.Time) (found []Finding) {
	for _, c := range NewView(record, record.After, NoLab{}).deliveredContainers() {
		ended := c.lastEnd()
		wasBrief := ended.FinishedAt.Sub(ended.StartedAt.Time) < longestBackOff
		isRecent := now.Sub(ended.FinishedAt.Time) < longestBackOff

		if c.status.Ready && c.status.RestartCount > 1 && wasBrief && isRecent {
			f := c.restarted()
			f.Message += fmt.Sprintf(" It is ready now, after %d restarts.", c.status.RestartCount)
			f.Severity = finding.Watch
			found = append(found, Restarts.In(record, f))
		}
	}
	return found
}
