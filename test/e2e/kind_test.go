//go:build containers

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// These tests take turns on a Docker engine that can start kind's nodes, which `make test-kind` finds or starts.

// onKind prepares a run that reaches that engine, with our node image.
func onKind(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	image := os.Getenv("REHEARSE_TEST_NODE_IMAGE")
	if image == "" {
		t.Fatal("there is no engine for kind: run `make test-kind`")
	}

	p := command(t, dir, append(args, "--node-image", image, "--timeout", "30m")...)
	for _, name := range []string{"PATH", "DOCKER_HOST", "KIND_EXPERIMENTAL_DOCKER_NETWORK"} {
		p.Env = append(p.Env, name+"="+os.Getenv(name))
	}
	return p
}

func docker(t *testing.T, stdin io.Reader, args ...string) string {
	t.Helper()
	command := exec.Command("docker", args...)
	command.Stdin = stdin
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("docker %s: %v: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output))
}

// kindNodes lists the containers of all clusters of rehearse's.
func kindNodes(t *testing.T) string {
	t.Helper()
	return docker(t, nil, "ps", "--all", "--filter=name=^rehearse-", "--format={{.Names}} {{.State}}")
}

func leavesNoNode(t *testing.T) {
	t.Helper()
	if left := kindNodes(t); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

// awaitNode returns once a node of the cluster that a run has announced is running.
func awaitNode(t *testing.T, p *process) (cluster string) {
	t.Helper()
	announced := regexp.MustCompile(`Making the kind cluster (\S+)\.`)

	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		match := announced.FindStringSubmatch(p.stderr.String())
		if match != nil && strings.Contains(kindNodes(t), match[1]+"-control-plane running") {
			return match[1]
		}
	}

	t.Fatalf("no node has started:\n%s", p.stderr.String())
	return ""
}

func TestKind_AKilledRunsClusterGoesWithTheNextAndCtrlCLeavesNone(t *testing.T) {
	args := []string{"chart", "chart", "--cluster", "kind", "--facts", "kind", "--legs", "helm"}
	dir := chartOf(t, configMap("a", "b: c"))

	killed := onKind(t, dir, args...)
	must(t, killed.Start())
	orphan := awaitNode(t, killed)
	must(t, killed.Process.Kill())
	_ = killed.Wait() // it was killed

	interrupted := onKind(t, dir, args...)
	must(t, interrupted.Start())
	own := awaitNode(t, interrupted)
	contains(t, interrupted.stderr.String(), "Deleting the kind cluster "+orphan)

	// The rule is only read: no test sends anything towards an address that is not ours.
	contains(t, docker(t, nil, "exec", own+"-control-plane", "nft", "list", "table", "inet", "no-way-out"), "reject")

	must(t, interrupted.Process.Signal(os.Interrupt))
	if r := interrupted.finish(); r.code == 0 {
		t.Errorf("an interrupted run exits with 0:\n%s", r.stdout)
	}
	leavesNoNode(t)
}

func TestKind_PodinfoRunsItsContainersOnce(t *testing.T) {
	r := onKind(t, ".", "chart", podinfoChart(t), "-o", "json", "--containers", "--helm-test", "--facts", "kind").
		run().verdict().is(finding.Pass)

	t.Logf("%+v", r.OperationTimings)
	r.ranPodinfoOnce()
	leavesNoNode(t)
}

// importWorkload makes an image that only the engine has.
func importWorkload(t *testing.T, name string) {
	t.Helper()
	archive, err := exec.Command("tar", "-C", "../../bin/stock/bin", "-c", "workload").Output()
	must(t, err)

	docker(t, bytes.NewReader(archive), "import", `--change=ENTRYPOINT ["/workload"]`, "-", name)
	t.Cleanup(func() { docker(t, nil, "image", "rm", name) })
}

// One cluster of two nodes serves three charts in turn.
func TestKind_SuiteGetsTheFacts(t *testing.T) {
	const image = "example.invalid/web:1"
	importWorkload(t, image)

	web := func(podFields ...string) string {
		return deployment("web", append(podFields, requestsCPU)...)
	}
	usesClaim := mounts("persistentVolumeClaim: {claimName: data}")

	dir := write(t, files{
		"facts.yaml": "apiVersion: rehearse/v1\nkind: Facts\n" +
			"nodes: [{count: 1}, {count: 1, labels: {disk: ssd}}]\n" +
			"storageClasses: [{name: fast}]\n",
		"charts/cloud/templates/all.yaml": join(
			web("nodeSelector: {disk: ssd}"),
			service("web", "web", "type: LoadBalancer"),
			ingress("web", "web", ""),
			autoscaler("web", 1),
		),
		"charts/named/templates/all.yaml":   join(web(usesClaim...), claim("data", "storageClassName: fast,")),
		"charts/unnamed/templates/all.yaml": join(web(usesClaim...), claim("data", "")),
	})

	onKind(t, dir, "suite", "charts", "--cluster", "kind", "--facts", "facts.yaml", "--load-image", image,
		"--legs", "oci", "--phases", "install", "--soak", "5s", "--out", "out",
		"--exec", "kubectl get nodes --no-headers | wc -l").run().exits(1)

	runs := struct{ Runs []receipt.Run }{}
	must(t, json.Unmarshal([]byte(command(t, dir, "report", "out", "-o", "json").run().stdout), &runs))
	if len(runs.Runs) != 3 {
		t.Fatalf("there are %d runs", len(runs.Runs))
	}

	for _, run := range runs.Runs {
		r := result{t: t, ChartSpec: run.Chart.Spec}
		if strings.HasSuffix(run.Path, "unnamed") {
			r.is(finding.ResultBlocked, rules.MissingStorageClass) // kind's own default class is gone
			continue
		}

		r.is(finding.Pass)
		if len(r.Checks) != 2 || strings.TrimSpace(r.Checks[0].Output) != "2" {
			t.Errorf("%s: the checks are %+v", run.Name, r.Checks)
		}
	}
	leavesNoNode(t)
}

func TestKind_Walk(t *testing.T) {
	app := func(name string, podFields ...string) string {
		return strings.ReplaceAll(deployment(name, podFields...), "example.invalid/"+name, "registry.example/app")
	}
	dir := platformOf(t, files{
		"apps/all.yaml":   join(application("first", 0), application("second", 1)),
		"first/all.yaml":  app("first"),
		"second/all.yaml": app("second", "container.command: [absent]"),
	})

	w := onKind(t, dir, "walk", "apps", "-o", "json", "--offline", "--sources", "sources.yaml",
		"--cluster", "kind", "--facts", "kind", "--phases", "install").run().walked()

	f := w.is(finding.ResultBlocked, rules.ContainerFault).finding(rules.ContainerFault, "executable file not found")
	if !slices.Equal(f.Applications, []string{"second"}) {
		t.Errorf("it hits %v", f.Applications)
	}
	leavesNoNode(t)
}
