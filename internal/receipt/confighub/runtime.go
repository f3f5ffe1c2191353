package confighub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// runtime is how a leg's workloads and pods were after the install. ContainersRan is rehearse's addition.
type runtime struct {
	Result        finding.Result `json:"result"`
	ContainersRan bool           `json:"containersRan"`
	Namespaces    []string       `json:"namespaces"`
	// Workloads and Pods have a line for each, under a heading for each namespace.
	Workloads string   `json:"workloads"`
	Pods      string   `json:"pods"`
	NotReady  []string `json:"notReady"`
	// Blockers lists the pods that wait, by their kubelets' reasons.
	Blockers map[string][]string `json:"terminalReadinessBlockers"`
}

func runtimeOf(objects []*object.Object, containersRan bool) *runtime {
	cluster := snapshot.New(nil, objects)
	r := &runtime{
		Result:        finding.Pass,
		ContainersRan: containersRan,
		NotReady:      []string{},
		Blockers:      map[string][]string{},
	}

	workloads := map[string][]string{}
	pods := map[string][]string{}
	for _, w := range cluster.Workloads() {
		key := object.KeyOf(w)
		line, isListed := workloadLine(w)
		if isListed {
			workloads[key.Namespace] = append(workloads[key.Namespace], line)
		}

		// Unlike the harness, this does not pass a workload that has no pods at all.
		if cluster.Unready(key) != "" && w.GetDeletionTimestamp() == nil {
			r.Result = finding.ResultWatch
			r.NotReady = append(r.NotReady, cmp.Or(line, key.String()))
		}
	}

	for _, pod := range cluster.OwnPods() {
		line, waitsFor := podLine(pod)
		pods[pod.Namespace] = append(pods[pod.Namespace], line)
		if waitsFor != "" {
			r.Blockers[waitsFor] = append(r.Blockers[waitsFor], pod.Name)
		}
	}

	names := slices.Concat([]string{}, slices.Collect(maps.Keys(workloads)), slices.Collect(maps.Keys(pods)))
	r.Namespaces = append([]string{}, slices.Compact(slices.Sorted(slices.Values(names)))...)
	r.Workloads = byNamespace(r.Namespaces, workloads)
	r.Pods = byNamespace(r.Namespaces, pods)
	return r
}

func byNamespace(namespaces []string, lines map[string][]string) string {
	var all []string
	for _, namespace := range namespaces {
		all = slices.Concat(all, []string{"# " + namespace}, lines[namespace])
	}
	return strings.Join(all, "\n")
}

// workloadLine says how many pods are ready, for the kinds that the harness lists.
func workloadLine(w *object.Object) (line string, isListed bool) {
	ready := object.Int(w, "status", "readyReplicas")
	wanted := object.Int(w, "spec", "replicas")

	switch w.GetKind() {
	case "DaemonSet":
		ready = object.Int(w, "status", "numberReady")
		wanted = object.Int(w, "status", "desiredNumberScheduled")
	case "Deployment", "StatefulSet":
	default:
		return "", false
	}
	return fmt.Sprintf("%s.apps/%s %d/%d", strings.ToLower(w.GetKind()), w.GetName(), ready, wanted), true
}

// podLine gives a pod's ready containers, its state and its restarts. waitsFor is empty unless a fault holds it.
func podLine(pod *corev1.Pod) (line, waitsFor string) {
	var ready, restarts int32
	for _, status := range pod.Status.ContainerStatuses {
		if status.Ready {
			ready++
		}
	}

	for _, status := range snapshot.Statuses(pod) {
		restarts += status.RestartCount
		waiting := status.State.Waiting
		if waiting != nil && waiting.Reason != "PodInitializing" && waiting.Reason != "ContainerCreating" {
			waitsFor = cmp.Or(waitsFor, waiting.Reason)
		}
	}

	state := cmp.Or(waitsFor, string(pod.Status.Phase))
	if pod.Status.Phase == corev1.PodSucceeded {
		state = "Completed"
	}
	return fmt.Sprintf("%s %d/%d %s %d", pod.Name, ready, len(pod.Spec.Containers), state, restarts), waitsFor
}
