package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var VolumeNotWritable = define(Rule{
	ID:       "volume-not-writable",
	Severity: finding.Watch,
	Topic:    unhealthy,
	Meaning: "A container runs as a user other than root, and mounts a newly provisioned ReadWriteOnce volume for " +
		"writing. The pod has no `fsGroup`, and no container that could hand the volume over. A new disk belongs to " +
		"root. The folders that kind provisions are open to all, so it works there.",
	Remedy: "Set the pod's securityContext.fsGroup.",
	Check:  eachWorkload(unwritableVolumes),
})

func unwritableVolumes(v View, o *object.Object, template *workload.Template) (found []Finding) {
	pod := cmp.Or(template.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if pod.FSGroup != nil || v.Cluster.RunsContainers {
		return nil
	}

	userOf := func(c workload.Container) int64 {
		own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
		return *cmp.Or(own.RunAsUser, pod.RunAsUser, new(int64))
	}

	for _, container := range template.Containers() {
		for _, mount := range template.MountsOf(container) {
			mayOwnIt := func(c workload.Container) bool {
				isIt := func(other corev1.VolumeMount) bool { return other.Name == mount.Name }
				return userOf(c) == 0 && slices.ContainsFunc(c.VolumeMounts, isIt)
			}

			claim := object.Core("PersistentVolumeClaim", template.Namespace, claimNameOf(o, template, mount))
			if mount.ReadOnly || !v.isNewDisk(claim, template) || slices.ContainsFunc(template.Containers(), mayOwnIt) {
				continue
			}

			found = append(found, Finding{
				Cause:  template.Owner.String(),
				Object: new(template.Owner),
				Path:   template.Path.Field("spec", "securityContext"),
				Message: fmt.Sprintf("Container %s of %s runs as user %d, and the pod has no fsGroup. "+
					"On most storage it may not write to %s at %s.",
					container.Name, template.Owner, userOf(container), claim, mount.At),
			})
		}
	}
	return found
}

// isNewDisk reports whether a claim's volume was provisioned for this release, and nothing else mounts it.
func (v View) isNewDisk(key object.Key, user *workload.Template) bool {
	claim := typed[corev1.PersistentVolumeClaim](v.Now, key)
	if claim == nil || v.Baseline.Has(key) || !workload.AttachesToOneNode(claim) || v.isOnOneNode(claim) {
		return false
	}

	_, isCopy := workload.DataSource(claim)
	mountsIt := func(other *workload.Template) bool { return other.Owner != user.Owner && needs(other, key) }
	return !isCopy && claim.Annotations["volume.kubernetes.io/storage-provisioner"] != "" &&
		!slices.ContainsFunc(v.Graph.WorkloadsAndHooks(key.Namespace), mountsIt)
}
