package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// up starts `rehearse up`, and ends it with the test.
func up(t *testing.T, dir string, args ...string) *rest.Config {
	t.Helper()
	p := command(t, dir, append([]string{"up"}, args...)...)
	p.Cancel = func() error { return p.Process.Signal(os.Interrupt) }
	must(t, p.Start())
	t.Cleanup(func() {
		if r := p.finish(); r.code != 0 {
			t.Errorf("exit code %d:\n%s", r.code, r.stderr)
		}
	})

	eventually(t, "the cluster is up",
		func() bool { return strings.Contains(p.stderr.String(), "\n") && p.stdout.String() != "" })
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(p.stdout.String()))
	must(t, err)
	return config
}

func TestUp(t *testing.T) {
	t.Parallel()
	config := up(t, ".", "--facts", "kind-three-node", "--kube-version", "1.35")
	client := kubernetes.NewForConfigOrDie(config)
	version, err := client.Discovery().ServerVersion()
	must(t, err)
	nodes, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	if version.GitVersion != "v1.35.0" || len(nodes.Items) != 4 ||
		!strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Errorf("%s with %d nodes at %s", version, len(nodes.Items), config.Host)
	}

	var web appsv1.Deployment
	must(t, yaml.Unmarshal([]byte(deployment("web")), &web))
	_, err = client.AppsV1().Deployments("default").Create(t.Context(), &web, metav1.CreateOptions{})
	must(t, err)
	eventually(t, "the Deployment is available", func() bool {
		live, err := client.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
		return err == nil && live.Status.AvailableReplicas == 1
	})

	stranger := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).Discovery().RESTClient()
	for _, path := range []string{"/api/v1/secrets", "/rehearse/actors"} {
		if err := stranger.Verb(http.MethodPost).AbsPath(path).Do(t.Context()).Error(); !apierrors.IsUnauthorized(err) {
			t.Errorf("%s without a token: %v", path, err)
		}
	}
}

func TestUpOverwritesNoKubeconfig(t *testing.T) {
	t.Parallel()
	dir := write(t, files{"mine": "precious"})
	r := command(t, dir, "up", "--kubeconfig", "mine").run()
	if kept, _ := os.ReadFile(filepath.Join(dir, "mine")); r.code != 2 || string(kept) != "precious" {
		t.Errorf("exit code %d, and the file holds %q", r.code, kept)
	}
}

func TestLong_ManyWatchesMayEndAtOnce(t *testing.T) {
	t.Parallel()
	config := up(t, ".")
	config.QPS = -1
	maps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		for range 600 {
			_, err := maps.Watch(ctx, metav1.ListOptions{})
			must(t, err)
		}
		cancel()
	}

	events, err := maps.Watch(t.Context(),
		metav1.ListOptions{FieldSelector: "metadata.name=later", TimeoutSeconds: new(int64(60))})
	must(t, err)
	_, err = maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "later"}},
		metav1.CreateOptions{})
	must(t, err)
	if (<-events.ResultChan()).Object == nil {
		t.Error("watches no longer get events")
	}
}

// On a busy machine the scheduler places a pod before its claim says that it is bound.
func TestLong_PodStartsOnceItsClaimIsBound(t *testing.T) {
	t.Parallel()
	config := up(t, ".")
	b := &existingCluster{t: t, config: config, client: kubernetes.NewForConfigOrDie(config)}
	nodes, err := b.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	b.put(
		claim("data", "storageClassName: '',"),
		deployment("db",
			append(mounts("persistentVolumeClaim: {claimName: data}"), "nodeName: "+nodes.Items[0].Name)...),
	)
	podIs := func(phase corev1.PodPhase) func() bool {
		return func() bool {
			pods, err := b.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
			return err == nil && len(pods.Items) == 1 && len(pods.Items[0].Status.ContainerStatuses) > 0 &&
				pods.Items[0].Status.Phase == phase
		}
	}

	eventually(t, "the pod waits for its claim", podIs(corev1.PodPending))
	b.put(
		document("v1", "PersistentVolume", "disk",
			"spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data} }"),
	)
	eventually(t, "the pod runs", podIs(corev1.PodRunning))
}
