package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Faults in a pod's containers that fail no simulated delivery, and so would show only once the release is in use.

var MissingKey = define(Rule{
	ID:       "missing-key",
	Severity: finding.Blocked,
	Topic:    missing,
	Meaning: "A pod reads a key that its Secret or ConfigMap lacks, so the kubelet does not start it. It is " +
		"`watch` for the key of a `subPath`, in whose place the container gets an empty folder.",
	Remedy: "Add the key, correct its name, or mark the reference `optional`.",
	Check:  eachWorkload(missingSubPaths),
})

// missingSubPaths finds a mount of a key that its Secret or ConfigMap lacks. A kubelet mounts an empty folder in its
// place.
func missingSubPaths(v View, _ *object.Object, template *workload.Template) (found []Finding) {
	for _, volume := range template.Spec.Volumes {
		files, source, known := filesIn(v, template.Namespace, volume)
		if !known {
			continue
		}

		for _, container := range template.Containers() {
			for i, mount := range container.VolumeMounts {
				top := topOf(mount.SubPath)
				if mount.Name != volume.Name || top == "" || top == "." || slices.Contains(files, top) {
					continue
				}

				found = append(found, Finding{
					Severity: finding.Watch,
					Cause:    source.String() + top,
					Object:   new(template.Owner),
					Path:     container.Path.Field("volumeMounts").Item(i, "").Field("subPath"),
					Message: fmt.Sprintf(
						"%s mounts %s from %s, which has no such file. The container gets an empty folder at %s.",
						template.Owner, top, source, mount.MountPath),
					Fix: "Add the key, or correct the subPath.",
				})
			}
		}
	}
	return found
}

// topOf is the first element of a relative path.
func topOf(path string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "./"), "/")
	return top
}

// filesIn lists what is at the top of a volume, if it is one Secret or ConfigMap whose keys are known.
func filesIn(v View, namespace string, volume corev1.Volume) (files []string, source object.Key, known bool) {
	isRequired := func(optional *bool) bool { return optional == nil || !*optional }

	var items []corev1.KeyToPath
	switch {
	case volume.Secret != nil && isRequired(volume.Secret.Optional):
		source = object.Core("Secret", namespace, volume.Secret.SecretName)
		items = volume.Secret.Items
	case volume.ConfigMap != nil && isRequired(volume.ConfigMap.Optional):
		source = object.Core("ConfigMap", namespace, volume.ConfigMap.Name)
		items = volume.ConfigMap.Items
	}

	// The facts need not list every key, and a pod may fill in an object that is empty.
	o := v.Now.Get(source)
	if o == nil || !v.Brings(source) || len(object.Entries(o)) == 0 {
		return nil, source, false
	}

	if len(items) == 0 {
		return slices.Collect(maps.Keys(object.Entries(o))), source, true
	}

	for _, item := range items {
		files = append(files, topOf(item.Path))
	}
	return files, source, true
}

var ContainerFault = define(Rule{
	ID:       "container-fault",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning: "A kubelet or the container runtime would not start a pod, for one of the reasons that docs/facts.md " +
		"lists: an image name, a mount, a volume, a variable or a command that cannot work. " +
		"It is `watch` for a sysctl that a kubelet must be told to " +
		"allow, and for a read-only volume above the folder of the account's token.",
	Remedy: "Correct the container's field.",
	Check:  eachWorkload(doubtfulPods),
})

// doubtfulPods finds what most nodes refuse. It depends on the kubelet's settings, or on the image.
func doubtfulPods(v View, _ *object.Object, template *workload.Template) []Finding {
	nodes := v.nodes()
	if len(nodes) == 0 || v.Cluster.RunsContainers {
		return nil
	}
	return slices.Concat(unsafeSysctls(template, nodes[0]), mountsOverToken(v, template))
}

func mountsOverToken(v View, template *workload.Template) (found []Finding) {
	for _, container := range template.Containers() {
		mount, covers := template.MountOverToken(container)
		if !covers || !v.Graph.GetsToken(template) {
			continue
		}

		found = append(found, Finding{
			Severity: finding.Watch,
			Cause:    template.Owner.String() + mount.At,
			Object:   new(template.Owner),
			Path:     mount.Path.Field("mountPath"),
			Message: fmt.Sprintf("%s mounts a read-only volume at %s. In most images /var/run leads there, "+
				"and the runtime then cannot make the folder for the account's token.", template.Owner, mount.At),
			Fix: "Mount it in a folder further down, or set automountServiceAccountToken: false.",
		})
	}
	return found
}

func unsafeSysctls(template *workload.Template, node *corev1.Node) []Finding {
	names := template.UnsafeSysctls(node)
	if len(names) == 0 {
		return nil
	}

	return []Finding{{
		Severity: finding.Watch,
		Cause:    fmt.Sprint(names),
		Object:   new(template.Owner),
		Path:     template.Path.Field("spec", "securityContext", "sysctls"),
		Message: fmt.Sprintf("%s sets the unsafe sysctl %s. "+
			"A kubelet refuses such pods (SysctlForbidden), unless it is told otherwise.", template.Owner, list(names)),
		Fix: "Leave it out, or check the nodes' allowedUnsafeSysctls and waive this.",
	}}
}

var ProbeFails = define(Rule{
	ID:       "probe-fails",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning: "A container fails its liveness, startup or readiness probe. On the embedded cluster only a port name " +
		"that the container lacks is seen.",
	Remedy:   "Check the probe's port, path and delays, and that the container has the CPU to answer in time.",
	Check:    eachWorkload(undeclaredProbePorts),
	Patience: Endlessly,
})

// undeclaredProbePorts finds a probe of a port name that its container lacks. A kubelet cannot run such a probe, and
// so never sees it pass.
func undeclaredProbePorts(_ View, _ *object.Object, template *workload.Template) (found []Finding) {
	fields := []string{"readinessProbe", "startupProbe", "livenessProbe"}

	for _, c := range template.Containers() {
		for i, probe := range []*corev1.Probe{c.ReadinessProbe, c.StartupProbe, c.LivenessProbe} {
			port := wiring.ProbedPort(probe)
			if !lacksPortName(c, port) {
				continue
			}

			f := Finding{
				Cause:  template.Owner.String() + c.Name,
				Object: new(template.Owner),
				Path:   c.Path.Field(fields[i]),
				Message: fmt.Sprintf(
					"The %s of container %s of %s asks the port named %s, which the container does not declare.",
					fields[i], c.Name, template.Owner, port.StrVal),
				Fix: "Declare the port, or correct its name.",
			}

			if probe == c.LivenessProbe {
				f.Severity = finding.Watch
				f.Message += " It never runs."
			}
			found = append(found, f)
		}
	}
	return found
}
