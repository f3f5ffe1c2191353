// Package workload knows what a pod needs in order to start, and what a started pod could do.
// It is pure: the simulated kubelet and the diagnosis share it, so that they cannot disagree.
package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/model/object"
)

var templatePaths = map[schema.GroupKind]object.Path{
	{Kind: "Pod"}:                        {},
	{Kind: "ReplicationController"}:      object.Fields("spec", "template"),
	{Group: "apps", Kind: "Deployment"}:  object.Fields("spec", "template"),
	{Group: "apps", Kind: "ReplicaSet"}:  object.Fields("spec", "template"),
	{Group: "apps", Kind: "StatefulSet"}: object.Fields("spec", "template"),
	{Group: "apps", Kind: "DaemonSet"}:   object.Fields("spec", "template"),
	{Group: "batch", Kind: "Job"}:        object.Fields("spec", "template"),
	{Group: "batch", Kind: "CronJob"}:    object.Fields("spec", "jobTemplate", "spec", "template"),
}

// Template is the pod that a workload makes.
type Template struct {
	corev1.PodTemplateSpec
	// Owner is the workload, and Path is where in it the template stands.
	Owner object.Ref
	Path  object.Path
	// OwnClaims are the volumes for which a StatefulSet makes claims itself.
	OwnClaims []string
}

// TemplatePath is where objects of a kind keep their pod template, if they have one.
func TemplatePath(kind schema.GroupKind) (object.Path, bool) {
	path, ok := templatePaths[kind]
	return path, ok
}

// TemplateOf returns the pod template of a workload or a pod, and nil for any other object.
func TemplateOf(o *object.Object) *Template {
	path, ok := TemplatePath(object.KeyOf(o).GroupKind())
	if !ok {
		return nil
	}

	template := &Template{
		PodTemplateSpec: *object.Convert[corev1.PodTemplateSpec](path.Get(o.Object)),
		Owner:           object.RefOf(o),
		Path:            path,
	}
	template.Namespace = o.GetNamespace()

	for _, claim := range object.List(o, "spec", "volumeClaimTemplates") {
		template.OwnClaims = append(template.OwnClaims, object.Convert[corev1.PersistentVolumeClaim](claim).Name)
	}
	return template
}

// HasSizeZero reports whether a workload is scaled to no replicas.
func HasSizeZero(o *object.Object) bool {
	return object.Has(o, "spec", "replicas") && object.Int(o, "spec", "replicas") == 0
}

// ServiceAccount is the name that the pods run as.
func (t *Template) ServiceAccount() string {
	switch {
	case t.Spec.ServiceAccountName != "":
		return t.Spec.ServiceAccountName
	case t.Spec.DeprecatedServiceAccount != "":
		return t.Spec.DeprecatedServiceAccount
	}
	return "default"
}

// Container is one container of a template, with the path to it from the top of the workload.
type Container struct {
	*corev1.Container
	Path object.Path
	Init bool
}

// Containers lists the containers in the order in which a kubelet starts them.
func (t *Template) Containers() []Container {
	var all []Container
	for i := range t.Spec.InitContainers {
		c := &t.Spec.InitContainers[i]
		path := t.Path.Field("spec", "initContainers").Item(i, "name="+c.Name)
		all = append(all, Container{Container: c, Path: path, Init: true})
	}

	for i := range t.Spec.Containers {
		c := &t.Spec.Containers[i]
		path := t.Path.Field("spec", "containers").Item(i, "name="+c.Name)
		all = append(all, Container{Container: c, Path: path})
	}
	return all
}

// Ports lists those that the pod's containers declare.
func (t *Template) Ports() (ports []corev1.ContainerPort) {
	for _, container := range t.Containers() {
		ports = append(ports, container.Ports...)
	}
	return ports
}

// PortNumber resolves a port on the pod. It is 0 for a name that no container declares.
func (t *Template) PortNumber(port intstr.IntOrString, protocol corev1.Protocol) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}

	for _, declared := range t.Ports() {
		sameProtocol := cmp.Or(declared.Protocol, corev1.ProtocolTCP) == cmp.Or(protocol, corev1.ProtocolTCP)
		if declared.Name == port.StrVal && sameProtocol {
			return declared.ContainerPort
		}
	}
	return 0
}

// OfPod is the template that a live pod amounts to.
func OfPod(pod *corev1.Pod) *Template {
	return &Template{
		PodTemplateSpec: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		Owner:           object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
	}
}
