package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// watching is a running `rehearse chart --watch`.
type watching struct {
	*process
	seen int
}

func watch(t *testing.T, dir string, args ...string) *watching {
	t.Helper()
	w := &watching{process: command(t, dir, append([]string{"chart", "chart", "--watch", "-o", "json"}, args...)...)}
	must(t, w.Start())
	return w
}

func (w *watching) next() result {
	w.t.Helper()
	var all []receipt.Chart
	eventually(w.t, "another receipt is printed", func() bool {
		all = nil
		for decoder := json.NewDecoder(strings.NewReader(w.stdout.String())); ; {
			var one receipt.Chart
			if decoder.Decode(&one) != nil {
				return len(all) > w.seen
			}
			all = append(all, one)
		}
	})

	w.seen++
	return result{t: w.t, ChartSpec: all[w.seen-1].Spec}
}

func (w *watching) save(name, text string) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.Dir, name), []byte(text), 0o644))
}

func (w *watching) end() {
	w.t.Helper()
	must(w.t, w.Process.Signal(os.Interrupt))
	if r := w.finish(); r.code != 0 {
		w.t.Errorf("exit code %d:\n%s", r.code, r.stderr)
	}
}

func TestWatchFollowsChartAndValues(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": deployment("web", "serviceAccountName: {{ .Values.account }}"),
		"values.yaml":              "account: default",
	})
	w := watch(t, dir, "-f", "values.yaml", "--legs", "helm,argocd")
	w.next().is(finding.Pass)
	w.save("values.yaml", "account: ghost")
	w.next().is(finding.ResultBlocked, rules.MissingServiceAccount)
	w.save("chart/templates/all.yaml", "{{ half")
	eventually(t, "the error is shown", func() bool { return strings.Contains(w.stderr.String(), "does not render") })
	w.save("chart/templates/all.yaml", deployment("web"))
	w.next().is(finding.ResultWatch, rules.UnusedValue)
	w.end()
}

// The first run leaves everything that is hard to clean up. Each leg must create all of it itself, and in
// the second run, by the same process, each cluster must hold just what that run delivers.
func TestLong_NothingOfOneLegOrRunIsVisibleToTheNext(t *testing.T) {
	t.Parallel()
	builtin := func(labels string) string {
		return document("rbac.authorization.k8s.io/v1", "ClusterRole",
			"system:heapster, labels: { "+labels+" }, "+strings.TrimPrefix(hook("", "pre-install"), ", "))
	}
	messy := join(
		crd("example.com", "Widget"),
		document("rbac.authorization.k8s.io/v1", "ClusterRole", "mine"),
		claim("data", ""),
		webhook("mine", "{url: 'https://webhook.invalid/'}", "limitranges"),
		configMap("held, finalizers: [example.com/hold]", "a: b"),
		builtin("touched: here"),
	)
	w := watch(t, chartOf(t, messy), "--out", "out", "--phases", "install")
	owners := map[string]legs.Name{}
	for _, artifact := range w.next().is(finding.Pass).Artifacts {
		for _, o := range objectsIn(t, w.Dir, artifact) {
			if other, shared := owners[string(o.GetUID())]; shared {
				t.Errorf("%s and %s share %s", other, artifact.Leg, object.KeyOf(&o))
			}
			owners[string(o.GetUID())] = artifact.Leg
		}
	}

	if len(owners) < 4*7 {
		t.Errorf("the legs hold only %d objects between them", len(owners))
	}

	w.save("chart/templates/all.yaml",
		`{{ if or (.Capabilities.APIVersions.Has "example.com/v1") (lookup "v1" "PersistentVolume" "" "").items
  (dig "metadata" "labels" "touched" "" (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "system:heapster")) }}`+
			`{{ fail "leftovers" }}{{ end }}`+"\n"+
			join(
				configMap("held", "a: other"),
				claim("data", "volumeMode: Block,"),
				document("rbac.authorization.k8s.io/v1", "ClusterRole", "mine"),
				document("v1", "LimitRange", "unguarded", "spec: {limits: [{type: Pod, max: {cpu: '9'} }]}"),
			),
	)
	second := w.next().is(finding.Pass)
	if len(second.Assumptions) > 0 {
		t.Errorf("a webhook is still there: %+v", second.Assumptions)
	}

	for _, artifact := range second.Artifacts {
		for _, o := range objectsIn(t, w.Dir, artifact) {
			if _, old := owners[string(o.GetUID())]; old || (o.GetKind() == "ConfigMap" && len(o.GetFinalizers()) > 0) {
				t.Errorf("%s still has %s", artifact.Leg, object.KeyOf(&o))
			}
		}
	}

	w.end()
}

func objectsIn(t *testing.T, dir string, artifact receipt.Artifact) []object.Object {
	t.Helper()
	if artifact.Kind != "objects" {
		return nil
	}

	var list struct {
		Items []object.Object `json:"items"`
	}
	text, err := os.ReadFile(filepath.Join(dir, "out", artifact.Path))
	must(t, err)
	must(t, yaml.Unmarshal(text, &list))
	return list.Items
}
