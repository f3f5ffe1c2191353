package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// liveCluster is `rehearse up` with the objects, and a kubeconfig whose contexts are the identities that can only read.
// "viewer" has Kubernetes' own view role, which may read neither Secrets nor nodes.
func liveCluster(t *testing.T, facts string, objects ...string) (dir string, admin *rest.Config) {
	t.Helper()
	binding := func(who, role string) string {
		return document("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", who+"-"+role,
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "+role+"}",
			"subjects: [{kind: User, name: "+who+"}]")
	}
	role := func(name, groups string) string {
		return document("rbac.authorization.k8s.io/v1", "ClusterRole", name,
			"rules: [{apiGroups: ["+groups+"], resources: ['*'], verbs: [get, list]}]")
	}
	dir = write(t, files{
		"facts.yaml": facts + "\nmanifests: [all.yaml]\n",
		"all.yaml": join(
			append(objects, role("all", "'*'"), role("apps", "argoproj.io"), binding("reader", "all"),
				binding("viewer", "view"), binding("viewer", "apps"))...),
	})
	admin = up(t, dir, "--facts", "facts.yaml")
	config := clientcmdapi.NewConfig()
	config.Clusters["up"] = &clientcmdapi.Cluster{Server: admin.Host, CertificateAuthorityData: admin.CAData}
	for name, as := range map[string]string{"reader": "reader", "viewer": "viewer", "admin": ""} {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: admin.BearerToken, Impersonate: as}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: "up", AuthInfo: name}
	}

	must(t, clientcmd.WriteToFile(*config, filepath.Join(dir, "kubeconfig")))
	return dir, admin
}

// troubledContainers returns, for each Deployment that is to fail, the status of its container.
func troubledContainers() map[string]corev1.ContainerStatus {
	return map[string]corev1.ContainerStatus{
		"pull": {
			State: corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "manifest unknown"},
			},
		},
		"crash": {
			RestartCount: 5,
			State: corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"},
			},
			LastTerminationState: ended("Error", 3),
		},
		"memory": {
			RestartCount: 4,
			State: corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"},
			},
			LastTerminationState: ended("OOMKilled", 137),
		},
		"probe": {
			RestartCount:         4,
			State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			LastTerminationState: ended("Error", 137),
		},
	}
}

// applicationsWith returns a Deployment and its Application for each trouble. It adds "fine", which is healthy,
// and "secret", whose Secret is missing.
func applicationsWith(troubles map[string]corev1.ContainerStatus) []string {
	objects := []string{argoCRD("Application"), secret("there", "k: canary-value")}
	for _, name := range append(slices.Collect(maps.Keys(troubles)), "fine", "secret") {
		health := "Progressing"
		key := "there"
		switch name {
		case "fine":
			health = "Healthy"
		case "secret":
			key = "absent"
		}

		objects = append(objects,
			deployment(name, readsKey(key, "k"), "container.resources: {limits: {memory: 40Mi} }"),
			application(name, 0, "namespace: "+name, "namespace: default")+
				fmt.Sprintf(
					"\nstatus: {sync: {status: Synced, revision: abc123}, health: {status: %s}, resources: "+
						"[{group: apps, version: v1, kind: Deployment, namespace: default, name: %s, status: Synced}]}",
					health, name,
				),
		)
	}
	return objects
}

// reportTrouble writes what a kubelet would about the pod of a Deployment, and waits until the Deployment shows it.
func reportTrouble(t *testing.T, client kubernetes.Interface, name string, status corev1.ContainerStatus) {
	t.Helper()
	pods, err := client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + name})
	must(t, err)

	pod := &pods.Items[0]
	status.Name = "main"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	_, err = client.CoreV1().Pods("default").UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	must(t, err)

	if name == "probe" {
		_, err = client.CoreV1().
			Events("default").
			Create(t.Context(), &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: "probe"},
				Type:       "Warning",
				Reason:     "Unhealthy",
				Message:    "Liveness probe failed: statuscode: 500",
				InvolvedObject: corev1.ObjectReference{
					Kind:      "Pod",
					Namespace: "default",
					Name:      pod.Name,
					UID:       pod.UID,
				},
			}, metav1.CreateOptions{})
		must(t, err)
	}

	eventually(t, "the Deployment knows", func() bool {
		d, err := client.AppsV1().Deployments("default").Get(t.Context(), name, metav1.GetOptions{})
		return err == nil && d.Status.ReadyReplicas == 0
	})
}

