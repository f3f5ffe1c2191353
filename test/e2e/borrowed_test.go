package e2e

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/cluster/observe"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/test/stock"
)

// borrowed is a cluster that holds someone else's objects. The test is the kubelet of its node "test".
type borrowed struct {
	t      *testing.T
	config *rest.Config
	client kubernetes.Interface
	// flags name it.
	flags []string
}

// onTestNode pins a pod to that node. Its image's name says what becomes of it.
const onTestNode = "nodeName: test"

func borrowedUp(t *testing.T) *borrowed {
	t.Helper()
	return borrow(t, up(t, "."))
}

func borrowedStock(t *testing.T) *borrowed {
	t.Helper()
	needs(t, "kube-apiserver")
	program, _ := exec.LookPath("kube-apiserver")
	plane, err := stock.New(filepath.Dir(program))
	must(t, err)
	t.Cleanup(plane.Stop)
	must(t, plane.StartAPIServer([]string{"--unsafe-no-fsync"}, nil))
	must(t,
		plane.Start("kube-controller-manager", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0",
			"--root-ca-file=cert", "--kube-api-qps=500", "--kube-api-burst=500",
			"--controllers=*,-node-lifecycle-controller,-pod-garbage-collector-controller"),
	)
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(plane.Dir, "kubeconfig"))
	must(t, err)
	return borrow(t, config)
}

func borrow(t *testing.T, config *rest.Config) *borrowed {
	t.Helper()
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(
		child.Access{URL: config.Host, CA: config.CAData, Token: config.BearerToken}.Kubeconfig("default"),
		file,
	))
	b := &borrowed{
		t:      t,
		config: config,
		client: kubernetes.NewForConfigOrDie(config),
		flags:  []string{"--cluster", "existing", "--kubeconfig", file, "--context", "rehearse"},
	}
	go b.kubelet(t.Context())
	b.put(
		document("v1", "Namespace", "theirs"),
		configMap("theirs", "a: b"),
		secret("theirs, namespace: theirs", "k: their-canary"),
		crd("theirs.example", "Thing"),
		document("rbac.authorization.k8s.io/v1", "ClusterRole", "theirs"),
		deployment("theirs", onTestNode),
		claim("data-taken-0", "storageClassName: '',"),
	)
	eventually(t, "their Deployment is ready", func() bool {
		d, err := b.client.AppsV1().Deployments("default").Get(t.Context(), "theirs", metav1.GetOptions{})
		return err == nil && d.Status.AvailableReplicas == 1
	})
	return b
}

// put creates objects as someone else.
func (b *borrowed) put(documents ...string) {
	b.t.Helper()
	manifests, err := manifest.Parse("", join(documents...))
	must(b.t, err)
	kinds, err := observe.Served(b.client.Discovery())
	must(b.t, err)
	for _, m := range manifest.Place(manifests, "default", kinds.Namespaced) {
		resource := m.Object.GroupVersionKind().GroupVersion().WithResource(kinds[m.Key().GroupKind()].Resource)
		_, err := dynamic.NewForConfigOrDie(b.config).
			Resource(resource).
			Namespace(m.Key().Namespace).
			Create(b.t.Context(), m.Object, metav1.CreateOptions{})
		must(b.t, err)
	}
}

// holds is every object's version, but for those that the control plane rewrites by itself.
func (b *borrowed) holds() map[object.Key]string {
	b.t.Helper()
	kinds, err := observe.Served(b.client.Discovery())
	must(b.t, err)
	all := map[object.Key]string{}
	for kind, info := range kinds {
		if slices.Contains([]string{"Event", "ComponentStatus"}, kind.Kind) {
			continue
		}

		list, err := dynamic.NewForConfigOrDie(b.config).
			Resource(schema.GroupVersionResource{
				Group:    kind.Group,
				Version:  info.Versions[0],
				Resource: info.Resource,
			}).
			List(b.t.Context(), metav1.ListOptions{})
		must(b.t, err)
		for _, o := range list.Items {
			if o.GetKind() != "Lease" || o.GetNamespace() != "kube-system" {
				all[object.KeyOf(&o)] = o.GetResourceVersion()
			}
		}
	}
	return all
}

func (b *borrowed) isAs(before map[object.Key]string) {
	b.t.Helper()
	now := b.holds()
	all := maps.Clone(before)
	maps.Copy(all, now)
	for key := range all {
		if now[key] != before[key] {
			b.t.Errorf("%s had the version %q, and has %q", key, before[key], now[key])
		}
	}
}

func (b *borrowed) chart(dir string, args ...string) *process {
	return command(b.t, dir, slices.Concat([]string{"chart", "chart", "-o", "json"}, b.flags, args)...)
}

func (b *borrowed) kubelet(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		pods, err := b.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=test"})
		for i := 0; err == nil && i < len(pods.Items); i++ {
			// What fails is tried again in the next round.
			pod := &pods.Items[i]
			client := b.client.CoreV1().Pods(pods.Items[i].Namespace)
			if next := b.statusOf(ctx, pod); pod.DeletionTimestamp != nil {
				_ = client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64)})
			} else if fmt.Sprint(next.Phase, next.ContainerStatuses[0].Ready, next.ContainerStatuses[0].RestartCount) != pod.Status.Message {
				next.Message = fmt.Sprint(next.Phase, next.ContainerStatuses[0].Ready,
					next.ContainerStatuses[0].RestartCount)
				pod.Status = next
				_, _ = client.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			}
		}
	}
}

func (b *borrowed) statusOf(ctx context.Context, pod *corev1.Pod) corev1.PodStatus {
	image := pod.Spec.Containers[0].Image
	is := func(name string) bool { return strings.Contains(image, "/"+name) }
	flag := func(name string, age time.Duration) bool {
		there, err := b.client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		return err == nil && time.Since(there.CreationTimestamp.Time) >= age
	}
	phase := corev1.PodRunning
	container := corev1.ContainerStatus{
		Name:  "main",
		Image: image,
		Ready: true,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}
	switch {
	case is("unpullable"):
		phase = corev1.PodPending
		container.Ready = false
		container.State = corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "manifest unknown"},
		}
	case is("sealed"):
		container.Ready = flag("unsealed", 0)
	case is("leaky") && flag("loaded", 10*time.Second):
		container.RestartCount = 1
		container.LastTerminationState = ended("OOMKilled", 137)
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || time.Since(pod.CreationTimestamp.Time) < 2*time.Second:
	case is("failing"):
		phase = corev1.PodFailed
		container.Ready = false
		container.State = ended("Error", 7)
	default:
		phase = corev1.PodSucceeded
		container.Ready = false
		container.State = ended("Completed", 0)
	}

	ready := corev1.ConditionFalse
	if container.Ready {
		ready = corev1.ConditionTrue
	}

	return corev1.PodStatus{
		Phase:             phase,
		QOSClass:          pod.Status.QOSClass,
		ContainerStatuses: []corev1.ContainerStatus{container},
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
		},
	}
}
