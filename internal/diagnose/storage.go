package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

func storageClass(name string) object.Key {
	return object.Key{Group: "storage.k8s.io", Kind: "StorageClass", Name: name}
}

// podClaims explains the claims that controllers made for a workload's pods.
func (s *scene) podClaims(template *workload.Template, pods []*corev1.Pod) bool {
	known := false
	for _, pod := range pods {
		for i, volume := range pod.Spec.Volumes {
			name := pod.Name + "-" + volume.Name
			path := template.Path.Field("spec", "volumes").Item(i, "").Field("ephemeral")
			if own := slices.Index(template.OwnClaims, volume.Name); own >= 0 && volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
				path = object.Fields("spec", "volumeClaimTemplates").Item(own, "")
			} else if volume.Ephemeral == nil {
				continue
			}

			key := object.Core("PersistentVolumeClaim", pod.Namespace, name)
			if s.now.Has(key) && s.now.Unready(key) != "" && s.claim(s.now.Get(key), template.Owner, path) {
				known = true
			}
		}
	}
	return known
}

// claim explains a Pending claim. owner and path say where the chart asks for it.
func (s *scene) claim(o *object.Object, owner object.Ref, path object.Path) bool {
	claim := object.As[corev1.PersistentVolumeClaim](o)
	subject := owner.String()
	classPath := path.Field("spec", "storageClassName")
	if owner.Kind != "PersistentVolumeClaim" {
		subject = "A claim of " + subject
	}

	name, named := claim.Annotations[corev1.BetaStorageClassAnnotation]
	if !named && claim.Spec.StorageClassName != nil {
		name = *claim.Spec.StorageClassName
		named = true
	}

	class := s.now.Get(storageClass(name))
	unbound := func(why, fix string) *finding.Finding {
		return s.report(
			finding.UnboundClaim,
			owner.String(),
			owner,
			classPath,
			fmt.Sprintf("%s stays Pending: %s.", subject, why),
			fix,
		)
	}
	switch {
	case s.now.Unread[storageClass(name).GroupKind()]:
		return false
	case claim.Spec.VolumeName != "":
		if volume := object.Core("PersistentVolume", "", claim.Spec.VolumeName); !s.now.Has(volume) {
			return s.dangling(owner, path.Field("spec", "volumeName"), volume, finding.Blocked)
		}
		unbound(
			"the volume "+claim.Spec.VolumeName+" does not fit it",
			"Make the volume's class, size and access modes match the claim.",
		)
	case !named:
		s.report(finding.MissingStorageClass, "", owner, path, subject+" names no StorageClass, and the cluster has no default one.",
			"Name a class, or add a default one to the facts.").Lacks = &facts.Facts{
			StorageClasses: []facts.StorageClass{{Name: "default", Default: true}},
		}
	case name == "":
		unbound(
			"its empty storageClassName turns provisioning off, and no volume matches it",
			"Leave storageClassName out to get the default class, or provide a volume.",
		)
	case class == nil:
		s.missingClass(owner, classPath, subject, name)
	case object.String(class, "volumeBindingMode") == "WaitForFirstConsumer" && claim.Annotations["volume.kubernetes.io/selected-node"] == "" &&
		object.String(class, "provisioner") != "kubernetes.io/no-provisioner":
		return s.awaitsConsumer(claim, owner, func() {
			unbound("its class binds on first use, and no running pod mounts it", "Mount it, or leave it out.")
		})
	case object.String(class, "provisioner") == "kubernetes.io/no-provisioner" || claim.Spec.Selector != nil:
		if object.String(class, "volumeBindingMode") == "WaitForFirstConsumer" && s.hasFreeVolume(name) {
			return s.awaitsConsumer(
				claim,
				owner,
				func() { unbound("no running pod mounts it", "Mount it, or leave it out.") },
			)
		}
		unbound(
			"it can only bind to an existing volume, and none matches",
			"Provide a matching volume with the chart or in the facts' manifests.",
		)
	case !s.provisions(object.String(class, "provisioner")):
		provisioner := object.String(class, "provisioner")
		f := unbound(
			"it waits for the provisioner "+provisioner+", which the facts do not list",
			"Check that the target cluster runs it, and add a class of it to the facts.",
		)
		f.Severity = finding.Watch
		f.Lacks = &facts.Facts{StorageClasses: []facts.StorageClass{{Name: "of-" + name, Provisioner: provisioner}}}
	default:
		return false
	}

	return true
}

