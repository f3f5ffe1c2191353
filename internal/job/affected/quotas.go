package affected

import (
	"reflect"
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
)

// anyObject is what each Application provides in the namespaces in which it has objects.
const anyObject = "any object"

// countedFields decide how much of a quota an object takes, or how much a quota allows.
var countedFields = []string{
	"replicas", "minReplicas", "parallelism", "resources", "type", "priorityClassName", "storageClassName",
	"hard", "scopes", "scopeSelector", "limits",
}

// underChangedQuotas lists the IDs of the Applications that share a quota, if the change is to what that counts.
func (c *Comparison) underChangedQuotas(g *dependencyGraph) (ids []string) {
	for id := range c.Reached {
		after := c.Head.Apps[id]
		before := c.Base.Apps[id].counted()

		for key, fields := range after.counted() {
			inNamespace := func(name string) []string {
				return g.providers[dependency{after.Cluster.Server, key.Namespace, name}]
			}
			if len(inNamespace("every ResourceQuota")) > 0 && !reflect.DeepEqual(fields, before[key]) {
				ids = append(ids, inNamespace(anyObject)...)
			}
		}
	}
	return ids
}

// counted holds the countedFields of each of an Application's objects, by their paths.
func (a *App) counted() map[object.Key]map[string]any {
	all := map[object.Key]map[string]any{}
	for _, m := range a.placed() {
		fields := map[string]any{}
		object.Walk(m.Object.Object["spec"], func(at object.Path, value any) bool {
			isCounted := slices.Contains(countedFields, at.Last())
			if isCounted {
				fields[at.String()] = value
			}
			return !isCounted
		})
		all[m.Key()] = fields
	}
	return all
}
