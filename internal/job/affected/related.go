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
)

// implicitKinds apply to a whole namespace or cluster, without any object naming them.
var implicitKinds = []string{"ResourceQuota", "LimitRange", "StorageClass", "IngressClass", "PersistentVolume"}

const admissionGroup = "admissionregistration.k8s.io"

// maxNameLength is the length of the longest name that a Kubernetes object can have.
const maxNameLength = 253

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
	for id := range c.Reached {
		changed := c.changedProvisions(id)
		for _, d := range changed {
			addConsumers(d)
		}
		if len(changed) > 0 {
			mayServe = append(mayServe, id)
		}
	}

	// What has changed may serve its own or another Application's webhook or CRD, so the users of that API group count.
	for id := range scope.Rehearsed {
		if !c.Reached[id] {
			mayServe = append(mayServe, id)
		}
	}
	for _, id := range mayServe {
		for _, d := range g.provides[id] {
			if d.scope == apiGroups {
				addConsumers(d)
			}
		}
	}

	g.include(scope, surveys)
	return scope
}

// include fills a scope's Included.
func (g *dependencyGraph) include(scope Scope, surveys []*Survey) {
	queue := slices.Collect(maps.Keys(scope.Rehearsed))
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

	for _, m := range manifest.PlaceOffline(manifests, destination) {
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

	// An admission policy acts only through its bindings, which it does not name.
	if key.Group == admissionGroup {
		d.need(clusterScope, "bindings of "+key.Name)
		if policy := object.String(o, "spec", "policyName"); policy != "" {
			d.provide(clusterScope, "bindings of "+policy)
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
	isCustomResource := strings.Contains(key.Group, ".") && !strings.HasSuffix(key.Group, ".k8s.io")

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
