package compare

import (
	"reflect"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Upgraded is what an upgrade does to a release's objects. Hooks are left out.
type Upgraded struct {
	Added   []object.Ref    `json:"added"`
	Changed []ChangedObject `json:"changed"`
	Removed []object.Ref    `json:"removed"`
	// Restarted are the workloads whose pods are replaced.
	Restarted []object.Ref  `json:"restarted"`
	Images    []ImageChange `json:"images,omitempty"`
}

// ChangedObject names the fields of an object that change, and none of their values.
type ChangedObject struct {
	Object object.Ref `json:"object"`
	// Fields are the first few, and More counts the others.
	Fields []string `json:"fields"`
	More   int      `json:"more,omitempty"`
	// OnlyVersion is true if nothing changes but the labels that name the chart's or the application's version.
	OnlyVersion bool `json:"onlyVersion,omitempty"`
}

var versionLabels = []string{"helm.sh/chart", "chart", "app.kubernetes.io/version"}

// Upgrade compares the render of an upgrade with the one before it.
func Upgrade(record *delivery.Record) Upgraded {
	// A receipt has an empty list where there is nothing, never null.
	u := Upgraded{Added: []object.Ref{}, Changed: []ChangedObject{}, Removed: []object.Ref{}, Restarted: []object.Ref{}}

	before := record.Previous.Keys(delivery.Ordinary, delivery.Ignored)
	after := record.Keys(delivery.Ordinary, delivery.Ignored)

	for _, key := range after {
		item, _ := record.Item(key)
		earlier, _ := record.Previous.Item(key)

		switch {
		case item.Role == delivery.Ignored:
		case !slices.Contains(before, key):
			u.Added = append(u.Added, item.Ref())
		default:
			u.addChange(object.AsStored(earlier.Object), object.AsStored(item.Object))
		}
	}

	for _, key := range before {
		if item, _ := record.Previous.Item(key); !slices.Contains(after, key) {
			u.Removed = append(u.Removed, item.Ref())
		}
	}

	u.Images = Images(objectsOf(record.Previous, before), objectsOf(record, after))
	return u
}

func objectsOf(record *delivery.Record, keys []object.Key) (objects []*object.Object) {
	for _, key := range keys {
		item, _ := record.Item(key)
		objects = append(objects, item.Object)
	}
	return objects
}

func (u *Upgraded) addChange(before, after *object.Object) {
	const mostFields = 10

	paths := Paths(diffByName(nil, before.Object, after.Object))
	if len(paths) == 0 {
		return
	}

	isVersionLabel := func(path object.Path) bool { return slices.Contains(versionLabels, path.Last()) }
	others := slices.DeleteFunc(slices.Clone(paths), isVersionLabel)

	change := ChangedObject{Object: object.RefOf(after), OnlyVersion: len(others) == 0}
	if !change.OnlyVersion {
		paths = others
	}

	fields := changedFields(paths)
	change.Fields = fields[:min(len(fields), mostFields)]
	change.More = len(fields) - len(change.Fields)
	u.Changed = append(u.Changed, change)

	if replacesPods(before, after) {
		u.Restarted = append(u.Restarted, change.Object)
	}
}

// changedFields names a list of words once, since one new argument moves all after it. Images come first.
func changedFields(paths []object.Path) []string {
	var images, others []string

	for _, path := range paths {
		switch last := len(path) - 1; {
		case path.Last() == "image":
			images = append(images, path.String())
		case path[last].Field == "" && path[last].ID == "":
			others = append(others, path[:last].String())
		default:
			others = append(others, path.String())
		}
	}
	return slices.Compact(append(images, others...))
}

func replacesPods(before, after *object.Object) bool {
	key := object.KeyOf(after)
	template, _ := workload.TemplatePath(key.GroupKind())

	rolls := key.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, key.Kind) &&
		object.String(after, "spec", "updateStrategy", "type") != "OnDelete" && !workload.HasSizeZero(after)
	return rolls && !reflect.DeepEqual(template.Get(before.Object), template.Get(after.Object))
}
