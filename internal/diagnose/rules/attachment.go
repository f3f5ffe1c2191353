package rules

import (
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Claims that only one node can use, and that two pods need at once. Where the scheduler happened to put the pods here
// says nothing of where it will elsewhere, so these rules ask whether they may be apart, or must be.

var SharedClaim = define(Rule{
	ID:       "shared-claim",
	Severity: finding.Watch,
	Topic:    unhealthy,
	Meaning: "Several pods, of one workload or of two, mount one claim that only one node, or one pod, can use at a " +
		"time. Those on other nodes never start. It is `blocked` if the pods must be apart.",
	Remedy: "Use a StatefulSet with a claim template, a ReadWriteMany class, or one replica.",
	Check:  eachWorkload(sharedClaims),
})

func sharedClaims(v View, o *object.Object, template *workload.Template) (found []Finding) {
	for _, need := range v.claimsOnAnyNode(template) {
		f := Finding{Cause: need.Object.String(), Object: new(template.Owner), Path: need.Path}

		other := v.otherUser(template, need.Object)
		switch {
		case lastingPods(o) > 1:
			f.Message = fmt.Sprintf("The pods of %s all mount %s, which is ReadWriteOnce. "+
				"Any that lands on another node than the first never starts.", template.Owner, need.Object)

		case other != nil && !workload.HasSizeZero(o):
			f.Message = fmt.Sprintf("%s mounts %s, which is ReadWriteOnce, and so does %s. "+
				"A pod that lands on another node than the first never starts.",
				template.Owner, need.Object, other.Owner)
			f.Fix = "Keep them on one node with a required pod affinity, or use a ReadWriteMany class."

		default:
			continue
		}
		found = append(found, f)
	}
	return found
}

// lastingPods counts the pods that a workload keeps running.
func lastingPods(o *object.Object) int64 {
	return max(object.Int(o, "spec", "replicas"), object.Int(o, "status", "desiredNumberScheduled"))
}

// otherUser finds another workload of the delivery that holds a claim for good, and does not follow other pods.
func (v View) otherUser(template *workload.Template, claim object.Key) *workload.Template {
	for _, o := range v.Delivered() {
		other := v.templateOf(o)
		if other != nil && other.Owner != template.Owner && lastingPods(o) > 0 && needs(other, claim) &&
			!followsPods(other) {
			return other
		}
	}
	return nil
}

func followsPods(template *workload.Template) bool {
	affinity := template.Spec.Affinity
	return affinity != nil && affinity.PodAffinity != nil
}

// claimsOnAnyNode lists a workload's ReadWriteOnce claims, unless something keeps its pods on the node that has them.
func (v View) claimsOnAnyNode(template *workload.Template) []workload.Need {
	claims := template.Claims()
	if len(claims) == 0 || followsPods(template) || v.nodesFor(template) < 2 {
		return nil
	}

	return slices.DeleteFunc(claims, func(need workload.Need) bool {
		claim := typed[corev1.PersistentVolumeClaim](v.Now, need.Object)
		return claim == nil || !workload.AttachesToOneNode(claim) || isForOnePod(claim) || v.isOnOneNode(claim)
	})
}

// nodesFor counts the nodes on which a workload's pods may run.
func (v View) nodesFor(template *workload.Template) (count int) {
	if template.Spec.NodeName != "" {
		return 1
	}

	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec})
	for _, node := range v.nodes() {
		fits, _ := required.Match(node)
		if fits && template.Tolerates(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute) {
			count++
		}
	}
	return count
}

