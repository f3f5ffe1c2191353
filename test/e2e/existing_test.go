package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

func testPod(name string) string {
	return document("v1", "Pod", hook(name, "test"),
		"spec: {restartPolicy: Never, "+onTestNode+", containers: [{name: main, image: example.invalid/"+name+":1}]}")
}

func statefulSet(name string, podFields ...string) string {
	return workload("StatefulSet", name,
		"serviceName: "+name+", volumeClaimTemplates: [{metadata: {name: data}, "+
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }],",
		podFields...)
}

// spread is a chart that leaves something in every sort of place.
func spread(t *testing.T) string {
	t.Helper()
	return write(t, files{"chart/crds/crd.yaml": crd("example.com", "Widget"), "chart/templates/all.yaml": join(
		deployment("web", onTestNode),
		statefulSet("db", onTestNode),
		service("web", "web"),
		secret("token", "k: v"),
		widget("one"),
		configMap("visitor, namespace: theirs", "a: b"),
		document("rbac.authorization.k8s.io/v1", "ClusterRole", "ours"),
		job(hook("migrate", "pre-install"), "", onTestNode),
		testPod("passing"),
	)})
}

func TestExistingClusterIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *existingCluster{"up": existingUp, "stock": existingStock} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			dir := spread(t)
			before := b.versions()
			r := b.chart(dir, "--helm-test", "--out", "out").run().verdict().is(finding.Pass)
			b.unchangedSince(before)
			if r.Cluster != "existing" || len(r.Legs) != 4 || len(r.Assumptions) > 0 ||
				r.Checks[0].Outcome != delivery.CheckPassed {
				t.Errorf("%+v", r.ChartSpec)
			}

			succeeds(t, dir, "verify", "out")
			stored := fmt.Sprint(contentOf(t, dir+"/out"))
			if strings.Contains(stored, "example.invalid/theirs") || strings.Contains(stored, "no container ran") {
				t.Error("the receipt holds someone else's objects, or says that no container ran")
			}

			cutOff := func(signal syscall.Signal) result {
				p := b.chart(dir, "-n", "shop", "--legs", "apply", "--soak", "1h")
				must(t, p.Start())
				eventually(t, "the StatefulSet has its claim", func() bool {
					_, err := b.client.CoreV1().
						PersistentVolumeClaims("shop").
						Get(t.Context(), "data-db-0", metav1.GetOptions{})
					return err == nil
				})
				must(t, p.Process.Signal(signal))
				return p.finish()
			}

			cutOff(syscall.SIGINT).refused()
			b.unchangedSince(before)

			cutOff(syscall.SIGKILL)
			if len(b.versions()) <= len(before) {
				t.Fatal("the killed run has left nothing")
			}

			contains(t, b.chart(dir, "--legs", "apply", "--phases", "install").run().verdict().is(finding.Pass).stderr,
				"holds the Lease", "an earlier run has left")
			b.unchangedSince(before)
		})
	}
}

