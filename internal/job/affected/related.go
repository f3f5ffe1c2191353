package affected

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// dependencyGraph links the IDs of Applications with their dependencies, in both directions.
type dependencyGraph struct {
	providers, consumers map[dependency][]string
	provides, needs      map[string][]dependency
}

func newDependencyGraph(surveys []*Survey) *dependencyGraph {
	g := &dependencyGraph{
		providers: map[dependency][]string{},
		consumers: map[dependency][]string{},
		provides:  map[string][]dependency{},
		needs:     map[string][]dependency{},
	}

	for _, v := range surveys {
		for id, app := range v.Apps {
			own := app.dependencies()
			for d := range own.provides {
				g.providers[d] = append(g.providers[d], id)
				g.provides[id] = append(g.provides[id], d)
			}
			for d := range own.needs {
				g.consumers[d] = append(g.consumers[d], id)
				g.needs[id] = append(g.needs[id], d)
			}
		}
	}
	return g
}

// Scope is the Applications that take part in the rehearsal of a change, by their IDs.
type Scope struct {
	// Rehearsed are those that the change reaches, and those that use an object which it changes.
	Rehearsed map[string]bool
	// Included has these, what any of them needs, and their parents.
	Included map[string]bool
}

// Scope finds the Applications that take part.
func (c *Comparison) Scope() Scope {
	scope := Scope{Rehearsed: maps.Clone(c.Reached), Included: map[string]bool{}}
	if len(c.Reached) == 0 {
		return scope
	}

	surveys := []*Survey{c.Base, c.Head}
	g := newDependencyGraph(surveys)
	addConsumers := func(d dependency) {
		for _, id := range g.consumers[d] {
			scope.Rehearsed[id] = true
		}
	}

	var mayServe []string
	changesRights := false
	for id := range c.Reached {
		changed := c.changedProvisions(id)
		for _, d := range changed {
			addConsumers(d)
			changesRights = changesRights || d.scope == rights
		}
		if len(changed) > 0 {
			mayServe = append(mayServe, id)
		}
	}

	// What has changed may serve its own or another Application's webhook or CRD, so the users of that API group count.
	// If it is a role, so do the accounts in their bindings.
	for id := range scope.Rehearsed {
		if !c.Reached[id] {
			mayServe = append(mayServe, id)
		}
	}
	for _, id := range mayServe {
		for _, d := range g.provides[id] {
			if d.scope == apiGroups || (d.scope == rights && changesRights) {
				addConsumers(d)
			}
		}
	}

	for _, id := range c.callersOfChangedServices() {
		scope.Rehearsed[id] = true
	}

	more := c.underChangedQuotas(g)
	for _, service := range c.newlyCalled() {
		more = append(more, g.providers[service]...)
	}

	g.include(scope, more, surveys)
	return scope
}

// include fills a scope's Included, starting with its Rehearsed and some more.
func (g *dependencyGraph) include(scope Scope, more []string, surveys []*Survey) {
	queue := slices.AppendSeq(more, maps.Keys(scope.Rehearsed))
	for len(queue) > 0 {
		id := queue[0]
		queue = queue[1:]
		if scope.Included[id] {
			continue
		}
		scope.Included[id] = true

		for _, d := range g.needs[id] {
			queue = append(queue, g.providers[d]...)
			delete(g.providers, d) // They need not be queued again.
		}
		for _, v := range surveys {
			if app := v.Apps[id]; app != nil && app.Parent != nil {
				queue = append(queue, app.Parent.ID())
			}
		}
	}
}

// changedProvisions lists what an Application provides through objects that differ between the revisions. If any
// differs, its Services count too, since they lead to its pods.
func (c *Comparison) changedProvisions(id string) (all []dependency) {
	before := c.Base.Apps[id]
	after := c.Head.Apps[id]

	isDeliveredAlike := before != nil && after != nil && before.Cluster.Server == after.Cluster.Server &&
		before.Spec.Destination == after.Spec.Destination &&
		reflect.DeepEqual(before.Spec.SyncPolicy, after.Spec.SyncPolicy) && before.StartWave() == after.StartWave()

	for _, sides := range [][2]*App{{before, after}, {after, before}} {
		app := sides[0]
		if app == nil {
			continue
		}

		d := app.dependencies()
		if isDeliveredAlike {
			d = app.dependenciesOf(differing(app.Manifests(), sides[1].Manifests()))
		}
		all = slices.AppendSeq(all, maps.Keys(d.provides))
	}
	return all
}

// differing returns the manifests that the other render lacks or has otherwise, and with them the Services.
func differing(own, other []manifest.Manifest) (changed []manifest.Manifest) {
	others := map[object.Key]*object.Object{}
	for _, m := range other {
		others[m.Key()] = m.Object
	}

	var services []manifest.Manifest
	for _, m := range own {
		if !reflect.DeepEqual(m.Object, others[m.Key()]) && !isChild(m.Key()) {
			changed = append(changed, m)
		} else if m.Key().Is("", "Service") {
			services = append(services, m)
		}
	}

	if len(changed) == 0 {
		return nil
	}
	return append(changed, services...)
}

func isChild(key object.Key) bool {
	return key.Group == apps.Group && strings.HasPrefix(key.Kind, "App")
}
