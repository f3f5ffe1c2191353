package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// pods explains a workload whose pods are not ready. It reads the template as well as the pods,
// so that the first obstacle does not hide the next.
func (s *scene) pods(o *object.Object, template *workload.Template) bool {
	known := false
	note := func(found bool) { known = known || found }

	account := object.Core("ServiceAccount", template.Namespace, template.ServiceAccount())
	if s.now.Lacks(account) && account.Name != "default" {
		note(
			s.absent(
				template.Owner,
				workload.Need{Object: account, Path: template.Path.Field("spec", "serviceAccountName")},
			),
		)
	} else if refusal := s.now.PodRefusals[object.KeyOf(o)]; refusal != "" {
		note(s.podRefusal(template, refusal))
	}

	for _, need := range template.Needs() {
		note(s.unmet(template.Owner, need))
	}

	for _, container := range template.Containers() {
		if fault := template.Fault(container); fault != nil {
			note(true)
			s.report(
				finding.ContainerFault,
				fault.Message,
				template.Owner,
				fault.Path,
				fmt.Sprintf(
					"A kubelet would not create container %s of %s: %s",
					container.Name,
					template.Owner,
					sentence(fault.Message),
				),
				finding.ContainerFault.Remedy,
			)
		}
	}

	for i, volume := range template.Spec.Volumes {
		if volume.CSI != nil && template.Mounts(volume.Name) {
			driver := object.Key{Group: "storage.k8s.io", Kind: "CSIDriver", Name: volume.CSI.Driver}
			note(
				!s.now.Has(driver) &&
					s.dangling(
						template.Owner,
						template.Path.Field("spec", "volumes").Item(i, "").Field("csi", "driver"),
						driver,
						finding.Blocked,
					),
			)
		}
	}

	if o.GetKind() == "DaemonSet" && object.String(o, "spec", "updateStrategy", "type") == "OnDelete" &&
		o.GetGeneration() > 1 &&
		object.Int(o, "status", "updatedNumberScheduled") < object.Int(o, "status", "desiredNumberScheduled") {
		note(true)
		s.report(
			finding.Unhealthy,
			template.Owner.String(),
			template.Owner,
			object.Fields("spec", "updateStrategy"),
			fmt.Sprintf(
				"%s keeps its old pods: its updateStrategy is OnDelete. `helm upgrade --wait` waits until someone deletes them.",
				template.Owner,
			),
			"Use RollingUpdate, or delete the pods after each change.",
		)
	}

	pods := s.now.Pods(o)
	// A pod that has failed says nothing while its successor is still trying.
	if trying := slices.DeleteFunc(
		slices.Clone(pods),
		func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed },
	); len(
		trying,
	) > 0 {
		pods = trying
	}

	note(s.containers(template, pods))
	note(s.podClaims(template, pods))
	note(s.placement(template, pods))
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && len(pod.Spec.ReadinessGates) > 0 && !s.Live {
			note(true)
			gate := pod.Spec.ReadinessGates[0].ConditionType
			s.report(
				finding.Unhealthy,
				string(gate),
				template.Owner,
				template.Path.Field("spec", "readinessGates"),
				fmt.Sprintf(
					"The pods of %s wait for the readiness gate %s, which nothing here sets.",
					template.Owner,
					gate,
				),
				"Check that the target cluster sets that condition.",
			)
		}
	}

	return known
}

var (
	podSecurity = regexp.MustCompile(`violates PodSecurity.*`)
	overQuota   = regexp.MustCompile(
		`(exceeded|failed) quota: .*|(maximum|minimum) \S+ usage per .*|limit to request ratio.*`,
	)
	failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)
	missingClass  = regexp.MustCompile(
		`no (PriorityClass) with name (\S+) was found|(RuntimeClass) "([^"]+)" not found`,
	)
)

func (s *scene) podRefusal(template *workload.Template, refusal string) bool {
	owner := template.Owner
	spec := template.Path.Field("spec")
	if match := failedWebhook.FindStringSubmatch(refusal); match != nil {
		return s.webhook(owner, "The pods of "+owner.String(), match[1], false)
	}

	if match := missingClass.FindStringSubmatch(refusal); match != nil {
		class := object.Key{Group: "scheduling.k8s.io", Kind: match[1], Name: match[2]}
		field := "priorityClassName"
		if match[3] != "" {
			class = object.Key{Group: "node.k8s.io", Kind: match[3], Name: match[4]}
			field = "runtimeClassName"
		}
		return s.dangling(owner, spec.Field(field), class, finding.Blocked)
	}

	rule := finding.PodRefused
	path := spec
	switch {
	case strings.Contains(refusal, "status unknown for quota"),
		strings.Contains(refusal, `serviceaccount "default" not found`):
		return false // a controller is about to mend it
	case podSecurity.MatchString(refusal):
		rule = finding.PodSecurity
	case overQuota.MatchString(refusal):
		rule = finding.QuotaExceeded
	}

	s.report(
		rule,
		owner.String(),
		owner,
		path,
		fmt.Sprintf("The API server refuses the pods of %s: %s", owner, sentence(refusal)),
		rule.Remedy,
	)
	return true
}

// awaitsPod reports whether a workload of this delivery that has not started would do the thing, and is
// held up by a cause of its own. What waits for it is then no root cause.
func (s *scene) awaitsPod(would func(workload.Actor) bool) bool {
	for _, item := range s.Items {
		template := workload.TemplateOf(item.Object)
		if template == nil || !item.Delivered() || s.tracing[item.Key()] || s.now.Unready(item.Key()) == "" {
			continue
		}
		if (s.now.Has(item.Key()) || s.Refused(item.Key()) || (s.Halted() && !s.stalled)) &&
			would(s.ifStarted(template)) &&
			s.explain(item.Key()) {
			return true
		}
	}
	return false
}
