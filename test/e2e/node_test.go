//go:build containers

package e2e

import (
	"context"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/test/stock"
)

// These tests take turns on one cluster with a real kubelet, which `make test-kind` starts.

var update = flag.Bool("update", false, "write the real kubelet's answers")

const containerCharts = "testdata/containers"

// realKubeconfig is the file that reaches the cluster.
func realKubeconfig(t *testing.T) string {
	t.Helper()
	file := os.Getenv("REHEARSE_TEST_CLUSTER")
	if file == "" {
		t.Fatal("there is no cluster: run `make test-kind`")
	}
	return file
}

func realCluster(t *testing.T) *existingCluster {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", realKubeconfig(t))
	must(t, err)
	return &existingCluster{t: t, config: config, client: kubernetes.NewForConfigOrDie(config)}
}

// deleteAtEnd leaves the cluster to the next test without an object, which it takes by its path in the API.
func (b *existingCluster) deleteAtEnd(path string) {
	b.t.Cleanup(func() {
		err := b.client.Discovery().RESTClient().Delete().AbsPath(path).Do(context.Background()).Error()
		if err != nil && !apierrors.IsNotFound(err) {
			b.t.Error(err)
		}
	})
}

func realContext(t *testing.T) []string {
	t.Helper()
	return []string{"--kubeconfig", realKubeconfig(t), "--context", "rehearse"}
}

// onNode adds the flags that put a chart's containers on the cluster, in a namespace of their own.
func onNode(t *testing.T, args ...string) []string {
	t.Helper()
	return slices.Concat(args, []string{"--cluster", "existing", "-n", "shop"}, realContext(t))
}

func podinfoChart(t *testing.T) string {
	t.Helper()
	chart, err := stock.PodinfoChart("../..")
	must(t, err)
	return chart
}

// about returns the one serious finding about an object.
func (r result) about(name string) finding.Finding {
	r.t.Helper()
	found := slices.DeleteFunc(r.serious(), func(f finding.Finding) bool { return f.Object.Name != name })
	if len(found) != 1 {
		r.t.Fatalf("%s has %d findings:\n%s", name, len(found), r.describe())
	}
	return found[0]
}

// ranPodinfoOnce requires that one leg has stood for all, and has passed the chart's tests.
func (r result) ranPodinfoOnce() {
	r.t.Helper()
	want := map[legs.Name][]legs.Name{legs.Helm: {legs.Apply, legs.OCI, legs.ArgoCD}}
	if !reflect.DeepEqual(r.Containers.StandsFor, want) {
		r.t.Errorf("containers ran for %v", r.Containers.StandsFor)
	}
	if len(r.Checks) != 1 || r.Checks[0].Outcome != delivery.CheckPassed || r.Checks[0].Message != "test hooks: 3" {
		r.t.Errorf("the checks are %+v", r.Checks)
	}
}

func TestNode_PodinfoRunsItsContainersOnce(t *testing.T) {
	out := t.TempDir()
	rehearse(t, ".", onNode(t, podinfoChart(t), "--containers", "--helm-test", "--out", out)...).
		is(finding.Pass).ranPodinfoOnce()

	contains(t, command(t, ".", "verify", out).run().stdout, "VERIFIED")
	contains(t, command(t, ".", "report", out, "--as", "confighub").run().stdout,
		"containersRan: true", "deployment.apps/podinfo 1/1", "1/1 Running 0")
}

