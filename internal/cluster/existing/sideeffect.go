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

// This file predicts what controllers would do to other people's objects because of one of ours.

// adoptingResources lists the resources whose controllers take over objects that exist already.
var adoptingResources = []string{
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

	if !slices.Contains(adoptingResources, at.Resource) {
		return ""
	}
	if now.Others[crdOf(now, object.KeyOf(sent))] {
		return "the cluster's own Argo CD would deploy it"
	}

	intent := entry{address: at}
	for _, claim := range now.List("", "PersistentVolumeClaim") {
		key := object.KeyOf(claim)
		if !now.Others[key] {
			continue
		}

		intent.Claims = claimPrefixes(sent)
		if intent.claims(addressIn(now, key)) {
			return "it would use " + key.String() + ", which the cluster had before"
		}
	}

	if orphan := wouldAdopt(now, at, sent); orphan != nil {
		return "it would adopt " + object.KeyOf(orphan).String() + ", which the cluster had before"
	}
	return ""
}

// wouldAdopt returns someone else's pod or ReplicaSet that has no controller and matches a new workload's selector.
func wouldAdopt(now *snapshot.Snapshot, at address, sent *object.Object) *object.Object {
	labelSelector := object.Convert[metav1.LabelSelector](object.Map(sent, "spec", "selector"))
	selector, err := metav1.LabelSelectorAsSelector(labelSelector)
	candidates := now.List("", "Pod")

	switch sent.GetKind() {
	case "Deployment":
		candidates = now.List("apps", "ReplicaSet")
	case "ReplicationController":
		podLabels := object.Convert[labels.Set](object.Map(sent, "spec", "template", "metadata", "labels"))
		selector = labels.SelectorFromSet(*podLabels)
		err = nil
	}
	if err != nil || selector.Empty() {
		return nil
	}

	for _, o := range candidates {
		isTheirsNearby := now.Others[object.KeyOf(o)] && o.GetNamespace() == at.Namespace
		if isTheirsNearby && metav1.GetControllerOf(o) == nil && selector.Matches(labels.Set(o.GetLabels())) {
			return o
		}
	}
	return nil
}

// claimPrefixes returns how the names of a StatefulSet's claims start. Any other kind has none.
func claimPrefixes(sent *object.Object) (starts []string) {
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

// wouldBind names someone else's free volume that fits one of a new object's claims. Deleting the claim in the
// clean-up might wipe that volume.
func wouldBind(now *snapshot.Snapshot, sent *object.Object) string {
	if now.Has(object.KeyOf(sent)) {
		return ""
	}

	for _, claim := range claimsFor(sent) {
		classes := possibleClasses(now, claim.Spec.StorageClassName)

		for _, o := range now.List("", "PersistentVolume") {
			theirs := object.As[corev1.PersistentVolume](o)
			if !now.Others[object.KeyOf(o)] || claim.Spec.VolumeName != "" || !volume.CheckAccessModes(&claim, theirs) {
				continue
			}

			volumes := []*corev1.PersistentVolume{theirs}
			for _, class := range classes {
				claim.Spec.StorageClassName = class
				if found, _ := volume.FindMatchingVolume(&claim, volumes, nil, nil, false, true); found != nil {
					return found.Name
				}
			}
		}
	}
	return ""
}

// possibleClasses lists the storage classes that a claim may end up with: the one that it names, or else each default
// class. A nil element stands for no class.
func possibleClasses(now *snapshot.Snapshot, named *string) []*string {
	var defaults []*string
	for _, class := range now.List("storage.k8s.io", "StorageClass") {
		if read.IsDefault(class) {
			defaults = append(defaults, new(class.GetName()))
		}
	}

	if named != nil || len(defaults) == 0 {
		return []*string{named}
	}
	return defaults
}