func TestStatus(t *testing.T) {
	t.Parallel()
	troubles := troubledContainers()
	dir, admin := liveCluster(t, "namespaces: [argocd]", applicationsWith(troubles)...)
	client := kubernetes.NewForConfigOrDie(admin)

	// No kubelet runs, so the test reports what one would.
	for name, status := range troubles {
		reportTrouble(t, client, name, status)
	}

	for _, identity := range []string{"reader", "viewer"} {
		r := command(t, dir, "status", "--kubeconfig", "kubeconfig", "--context", identity, "-o", "json").run()
		var report receipt.Status
		r.decode(&report)
		r.Result = report.Spec.Result
		r.Findings = report.Spec.Findings
		r.consistent().
			is(finding.ResultBlocked, rules.ImagePull, rules.CrashLoop, rules.OutOfMemory, rules.ProbeFails,
				rules.MissingSecret)
		r.finding(rules.ImagePull, "example.invalid/pull:1", "manifest unknown")
		r.finding(rules.OutOfMemory, "40Mi")
		r.finding(rules.ProbeFails, "Liveness probe failed")
		r.finding(rules.MissingSecret, "absent")

		fine := report.Spec.Applications[1]
		hasGaps := len(report.Spec.NotCovered) > 0
		wantGaps := identity == "viewer"
		if fine.Result != finding.Pass || fine.Sources[0].Revision != "abc123" || hasGaps != wantGaps {
			t.Errorf("as the %s: %+v, not covered: %v", identity, fine, report.Spec.NotCovered)
		}
	}

	r := command(t, dir, "status", "fine", "--kubeconfig", "kubeconfig", "--context", "reader").run()
	contains(t, r.stdout, "PASS", platformURL, "abc123")
	if r.code != 0 {
		t.Errorf("exit code %d", r.code)
	}

	command(t, dir, "status", "--kubeconfig", "kubeconfig").run().refused("--context")
	command(t, dir, "status", "--kubeconfig", "kubeconfig", "--context", "raeder").run().refused(`"reader"`)
}

func ended(reason string, code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code}}
}

func TestFactsOfALiveCluster(t *testing.T) {
	t.Parallel()
	dir, _ := liveCluster(t,
		"nodes: [{labels: {pool: a} }]\nstorageClasses: [{name: fast}]\ningressClasses: []\nnamespaces: [shop]",
		crd("example.com", "Widget"), secret("token, namespace: shop", "k: canary-value"))
	r := command(t, dir, "facts", "--kubeconfig", "kubeconfig", "--context", "reader").run()
	if r.code != 0 || strings.Contains(r.stdout, "canary") || strings.Contains(r.stdout, "Y2FuYXJ5") {
		t.Fatalf("exit code %d:\n%s%s", r.code, r.stdout, r.stderr)
	}

	save(t, dir, files{
		"live.yaml":        r.stdout,
		"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"chart/templates/all.yaml": join(
			deployment("web", readsKey("token", "k"), "nodeSelector: {pool: a}"),
			claim("data", "storageClassName: fast,"),
			widget("one"),
			service("web", "web"),
			ingress("web", "web", ""),
		),
	})
	rehearse(t, dir, "chart", "-n", "shop", "--facts", "live.yaml", "--legs", "apply").
		is(finding.ResultWatch, rules.NoIngressAddress)
	contains(t, command(t, dir, "facts", "--kubeconfig", "kubeconfig", "--context", "viewer").run().stderr, "Node",
		"Secret")
}
