package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// realAnswers holds what a real kubelet has made of each pod. TestNode_KubeletAnswers checks it, and -update writes it.
const realAnswers = "testdata/kubelet/answers.yaml"

const answersNamespace = "kubelet-answers"

// simulatedOtherwise has what the simulation gives where it knowingly differs. docs/facts.md names each difference.
var simulatedOtherwise = map[string]string{
	// Only the image knows.
	"image-absent":        "Completed",
	"command-absent":      "Completed",
	"command-fails":       "Completed",
	"user-of-image-root":  "Completed",
	"user-of-image-named": "Completed",
	// Only the node knows.
	"volume-host-path-absent": "Completed",
	"sysctl-unsafe":           "Completed",
}

func TestSimulatedKubeletAnswersAsARealOne(t *testing.T) {
	t.Parallel()

	want := readAnswers(t)
	if len(want) < 40 {
		t.Fatalf("%s has only %d answers", realAnswers, len(want))
	}
	for name, simulated := range simulatedOtherwise {
		if want[name] == simulated {
			t.Errorf("%s is listed as a difference, and is none", name)
		}
		want[name] = simulated
	}

	compareAnswers(t, want, answersOf(t, up(t, ".", "--facts", "kind"), time.Second))
}

func readAnswers(t *testing.T) (answers map[string]string) {
	t.Helper()
	text, err := os.ReadFile(realAnswers)
	must(t, err)
	must(t, yaml.Unmarshal(text, &answers))
	return answers
}

func compareAnswers(t *testing.T, want, got map[string]string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if got[name] != want[name] {
			t.Errorf("%s: got %q, want %q", name, got[name], want[name])
		}
	}
	if len(got) != len(want) {
		t.Errorf("there are %d pods, and %d answers", len(got), len(want))
	}
}

// answersOf creates the pods, and returns what has come of each once none has changed for a while.
func answersOf(t *testing.T, config *rest.Config, steady time.Duration) (answers map[string]string) {
	t.Helper()
	const namespace = answersNamespace

	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client := kubernetes.NewForConfigOrDie(config)
	cluster := &existingCluster{t: t, config: config, client: client}

	cluster.put(document("v1", "Namespace", namespace))
	eventually(t, "the namespace has its account", func() bool {
		_, err := client.CoreV1().ServiceAccounts(namespace).Get(t.Context(), "default", metav1.GetOptions{})
		return err == nil
	})

	text, err := os.ReadFile("testdata/kubelet/pods.yaml")
	must(t, err)
	cluster.putIn(namespace, string(text))

	since := time.Now()
	for deadline := since.Add(20 * steady).Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(steady / 10) {
		now := currentAnswers(t, client, namespace)
		if !maps.Equal(now, answers) || slices.Contains(slices.Collect(maps.Values(now)), "") {
			answers = now
			since = time.Now()
		} else if time.Since(since) > steady {
			break
		}
	}
	return answers
}

func currentAnswers(t *testing.T, client kubernetes.Interface, namespace string) map[string]string {
	t.Helper()
	pods, err := client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	events, err := client.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)

	// A busy kubelet warns of its own slowness too.
	warnings := map[string]string{}
	for _, event := range events.Items {
		if event.Type == corev1.EventTypeWarning && !strings.Contains(event.Message, "failed to sync") {
			warnings[event.InvolvedObject.Name] = event.Reason
		}
	}

	answers := map[string]string{}
	for _, pod := range pods.Items {
		answers[pod.Name] = answerOf(&pod, warnings[pod.Name])
	}
	return answers
}

// sameAs joins the words that a kubelet has for one fault at different moments.
var sameAs = map[string]string{
	"ImagePullBackOff":  "ErrImagePull",
	"StartError":        "RunContainerError",
	"ContainerCreating": "",
	"PodInitializing":   "",
	"Completed":         "",
}

// answerOf is Ready, Completed, or the kubelet's reason why the pod is neither. It is empty while the pod is starting.
func answerOf(pod *corev1.Pod, warning string) string {
	switch ready := object.ConditionOf(object.From(pod), "Ready"); {
	case pod.Status.Phase == corev1.PodSucceeded:
		return "Completed"
	case ready.True() && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return "Ready"
	case ready.Reason == "ReadinessGatesNotReady":
		return ready.Reason
	case pod.Status.Reason != "":
		return pod.Status.Reason
	}

	for _, status := range snapshot.Statuses(pod) {
		reason := ""
		if state := status.State; state.Waiting != nil {
			reason = state.Waiting.Reason
		} else if state.Terminated != nil {
			reason = state.Terminated.Reason
		}

		if same, has := sameAs[reason]; has {
			reason = same
		}
		if reason != "" {
			return reason
		}
	}
	return warning
}
