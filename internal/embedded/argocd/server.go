// Package argocd assembles the real Argo CD inside one child process: its application controller, its
// repo-server and an API server for its own objects. Caches are in memory, so it needs no Redis.
// It knows nothing of legs or findings: it only answers the calls that gitops/argo declares.
package argocd

import (
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	engineio "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/io"
	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/controller"
	"github.com/argoproj/argo-cd/v3/controller/sharding"
	"github.com/argoproj/argo-cd/v3/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-cd/v3/util/argo/normalizers"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	"github.com/argoproj/argo-cd/v3/util/cache/appstate"
	"github.com/argoproj/argo-cd/v3/util/db"
	kubeutil "github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"github.com/sirupsen/logrus"
	"go.opentelemetry.io/otel"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/embedded/controlplane"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/sys/child"
)

const (
	// never is the value of Argo CD's intervals, so that it refreshes and self-heals only when the parent says so.
	never = 24 * time.Hour
	// workers must outnumber the Applications, because a pass keeps its worker while it waits for its turn.
	workers = argo.MaxApplications + 16
)

type server struct {
	ready      chan struct{}
	passes     *passScheduler
	core       kubernetes.Interface
	apps       versioned.Interface
	settings   *settings.SettingsManager
	db         db.ArgoDB
	state      *appstate.Cache
	repo       *repoServer
	assumed    assumedKinds
	controller *controller.ApplicationController
	// compared holds the last comparison of each Application.
	compared sync.Map
	// capabilities holds what each destination served when it was first asked.
	capabilities sync.Map
	// moreAPIVersions holds, for each destination, those that renders are told of whether or not it serves them.
	moreAPIVersions sync.Map
}

// Run is the main function of the child process that is Argo CD. It returns only if it cannot start.
func Run(ctx context.Context) error {
	var userConfig argo.Config
	self, err := child.Attach(&userConfig)
	if err != nil {
		return err
	}

	logrus.SetLevel(logrus.WarnLevel)
	logrus.SetFormatter(quietOnSuperseded{logrus.StandardLogger().Formatter})
	engineio.TempDir = os.TempDir() // else manifests, Secrets among them, go to /dev/shm

	s := &server{ready: make(chan struct{}), passes: &passScheduler{}}
	otel.SetTracerProvider(s.passes)

	config, err := controlplane.StartHub(ctx, self, s.calls())
	if err != nil {
		return err
	}

	access := child.Access{
		URL:   "https://" + self.Listener.Addr().String(),
		CA:    self.Credentials.Cert,
		Token: self.Credentials.InstallerToken,
	}
	if err := clientcmd.WriteToFile(access.Kubeconfig(argo.Namespace), os.Getenv("KUBECONFIG")); err != nil {
		return err
	}

	s.core = kubernetes.NewForConfigOrDie(config)
	config.ContentType = "application/json"
	s.apps = versioned.NewForConfigOrDie(config)
	if err := s.install(ctx, config, userConfig.Settings); err != nil {
		return err
	}

	s.repo, err = startRepoServer(s.apiVersionsFor)
	if err != nil {
		return err
	}

	if err := s.startController(ctx); err != nil {
		return err
	}

	close(s.ready)
	<-ctx.Done()
	return nil
}

func (s *server) startController(ctx context.Context) error {
	s.settings = settings.NewSettingsManager(ctx, s.core, argo.Namespace)
	s.db = db.NewDB(argo.Namespace, s.settings, s.core)
	s.state = appstate.NewCache(cacheutil.NewCache(cacheutil.NewInMemoryCache(never)), never)

	c, err := controller.NewApplicationController(argo.Namespace, s.settings, s.core, s.apps, s.repo, nil, s.state,
		&leanKubectl{Kubectl: kubeutil.NewKubectl()},
		never, 0, 0, // refresh: period, hard period, jitter
		never, nil, // self-heal: pause, back-off
		0, 0, // sync time-out, grace for repository errors
		0, 0, nil, nil, nil, // metrics
		20, true, // parallel applies, health in the Application's status
		sharding.NewClusterSharding(s.db, 0, 1, common.DefaultShardingAlgorithm),
		nil, nil, // more namespaces for Applications, rate limiter
		false, false, // server-side diff for all, dynamic sharding
		normalizers.IgnoreNormalizerOpts{},
		nil, false, // Kubernetes events, hydrator
	)
	if err != nil {
		return err
	}

	// The controller insists on a metrics port, by default on every interface.
	metrics := c.GetMetricsServer()
	metrics.Addr = "127.0.0.1:0"
	metrics.Handler = http.NotFoundHandler()

	s.controller = c
	go c.Run(ctx, workers, workers, 0)
	return nil
}
