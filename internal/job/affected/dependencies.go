package affected

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/policy"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// dependency is something on one cluster that one Application provides and another may need, such as an API group
// or a name in a namespace. Dependencies match by spelling alone. That may relate too many Applications, which only
// costs time, but not too few.
type dependency struct{ server, scope, name string }

// A dependency's scope is a namespace, or one of these.
const (
	// clusterScope holds the names of cluster-scoped objects.
	clusterScope = ""
	// apiGroups holds the names of API groups.
	apiGroups = "/"
	// createdNamespaces holds the namespaces that are created through CreateNamespace=true.
	createdNamespaces = "made"
	// rights holds the roles, and the ServiceAccounts to which one is bound.
	rights = "/rights"
	// operators holds the API groups in which a role may write a status.
	operators = "/operators"
)

// implicitKinds apply to a whole namespace or cluster, without any object naming them.
var implicitKinds = []string{"ResourceQuota", "LimitRange", "StorageClass", "IngressClass", "PersistentVolume"}

const admissionGroup = "admissionregistration.k8s.io"

// maxNameLength is the length of the longest name that a Kubernetes object can have.
const maxNameLength = 253

// appDependencies is what one Application provides and needs on its cluster.
type appDependencies struct {
	server          string
	provides, needs map[dependency]bool
}

func (d *appDependencies) provide(scope, name string) {
	d.provides[dependency{d.server, scope, name}] = true
}

func (d *appDependencies) need(scope, name string) {
	d.needs[dependency{d.server, scope, name}] = true
}

// share records something of which there is only so much, so that all who have it meet.
func (d *appDependencies) share(scope, name string) {
	d.provide(scope, name)
	d.need(scope, name)
}

func (a *App) createsNamespace() bool {
	return a.Spec.SyncPolicy != nil && a.Spec.SyncPolicy.SyncOptions.HasOption("CreateNamespace=true")
}

func (a *App) dependencies() *appDependencies {
	d := a.dependenciesOf(a.Manifests())
	destination := a.Spec.Destination.Namespace

	// An Application that creates its own namespace needs no other for that, unless another one has the Namespace as
	// an object, which may carry settings.
	d.need(clusterScope, destination)
	d.need(apiGroups, "*")
	if a.createsNamespace() {
		d.provide(createdNamespaces, destination)
	}
	return d
}

// dependenciesOf is what some of the Application's objects provide and need.
func (a *App) dependenciesOf(manifests []manifest.Manifest) *appDependencies {
	d := &appDependencies{server: a.Cluster.Server, provides: map[dependency]bool{}, needs: map[dependency]bool{}}
	destination := a.Spec.Destination.Namespace

	manifests = manifest.PlaceOffline(manifests, destination)

	var pods []*workload.Template
	for _, m := range manifests {
		if template := workload.TemplateOf(m.Object); template != nil {
			d.addPods(template)
			pods = append(pods, template)
		}
	}

	for _, m := range manifests {
		key := m.Key()
		if isChild(key) {
			continue // A parent does not need its children.
		}

		inCreatedNamespace := a.createsNamespace() && key.Namespace == destination
		if key.Namespace != "" && !inCreatedNamespace {
			d.need(createdNamespaces, key.Namespace)
		}
		d.addObject(key, m.Object)
		d.addReferences(key, m.Object)
		d.addDealingsWithPods(key, m.Object, pods)
	}

	return d
}

// addObject records what an object provides and needs through its name and its kind.
func (d *appDependencies) addObject(key object.Key, o *object.Object) {
	d.provide(key.Namespace, key.Name)
	d.need(apiGroups, key.Group)
	for _, group := range groupsServed(o) {
		d.provide(apiGroups, group)
	}

	if key.Namespace != "" {
		d.provide(key.Namespace, anyObject)
	}
	if isCustomGroup(key.Group) || key.Kind == "Ingress" {
		d.need(operators, key.Group)
	}

	// An admission policy acts only through its bindings, which it does not name.
	if key.Group == admissionGroup {
		d.need(clusterScope, "bindings of "+key.Name)
		if bound := object.String(o, "spec", "policyName"); bound != "" {
			d.provide(clusterScope, "bindings of "+bound)
		}
	}

	if slices.Contains(implicitKinds, key.Kind) {
		d.provide(key.Namespace, "every "+key.Kind)
	}
	for _, kind := range implicitNeeds(o) {
		d.need(key.Namespace, "every "+kind)
		d.need(clusterScope, "every "+kind)
	}
}

