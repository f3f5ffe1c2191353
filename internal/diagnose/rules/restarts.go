package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	Check:    restarts,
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
	if v.BeforeSoak == nil {
		return nil
	}

	before := map[snapshot.Container]int32{}
	for _, o := range v.BeforeSoak.List("", "Pod") {
		for _, status := range snapshot.Statuses(object.As[corev1.Pod](o)) {
			before[snapshot.Container{Pod: o.GetUID(), Name: status.Name}] = status.RestartCount
		}
	}

	return slices.DeleteFunc(v.deliveredContainers(), func(c liveContainer) bool {
		return !v.BeforeSoak.Has(c.template.Owner.Key()) || c.status.RestartCount <= before[c.id()]
	})
}

// Restarted has a finding for each container that has restarted since the watch for that began. One that has done so
// often enough needs no more patience.
func Restarted(v View) (found []Finding) {
	for _, c := range v.restartedContainers() {
		found = append(found, c.restarted())
	}
	return found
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
	return slices.ContainsFunc(v.Checks, func(check delivery.Check) bool { return check.Name == delivery.Soak })
}

// A container that is killed again and again may be ready in between. Its finding must not depend on the moment.
func killsAfterReadiness(v View) (found []Finding) {
	for _, c := range v.restartedContainers() {
		if c.isKilledByProbe() && !v.hasSoaked() {
			found = append(found, ProbeFails.In(v.Record, c.killedByProbe()))
		}
	}
	return found
}

func restarts(v View) (found []Finding) {
	for _, c := range v.restartedContainers() {
		if !c.isKilledByProbe() || v.hasSoaked() {
			found = append(found, c.restarted())
		}
	}
	return found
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
