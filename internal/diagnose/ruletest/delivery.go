package ruletest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Delivery describes one leg in one phase. Each text is YAML documents. An object that names no namespace is put in
// the release's, if its kind has namespaces.
type Delivery struct {
	// Leg is apply, and Phase install, unless they are given.
	Leg   legs.Name
	Phase delivery.Phase
	// Real is true for a cluster on which containers run.
	Real bool

	// Had is what the cluster had before the first delivery, beside the objects of the built-in facts "kind".
	Had string
	// Render is what the leg rendered. The cluster holds it as it is written, with any status that it gives, but for
	// what was refused and for items that the leg does not send.
	Render string
	// Live is what else the cluster holds at the end. It takes the place of a rendered object of the same name.
	Live string
	// Gone names the rendered objects that the cluster does not hold at the end.
	Gone []string

	// Roles has the role of each item that is not ordinary, by the item's name.
	Roles map[string]delivery.Role
	// Refused has the API server's words for each item that it refused, by the item's name.
	Refused map[string]string
	// PodsRefused has the API server's words for each item whose pods it refuses, by the item's name.
	PodsRefused map[string]string
	// Started names the workloads whose pods have started. They have the permissions that the cluster's roles give.
	Started []string
	// Awaited names the items for which the installer would wait for ever.
	Awaited []string
	// DryRun is true if the render was only offered to the cluster, which then holds none of it, but serves
	// its built-in kinds.
	DryRun bool
	// Previous is the phase before.
	Previous *Delivery
}

// Check returns all that the rules find in the delivery.
func (d Delivery) Check(t *testing.T) []finding.Finding {
	t.Helper()
	return rules.Check(d.Record(t), rules.NoLab{})
}

// Record is what a leg would have recorded. A test may add to it what a Delivery cannot say.
func (d Delivery) Record(t *testing.T) *delivery.Record {
	t.Helper()

	given, _ := facts.Builtin("kind")
	had := slices.Concat(given.Objects("v1.37.0"), Objects(t, d.Had))

	record := &delivery.Record{Phase: cmp.Or(d.Phase, delivery.Install), DryRun: d.DryRun}
	record.Setting = delivery.Setting{
		Leg:       cmp.Or(d.Leg, legs.Apply),
		Cluster:   clusters.Traits{RunsContainers: d.Real},
		Facts:     &given,
		Baseline:  Snapshot(had),
		Namespace: Namespace,
		Given:     func(string) bool { return false },
	}

	record.Before = record.Baseline
	if d.Previous != nil {
		record.Previous = d.Previous.Record(t)
		record.Before = record.Previous.After
	}

	builtIn := builtInKinds(Objects(t, d.Render))
	record.SetItems(d.items(t, builtIn, record.Before.Kinds))

	var held []*object.Object
	for _, item := range record.Items {
		name := item.Key().Name
		if words, refused := d.Refused[name]; refused {
			record.Refuse(item.Ref(), refusal.FromText(words))
		} else if item.Delivered() && !d.DryRun && !slices.Contains(d.Gone, name) {
			held = append(held, item.Object)
		}
	}

	record.After = Snapshot(slices.Concat(had, held, Objects(t, d.Live)))
	if d.DryRun {
		maps.Copy(builtIn, record.After.Kinds)
		record.After.Kinds = builtIn
	}

	d.addPods(record)
	d.addStall(record)
	return record
}

// builtInKinds are those of the objects' kinds that need no CRD.
func builtInKinds(objects []*object.Object) snapshot.Kinds {
	kinds := Snapshot(objects).Kinds
	maps.DeleteFunc(kinds, func(_ schema.GroupKind, kind snapshot.Kind) bool { return kind.Custom })
	return kinds
}

// items places the render. A real cluster knows the scope of a built-in kind even if it holds no object of it.
func (d Delivery) items(t *testing.T, builtIn, held snapshot.Kinds) (items []delivery.Item) {
	t.Helper()

	known := maps.Clone(builtIn)
	maps.Copy(known, held)

	for _, m := range manifest.Place(parse(t, d.Render), Namespace, known.Namespaced) {
		items = append(items, delivery.Item{Manifest: m, Role: d.Roles[m.Key().Name]})
	}
	return items
}

// addPods says what became of the pods of each rendered workload.
func (d Delivery) addPods(record *delivery.Record) {
	now := record.After

	for _, item := range record.Items {
		key := item.Key()
		template := workload.TemplateOf(item.Object)
		if template == nil {
			continue
		}

		if words, refused := d.PodsRefused[key.Name]; refused {
			now.PodRefusals[key] = refusal.FromText(words)
		}
		if slices.Contains(d.Started, key.Name) {
			actor := assume.OnCluster(template, now)
			actor.Running = true
			now.Actors = append(now.Actors, actor)
		}
	}
}

func (d Delivery) addStall(record *delivery.Record) {
	stall := delivery.Stall{Snapshot: record.After}
	for _, item := range record.Items {
		if slices.Contains(d.Awaited, item.Key().Name) {
			stall.Waiting = append(stall.Waiting, item.Key())
		}
	}

	if len(stall.Waiting) > 0 {
		record.Stalls = append(record.Stalls, stall)
	}
}

// Objects reads YAML documents.
func Objects(t *testing.T, text string) []*object.Object {
	t.Helper()
	return manifest.Objects(parse(t, text))
}

func parse(t *testing.T, text string) []manifest.Manifest {
	t.Helper()

	manifests, err := manifest.Parse("templates/all.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return manifest.PlaceOffline(manifests, Namespace)
}

// Snapshot is a cluster that holds the objects, and serves their kinds and no others. Of two objects with one name the
// last counts. An object without a UID gets its name as one, so an owner reference can be written by hand.
func Snapshot(objects []*object.Object) *snapshot.Snapshot {
	kinds := snapshot.Kinds{}
	stored := make([]*object.Object, len(objects))

	for i, o := range objects {
		kind := o.GroupVersionKind()
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		kinds[kind.GroupKind()] = snapshot.Kind{
			Resource:   resource.Resource,
			Namespaced: o.GetNamespace() != "",
			Versions:   []string{kind.Version},
			Custom:     strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io"),
		}

		stored[i] = object.AsStored(o).DeepCopy()
		if o.GetUID() == "" {
			stored[i].SetUID(types.UID(o.GetName()))
		}
	}
	return snapshot.New(kinds, stored)
}