func TestLong_WhatIsNotOursIsNotTouched(t *testing.T) {
	t.Parallel()
	b := existingUp(t)
	b.put(strings.NewReplacer("name: v1,", "name: v1alpha1,").Replace(crd("argoproj.io", "Application")))
	b.put(document("v1", "PersistentVolume", "free",
		"spec: {storageClassName: local, capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], "+
			"hostPath: {path: /data} }",
	))
	eventually(t, "their volume is available", func() bool {
		free, err := b.client.CoreV1().PersistentVolumes().Get(t.Context(), "free", metav1.GetOptions{})
		return err == nil && free.Status.Phase == corev1.VolumeAvailable
	})
	dir := chartOf(t,
		claim("greedy", "storageClassName: local,"),
		configMap("theirs", "a: ours"),
		configMap("fine", "a: b"),
		statefulSet("taken"),
		application("child", 0, "namespace: argocd", "namespace: default"),
		document("rbac.authorization.k8s.io/v1", "ClusterRole", hook("theirs", "pre-install")),
	)
	eventually(t, "their CRD is served", func() bool {
		_, err := b.client.Discovery().ServerResourcesForGroupVersion("argoproj.io/v1alpha1")
		return err == nil
	})
	before := b.versions()
	r := b.chart(dir, "--phases", "install").run().verdict()
	t.Log(r.describe())
	wantLegs(t, r.finding(rules.AlreadyExists, "ConfigMap default/theirs"), legs.Default()...)
	wantLegs(t, r.finding(rules.AlreadyExists, "ClusterRole theirs"), legs.Default()...)
	r.finding(rules.AlreadyExists, "would use PersistentVolumeClaim default/data-taken-0")
	r.finding(rules.AlreadyExists, "could bind PersistentVolume free")
	r.finding(rules.AlreadyExists, "own Argo CD")
	b.unchangedSince(before)

	// A namespace of a killed run's stays if someone has moved in since.
	p := b.chart(chartOf(t, configMap("ours", "a: b")), "-n", "shop", "--legs", "apply",
		"--exec", "echo >started; /bin/sleep 600")
	must(t, p.Start())
	eventually(t, "the command runs", func() bool {
		_, err := os.Stat(filepath.Join(p.Dir, "started"))
		return err == nil
	})
	b.chart(dir, "--timeout", "1s").run().refused("still holds the Lease")
	must(t, p.Process.Kill())
	p.finish()
	b.put(configMap("lodger, namespace: shop", "a: b"))
	contains(t, b.chart(p.Dir, "--legs", "apply").run().verdict().is(finding.Pass).stderr, "Namespace shop stays")

	now := b.versions()
	if now[object.Core("ConfigMap", "shop", "lodger")] == "" || now[object.Core("ConfigMap", "shop", "ours")] != "" {
		t.Error("the wrong ConfigMap is left in the namespace")
	}
}

func TestLong_WhatOnlyContainersShow(t *testing.T) {
	t.Parallel()
	needs(t, "kubectl")
	b := existingUp(t)
	b.put(document("v1", "Namespace", "shop"))
	run := func(chart string, args ...string) result {
		return b.chart(chartOf(t, chart), append(args, "--phases", "install", "-n", "shop")...).
			withGit().
			run().
			verdict()
	}
	before := b.versions()
	run(deployment("unpullable", onTestNode), "--legs", "apply").is(finding.ResultBlocked, rules.ImagePull)
	run(deployment("sealed", onTestNode), "--legs", "helm", "--exec", "kubectl create configmap unsealed").
		is(finding.Pass)
	b.chart(chartOf(t, deployment("sealed", onTestNode)), "--legs", "apply", "--timeout", "3s").
		run().
		exits(3, "is not ready")
	run(join(deployment("leaky", onTestNode), testPod("failing"), testPod("passing")), "--legs", "helm", "--helm-test",
		"--soak", "1m", "--exec", "kubectl create configmap loaded").
		is(finding.ResultBlocked, rules.Restarts, rules.TestFails).
		finding(rules.TestFails, "Pod shop/failing", "code 7")
	run(configMap("c", "a: b"), "--legs", "apply", "--exec", "kubectl delete configmap theirs -n default").
		is(finding.ResultBlocked, rules.ExecFails).
		finding(rules.ExecFails, "only what it has created")
	b.unchangedSince(before)

	// The command plays a pod of the release here, which does not go through rehearse.
	asPod := "kubectl --kubeconfig " + b.flags[3] + " -n shop create secret generic "
	run(join(
		account("maker", createsSecrets),
		deployment("maker", onTestNode, "serviceAccountName: maker", "container.args: [--secret=named]"),
	), "--legs", "apply", "--exec", asPod+"named && "+asPod+"unexplained").is(finding.ResultWatch, rules.NotClean).
		finding(rules.NotClean, "Secret shop/unexplained")
	must(t, b.client.CoreV1().Secrets("shop").Delete(t.Context(), "unexplained", metav1.DeleteOptions{}))
	b.unchangedSince(before)
}

