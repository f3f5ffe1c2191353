package rules

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// idleWorkload checks what readiness does not: pods that are yet to come, or that have no node to come to.
func (t *tracer) idleWorkload(o *object.Object) {
	template := t.templateOf(o)
	if template == nil {
		return
	}

	showsOnce := func(when string) {
		t.adjusted(func() { t.podsToCome(o, template) }, func(f *Finding) {
			f.Severity = finding.Watch
			f.Message += " That will show once it is " + when + "."
		})
	}

	switch {
	case o.GetKind() == "CronJob" && object.Fields("spec", "suspend").Get(o.Object) == true:
		showsOnce("resumed")

	case o.GetKind() == "CronJob":
		t.podsToCome(o, template)

	case workload.HasSizeZero(o):
		showsOnce("scaled up from 0")

	case o.GetKind() == "DaemonSet" && object.Int(o, "status", "desiredNumberScheduled") == 0:
		for _, f := range templateFitsNoNode(t.View, template) {
			f.Severity = finding.Note
			f.Lacks = nil
			f.Message += " So it has none, and what they need was not checked."

			if label, known := unknownPlatform(template.Spec.NodeSelector); label != "" {
				f.Severity = finding.Watch
				f.Fix = fmt.Sprintf("No kubelet gives %s that value. Choose from %s.", label, list(known))
			}
			t.report(NoMatchingNode, f)
		}
	}

	for i, secret := range template.Spec.ImagePullSecrets {
		key := object.Core("Secret", template.Namespace, secret.Name)
		if secret.Name != "" && !t.Now.Has(key) && !t.isPromised(key) {
			t.dangling(template.Owner, template.Path.Field("spec", "imagePullSecrets").Item(i, ""), key, finding.Note)
		}
	}
}

// podsToCome explains why the first pod of a workload that has none would not start.
func (t *tracer) podsToCome(o *object.Object, template *workload.Template) {
	if !t.pods(o, template) {
		t.report(Unschedulable, outgrowsNodes(t.View, template)...)
	}

	for i, written := range object.List(o, "spec", "volumeClaimTemplates") {
		claim := pendingClaim{
			PersistentVolumeClaim: object.Convert[corev1.PersistentVolumeClaim](written),
			owner:                 template.Owner,
			path:                  object.Fields("spec", "volumeClaimTemplates").Item(i, ""),
		}

		if name, _ := claim.className(); name != "" && t.Now.Lacks(storageClass(name)) && !t.hasVolume(name) {
			t.missingClass(claim.owner, claim.classPath(), claim.subject(), name)
		}
	}
}
