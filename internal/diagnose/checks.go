package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// What is here comes of the checks that the user has asked for.

// FailedCommands reports each run of the user's command in a record that did not succeed.
func FailedCommands(record *delivery.Record) (found []finding.Finding) {
	for _, check := range record.Checks {
		if check.Name != delivery.Exec || check.Outcome != delivery.CheckFailed {
			continue
		}
		message := fmt.Sprintf("The command of --exec %s.", check.Message)
		if output := strings.TrimSpace(check.Output); output != "" {
			message += " It printed: " + sentence(output)
		}
		found = append(found, finding.ExecFails.At(record, object.Ref{}, message))
	}
	return found
}

func (s *scene) checks() {
	s.findings = append(s.findings, FailedCommands(s.Record)...)
	s.findings = append(s.findings, Restarts(s.Record, s.now)...)
	if s.Tests == nil {
		return
	}

	tests := newScene(s.Tests, s.Tests.After, s.lab)
	tests.refusals()
	for _, stall := range s.Tests.Stalls {
		tests.now = stall.Snapshot
		tests.stalled = true
		tests.stall(stall)
	}

	tests.lastResort()
	for _, cause := range tests.findings {
		about := *cmp.Or(cause.Object, &object.Ref{})
		s.report(
			finding.TestFails,
			about.String(),
			about,
			cause.Path,
			"`helm test` fails. "+cause.Message,
			finding.TestFails.Remedy,
		)
	}
}

// Restarts reports the containers that have restarted since the watch over a record began.
func Restarts(record *delivery.Record, now *snapshot.Snapshot) (found []finding.Finding) {
	if record.Soaked == nil {
		return nil
	}

	statuses := func(pod *corev1.Pod) []corev1.ContainerStatus {
		return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	}
	for _, key := range record.Keys(delivery.Ordinary) {
		if !now.Has(key) || !record.Soaked.Has(key) {
			continue
		}

		before := map[string]int32{}
		for _, pod := range record.Soaked.Pods(record.Soaked.Get(key)) {
			for _, status := range statuses(pod) {
				before[string(pod.UID)+status.Name] = status.RestartCount
			}
		}

		for _, pod := range now.Pods(now.Get(key)) {
			for _, status := range statuses(pod) {
				if status.RestartCount <= before[string(pod.UID)+status.Name] {
					continue
				}

				how := ""
				if ended := status.LastTerminationState.Terminated; ended != nil {
					how = fmt.Sprintf(" It exited with code %d (%s).", ended.ExitCode, cmp.Or(ended.Reason, "Error"))
				}

				f := finding.Restarts.At(
					record,
					object.RefOf(now.Get(key)),
					fmt.Sprintf("Container %s of %s restarted after it had been ready.%s", status.Name, key, how),
				)
				f.Cause = key.String() + status.Name
				found = append(found, f)
			}
		}
	}

	return found
}

// NotClean reports what a leg may have left on a borrowed cluster.
func NotClean(record *delivery.Record, doubtful []object.Ref) (found []finding.Finding) {
	for _, ref := range doubtful {
		found = append(
			found,
			finding.NotClean.At(
				record,
				ref,
				fmt.Sprintf(
					"%s appeared during the run, and a pod of the release may have made it. Nothing shows that one did, so it stays.",
					ref,
				),
			),
		)
	}
	return found
}