func isForOnePod(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

// isOnOneNode reports whether a claim's volume needs no attaching: the scheduler brings the pods to it, or every node
// reaches it.
func (v View) isOnOneNode(claim *corev1.PersistentVolumeClaim) bool {
	volume := typed[corev1.PersistentVolume](v.Now, object.Core("PersistentVolume", "", claim.Spec.VolumeName))
	if volume == nil {
		return false
	}

	source := volume.Spec.PersistentVolumeSource
	isFolder := source.Local != nil || source.HostPath != nil || source.NFS != nil
	return isFolder || volume.Annotations["pv.kubernetes.io/provisioned-by"] == workload.LocalPath
}

var RolloutHoldsClaim = define(Rule{
	ID:       "rollout-holds-claim",
	Severity: finding.Watch,
	Topic:    dayTwo,
	Meaning: "A rolling update keeps the old pod until the new one is ready, and the new one needs a ReadWriteOnce " +
		"claim that the old one holds. On another node it never starts. It is `blocked` if the pods must be apart, " +
		"and a `note` until a delivery changes the pods.",
	Remedy: "Set strategy.rollingUpdate to maxSurge: 0 and maxUnavailable: 1. " +
		"Server-side apply refuses to change a live Deployment to the type Recreate.",
	Check: eachWorkload(rolloutsWithClaims),
})

func rolloutsWithClaims(v View, o *object.Object, template *workload.Template) (found []Finding) {
	if o.GetKind() != "Deployment" || !keepsEveryOldPod(object.As[appsv1.Deployment](o)) {
		return nil
	}

	var earlier *workload.Template
	if before := v.Before.Get(object.KeyOf(o)); before != nil {
		earlier = v.templateOf(before)
	}

	for _, need := range v.claimsOnAnyNode(template) {
		f := rolloutFinding(template, need, "If it lands on another node, it never starts and the rollout hangs.")

		if earlier == nil || !needs(earlier, need.Object) || !restartsPods(earlier, template) {
			f.Severity = finding.Note
			f.Message += " That will show at the first upgrade."
		}
		found = append(found, f)
	}
	return found
}

func restartsPods(earlier, later *workload.Template) bool {
	return !reflect.DeepEqual(earlier.PodTemplateSpec, later.PodTemplateSpec)
}

func rolloutFinding(template *workload.Template, need workload.Need, outcome string) Finding {
	return Finding{
		Cause:  template.Owner.String(),
		Object: new(template.Owner),
		Path:   object.Fields("spec", "strategy"),
		Message: fmt.Sprintf("A rolling update of %s starts the new pod while the old one holds %s, "+
			"which only one node or pod can use. %s", template.Owner, need.Object, outcome),
	}
}

// keepsEveryOldPod reports whether a Deployment of one replica stops it only once the new one is ready.
func keepsEveryOldPod(deployment *appsv1.Deployment) bool {
	strategy := deployment.Spec.Strategy
	hasOneReplica := deployment.Spec.Replicas == nil || *deployment.Spec.Replicas == 1
	if strategy.Type == appsv1.RecreateDeploymentStrategyType || !hasOneReplica {
		return false
	}
	if strategy.RollingUpdate == nil {
		return true
	}

	// These are the defaults and the roundings of the controller. The API server has checked the values.
	quarter := intstr.FromString("25%")
	rolling := strategy.RollingUpdate
	surge, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(rolling.MaxSurge, quarter), 1, true)
	down, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(rolling.MaxUnavailable, quarter), 1, false)
	return surge > 0 && down == 0
}

// heldClaims explains pods that wait for a claim which a running pod holds, and whose node they cannot share.
func (t *tracer) heldClaims(template *workload.Template, pods []*corev1.Pod) bool {
	for _, need := range template.Claims() {
		claim := typed[corev1.PersistentVolumeClaim](t.Now, need.Object)
		if claim == nil || !workload.AttachesToOneNode(claim) {
			continue
		}

		for _, holder := range t.holdersOf(need.Object) {
			for _, pod := range pods {
				if why := t.whyApart(pod, holder, claim); why != "" {
					t.heldClaim(template, need, why, isOlderRevision(holder, pod, pods))
					return true
				}
			}
		}
	}
	return false
}

func (v View) holdersOf(claim object.Key) (holders []*corev1.Pod) {
	for _, o := range v.Now.List("", "Pod") {
		runs := object.String(o, "status", "phase") == string(corev1.PodRunning) && o.GetDeletionTimestamp() == nil
		if runs && o.GetNamespace() == claim.Namespace && needs(v.templateOf(o), claim) {
			holders = append(holders, object.As[corev1.Pod](o))
		}
	}
	return holders
}

// whyApart is a sentence on why a pending pod cannot have a claim beside its holder, or empty.
func (v View) whyApart(pod, holder *corev1.Pod, claim *corev1.PersistentVolumeClaim) string {
	node := typed[corev1.Node](v.Now, object.Core("Node", "", holder.Spec.NodeName))

	switch {
	case pod.Status.Phase != corev1.PodPending:
		return ""
	case isForOnePod(claim):
		return "The claim is ReadWriteOncePod."
	case node == nil || pod.Spec.NodeName == node.Name:
		return ""
	}

	if obstacle := workload.KeptFrom(pod, holder, node); obstacle != "" {
		return fmt.Sprintf("The two cannot share a node, because of %s.", obstacle)
	}
	if v.lastWarning(pod.UID, "", "FailedAttachVolume") != "" {
		return "The two are on different nodes."
	}
	return ""
}

// isOlderRevision reports whether a pod is among a workload's, and another ReplicaSet's than the new one.
func isOlderRevision(holder, pod *corev1.Pod, ofWorkload []*corev1.Pod) bool {
	isHolder := func(other *corev1.Pod) bool { return other.UID == holder.UID }
	return slices.ContainsFunc(ofWorkload, isHolder) &&
		!reflect.DeepEqual(metav1.GetControllerOf(holder), metav1.GetControllerOf(pod))
}

func (t *tracer) heldClaim(template *workload.Template, need workload.Need, why string, isRollout bool) {
	if !isRollout {
		t.report(SharedClaim, Finding{
			Severity: finding.Blocked,
			Cause:    need.Object.String(),
			Object:   new(template.Owner),
			Path:     need.Path,
			Message: fmt.Sprintf(
				"A pod of %s never starts: another pod holds %s, which only one node or pod can use. %s",
				template.Owner,
				need.Object,
				why,
			),
		})
		return
	}

	f := rolloutFinding(template, need, why+" So the rollout hangs.")
	f.Severity = finding.Blocked

	// The older chart's strategy is not this one's fault.
	if t.Phase == delivery.Rollback {
		f.Severity = finding.Note
		f.Message += " That is the older chart's strategy, which a rollback brings back."
	}
	t.report(RolloutHoldsClaim, f)
}
