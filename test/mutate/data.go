package mutate

import (
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// addData lists upgrades that strand a StatefulSet's data, or that roll a Deployment whose claim the old pod holds.
func (l *lister) addData(index int, o *object.Object) {
	if podSpec(o) == nil || object.Fields("spec", "replicas").Get(o.Object) == int64(0) {
		return
	}

	if len(object.List(o, "spec", "volumeClaimTemplates")) > 0 {
		l.add(Data, index, "renamed", func(changed *object.Object) { changed.SetName(o.GetName() + "-v2") })
		l.all[len(l.all)-1].Before = o
	}

	if o.GetKind() != "Deployment" || podSpec(o).Field("affinity", "podAffinity").Get(o.Object) != nil {
		return
	}

	before := withClaim(o)
	l.add(Data, index, "rolls with a claim", func(changed *object.Object) {
		changed.Object = before.DeepCopy().Object
		put(podSpec(o).Field("containers").Item(0, "").Field("image"), "registry.example/next:2")(changed)
	})

	l.all[len(l.all)-1].Before = before
	l.all[len(l.all)-1].Beside = &object.Object{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "PersistentVolumeClaim",
		"metadata":   map[string]any{"name": "mutant", "namespace": o.GetNamespace()},
		"spec": map[string]any{
			"accessModes": []any{"ReadWriteOnce"},
			"resources":   map[string]any{"requests": map[string]any{"storage": "1Gi"}},
		},
	}}
}

// withClaim is a Deployment with one replica and the default strategy, which mounts the claim called mutant.
func withClaim(deployment *object.Object) *object.Object {
	o := deployment.DeepCopy()
	put(object.Fields("spec", "replicas"), int64(1))(o)
	put(object.Fields("spec", "strategy"), nil)(o)

	extend := func(path object.Path, item map[string]any) {
		items, _ := path.Get(o.Object).([]any)
		put(path, append(items, item))(o)
	}

	pod := podSpec(o)
	claim := map[string]any{"claimName": "mutant"}
	extend(pod.Field("volumes"), map[string]any{"name": "mutant", "persistentVolumeClaim": claim})
	extend(
		pod.Field("containers").Item(0, "").Field("volumeMounts"),
		map[string]any{"name": "mutant", "mountPath": "/mutant"},
	)

	// With that, the claim is all that is wrong.
	put(pod.Field("securityContext"), map[string]any{"fsGroup": int64(1)})(o)
	return o
}

// Misspellings lists mutants that give a chart one of its own switches or numbers under a misspelt key. They play the
// chart itself, and not its render.
func Misspellings(defaults map[string]any) (all []Mutant) {
	object.Walk(defaults, func(path object.Path, value any) bool {
		_, isMap := value.(map[string]any)
		_, isSwitch := value.(bool)
		_, isNumber := value.(float64)

		isPlain := !strings.ContainsAny(path.String(), "[ ,=") && len(path.Last()) > 4
		if (isSwitch || isNumber) && isPlain {
			key := path.String()
			key = key[:len(key)-2] + key[len(key)-1:]
			all = append(all, Mutant{Sort: Value, What: key, Flags: []string{"--set", key + "=true"}})
		}

		isOff := object.Fields("enabled").Get(value) == false
		return isMap && !isOff && len(path) < 2 && path.Last() != "global"
	})
	return all
}
