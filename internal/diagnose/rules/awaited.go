package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/kubectl"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Init containers that wait for another workload. Here they complete at once, so no installer is held up.

// awaitedByInit checks what the init containers of a workload wait for.
func (t *tracer) awaitedByInit(o *object.Object) {
	template := t.templateOf(o)
	if template == nil || t.Phase == delivery.Resync || t.Halted() || lastingPods(o) == 0 {
		return
	}

	for _, container := range template.Containers() {
		if !container.Init || container.RestartPolicy != nil {
			continue
		}

		for _, key := range t.awaitedBy(template, container) {
			need := workload.Need{Object: key, Path: container.Path}
			if item, rendered := t.Item(key); rendered {
				t.awaitsHook(template.Owner, need, item)
			} else if _, mayBeMade := t.mayCreate(key); !mayBeMade && !t.othersMakePods(key.Namespace) {
				t.dangling(template.Owner, need.Path, key, finding.Watch)
			}
		}
	}
}

// awaitedBy lists the workloads that a container names in a kubectl command that reads, or as k8s-wait-for takes them.
func (v View) awaitedBy(template *workload.Template, c workload.Container) (keys []object.Key) {
	kinds := map[string]object.Key{
		"jobs":         {Group: "batch", Kind: "Job"},
		"deployments":  {Group: "apps", Kind: "Deployment"},
		"statefulsets": {Group: "apps", Kind: "StatefulSet"},
	}

	add := func(resource, namespace, name string) {
		key, isWorkload := kinds[resource]
		key.Name = name
		key.Namespace = strings.Replace(namespace, kubectl.Unknown, template.Namespace, 1)

		if isWorkload && isObjectName(name) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}

	commands, _ := v.kubectlCommands(template, c) // GaveUp reports it
	for _, command := range commands {
		if !command.Waits() {
			continue
		}

		for _, request := range command.Requests(v.Now.Kinds, template.Namespace) {
			add(request.Resource, request.Namespace, request.Name)
		}
	}

	if len(c.Command) == 0 && len(c.Args) == 2 && slices.Contains([]string{"job", "job-we", "job-wr"}, c.Args[0]) {
		add("jobs", template.Namespace, c.Args[1])
	}
	return keys
}

// awaitsHook reports a wait for a hook that comes only once the waiting pod is ready, or that the render has dropped.
func (t *tracer) awaitsHook(by object.Ref, need workload.Need, hook delivery.Item) {
	phases, _ := hook.ArgoPhases()

	comesLast := hook.RunsAt("post-"+string(t.Phase)) && !hook.RunsAt("pre-"+string(t.Phase))
	if t.Leg.Reconciles() {
		comesLast = slices.Equal(phases, []string{"PostSync"})
	}

	switch {
	case hook.Role == delivery.Hook && comesLast:
		t.report(HookOrder, Finding{
			Cause:  need.Object.String(),
			Object: &by,
			Path:   need.Path,
			Message: fmt.Sprintf("An init container of %s waits for %s. That is a hook, which %s runs only once %s is "+
				"ready. Each waits for the other.", by, need.Object, t.Leg.Installer(), by.Name),
			Fix: "Make the Job an ordinary object, or a pre-install hook.",
		})

	case hook.Role == delivery.Dropped && t.Now.Lacks(need.Object):
		t.notDelivered(by, need, hook, "")
	}
}