func TestNode_CausesFromContainers(t *testing.T) {
	r := rehearse(t, containerCharts, onNode(t, "causes", "--legs", "helm", "--phases", "install")...)
	t.Log("\n" + r.describe())

	for name, want := range map[string]struct {
		rule           *rules.Rule
		place, message string
		log            string
	}{
		"crash":      {rules.CrashLoop, "crash.yaml:10", "exited with code 3", "with (secret)\nthe database is gone"},
		"flag":       {rules.CrashLoop, "flag.yaml:7 (flag.threads)", "complains of -threads", "not defined: -threads"},
		"command":    {rules.ContainerFault, "command.yaml:5 (program)", "executable file not found", ""},
		"image":      {rules.ImagePull, "image.yaml:4 (image.tag)", "not found", ""},
		"port":       {rules.ProbeFails, "port.yaml:11 (probe.port)", "Nothing listens on port 8081", "listening on :8080"},
		"path":       {rules.ProbeFails, "path.yaml:9 (probe.path)", "does not serve the path /ready", "listening on"},
		"liveness":   {rules.ProbeFails, "liveness.yaml:10 (probe.livePort)", "killed by a probe", "listening on"},
		"memory":     {rules.OutOfMemory, "memory.yaml:8 (memory)", "Its memory limit is 48Mi", "warming up"},
		"root":       {rules.ContainerFault, "root.yaml:6 (nonRoot)", "image will run as root", ""},
		"readonly":   {rules.CrashLoop, "readonly.yaml:7 (readOnly)", "It writes /cache", "Read-only file system"},
		"rbac":       {rules.RequestForbidden, "role.yaml:8", "may not list secrets in the namespace shop", "is forbidden"},
		"controller": {rules.RequestForbidden, "_helpers.tpl:9", "may not list nodes across the cluster", "is forbidden"},
		"starved":    {rules.ProbeFails, "starved.yaml:9 (cpu)", "its CPU limit of 100m held it back", "warming up"},
		"migration":  {rules.CrashLoop, "migration.yaml:12", "exited with code 1", "no table users"},
	} {
		f := r.about(name)
		if !want.rule.Made(f) || place(f) != "templates/"+want.place {
			t.Errorf("%s: got %s at %s, want %s at %s", name, f.Rule, place(f), want.rule.ID, want.place)
		}
		contains(t, f.Message, want.message)
		contains(t, f.Log, want.log)
	}

	if strings.Contains(r.stdout, "canary-in-a-log") {
		t.Error("the receipt holds a Secret's value")
	}
}

func TestNode_ContainersTestTheAssumptions(t *testing.T) {
	play := func(want delivery.AssumptionOutcome, more ...string) result {
		args := append([]string{"assumes", "--containers", "--legs", "helm", "--phases", "install"}, more...)
		r := rehearse(t, containerCharts, onNode(t, args...)...)

		r.assumes("Secret", "made")
		r.assumes("ValidatingWebhookConfiguration", "guard")
		for _, assumed := range r.Assumptions {
			if assumed.Outcome != want {
				t.Errorf("%s is %s: %s", assumed.Object, assumed.Outcome, assumed.Evidence)
			}
		}
		return r
	}

	play(delivery.Confirmed).is(finding.Pass)

	r := play(delivery.Refuted, "--set", "key=password,colour=purple").
		is(finding.ResultBlocked, rules.MissingKey, rules.Refused, rules.AssumptionRefuted, rules.AssumptionRefuted)
	r.finding(rules.AssumptionRefuted, "Secret shop/made", "lacks the key token")

	denied := r.finding(rules.Refused, "colours.example.com", "purple is not allowed")
	contains(t, place(denied), "templates/paint.yaml:8 (colour)")
	contains(t, denied.Log, "reviewed paint: allowed=false")
}

func TestNode_KubeletAnswers(t *testing.T) {
	cluster := realCluster(t)
	cluster.deleteAtEnd("/api/v1/namespaces/" + answersNamespace)
	answers := answersOf(t, cluster.config, 30*time.Second)

	if *update {
		text, err := yaml.Marshal(answers)
		must(t, err)
		must(t, os.WriteFile(realAnswers, text, 0o644))
	}
	compareAnswers(t, readAnswers(t), answers)
}

func TestNode_FactsApplyAndStatus(t *testing.T) {
	const namespace = "live"
	crashes := strings.ReplaceAll(deployment("web", "container.command: [sh, -c, 'echo no config; exit 1']"),
		"example.invalid/web", "registry.example/app")
	dir := chartOf(t, crashes)
	live := func(args ...string) result { return command(t, dir, append(args, realContext(t)...)...).run() }

	live("facts").exits(0, "kubernetes.io/os: linux", "name: standard", "provisioner: rancher.io/local-path")

	cluster := realCluster(t)
	cluster.deleteAtEnd("/api/v1/namespaces/" + namespace)
	cluster.deleteAtEnd("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/applications.argoproj.io")

	// Without a probe the container is ready for a moment after each start, which must not pass.
	succeeds(t, dir, "render", "chart", "-n", namespace, "--out", "out")
	live("apply", "out").exits(1, "exited with code 1", "log: | no config")

	cluster.put(argoCRD("Application"))
	eventually(t, "Applications are served", func() bool {
		_, err := cluster.client.Discovery().ServerResourcesForGroupVersion("argoproj.io/v1alpha1")
		return err == nil
	})
	cluster.put(application("web", 0, "namespace: argocd", "namespace: "+namespace) +
		"\nstatus: {sync: {status: Synced}, health: {status: Progressing}, resources: " +
		"[{group: apps, version: v1, kind: Deployment, namespace: live, name: web, status: Synced}]}")
	live("status").exits(1, "crash-loop", "log: | no config")
}