func TestLong_WalkAndSuiteOnAnExistingCluster(t *testing.T) {
	t.Parallel()
	b := existingUp(t)
	before := b.versions()
	dir := platformOf(t, needy(2, 1))
	w := walk(t, dir, append(b.flags, "apps", "--exec", "true", "--soak", "1s")...)
	w.is(finding.Pass)
	if w.code == 0 && len(w.spec.Checks) != 2 {
		t.Errorf("the checks are %+v", w.spec.Checks)
	}

	walk(t, dir, append(b.flags, "root.yaml", "--phases", "install")...).finding(rules.WavesIgnored)
	b.unchangedSince(before)
	command(t, write(t, catalogue()), append([]string{"suite", "charts/needy", "-o", "json"}, b.flags...)...).run().
		exits(0).
		ran("needy pass")
	b.unchangedSince(before)
}

func TestLong_ExecOnTheEmbeddedCluster(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, secret("token", "k: exec-canary-1"), deployment("web"))
	r := rehearse(t, dir, "chart", "--legs", "helm,oci", "--exec",
		`test -s "$KUBECONFIG" && echo "$REHEARSE_LEG has exec-canary-1"; /bin/sleep 600 & test $REHEARSE_LEG = helm`,
	)
	wantLegs(t, r.is(finding.ResultBlocked, rules.ExecFails).finding(rules.ExecFails, "code 1", "oci has (secret)"),
		legs.OCI)
	if len(r.Checks) != 2 || *r.Checks[0].ExitCode != 0 || strings.Contains(r.stdout, "exec-canary") {
		t.Errorf("%s", r.stdout)
	}

	for args, word := range map[string]string{
		"--soak 1m":          "need containers",
		"--helm-test":        "need containers",
		"--cluster existing": "--context",
		"--context x":        "--cluster existing",
	} {
		command(t, dir, append([]string{"chart", "chart"}, strings.Fields(args)...)...).run().refused(word)
	}

	needs(t, "kubectl")
	dir = write(t, files{
		"chart/templates/all.yaml": deployment("web", mountsSecret("late")...),
		"late.yaml":                secret("late", "k: v"),
	})
	command(t, dir, "chart", "chart", "-o", "json",
		"--exec", "kubectl apply -f late.yaml && kubectl rollout status deployment/web").withGit().
		run().
		verdict().
		is(finding.Pass)
}

// No container engine takes part: a script stands where kind's library calls docker.
func TestKindUpToItsProvider(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"))
	withDocker := func(script string) result {
		preamble := "#!/bin/sh\n" +
			"echo \"$*\" >>" + dir + "/calls\n" +
			"[ \"$1\" = -v ] && echo 'Docker version 28' && exit\n"
		must(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(preamble+script), 0o755))

		p := command(t, dir, "chart", "chart", "--cluster", "kind", "--facts", "kind-three-node", "--legs", "helm")
		p.Env = append(p.Env, "PATH="+dir)
		r := p.run()
		if left, _ := os.ReadDir(p.home); len(left) > 0 {
			t.Errorf("the home folder holds %v", left)
		}
		return r
	}

	command(t, dir, "chart", "chart", "--cluster", "kind").run().refused("needs Docker", "embedded")
	withDocker("echo 'Cannot connect to the Docker daemon'; exit 1").
		refused("Cannot connect to the Docker daemon", "Start it")
	withDocker(
		`case "$1 $2" in run*) echo 'no room for a container'; exit 1;; 'network ls') echo abc;; ` +
			`'network inspect') echo '[{"Id": "abc"}]';; info*) echo '{}';; esac`,
	).refused("no room for a container")
	calls := contentOf(t, dir)["calls"]
	contains(t, calls, "io.x-k8s.kind.role=control-plane", "-worker3", "kindest/node:v1.37.", "--publish=127.0.0.1:")

	// kind returns at the first node that fails, so another node's `run` may still come later.
	if _, afterRun, _ := strings.Cut(calls, "\nrun "); !strings.Contains(afterRun, "\nps -a") {
		t.Errorf("after the failure, no call looks for containers to delete:\n%s", calls)
	}
}
