package fluxrepo

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// Cluster is what a plan needs to know of the cluster that it is for.
type Cluster struct {
	KubeVersion string
	APIVersions []string
	// Objects are those of the facts. The Secrets among MadeUp have their keys, but not their values.
	Objects, MadeUp []*object.Object
}

// Plan is all that Flux would deliver to one cluster.
type Plan struct {
	Entry
	// Units start with the entry's, and each comes after its parent. Set has the same.
	Units []*Unit
	Set   toolkit.Set
	// Given are the sources that the cluster is taken to have, although nothing applies them.
	Given []object.Key
}

// Find returns the unit with a key, or nil.
func (p *Plan) Find(key object.Key) *Unit {
	if i := slices.IndexFunc(p.Units, func(u *Unit) bool { return u.Key() == key }); i >= 0 {
		return p.Units[i]
	}
	return nil
}

// planner makes the plan of one cluster.
type planner struct {
	*Revision
	Cluster
	entry Entry
	// given is what the cluster has by itself, and known that and all that is known to be applied.
	given, known inputs
	// renders has the last render of each unit.
	renders map[object.Key]*Render
	// ownSource is the entry's.
	ownSource *object.Object
}

// mostPasses is far more than any chain of inputs has.
const mostPasses = 20

// Plan follows an entry to its end. A unit may read what any other applies, and Flux tries again until it can. So the
// plan is made again until nothing new turns up, and only a unit whose inputs have changed is rendered again.
func (r *Revision) Plan(ctx context.Context, entry Entry, cluster Cluster) (*Plan, error) {
	p := &planner{Revision: r, Cluster: cluster, entry: entry, given: inputs{}, renders: map[object.Key]*Render{}}
	root := p.start()
	p.known = maps.Clone(p.given)

	for range mostPasses {
		plan, applied := p.pass(ctx, root)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}

		p.known = applied
		if own := applied[object.KeyOf(root)]; own != nil && entry.root != nil {
			root = own.Object // it manages itself, and may patch itself
		}

		isStale := func(u *Unit) bool { return !p.isCurrent(u.Render, u.Object) }
		if reflect.DeepEqual(root, plan.Units[0].Object) && !slices.ContainsFunc(plan.Units, isStale) {
			p.finish(plan)
			return plan, nil
		}
	}

	return nil, fmt.Errorf("the Kustomizations of %s go on changing each other's inputs, so Flux would never settle. "+
		"Look for a ConfigMap that is substituted with its own values", entry.Dir)
}

// start notes what the cluster has before Flux applies anything, and returns the first Kustomization.
func (p *planner) start() (root *object.Object) {
	for _, o := range slices.Concat(p.entry.seeds, p.Objects) {
		p.given.add(o, false)
	}
	for _, o := range p.MadeUp {
		p.given.add(withMadeUpValues(o), true)
	}

	root = p.entry.root
	if root == nil {
		for _, kind := range []string{sourcev1.OCIRepositoryKind, sourcev1.GitRepositoryKind} {
			p.ownSource = newOwnSource(kind, toolkit.Namespace, toolkit.Namespace, ".")
			p.given.add(p.ownSource, false)
		}
		root = newRoot(impliedName, p.ownSource, p.inTop(p.entry.Dir))
	}

	source, _ := toolkit.SourceOf(root)
	if p.given[source.Key] == nil {
		p.given.add(newOwnSource(source.Key.Kind, source.Key.Namespace, source.Key.Name, "."), false)
	}
	p.ownSource = p.given[source.Key].Object
	return root
}

// impliedName is that of an implied root. No object can have it.
const impliedName = "Entry"

// inTop is a path from the entry's top.
func (p *planner) inTop(name string) string {
	if p.entry.Top == "." {
		return name
	}
	return clean(strings.TrimPrefix(name, p.entry.Top))
}

// pass renders each unit with what is known so far, and returns what they apply.
func (p *planner) pass(ctx context.Context, root *object.Object) (_ *Plan, applied inputs) {
	plan := &Plan{Entry: p.entry}
	plan.Units = []*Unit{{Unit: &toolkit.Unit{Object: root}, IsImplied: p.entry.root == nil}}
	if p.entry.rootFile != "" {
		plan.Units[0].File = p.shown(p.entry, p.inTop(p.entry.rootFile))
	}
	applied = maps.Clone(p.given)

	for i := 0; i < len(plan.Units) && ctx.Err() == nil; i++ {
		u := plan.Units[i]
		u.Render = p.render(ctx, u)

		for _, m := range u.Manifests {
			o := p.placed(m.Object, u)
			key := object.KeyOf(o)
			applied.add(o, u.secret[key])
			p.known.add(o, u.secret[key])

			if toolkit.IsUnit(key) && plan.Find(key) == nil && !p.Excludes(key.Name) {
				child := &toolkit.Unit{Object: o, Parent: u.Unit}
				plan.Units = append(plan.Units, &Unit{Unit: child, File: u.Origins[key]})
			}
		}
	}
	return plan, applied
}

// placed is an object in the namespace that Helm gives it, if that matters to the plan.
func (p *planner) placed(o *object.Object, u *Unit) *object.Object {
	if u.Release == nil || o.GetNamespace() != "" || !isInput(o) {
		return o
	}

	o = o.DeepCopy()
	o.SetNamespace(u.Release.Namespace)
	return o
}

func (p *planner) isCurrent(r *Render, self *object.Object) bool {
	if r == nil || !reflect.DeepEqual(r.self, self) {
		return false
	}

	for key, then := range r.asked {
		if !reflect.DeepEqual(p.known[key], then) {
			return false
		}
	}
	return true
}

func (p *planner) render(ctx context.Context, u *Unit) *Render {
	if last := p.renders[u.Key()]; p.isCurrent(last, u.Object) {
		return last
	}

	r := &rendering{planner: p, Render: &Render{self: u.Object, asked: map[object.Key]*input{}}, unit: u}
	p.renders[u.Key()] = r.Render
	if !r.read() {
		return r.Render
	}

	r.noteExpressions()
	if u.IsRelease() {
		r.renderRelease(ctx)
	} else {
		r.renderKustomization(ctx)
	}

	for _, m := range r.Manifests {
		p.Secrets.Learn(m.Object)
		r.checkFields(m.Object)
	}
	return r.Render
}

// finish adds what only the whole plan shows.
func (p *planner) finish(plan *Plan) {
	plan.Given = slices.SortedFunc(maps.Keys(p.given), object.Key.Compare)
	elsewhere := map[string]string{}

	for _, u := range plan.Units {
		plan.Set = append(plan.Set, u.Unit)
		for name := range u.variables {
			if _, isKnown := elsewhere[name]; !isKnown {
				elsewhere[name] = u.Key().String()
			}
		}

		if u.Parent != nil {
			u.MadeUp = slices.Concat(u.MadeUp, plan.Find(u.Parent.Key()).MadeUp)
		}
	}

	for _, u := range plan.Units {
		switch {
		case u.IsImplied:
			u.Label = p.shown(p.entry, p.inTop(p.entry.Dir))
			u.speakOfFolder()
		case u.Kustomization != nil && u.variables == nil:
			u.Faults = append(u.Faults, rules.Unsubstituted(u.Key(), u.Manifests, elsewhere)...)
		}
	}
	obeyControllers(plan)
	plan.Set.Name()
}
