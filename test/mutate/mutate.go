// Package mutate breaks one thing at a time in a render, and writes each result as a chart. It finds references by
// rules of its own, so that it shares no blind spot with the product.
package mutate

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Sort is a way to break a render.
type Sort string

// The sorts.
const (
	Drop     Sort = "drop"
	Rename   Sort = "rename-key"
	Move     Sort = "move"
	Reselect Sort = "selector"
	OneLeg   Sort = "one-leg"
	Port     Sort = "port"
	Host     Sort = "host"
	Account  Sort = "account"
	Idle     Sort = "size-zero"
	Node     Sort = "node"
	Data     Sort = "data"
	Value    Sort = "value"
)

// Sorts lists them all.
var Sorts = []Sort{Drop, Rename, Move, Reselect, OneLeg, Port, Host, Account, Idle, Node, Data, Value}

// Mutant is a render with one fault.
type Mutant struct {
	Sort Sort
	What string
	// Index is the object that Changed replaces, or that is dropped if Changed is nil. For OneLeg, only Helm gets
	// Changed.
	Index   int
	Changed *object.Object
	// For Data, an upgrade starts from Before in place of that object. Beside, if set, is in both versions.
	Before, Beside *object.Object
	// Flags are all that a mutant of the sort Value changes.
	Flags []string
}

// reference is a field that names another object, and perhaps keys in that.
type reference struct {
	from, to int
	keys     []string
}

// named gives the kind that a field names, by how its path ends.
var named = map[string]string{
	"secret.secretName": "Secret", "secret.name": "Secret", "secretKeyRef.name": "Secret", "secretRef.name": "Secret",
	"configMap.name": "ConfigMap", "configMapKeyRef.name": "ConfigMap", "configMapRef.name": "ConfigMap",
	"spec.serviceAccountName": "ServiceAccount", "persistentVolumeClaim.claimName": "PersistentVolumeClaim",
	"service.name": "Service", "spec.serviceName": "Service", "roleRef.name": "", "scaleTargetRef.name": "",
}

func references(objects []*object.Object) (all []reference) {
	for from, o := range objects {
		object.Walk(o.Object, func(path object.Path, value any) bool {
			if len(path) < 2 {
				return o.GetKind() != "CustomResourceDefinition"
			}

			kind, is := named[path[len(path)-2].Field+"."+path.Last()]
			around, _ := path[:len(path)-1].Get(o.Object).(map[string]any)
			if kind == "" {
				kind, _ = around["kind"].(string)
			}

			to := slices.IndexFunc(objects,
				func(other *object.Object) bool { return is && other.GetKind() == kind && other.GetName() == value })
			if to >= 0 && around["optional"] != true {
				all = append(all, reference{from, to, keysUsed(o, path, around)})
			}
			return true
		})
	}
	return all
}

// keysUsed lists the keys that a reference asks for by name: itself, in its items, or by the subPath of a mount.
func keysUsed(o *object.Object, path object.Path, around map[string]any) (keys []string) {
	items, _ := around["items"].([]any)
	for _, item := range append([]any{around}, items...) {
		if key, is := object.Fields("key").Get(item).(string); is {
			keys = append(keys, key)
		}
	}

	volume := path[:len(path)-2].Field("name").Get(o.Object)
	object.Walk(o.Object, func(at object.Path, value any) bool {
		name, isString := value.(string)
		isSubPath := isString && at.Last() == "subPath"
		if isSubPath && items == nil && at[:len(at)-1].Field("name").Get(o.Object) == volume {
			keys = append(keys, name)
		}
		return true
	})
	return keys
}

// lister collects the mutants of one render.
type lister struct {
	objects    []*object.Object
	references []reference
	all        []Mutant
}

// add lists a mutant, unless it is there. Without a change the object is dropped.
func (l *lister) add(sort Sort, index int, what string, change func(*object.Object)) {
	m := Mutant{
		Sort:  sort,
		Index: index,
		What:  strings.TrimSpace(object.KeyOf(l.objects[index]).String() + " " + what),
	}
	if change != nil {
		m.Changed = l.objects[index].DeepCopy()
		change(m.Changed)
	}

	if !slices.ContainsFunc(l.all, func(have Mutant) bool { return have.Sort == sort && have.What == m.What }) {
		l.all = append(l.all, m)
	}
}

