package read

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

const trialPod = "dry-run"

var withoutTrialPod = strings.NewReplacer(
	`pods "`+trialPod+`" is forbidden: `, "",
	`Pod "`+trialPod+`" is invalid: `, "",
)

// AskForPods offers the API server, as a dry run, a pod of each workload that lacks some. A controller's own complaint
// may be older than the object that has since put it right.
func AskForPods(ctx context.Context, client kubernetes.Interface, s *snapshot.Snapshot) error {
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

	for _, w := range s.Workloads() {
		key := object.KeyOf(w)
		if s.Others[key] || !lacksPods(s, w) {
			continue
		}

		_, err := client.CoreV1().Pods(key.Namespace).Create(ctx, podOf(workload.TemplateOf(w)), dryRun)
		no, refused := refusal.OfAnswer(err)
		if err != nil && !refused {
			return err
		}

		if refused {
			no.Whole = withoutTrialPod.Replace(no.Whole)
			s.PodRefusals[key] = no
		} else if no, complains := controllersComplaint(s, w); complains {
			s.PodRefusals[key] = no
		}
	}
	return nil
}

// podOf is a pod as a workload's controller would make it.
func podOf(template *workload.Template) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: trialPod, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}

	for _, claim := range template.OwnClaims {
		source := corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}

		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	}
	return pod
}

func lacksPods(s *snapshot.Snapshot, w *object.Object) bool {
	switch w.GetKind() {
	case "Pod":
		return false
	case "CronJob":
		return object.Fields("spec", "suspend").Get(w.Object) != true
	}

	if s.Unready(object.KeyOf(w)) == "" {
		return workload.HasSizeZero(w)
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

// controllersComplaint finds, among a workload's events, a refusal that a dry run does not meet.
func controllersComplaint(s *snapshot.Snapshot, w *object.Object) (refusal.Refusal, bool) {
	for _, event := range s.List("", "Event") {
		isAboutIt := object.String(event, "involvedObject", "uid") == string(w.GetUID())
		if !isAboutIt || object.String(event, "reason") != "FailedCreate" {
			continue
		}

		if no, lasts := refusal.OfEvent(object.String(event, "message")); lasts {
			return no, true
		}
	}
	return refusal.Refusal{}, false
}
