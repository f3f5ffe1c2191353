package existing

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What is here foresees what controllers would do to other people's objects because of one of ours.

// reachesFurther lists the resources whose controllers take up what they find.
var reachesFurther = []string{
	"applications.argoproj.io",
	"applicationsets.argoproj.io",
	"statefulsets.apps",
	"daemonsets.apps",
	"replicasets.apps",
	"deployments.apps",
	"replicationcontrollers",
}

// targetsOf lists what an object tells a controller to write to.
func targetsOf(sent *object.Object, at address) (targets []object.Key) {
	sent.SetNamespace(at.Namespace)
	for _, declared := range assume.Declarations(sent) {
		targets = append(targets, declared.Object)
	}

	if object.Has(sent, "spec", "scaleTargetRef") {
		targets = append(targets, snapshot.ScaleTarget(sent))
	}
	if at.Resource == "persistentvolumeclaims" && object.String(sent, "spec", "volumeName") != "" {
		targets = append(targets, object.Core("PersistentVolume", "", object.String(sent, "spec", "volumeName")))
	}
	return targets
}

// sideEffect says how a new object would make a controller touch what is not ours.
func sideEffect(now *snapshot.Snapshot, at address, sent *object.Object) string {
	for _, target := range targetsOf(sent, at) {
		if now.Others[target] {
			return "its controller would change " + target.String() + ", which the cluster had before"
		}
	}

	if name := wouldBind(now, sent); name != "" {
		return "its claim could bind PersistentVolume " + name + ", which the cluster had before"
	}
	if !slices.Contains(reachesFurther, at.Resource) {
		return ""
	}
	if now.Others[holderOf(now, object.KeyOf(sent))] {
		return "the cluster's own Argo CD would deploy it"
	}

	for _, claim := range now.List("", "PersistentVolumeClaim") {
		if key := object.KeyOf(
			claim,
		); now.Others[key] &&
			(entry{address: at, Claims: claimsOf(sent)}).claims(addressIn(now, key)) {
			return "it would use " + key.String() + ", which the cluster had before"
		}
	}

	selector, err := metav1.LabelSelectorAsSelector(
		object.Convert[metav1.LabelSelector](object.Map(sent, "spec", "selector")),
	)
	orphans := now.List("", "Pod")
	switch sent.GetKind() {
	case "Deployment":
		orphans = now.List("apps", "ReplicaSet")
	case "ReplicationController":
		selector = labels.SelectorFromSet(
			*object.Convert[labels.Set](object.Map(sent, "spec", "template", "metadata", "labels")),
		)
		err = nil
	}

	for _, o := range orphans {
		if err == nil && !selector.Empty() && now.Others[object.KeyOf(o)] && o.GetNamespace() == at.Namespace &&
			metav1.GetControllerOf(o) == nil &&
			selector.Matches(labels.Set(o.GetLabels())) {
			return "it would adopt " + object.KeyOf(o).String() + ", which the cluster had before"
		}
	}

	return ""
}

func claimsOf(sent *object.Object) (starts []string) {
	if object.KeyOf(sent).Is("apps", "StatefulSet") {
		for _, template := range object.As[appsv1.StatefulSet](sent).Spec.VolumeClaimTemplates {
			starts = append(starts, template.Name+"-"+sent.GetName()+"-")
		}
	}
	return starts
}

// claimsFor lists the claims that an object is, or will have made.
func claimsFor(sent *object.Object) (claims []corev1.PersistentVolumeClaim) {
	switch key := object.KeyOf(sent); {
	case key.Is("", "PersistentVolumeClaim"):
		return append(claims, *object.As[corev1.PersistentVolumeClaim](sent))
	case key.Is("apps", "StatefulSet"):
		claims = slices.Clone(object.As[appsv1.StatefulSet](sent).Spec.VolumeClaimTemplates)
	}

	if template := workload.TemplateOf(sent); template != nil {
		for _, v := range template.Spec.Volumes {
			if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
				claims = append(claims, corev1.PersistentVolumeClaim{Spec: v.Ephemeral.VolumeClaimTemplate.Spec})
			}
		}
	}
	return claims
}

// wouldBind names a free volume of someone else's that fits a claim of a new object's. Deleting the claim might wipe
// it.
func wouldBind(now *snapshot.Snapshot, sent *object.Object) string {
	if now.Has(object.KeyOf(sent)) {
		return ""
	}

	for _, claim := range claimsFor(sent) {
		classes := []*string{claim.Spec.StorageClassName}
		for _, class := range now.List("storage.k8s.io", "StorageClass") {
			if claim.Spec.StorageClassName == nil && read.IsDefault(class) {
				classes = append(
					slices.DeleteFunc(classes, func(name *string) bool { return name == nil }),
					new(class.GetName()),
				)
			}
		}

		for _, o := range now.List("", "PersistentVolume") {
			theirs := object.As[corev1.PersistentVolume](o)
			if !now.Others[object.KeyOf(o)] || claim.Spec.VolumeName != "" || !volume.CheckAccessModes(&claim, theirs) {
				continue
			}
			for _, claim.Spec.StorageClassName = range classes {
				if found, _ := volume.FindMatchingVolume(
					&claim,
					[]*corev1.PersistentVolume{theirs},
					nil,
					nil,
					false,
					true,
				); found != nil {
					return found.Name
				}
			}
		}
	}
	return ""
}