// All lists every mutant of a render whose objects have their namespaces. random picks the fields for OneLeg.
func All(objects []*object.Object, random *rand.Rand) []Mutant {
	l := &lister{objects: objects, references: references(objects)}
	add := l.add

	for index, o := range objects {
		for _, addSome := range []func(int, *object.Object){
			l.addPorts, l.addHosts, l.addAccount, l.addCommand, l.addIdle, l.addNode, l.addData,
		} {
			addSome(index, o)
		}
	}

	for _, r := range l.references {
		add(Drop, r.to, "", nil)
		for _, index := range []int{r.from, r.to} {
			if objects[r.to].GetNamespace() != "" && objects[index].GetNamespace() != "" {
				add(Move, index, "", func(o *object.Object) { o.SetNamespace("kube-public") })
			}
		}

		for _, key := range r.keys {
			for _, field := range []string{"data", "stringData"} {
				if _, has := object.Map(objects[r.to], field)[key]; has {
					add(Rename, r.to, key, func(o *object.Object) {
						entries := object.Map(o, field)
						entries["renamed-"+key] = entries[key]
						delete(entries, key)
					})
				}
			}
		}
	}

	for index, o := range objects {
		if object.Has(o, "metadata", "annotations", "helm.sh/hook") {
			continue // hooks are not compared
		}
		if o.GetKind() == "Service" && l.behind(o) != nil {
			add(Move, index, "", func(o *object.Object) { o.SetNamespace("kube-public") })
		}

		for _, path := range selectors(o) {
			if !l.selectsInRender(o, path) {
				continue
			}

			key := slices.Sorted(maps.Keys(path.Get(o.Object).(map[string]any)))[0]
			add(Reselect, index, path.String(),
				func(o *object.Object) { path.Get(o.Object).(map[string]any)[key] = "other" })
		}

		if fields := changeable(o); len(fields) > 0 {
			path := fields[random.IntN(len(fields))]
			add(OneLeg, index, path.String(), func(o *object.Object) {
				around := path[:len(path)-1].Get(o.Object).(map[string]any)
				around[path.Last()] = another(around[path.Last()])
			})
		}
	}

	return l.all
}

// selectsInRender is false for a selector of something outside the render: a pod of the cluster's, or one that an
// operator makes. Nothing in a render says which labels those have, so another label there is no known fault.
func (l *lister) selectsInRender(o *object.Object, path object.Path) bool {
	selector, _ := path.Get(o.Object).(map[string]any)

	labelsPath := object.Fields("spec", "template", "metadata", "labels")
	if o.GetKind() == "ServiceMonitor" {
		labelsPath = object.Fields("metadata", "labels")
	}

	return path.Under("spec", "template") || slices.ContainsFunc(l.objects, func(other *object.Object) bool {
		isOfKind := o.GetKind() != "ServiceMonitor" || other.GetKind() == "Service"
		return isOfKind && hasLabels(labelsPath.Get(other.Object), selector)
	})
}

func hasLabels(labels any, selector map[string]any) bool {
	for key, value := range selector {
		if object.Fields(key).Get(labels) != value {
			return false
		}
	}
	return len(selector) > 0
}

func selectors(o *object.Object) []object.Path {
	return slices.DeleteFunc([]object.Path{
		object.Fields("spec", "selector", "matchLabels"),
		object.Fields("spec", "selector"),
		object.Fields("spec", "podSelector", "matchLabels"),
		object.Fields("spec", "template", "spec", "nodeSelector"),
		object.Fields("spec", "template", "metadata", "labels"),
	}, func(path object.Path) bool {
		labels, _ := path.Get(o.Object).(map[string]any)
		if path.Last() == "labels" { // only one that the workload selects by
			selected := object.Map(o, "spec", "selector", "matchLabels")
			return len(labels) == 0 || selected[slices.Sorted(maps.Keys(labels))[0]] == nil
		}
		return len(labels) == 0 || labels["matchLabels"] != nil || labels["matchExpressions"] != nil
	})
}

// changeable lists the scalar fields, but for those that name the object and Helm's own mark.
func changeable(o *object.Object) (paths []object.Path) {
	object.Walk(o.Object, func(path object.Path, value any) bool {
		isScalarField := another(value) != nil && len(path) > 1 && path[len(path)-1].Field != ""
		if !isScalarField {
			return true
		}

		isHelmMark := path.Last() == "app.kubernetes.io/managed-by"
		namesObject := len(path) == 2 && path.Under("metadata")
		isSecretData := o.GetKind() == "Secret" && path.Under("data")
		if !isHelmMark && !path.Under("status") && !namesObject && !isSecretData {
			paths = append(paths, path)
		}
		return true
	})
	slices.SortFunc(paths, func(a, b object.Path) int { return strings.Compare(a.String(), b.String()) })
	return paths
}

func another(value any) any {
	switch value := value.(type) {
	case string:
		return value + "x"
	case int64:
		return value + 1
	case bool:
		return !value
	}
	return nil
}

// Sample takes up to n mutants, the sorts in turn.
func Sample(all []Mutant, n int, random *rand.Rand) (some []Mutant) {
	all = slices.Clone(all)
	slices.SortFunc(all,
		func(a, b Mutant) int { return strings.Compare(fmt.Sprint(a.Sort, a.What), fmt.Sprint(b.Sort, b.What)) })
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for turn := 0; len(some) < n && len(all) > 0; turn++ {
		if i := slices.IndexFunc(all, func(m Mutant) bool { return m.Sort == Sorts[turn%len(Sorts)] }); i >= 0 {
			some = append(some, all[i])
			all = slices.Delete(all, i, i+1)
		}
	}
	return some
}
