package mutate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Faults that fail no delivery, and show only once traffic flows or a node starts the pod.

// podSpec is the path to the pod of a workload that keeps running, or nil.
func podSpec(o *object.Object) object.Path {
	isHook := object.Has(o, "metadata", "annotations", "helm.sh/hook")
	if isHook || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, o.GetKind()) {
		return nil
	}
	return object.Fields("spec", "template", "spec")
}

// hasPods is false for a DaemonSet that asks for special nodes: no pod of it is ever looked at.
func hasPods(o *object.Object) bool {
	pod, _ := podSpec(o).Get(o.Object).(map[string]any)
	selector, _ := pod["nodeSelector"].(map[string]any)
	isPicky := len(selector) > 1 || (len(selector) == 1 && selector["kubernetes.io/os"] != "linux") ||
		pod["affinity"] != nil

	return podSpec(o) != nil && (o.GetKind() != "DaemonSet" || !isPicky)
}

// put returns a change that sets the field at a path, or deletes it if the value is nil.
func put(path object.Path, value any) func(*object.Object) {
	return func(o *object.Object) {
		switch around := path[:len(path)-1].Get(o.Object).(type) {
		case []any:
			around[path[len(path)-1].Index] = value
		case map[string]any:
			around[path.Last()] = value
			if value == nil {
				delete(around, path.Last())
			}
		}
	}
}

// behind returns a workload whose pods a Service selects, or nil.
func (l *lister) behind(service *object.Object) *object.Object {
	selector := object.Map(service, "spec", "selector")

	for _, o := range l.objects {
		labels := object.Map(o, "spec", "template", "metadata", "labels")
		if hasLabels(labels, selector) && podSpec(o) != nil && o.GetNamespace() == service.GetNamespace() {
			return o
		}
	}
	return nil
}

// addPorts sends each port of a Service to a name, and to a number, that its pods do not have.
func (l *lister) addPorts(index int, service *object.Object) {
	backend := l.behind(service)
	if service.GetKind() != "Service" || backend == nil {
		return
	}

	declaresPorts := podSpec(
		backend,
	).Field("containers").
		Item(0, "").
		Field("ports").
		Item(0, "").
		Get(backend.Object) !=
		nil
	for i := range object.List(service, "spec", "ports") {
		target := object.Fields("spec", "ports").Item(i, "").Field("targetPort")
		l.add(Port, index, target.String()+" by name", put(target, "elsewhere"))

		// Without declared ports, or without a proxy, any number may be right.
		if declaresPorts && object.String(service, "spec", "clusterIP") != "None" {
			l.add(Port, index, target.String()+" by number", put(target, int64(28517)))
		}
	}
}

// addHosts misspells the name of a Service, wherever a pod or its configuration has it in an address.
func (l *lister) addHosts(index int, o *object.Object) {
	isRead := func(r reference) bool { return r.to == index && podSpec(l.objects[r.from]) != nil }
	if podSpec(o) == nil && (o.GetKind() != "ConfigMap" || !slices.ContainsFunc(l.references, isRead)) {
		return
	}

	for _, service := range l.objects {
		if service.GetKind() != "Service" {
			continue
		}

		name := regexp.QuoteMeta(service.GetName())
		address := regexp.MustCompile(
			`(?m)^([^#\n]*(?:://|[= ]|^))(` + name + `)(:\d\d|\.` + service.GetNamespace() + `\.svc)`,
		)

		object.Walk(o.Object, func(path object.Path, value any) bool {
			text, _ := value.(string)
			isSetting := slices.Contains([]string{"value", "args", "command"}, path.Last()) || path.Under("data")

			if isSetting && address.MatchString(text) {
				wrong := address.ReplaceAllString(text, "${1}${2}s${3}")
				l.add(Host, index, path.String()+" "+service.GetName(), put(path, wrong))
			}
			return true
		})
	}
}

// addAccount has a pod run as default, if a role is bound to its account and nothing else names that.
func (l *lister) addAccount(index int, o *object.Object) {
	account, _ := podSpec(o).Field("serviceAccountName").Get(o.Object).(string)
	if podSpec(o) == nil || account == "" || account == "default" {
		return
	}

	isBound := false
	for _, other := range l.objects {
		subjects := fmt.Sprint(object.List(other, "subjects"))
		isBound = isBound || strings.Contains(subjects, "name:"+account+" ") ||
			strings.Contains(subjects, "name:"+account+"]")

		if other != o && strings.Contains(fmt.Sprint(other.Object), "serviceAccountName:"+account) {
			return
		}
	}

	if isBound {
		l.add(Account, index, "", func(changed *object.Object) {
			put(podSpec(o).Field("serviceAccountName"), nil)(changed)
			put(podSpec(o).Field("serviceAccount"), nil)(changed)
		})
	}
}

// addCommand gives a pod an init container whose kubectl command no chart's role allows.
func (l *lister) addCommand(index int, o *object.Object) {
	grantsAll := func(role *object.Object) bool {
		return strings.Contains(fmt.Sprint(object.List(role, "rules")), "resources:[*]")
	}
	if podSpec(o) == nil || slices.ContainsFunc(l.objects, grantsAll) {
		return
	}

	script := []any{"sh", "-c", "kubectl delete flowschema exempt"}
	l.add(Account, index, "runs kubectl", put(podSpec(o).Field("initContainers"), []any{
		map[string]any{"name": "mutant", "image": "registry.example/tools:1", "command": script},
	}))
}

// addIdle scales a workload to 0, and has it name a Secret that nothing brings.
func (l *lister) addIdle(index int, o *object.Object) {
	if podSpec(o) == nil || o.GetKind() == "DaemonSet" {
		return
	}

	l.add(Idle, index, "", func(changed *object.Object) {
		put(object.Fields("spec", "replicas"), int64(0))(changed)

		reads := []any{map[string]any{"secretRef": map[string]any{"name": "nothing-brings-this"}}}
		put(podSpec(o).Field("containers").Item(0, "").Field("envFrom"), reads)(changed)
	})
}

// addNode breaks a pod in ways that the API server accepts and a node does not.
func (l *lister) addNode(index int, o *object.Object) {
	if !hasPods(o) {
		return
	}

	container := podSpec(o).Field("containers").Item(0, "")
	l.add(Node, index, "command", put(container.Field("command"), []any{"serve --verbose"}))
	l.add(Node, index, "workingDir", put(container.Field("workingDir"), "app"))

	mount := container.Field("volumeMounts").Item(0, "")
	if mount.Get(o.Object) != nil {
		l.add(Node, index, "mountPath", put(mount.Field("mountPath"), "/"))
	}

	volumes, _ := podSpec(o).Field("volumes").Get(o.Object).([]any)
	for i, volume := range volumes {
		name := fmt.Sprint(object.Fields("name").Get(volume))
		isMounted := strings.Contains(fmt.Sprint(container.Field("volumeMounts").Get(o.Object)), "name:"+name+"]")

		if object.Fields("emptyDir").Get(volume) != nil && isMounted {
			medium := podSpec(o).Field("volumes").Item(i, "").Field("emptyDir", "medium")
			l.add(Node, index, "medium of "+name, put(medium, "memory"))
		}
	}
}