func (s *scene) missingClass(owner object.Ref, path object.Path, subject, name string) {
	if item, rendered := s.Item(storageClass(name)); rendered {
		s.notDelivered(owner, workload.Need{Object: item.Key(), Path: path}, item, "")
		return
	}
	f := s.report(
		finding.MissingStorageClass,
		name,
		owner,
		path,
		fmt.Sprintf("%s asks for StorageClass %s, which does not exist.", subject, name),
		"Name a class that the cluster has, or add this one to the facts.",
	)
	f.Lacks = &facts.Facts{StorageClasses: []facts.StorageClass{{Name: name}}}
	f.Needs = storageClass(name)
}

// awaitsConsumer explains a claim that binds once a pod is scheduled, by what keeps that pod from it.
func (s *scene) awaitsConsumer(claim *corev1.PersistentVolumeClaim, owner object.Ref, unused func()) bool {
	if owner.Kind != "PersistentVolumeClaim" {
		return false
	}

	key := object.Core(owner.Kind, claim.Namespace, claim.Name)
	for _, item := range s.Items {
		template := workload.TemplateOf(item.Object)
		if template == nil || !item.Delivered() || s.now.Unready(item.Key()) == "" ||
			!slices.ContainsFunc(template.Needs(), func(need workload.Need) bool { return need.Object == key }) {
			continue
		}
		if s.now.Has(item.Key()) || !s.stalled {
			return !s.now.Has(item.Key()) || s.explain(item.Key())
		}
	}

	unused()
	return true
}

func (s *scene) provisions(provisioner string) bool {
	return slices.ContainsFunc(s.Baseline.List("storage.k8s.io", "StorageClass"), func(class *object.Object) bool {
		return object.String(class, "provisioner") == provisioner
	})
}

func (s *scene) hasFreeVolume(class string) bool {
	return slices.ContainsFunc(s.now.List("", "PersistentVolume"), func(volume *object.Object) bool {
		return object.String(volume, "spec", "storageClassName") == class &&
			object.String(volume, "status", "phase") == "Available"
	})
}

// sharedClaims reports a claim that several pods mount although it attaches to one node. Where the scheduler
// happened to put them here says nothing of where it will elsewhere.
func (s *scene) sharedClaims(o *object.Object, template *workload.Template) {
	together := len(s.now.List("", "Node")) < 2 ||
		(template.Spec.Affinity != nil && template.Spec.Affinity.PodAffinity != nil) ||
		template.Spec.NodeName != "" ||
		template.Spec.NodeSelector[corev1.LabelHostname] != ""
	if together || max(object.Int(o, "spec", "replicas"), object.Int(o, "status", "desiredNumberScheduled")) < 2 {
		return
	}

	for _, need := range template.Needs() {
		claim := s.now.Get(need.Object)
		if need.Object.Kind == "PersistentVolumeClaim" && claim != nil &&
			slices.Equal(object.List(claim, "spec", "accessModes"), []any{string(corev1.ReadWriteOnce)}) {
			s.report(
				finding.SharedClaim,
				need.Object.String(),
				template.Owner,
				need.Path,
				fmt.Sprintf(
					"The pods of %s all mount %s, which is ReadWriteOnce. Any that lands on another node than the first never starts.",
					template.Owner,
					need.Object,
				),
				finding.SharedClaim.Remedy,
			)
		}
	}
}
