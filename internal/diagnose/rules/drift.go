package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Fields that the chart sets and the cluster takes back.

var (
	replicas  = object.Fields("spec", "replicas")
	roleRules = object.Fields("rules")
)

// isScaled reports whether a field is the count of replicas that an autoscaler sets.
func (v View) isScaled(key object.Key, path object.Path) bool {
	return path.Overlaps(replicas) && v.autoscalerOf(key) != nil
}

// isAggregated reports whether a field is among a ClusterRole's rules that the control plane sets.
func (v View) isAggregated(key object.Key, path object.Path) bool {
	item, rendered := v.Item(key)
	return path.Under("rules") && rendered && object.Has(item.Object, "aggregationRule")
}

// driftOf lists the fields in which the reconciler finds an object OutOfSync after its sync.
func (v View) driftOf(resource delivery.Resource) []compare.Change {
	if resource.Sync != delivery.OutOfSync || resource.Live == nil || resource.Wanted == nil {
		return nil
	}

	drift, known := v.cache.drifts[resource.Key()]
	if known {
		return drift
	}

	drift, _ = compare.Meaningful(resource.Live, resource.Wanted, resource.Wanted)
	if len(drift) == 0 {
		drift = compare.Diff(resource.Live, resource.Wanted) // Argo CD minds what we would overlook
	}
	v.cache.drifts[resource.Key()] = drift
	return drift
}

func (v View) driftsIn(resource delivery.Resource, is func(object.Key, object.Path) bool) bool {
	return slices.ContainsFunc(v.driftOf(resource), func(c compare.Change) bool { return is(resource.Key(), c.Path) })
}

var AutoscalerOwnsReplicas = define(Rule{
	ID:       "autoscaler-owns-replicas",
	Severity: finding.Watch,
	Topic:    drift,
	Meaning: "A workload sets `spec.replicas` although an autoscaler manages it. Once that scales, Helm and " +
		"kubectl meet a conflict, which is `blocked`, and Argo CD scales it back again and again.",
	Remedy: "Leave `replicas` out when autoscaling is on.",
	Check:  eachObject(replicasBesideAutoscaler),
})

func replicasBesideAutoscaler(v View, o *object.Object) []Finding {
	key := object.KeyOf(o)
	if v.autoscalerOf(key) == nil {
		return nil
	}

	item, _ := v.Item(key)
	setsReplicas := replicas.Get(item.Object.Object) != nil && !v.Reconciler.Ignores(key, replicas)

	resource, managed := v.managed(key)
	if setsReplicas || (managed && !v.Halted() && v.driftsIn(resource, v.isScaled)) {
		return []Finding{autoscalerOwns(v, item.Ref())}
	}
	return nil
}

func autoscalerOwns(v View, ref object.Ref) Finding {
	return Finding{
		Cause:  ref.String(),
		Object: &ref,
		Path:   replicas,
		Message: fmt.Sprintf("%s sets spec.replicas although %s scales it. "+
			"Once it has, Helm and kubectl meet a conflict and Argo CD scales it back.",
			ref, object.RefOf(v.autoscalerOf(ref.Key()))),
		Paste: ignoring(ref.Key(), replicas),
	}
}

var AggregatedRules = define(Rule{
	ID:       "aggregated-rules",
	Severity: finding.Watch,
	Topic:    drift,
	Meaning: "A ClusterRole with an `aggregationRule` also sets `rules`, which the control plane overwrites. It is " +
		"`blocked` where the next delivery meets a conflict.",
	Remedy: "Leave `rules` out.",
	Check:  each(resourcesAfterSync, rulesBesideAggregation),
})

func rulesBesideAggregation(v View, resource delivery.Resource) []Finding {
	if !v.driftsIn(resource, v.isAggregated) {
		return nil
	}
	return []Finding{controlPlaneOwnsRules(resource.Ref)}
}

func controlPlaneOwnsRules(ref object.Ref) Finding {
	return Finding{
		Cause:  ref.String(),
		Object: &ref,
		Path:   roleRules,
		Message: fmt.Sprintf("%s has an aggregationRule and also sets rules, which the control plane overwrites. "+
			"Each later delivery contends for them.", ref),
		Paste: ignoring(ref.Key(), roleRules),
	}
}

var NeverInSync = define(Rule{
	ID:       "never-in-sync",
	Severity: finding.Watch,
	Topic:    drift,
	Meaning: "Argo CD stays OutOfSync right after a sync, because the server fills in, rewrites or drops a field. " +
		"Self-heal then syncs without end.",
	Remedy: "Write the field as the server stores it, or ignore the difference.",
	Check:  each(resourcesAfterSync, neverInSync),
})

func neverInSync(v View, resource delivery.Resource) []Finding {
	key := resource.Key()
	isAnotherRules := func(c compare.Change) bool {
		return v.isScaled(key, c.Path) || v.isAggregated(key, c.Path) ||
			len(v.Lab.Generated(v.Conditions, key, c.Path)) > 0
	}

	changes := slices.DeleteFunc(slices.Clone(v.driftOf(resource)), isAnotherRules)
	if len(changes) == 0 {
		return nil
	}

	c := changes[0]
	paths := compare.Paths(changes)
	return []Finding{{
		Cause:  key.String(),
		Object: &resource.Ref,
		Path:   c.Path,
		Paths:  paths,
		Message: fmt.Sprintf(
			"%s is OutOfSync right after a sync: the chart asks for %s in %s, and the cluster stores %s.%s",
			key, show(key, c.Path, c.B), c.Path, show(key, c.Path, c.A), alsoIn(paths)),
		Paste: ignoring(key, paths...),
	}}
}

var JobReruns = define(Rule{
	ID:       "job-reruns",
	Severity: finding.Watch,
	Topic:    drift,
	Meaning: "A Job that is no hook has `ttlSecondsAfterFinished`. Each time it is removed, Argo CD's self-heal " +
		"runs it again.",
	Remedy: "Make the Job a hook, or drop its TTL.",
	Check:  eachObject(jobWithTTL),
})

func jobWithTTL(v View, o *object.Object) []Finding {
	key := object.KeyOf(o)
	item, _ := v.Item(key)

	heals := v.Reconciler != nil && v.Reconciler.SelfHeal
	expires := key.Is("batch", "Job") && object.Has(o, "spec", "ttlSecondsAfterFinished")
	if !heals || !expires || item.Role != delivery.Ordinary {
		return nil
	}

	return []Finding{{
		Cause:  key.String(),
		Object: new(item.Ref()),
		Path:   object.Fields("spec", "ttlSecondsAfterFinished"),
		Message: fmt.Sprintf("%s is removed by its TTL once it has finished. "+
			"%s then finds it missing and runs it again, without end.", item.Ref(), v.Leg.Installer()),
	}}
}
