package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What is here fails no delivery that can be simulated, and so would show only once the release is in use.

// subPaths reports a mount of a key that its Secret or ConfigMap lacks. A kubelet mounts an empty folder in its place.
func (s *scene) subPaths(template *workload.Template) {
	for _, volume := range template.Spec.Volumes {
		files, source, known := s.filesIn(template.Namespace, volume)
		for _, container := range template.Containers() {
			for i, mount := range container.VolumeMounts {
				top, _, _ := strings.Cut(strings.TrimPrefix(mount.SubPath, "./"), "/")
				if known && mount.Name == volume.Name && top != "" && top != "." && !slices.Contains(files, top) {
					s.report(finding.MissingKey, source.String()+top, template.Owner, container.Path.Field("volumeMounts").Item(i, "").Field("subPath"),
						fmt.Sprintf("%s mounts %s from %s, which has no such file. The container gets an empty folder at %s.", template.Owner, top, source, mount.MountPath),
						"Add the key, or correct the subPath.").Severity = finding.Watch
				}
			}
		}
	}
}

// filesIn lists what is at the top of a volume, if it is one Secret or ConfigMap whose keys are known.
func (s *scene) filesIn(namespace string, volume corev1.Volume) (files []string, source object.Key, known bool) {
	var items []corev1.KeyToPath
	switch {
	case volume.Secret != nil && (volume.Secret.Optional == nil || !*volume.Secret.Optional):
		source = object.Core("Secret", namespace, volume.Secret.SecretName)
		items = volume.Secret.Items
	case volume.ConfigMap != nil && (volume.ConfigMap.Optional == nil || !*volume.ConfigMap.Optional):
		source = object.Core("ConfigMap", namespace, volume.ConfigMap.Name)
		items = volume.ConfigMap.Items
	}

	// The facts need not list every key, and a pod may fill in an object that is empty.
	o := s.now.Get(source)
	if o == nil || !s.Brings(source) || len(object.Entries(o)) == 0 {
		return nil, source, false
	}

	for _, item := range items {
		top, _, _ := strings.Cut(strings.TrimPrefix(item.Path, "./"), "/")
		files = append(files, top)
	}

	if len(items) == 0 {
		files = slices.Collect(maps.Keys(object.Entries(o)))
	}
	return files, source, true
}

func (s *scene) sysctls(template *workload.Template) {
	if names := template.UnsafeSysctls(); len(names) > 0 && !s.Live {
		s.report(finding.ContainerFault, fmt.Sprint(names), template.Owner, template.Path.Field("spec", "securityContext", "sysctls"),
			fmt.Sprintf("%s sets the unsafe sysctl %s. A kubelet refuses such pods (SysctlForbidden), unless it is told otherwise.", template.Owner, list(names)),
			"Leave it out, or check the nodes' allowedUnsafeSysctls and waive this.").Severity = finding.Watch
	}
}

// governingService reports a StatefulSet whose pods get no names in DNS. Many need none.
func (s *scene) governingService(o *object.Object) {
	service := object.Core("Service", o.GetNamespace(), object.String(o, "spec", "serviceName"))
	if o.GetKind() == "StatefulSet" && service.Name != "" && !s.Brings(service) && s.now.Lacks(service) {
		severity := finding.Note
		if s.namesPodsUnder(service, o.GetName()) {
			severity = finding.Watch
		}
		s.dangling(object.RefOf(o), object.Fields("spec", "serviceName"), service, severity)
	}
}

// namesPodsUnder reports whether any text that the render delivers has a host name under a Service.
func (s *scene) namesPodsUnder(service object.Key, set string) (found bool) {
	under := regexp.QuoteMeta("." + service.Name)
	host := regexp.MustCompile(
		`(` + regexp.QuoteMeta(
			set,
		) + `-[^.\s]+|[)}])` + under + `([^\w-]|$)|` + under + `\.(\$|` + regexp.QuoteMeta(
			service.Namespace,
		) + `\b)`,
	)
	for _, o := range s.Objects() {
		object.Walk(o.Object, func(_ object.Path, value any) bool {
			text, _ := value.(string)
			found = found || (strings.Contains(text, "."+service.Name) && host.MatchString(text))
			return !found && o.GetKind() != "CustomResourceDefinition"
		})
	}
	return found
}

