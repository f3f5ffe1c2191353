package compare

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

func parse(t *testing.T, text string) *object.Object {
	t.Helper()
	manifests, err := manifest.Parse("", text)
	if err != nil {
		t.Fatal(err)
	}
	return manifests[0].Object
}

func paths(changes []Change) (all []string) {
	for _, change := range changes {
		all = append(all, change.Path.String())
	}
	return all
}

func TestListsAreMatchedByTheSchemasKeys(t *testing.T) {
	service := func(ports string) *object.Object {
		const managedFields = `[{fieldsV1: {"f:spec": {"f:ports": {'k:{"port":53,"protocol":"TCP"}': {}}}}}]`
		return parse(t, `{apiVersion: v1, kind: Service, metadata: {managedFields: `+managedFields+`},
			spec: {ports: [`+ports+`]}}`)
	}
	a := service("{port: 53, protocol: TCP, name: a}, {port: 53, protocol: UDP}")
	b := service("{port: 53, protocol: UDP}, {port: 53, protocol: TCP, name: b}")

	got := paths(Diff(a, b))
	if want := []string{"spec.ports[port=53,protocol=TCP].name"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNormalizationsCoverOnlyWhatTheyName(t *testing.T) {
	for _, c := range []struct {
		a, b, rendered string
		matters        bool
	}{
		{a: "spec: {clusterIP: 127.96.0.2}", b: "spec: {clusterIP: 127.96.0.3}"},
		{a: "spec: {clusterIP: 127.96.0.2}", b: "spec: {clusterIP: None}", matters: true},
		{a: "spec: {ports: [{nodePort: 1}]}", b: "spec: {ports: [{nodePort: 2}]}"},
		{
			a:        "spec: {ports: [{nodePort: 1}]}",
			b:        "spec: {ports: [{nodePort: 2}]}",
			rendered: "spec: {ports: [{nodePort: 1}]}",
			matters:  true,
		},
		{a: "metadata: {annotations: {meta.helm.sh/release-name: a}}", b: "metadata: {}"},
		{a: "metadata: {annotations: {meta.helm.sh/release-name: a, mine: b}}", b: "metadata: {}", matters: true},
		{a: "spec: {selector: {app.kubernetes.io/managed-by: Helm}}", b: "spec: {}", matters: true},
		{a: "spec: {emptyDir: {}}", b: "spec: {}", matters: true},
		{a: "spec: {list: []}", b: "spec: {}"},
	} {
		service := func(fields string) *object.Object { return parse(t, "apiVersion: v1\nkind: Service\n"+fields) }

		changes, used := Meaningful(service(c.a), service(c.b), service(c.rendered))
		differs := len(changes) > 0
		if differs != c.matters || (!c.matters && len(used) == 0) {
			t.Errorf("%s against %s: changes %v, normalized by %v", c.a, c.b, paths(changes), used)
		}
	}
}

// Whatever one leaf of a spec is changed, the comparison finds that leaf and no other.
func TestAnyChangedLeafIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tree func(depth int) any
	tree = func(depth int) any {
		if depth == 0 || random.IntN(4) == 0 {
			return fmt.Sprint("leaf-", random.Int64())
		}
		if random.IntN(2) == 0 {
			return []any{tree(depth - 1), tree(depth - 1)}
		}
		return map[string]any{"a": tree(depth - 1), "b.c/d": tree(depth - 1)}
	}

	for range 300 {
		a := &object.Object{Object: map[string]any{"spec": map[string]any{"x": tree(4)}}}
		var leaves []string
		object.MapStrings(a.Object, func(path object.Path, text string) string {
			leaves = append(leaves, path.String())
			return text
		})
		slices.Sort(leaves)

		target := leaves[random.IntN(len(leaves))]
		changeTarget := func(path object.Path, text string) string {
			if path.String() == target {
				return "changed"
			}
			return text
		}
		b := &object.Object{Object: object.MapStrings(a.Object, changeTarget).(map[string]any)}

		if changes, _ := Meaningful(a, b); !slices.Equal(paths(changes), []string{target}) {
			t.Fatalf("changed %s, found %v", target, paths(changes))
		}
	}
}
