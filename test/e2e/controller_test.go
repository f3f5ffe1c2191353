package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/controller"
	"github.com/argoproj/argo-cd/v3/controller/sharding"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	argoutil "github.com/argoproj/argo-cd/v3/util/argo"
	"github.com/argoproj/argo-cd/v3/util/argo/normalizers"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	"github.com/argoproj/argo-cd/v3/util/cache/appstate"
	"github.com/argoproj/argo-cd/v3/util/db"
	kubeutil "github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// startController runs Argo CD's application controller, unchanged, on a cluster that it knows by the name "here".
func startController(t *testing.T, repoServer apiclient.Clientset) versioned.Interface {
	t.Helper()
	logrus.SetOutput(io.Discard)
	own := "namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}"
	schemaless := strings.NewReplacer("name: v1,", "name: v1alpha1,", "subresources: {status: {} },", "")
	_, config := liveCluster(t, "apiVersion: rehearse/v1\nkind: Facts\nnamespaces: [argocd]",
		schemaless.Replace(crd("argoproj.io", "Application")), schemaless.Replace(crd("argoproj.io", "AppProject")),
		configMap("argocd-cm, "+own, "cluster.inClusterEnabled: 'false'"),
		secret("argocd-secret, "+own, "server.secretkey: key"))
	config.QPS = -1
	core := kubernetes.NewForConfigOrDie(config)
	apps := versioned.NewForConfigOrDie(config)
	ctx := t.Context()
	access, err := json.Marshal(v1alpha1.ClusterConfig{
		BearerToken:     config.BearerToken,
		TLSClientConfig: v1alpha1.TLSClientConfig{CAData: config.CAData},
	})
	must(t, err)
	_, err = core.CoreV1().Secrets("argocd").Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "here",
			Labels: map[string]string{common.LabelKeySecretType: common.LabelValueSecretTypeCluster},
		},
		StringData: map[string]string{
			"name":   "here",
			"server": config.Host,
			"config": string(access),
		},
	}, metav1.CreateOptions{})
	must(t, err)
	_, err = apps.ArgoprojV1alpha1().
		AppProjects("argocd").
		Create(ctx, argo.OpenProject("default"), metav1.CreateOptions{})
	must(t, err)
	manager := settings.NewSettingsManager(ctx, core, "argocd")
	c, err := controller.NewApplicationController("argocd", manager, core, apps, repoServer, nil,
		appstate.NewCache(cacheutil.NewCache(cacheutil.NewInMemoryCache(time.Hour)), time.Hour), kubeutil.NewKubectl(),
		time.Hour, 0, 0, time.Hour, nil, 0, 0, 0, 0, nil, nil, nil, 4, true,
		sharding.NewClusterSharding(db.NewDB("argocd", manager, core), 0, 1, common.DefaultShardingAlgorithm), nil, nil,
		false, false, normalizers.IgnoreNormalizerOpts{}, nil, false)
	must(t, err)

	c.GetMetricsServer().Addr = "127.0.0.1:0"
	c.GetMetricsServer().Handler = http.NotFoundHandler()
	go c.Run(ctx, 4, 1, 0)
	return apps
}

// The case of https://github.com/argoproj/argo-cd/issues/9831, with no annotation at all.
func TestLong_ControllerGetsEachCommitWithoutARender(t *testing.T) {
	t.Parallel()
	content := monorepo()
	dir := repositoryOf(t, content)
	s := serve(t, nil)
	url := "file://" + dir
	apps := startController(t, s.Clientset()).ArgoprojV1alpha1().Applications("argocd")
	var names []string
	for text := range strings.SplitSeq(content["apps/all.yaml"], "\n---\n") {
		app := &v1alpha1.Application{}
		must(t, yaml.Unmarshal([]byte(text), app))
		app.Spec.Source.RepoURL = url
		app.Spec.SyncPolicy = nil
		app.Spec.Destination.Server = ""
		app.Spec.Destination.Name = "here"
		_, err := apps.Create(t.Context(), app, metav1.CreateOptions{})
		must(t, err)
		names = append(names, app.Name)
	}

	reports := func(revision string) {
		t.Helper()
		for _, name := range names {
			eventually(t, name+" reports "+revision, func() bool {
				app, err := apps.Get(t.Context(), name, metav1.GetOptions{})
				must(t, err)
				return app.Status.Sync.Revision == revision && len(app.Status.Resources) > 0 &&
					len(app.Status.Conditions) == 0
			})
		}
	}

	push := func(change files) {
		t.Helper()
		revision := commit(t, dir, change)
		if status := s.push(url, hookSecret); status != http.StatusAccepted {
			t.Fatalf("the webhook got %d", status)
		}

		// What Argo CD's API server does with the same webhook.
		for _, name := range names {
			_, err := argoutil.RefreshApp(apps, name, v1alpha1.RefreshTypeNormal, nil)
			must(t, err)
		}

		reports(revision)
	}

	reports(runGit(t, dir, "rev-parse", "HEAD"))
	s.rendered("dev", "inside", "one", "plain", "prod", "two")
	push(files{"README.md": "unrelated"})
	s.rendered()
	push(files{"service-values/two.yaml": "size: 20"})
	s.rendered("two")
	push(files{"dev/dev.env": "A=2"})
	s.rendered("dev")
}
