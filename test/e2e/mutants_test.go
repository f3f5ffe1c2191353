package e2e

import (
	"math/rand/v2"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/test/mutate"
)

// A seeded handful. `make mutants` breaks real charts in over a thousand ways.
func TestLong_MutantsAreCaught(t *testing.T) {
	t.Parallel()
	manifests, err := manifest.Parse("", join(
		account("web", `{apiGroups: [""], resources: [pods], verbs: [get]}`),
		secret("token", "k: v"),
		configMap("settings", "app.conf: x, other: z"),
		deployment("web", "serviceAccountName: web", readsKey("token", "k"), requestsCPU,
			"volumes: [{name: v, configMap: {name: settings} }]",
			"container.volumeMounts: [{name: v, mountPath: /app.conf, subPath: app.conf}]"),
		service("web", "web"),
		ingress("web", "web", ""),
	))
	must(t, err)
	var objects []*object.Object
	for _, m := range manifest.PlaceOffline(manifests, "default") {
		objects = append(objects, m.Object)
	}

	sound := t.TempDir()
	must(t, mutate.Write(sound, objects, nil))
	if result := rehearse(t, sound, ".", "--legs", "helm,apply", "--phases", "install").Result; result != finding.Pass {
		t.Fatalf("the sound chart is %s", result)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for i, m := range mutate.Sample(mutate.All(objects, random), 10, random) {
		dir := t.TempDir()
		args, err := m.Args(dir, objects, i)
		must(t, err)

		if rehearse(t, dir, args...).Result == finding.Pass {
			t.Errorf("%s %s survives in %s", m.Sort, m.What, m.Legs(i))
		}
	}
}
