package affected

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// This file relates Applications by the addresses that their pods are told. Most call some other, and that others in
// turn, so a call counts only if the change is to the address or to the Service.

// call is a Service that an Application may mean by an address, and the port if that has one.
type call struct {
	service dependency
	port    int32
}

// newlyCalled lists the Services at the addresses that the change brings in.
func (c *Comparison) newlyCalled() (services []dependency) {
	for id := range c.Reached {
		before := c.Base.Apps[id].calls()
		for one := range c.Head.Apps[id].calls() {
			if !before[one] {
				services = append(services, one.service)
			}
		}
	}
	return services
}

// callersOfChangedServices lists the IDs of the Applications that call a Service whose spec changes.
func (c *Comparison) callersOfChangedServices() (ids []string) {
	changed := map[dependency]bool{}
	for id := range c.Reached {
		after := c.Head.Apps[id].services()
		for service, spec := range c.Base.Apps[id].services() {
			if !reflect.DeepEqual(spec, after[service]) {
				changed[service] = true
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}

	for id, app := range c.Head.Apps {
		for one := range app.calls() {
			if changed[one.service] {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// placed are the Application's objects, each in its namespace. A nil App has none.
func (a *App) placed() []manifest.Manifest {
	if a == nil {
		return nil
	}
	return manifest.PlaceOffline(a.Manifests(), a.Spec.Destination.Namespace)
}

// services holds the spec of each of the Application's Services.
func (a *App) services() map[dependency]any {
	specs := map[dependency]any{}
	for _, m := range a.placed() {
		if key := m.Key(); key.Is("", "Service") {
			specs[dependency{a.Cluster.Server, key.Namespace, key.Name}] = m.Object.Object["spec"]
		}
	}
	return specs
}

func (a *App) calls() map[call]bool {
	all := map[call]bool{}
	add := func(namespace, name string, host wiring.Host) {
		all[call{dependency{a.Cluster.Server, namespace, name}, host.Port}] = true
	}

	for _, m := range a.placed() {
		for _, host := range hostsIn(m.Object) {
			// Any label may be the Service's name, and the next its namespace.
			labels := strings.Split(host.Name, ".")
			for i, name := range labels {
				add(m.Key().Namespace, name, host)
				if i+1 < len(labels) {
					add(labels[i+1], name, host)
				}
			}
		}
	}
	return all
}

// hostsIn finds the hosts in a workload's commands and variables, or in the entries of a ConfigMap or a Secret.
func hostsIn(o *object.Object) (hosts []wiring.Host) {
	if key := object.KeyOf(o); key.IsSecret() || key.Is("", "ConfigMap") {
		for name, value := range object.Entries(o) {
			hosts = append(hosts, wiring.HostsIn(name, value)...)
		}
	}

	template := workload.TemplateOf(o)
	if template == nil {
		return hosts
	}

	for _, container := range template.Containers() {
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		hosts = append(hosts, wiring.HostsIn("", line)...)

		for _, variable := range container.Env {
			hosts = append(hosts, wiring.HostsIn(variable.Name, variable.Value)...)
		}
	}
	return hosts
}