// guardsNothing reports a disruption budget or a network policy that selects no pod.
func (s *scene) guardsNothing(o *object.Object, field string) {
	selector, err := metav1.LabelSelectorAsSelector(object.Convert[metav1.LabelSelector](object.Map(o, "spec", field)))
	templates := s.templatesIn(o.GetNamespace())
	// A hook's pods come and go, and may be another phase's.
	for _, item := range s.Items {
		if template := workload.TemplateOf(item.Object); template != nil && item.Role != delivery.Ordinary {
			templates = append(templates, template)
		}
	}

	if err != nil || selector.Empty() || len(templates) == 0 ||
		slices.ContainsFunc(
			templates,
			func(t *workload.Template) bool { return selector.Matches(labels.Set(t.Labels)) },
		) {
		return
	}

	// Controllers add labels, such as a pod's name or index.
	if slices.ContainsFunc(s.now.List("", "Pod"), func(pod *object.Object) bool {
		return pod.GetNamespace() == o.GetNamespace() && selector.Matches(labels.Set(pod.GetLabels()))
	}) {
		return
	}

	ref := object.RefOf(o)
	f := s.report(
		finding.GuardsNothing,
		ref.String(),
		ref,
		object.Fields("spec", field),
		fmt.Sprintf("%s selects %s, and no pod has those labels.", ref, selector),
		finding.GuardsNothing.Remedy,
	)
	// A policy may well open another release's pods to this one's.
	meantHere := o.GetKind() != "NetworkPolicy" || slices.ContainsFunc(templates, func(t *workload.Template) bool {
		requirements, _ := selector.Requirements()
		return t.Owner.Name == o.GetName() ||
			slices.ContainsFunc(
				requirements,
				func(r labels.Requirement) bool { return r.Matches(labels.Set(t.Labels)) },
			)
	})
	if !meantHere || s.othersMakePods(o.GetNamespace()) {
		f.Severity = finding.Note
	}
}

// probePorts reports a probe of a port name that its container lacks. A kubelet cannot run it, and so never sees it
// pass.
func (s *scene) probePorts(template *workload.Template) {
	for _, c := range template.Containers() {
		for i, probe := range []*corev1.Probe{c.ReadinessProbe, c.StartupProbe, c.LivenessProbe} {
			var port intstr.IntOrString
			if probe != nil && probe.HTTPGet != nil {
				port = probe.HTTPGet.Port
			} else if probe != nil && probe.TCPSocket != nil {
				port = probe.TCPSocket.Port
			}

			if port.Type == intstr.Int || port.IntValue() > 0 ||
				slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }) {
				continue
			}

			field := []string{"readinessProbe", "startupProbe", "livenessProbe"}[i]
			f := s.report(
				finding.ProbeFails,
				template.Owner.String()+c.Name,
				template.Owner,
				c.Path.Field(field),
				fmt.Sprintf(
					"The %s of container %s of %s asks the port named %s, which the container does not declare.",
					field,
					c.Name,
					template.Owner,
					port.StrVal,
				),
				"Declare the port, or correct its name.",
			)
			if probe == c.LivenessProbe {
				f.Severity = finding.Watch
				f.Message = f.Message + " It never runs."
			}
		}
	}
}

// outgrowsNodes reports pods that are yet to come, and that ask for more than any node has.
func (s *scene) outgrowsNodes(template *workload.Template) {
	requests := resourcehelper.PodRequests(&corev1.Pod{Spec: template.Spec}, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		asked := requests[name]
		if nodes := s.nodes(); len(nodes) > 0 && !s.Live &&
			!slices.ContainsFunc(
				nodes,
				func(node *corev1.Node) bool { return asked.Cmp(node.Status.Allocatable[name]) <= 0 },
			) {
			s.report(
				finding.Unschedulable,
				"Insufficient "+string(name),
				template.Owner,
				template.Path.Field("spec"),
				fmt.Sprintf(
					"The pods of %s will not be scheduled: they request %s of %s, more than any node has.",
					template.Owner,
					asked.String(),
					name,
				),
				"Request less, or give the real nodes' allocatable resources in the facts.",
			)
		}
	}
}
