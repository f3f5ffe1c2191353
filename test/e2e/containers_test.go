package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// These tests of --containers need no container: the cluster that they name has simulated nodes.

func TestContainersRunOnceUnlessTheLegsDiffer(t *testing.T) {
	t.Parallel()
	cluster := existingUp(t)
	dir := write(t, files{
		"same/templates/all.yaml": deployment("web"),
		// Only Argo CD runs an upgrade's hook at an install.
		"hooked/templates/all.yaml": join(configMap("a", "b: c"), job(hook("migrate", "pre-upgrade"), "")),
	})

	play := func(chart string) result {
		args := []string{chart, "--containers", "--legs", "helm,argocd", "--phases", "install", "--out", chart + "-out"}
		return rehearse(t, dir, append(args, cluster.flags...)...)
	}

	r := play("same").is(finding.Pass)
	if want := (map[legs.Name][]legs.Name{legs.Helm: {legs.ArgoCD}}); !reflect.DeepEqual(r.Containers.StandsFor, want) {
		t.Errorf("containers ran for %v", r.Containers.StandsFor)
	}
	succeeds(t, dir, "verify", "same-out")
	command(t, dir, "verify", "same-out", "--rerun").run().refused("a rerun never takes")

	if r := play("hooked"); len(r.Containers.Legs) != 2 {
		t.Errorf("containers ran for %v", r.Containers.StandsFor)
	}
}

func TestContainersAreNotAwaitedOnceTheRunIsBlocked(t *testing.T) {
	t.Parallel()

	// There is no Docker on the PATH, which only a run that needs it may notice.
	broken := chartOf(t, deployment("web", mountsSecret("absent")...))
	r := rehearse(t, broken, "chart", "--containers", "--legs", "helm").is(finding.ResultBlocked, rules.MissingSecret)
	contains(t, strings.Join(r.NotCovered, "\n"), "--containers stopped before any container ran")

	sound := chartOf(t, deployment("web"))
	command(t, sound, "chart", "chart", "--containers", "--legs", "helm").run().refused("needs Docker")
}

func TestImageFlagsNeedKind(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"))

	command(t, dir, "chart", "chart", "--load-image", "web:1").run().refused("--containers or --cluster kind")
	command(t, dir, "chart", "chart", "--containers", "--node-image", "node", "--kube-version", "1.35").run().
		refused("its own version")
}

func TestParityReceiptHasWhatTheRunSaw(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": join(deployment("web", mountsSecret("given")...), secret("own", "k: own-canary")),
		"facts.yaml": "apiVersion: rehearse/v1\nkind: Facts\nminimumNodes: 3\n" +
			"secrets: [{namespace: default, name: given, keys: [token]}]\n",
	})
	rehearse(t, dir, "chart", "--legs", "helm,oci", "--facts", "kind-three-node", "--facts", "facts.yaml",
		"--exec", "exit 0", "--out", "out").is(finding.Pass)

	text := succeeds(t, dir, "report", "out", "--as", "confighub").stdout
	var parity object.Object
	must(t, yaml.Unmarshal([]byte(text), &parity.Object))

	for path, want := range map[string]string{
		"legs.regularHelm.runtime.workloads":                         "# default\ndeployment.apps/web 1/1",
		"legs.regularHelm.runtime.containersRan":                     "false",
		"legs.configHubOciArgo.separatedSecrets":                     "[secret-default-own.yaml]",
		"legs.configHubOciArgo.argoStatus.operationState.phase":      "Succeeded",
		"legs.configHubOciArgo.argoStatus.history":                   "revision:sha256:",
		"legs.configHubOciArgo.argoStatus.summary.images":            "[example.invalid/web:1]",
		"legs.configHubOciArgo.rootArgoStatus.sync.status":           "Synced",
		"legs.configHubOciArgo.rootArgoStatus.resources":             "kind:Application",
		"targetFacts.regularHelm.stagedSecrets":                      "keys:[token] lane:regularHelm name:given",
		"targetFacts.regularHelm.requiredTopology":                   "observedSchedulableNodes:3",
		"targetProfile.name":                                         "kind-three-node",
		"operatingPolicy.configHubOciArgo.operation":                 "exec",
		"gitOpsCanonicalizationProfile.name":                         "none",
		"semanticComparison.helmVsConfigHubOciArgo.comparisonSHA256": receipt.Digest([][]string{{}, {}, {}}),
	} {
		got := fmt.Sprint(object.Fields(strings.Split("spec."+path, ".")...).Get(parity.Object))
		if !strings.Contains(got, want) {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}

	// Without its artifacts a receipt gives less, and says so.
	must(t, os.RemoveAll(filepath.Join(dir, "out/artifacts")))
	text = succeeds(t, dir, "report", "out", "--as", "confighub").stdout
	if strings.Contains(text, "argoStatus") || !strings.Contains(text, "lacks what these artifacts hold") {
		t.Errorf("without artifacts:\n%s", text)
	}
}
