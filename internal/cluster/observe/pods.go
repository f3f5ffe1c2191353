package observe

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// AskForPods offers the API server, as a dry run, a pod of each workload that lacks some. A controller's
// own complaint may be older than the object that has since put it right.
func AskForPods(ctx context.Context, client kubernetes.Interface, s *snapshot.Snapshot) error {
	for _, w := range s.Workloads() {
		if s.Others[object.KeyOf(w)] || !lacksPods(s, w) {
			continue
		}

		template := workload.TemplateOf(w)
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "dry-run", Labels: template.Labels, Annotations: template.Annotations},
			Spec:       template.Spec,
		}
		for _, claim := range template.OwnClaims {
			pod.Spec.Volumes = append(
				slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim }),
				corev1.Volume{
					Name: claim,
					VolumeSource: corev1.VolumeSource{
						PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
					},
				},
			)
		}

		_, err := client.CoreV1().
			Pods(w.GetNamespace()).
			Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if IsDenial(err) {
			s.PodRefusals[object.KeyOf(w)] = strings.NewReplacer(`pods "dry-run" is forbidden: `, "", `Pod "dry-run" is invalid: `, "").
				Replace(err.Error())
		} else if err != nil {
			return err
		} else if complaint := controllerComplaint(s, w); complaint != "" {
			s.PodRefusals[object.KeyOf(w)] = complaint
		}
	}
	return nil
}

func lacksPods(s *snapshot.Snapshot, w *object.Object) bool {
	switch w.GetKind() {
	case "Pod":
		return false
	case "CronJob":
		return object.Fields("spec", "suspend").Get(w.Object) != true
	}

	if s.Unready(object.KeyOf(w)) == "" {
		return false
	}

	switch w.GetKind() {
	case "Job":
		return object.Int(w, "status", "active") == 0 && len(s.Pods(w)) == 0
	case "DaemonSet":
		return object.Int(w, "status", "updatedNumberScheduled") < object.Int(w, "status", "desiredNumberScheduled")
	case "Deployment", "StatefulSet":
		return object.Int(w, "status", "updatedReplicas") < object.Int(w, "spec", "replicas")
	}
	return object.Int(w, "status", "replicas") < object.Int(w, "spec", "replicas")
}

// controllerComplaint finds the refusals that a dry run does not meet: of a StatefulSet's claims, and of
// the name or labels that a controller gives its pods. Neither mends itself.
func controllerComplaint(s *snapshot.Snapshot, w *object.Object) string {
	for _, o := range s.List("", "Event") {
		if object.String(o, "involvedObject", "uid") != string(w.GetUID()) ||
			object.String(o, "reason") != "FailedCreate" {
			continue
		}
		message := object.String(o, "message")
		if strings.Contains(message, " is invalid: ") ||
			(strings.Contains(message, "persistentvolumeclaims") && strings.Contains(message, "quota:")) {
			return message
		}
	}
	return ""
}