// addReferences records each string in an object that may be the name of another object.
func (d *appDependencies) addReferences(key object.Key, o *object.Object) {
	isCustomResource := key.LooksCustom()

	object.Walk(o.Object, func(at object.Path, value any) bool {
		text, _ := value.(string)
		mayBeName := text != "" && len(text) <= maxNameLength && !at.Under("metadata", "labels")
		if mayBeName {
			d.need(key.Namespace, text)
			d.need(clusterScope, text)
			// An operator may create the object that a custom resource names.
			if isCustomResource && strings.HasSuffix(strings.ToLower(at.Last()), "name") {
				d.provide(key.Namespace, text)
			}
		}

		if namespace, ok := object.Fields("namespace").Get(value).(string); ok {
			name, _ := object.Fields("name").Get(value).(string)
			d.need(namespace, name)
		}

		inSchema := key.IsCRD() && at.Under("spec", "versions")
		return !inSchema
	})
}

// addPods records what a workload has to do with objects that it does not name, and that do not name it.
func (d *appDependencies) addPods(template *workload.Template) {
	d.need(rights, template.Namespace+"/"+template.ServiceAccount())
	for label, value := range template.Labels {
		d.provide(template.Namespace, label+"="+value)
	}

	for _, port := range template.Ports() {
		if template.Spec.HostNetwork {
			port.HostPort = port.ContainerPort
		}
		if port.HostPort != 0 {
			d.share(clusterScope, fmt.Sprint("host port ", port.HostPort))
		}
	}
}

// addDealingsWithPods is the other side of addPods. own are the Application's own pods.
func (d *appDependencies) addDealingsWithPods(key object.Key, o *object.Object, own []*workload.Template) {
	switch {
	case wiring.IsBinding(key):
		for _, account := range wiring.Subjects(o) {
			d.provide(rights, account.Namespace+"/"+account.Name)
		}

	case key.Group == rbacv1.GroupName:
		d.provide(rights, key.String())
		for _, rule := range object.As[rbacv1.Role](o).Rules {
			d.addOperated(rule)
		}

	case key.Is("", "Service"):
		service := object.As[corev1.Service](o)
		selector := labels.SelectorFromSet(service.Spec.Selector)
		isSelected := func(pod *workload.Template) bool { return selector.Matches(labels.Set(pod.Labels)) }

		// Many Applications may share one of its labels, so those count only if it has no pods of its own.
		if !slices.ContainsFunc(own, isSelected) {
			for label, value := range service.Spec.Selector {
				d.need(key.Namespace, label+"="+value)
			}
		}

		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 {
				d.share(clusterScope, fmt.Sprint("node port ", port.NodePort))
			}
		}
	}
}

// addOperated records the API groups whose operator a rule of a role may be for.
func (d *appDependencies) addOperated(rule rbacv1.PolicyRule) {
	isStatus := func(resource string) bool { return resource == "*" || strings.HasSuffix(resource, "/status") }
	isWrite := func(verb string) bool { return verb == "*" || verb == "update" || verb == "patch" }

	if slices.ContainsFunc(rule.Resources, isStatus) && slices.ContainsFunc(rule.Verbs, isWrite) {
		for _, group := range rule.APIGroups {
			d.provide(operators, group)
		}
	}
}

func isCustomGroup(group string) bool {
	isOfKubernetes := strings.HasSuffix(group, ".k8s.io") && !strings.HasPrefix(group, "gateway.")
	return strings.Contains(group, ".") && !isOfKubernetes
}

// implicitNeeds lists those of the implicitKinds that may apply to an object.
func implicitNeeds(o *object.Object) []string {
	kinds := []string{"ResourceQuota", "LimitRange"}
	if object.KeyOf(o).Kind == "Ingress" {
		return append(kinds, "IngressClass")
	}

	object.Walk(o.Object, func(at object.Path, _ any) bool {
		if at.Last() == "storage" {
			kinds = append(kinds, "StorageClass", "PersistentVolume")
		}
		return !object.KeyOf(o).IsCRD()
	})
	return kinds
}

// groupsServed lists the API groups that a CRD or an APIService adds, or that a webhook or a policy intercepts.
func groupsServed(o *object.Object) (all []string) {
	key := object.KeyOf(o)
	switch {
	case key.IsCRD(), key.Kind == "APIService":
		return []string{object.String(o, "spec", "group")}
	case policy.Is(o):
		return []string{"*"}
	case key.Group == admissionGroup:
		object.Walk(o.Object, func(at object.Path, value any) bool {
			if group, ok := value.(string); ok && at.Last() == "apiGroups" {
				all = append(all, group)
			}
			return true
		})
	}
	return all
}
