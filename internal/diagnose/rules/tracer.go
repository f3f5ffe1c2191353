package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// tracer follows an object that is refused or unready down to its root causes, and reports each under the rule that
// fits. Its methods return true if they know a cause that holds now and will go on holding. So they trust a
// controller's message only where the message cannot be out of date.
type tracer struct {
	View
	// stalled is true while the installer waits, so that what it has not yet delivered will never come.
	stalled bool
	// visiting holds the objects on the way to the one at hand, to end a cycle.
	visiting map[object.Key]bool
	findings []Finding
}

func newTracer(v View) *tracer { return &tracer{View: v, visiting: map[object.Key]bool{}} }

// traced makes a step of a part of the tracer's work.
func traced(work func(*tracer)) step {
	return func(v View) []Finding {
		t := newTracer(v)
		work(t)
		return t.findings
	}
}

// tracedObjects is traced for work on each delivered object.
func tracedObjects(work func(*tracer, *object.Object)) step {
	return eachObject(func(v View, o *object.Object) []Finding {
		t := newTracer(v)
		work(t, o)
		return t.findings
	})
}

func (t *tracer) report(rule *Rule, found ...Finding) {
	for _, f := range found {
		t.findings = append(t.findings, rule.In(t.Record, f))
	}
}

// adjusted does some work, and adjusts each finding that comes of it.
func (t *tracer) adjusted(work func(), adjust func(*Finding)) {
	from := len(t.findings)
	work()

	for i := from; i < len(t.findings); i++ {
		adjust(&t.findings[i])
	}
}

// Explain lists the causes for which an object is not ready. known is true if it is ready, or has a cause.
func Explain(v View, key object.Key) (causes []Finding, known bool) {
	t := newTracer(v)
	known = t.explain(key)
	return t.findings, known
}

func (t *tracer) readiness() {
	for _, key := range t.Keys(delivery.Ordinary, delivery.HookAsObject) {
		if !t.explain(key) {
			t.noCause(key, t.Now.Unready(key))
		}
	}

	// Of a hook that never ran only the node can be checked: what else it needs depends on when it runs.
	for _, key := range t.Keys(delivery.Hook) {
		if t.Halted() && key.Is("batch", "Job") && !t.Now.Has(key) {
			item, _ := t.Item(key)
			t.report(NoMatchingNode, templateFitsNoNode(t.View, t.templateOf(item.Object))...)
		}
	}
}

// stalls explains each point at which the installer would have waited for ever, by the cluster as it was then.
func stalls(v View) (found []Finding) {
	inOrder := func(a, b object.Key) int { return v.Position(a) - v.Position(b) }

	for _, stall := range v.Stalls {
		t := newTracer(NewView(v.Record, stall.Snapshot, v.Lab))
		t.stalled = true

		for _, key := range slices.SortedFunc(slices.Values(stall.Waiting), inOrder) {
			t.awaited(key)
		}
		found = append(found, t.findings...)
	}
	return found
}

// awaited explains an object for which the installer waits.
func (t *tracer) awaited(key object.Key) {
	if key.IsNamespace() && !t.Brings(key) {
		return // Argo CD lists the one that it has created until the whole wave is healthy
	}

	why := t.Now.Unready(key)
	switch {
	case why == "":
		t.report(Unhealthy, awaitedThoughReady(t.View, key))
	case !t.explain(key) && !t.heldByFinalizer(key):
		t.noCause(key, why)
	}
}

// explain reports why an object is not ready. It also returns true if the object is ready.
func (t *tracer) explain(key object.Key) bool {
	o := t.Now.Get(key)
	switch {
	case o == nil:
		return t.Halted() || key.Name == ""
	case t.Now.Unready(key) == "" || t.Now.Others[key]:
		return true
	case t.visiting[key]:
		return false
	case o.GetDeletionTimestamp() != nil:
		return t.beingDeleted(o)
	case t.Now.AwaitsOperator[key]:
		return t.noOperator(o)
	}

	t.visiting[key] = true
	defer delete(t.visiting, key)

	if template := t.templateOf(o); template != nil {
		return t.pods(o, template)
	}

	switch key.GroupKind().String() {
	case "PersistentVolumeClaim":
		return t.claim(o, object.RefOf(o), nil)
	case "Service":
		return t.noLoadBalancer(o)
	case "Ingress.networking.k8s.io":
		return t.noIngressAddress(o)
	case "HorizontalPodAutoscaler.autoscaling":
		return t.autoscaler(o)
	case "APIService.apiregistration.k8s.io":
		return t.backend(object.RefOf(o), object.Fields("spec", "service"), object.Map(o, "spec", "service"))
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return t.namesTaken(o)
	}
	return false
}

// awaitsPod reports whether a workload of this delivery would do something once it has started, and is held up by a
// cause of its own. Whatever waits for that deed is then no root cause.
func (t *tracer) awaitsPod(would func(workload.Actor) bool) bool {
	for _, item := range t.Items {
		key := item.Key()
		template := t.templateOf(item.Object)
		if template == nil || !item.Delivered() || t.visiting[key] || t.Now.Unready(key) == "" {
			continue
		}

		hadItsTurn := t.Now.Has(key) || t.Refused(key) || (t.Halted() && !t.stalled)
		if hadItsTurn && would(t.ifStarted(template)) && t.explain(key) {
			return true
		}
	}
	return false
}

func (t *tracer) noCause(key object.Key, why string) {
	if t.Cluster.RunsContainers && t.Now.Has(key) {
		t.passOnLastWarning(key)
		return
	}

	t.report(NoCause, Finding{
		Cause:   key.String(),
		Object:  t.ref(key),
		Message: fmt.Sprintf("%s is not ready although the cluster has gone quiet: %s.", key, why),
	})
}
