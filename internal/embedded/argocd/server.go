// Package argocd assembles the real Argo CD inside one child process: its application controller, its
// repo-server and an API server for its own objects. Caches are in memory, so it needs no Redis.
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
	// never stands for Argo CD's periods: it refreshes and heals when the parent says so.
	never = 24 * time.Hour
	// workers must outnumber the Applications, because a pass keeps its worker while it waits for its turn.
	workers = argo.MaxApplications + 16
)

type server struct {
	ready    chan struct{}
	turns    *turns
	core     kubernetes.Interface
	apps     versioned.Interface
	settings *settings.SettingsManager
	db       db.ArgoDB
	state    *appstate.Cache
	repo     *repoServer
	assumed  assumedKinds
	// capabilities holds what each destination served when it was first asked.
	capabilities sync.Map
}

// Run is the life of the child that is Argo CD. It returns only if it cannot start.
func Run(ctx context.Context) error {
	var own argo.Config
	self, err := child.Attach(&own)
	if err != nil {
		return err
	}

	logrus.SetLevel(logrus.WarnLevel)
	engineio.TempDir = os.TempDir() // else manifests, Secrets among them, go to /dev/shm
	s := &server{ready: make(chan struct{}), turns: &turns{}}
	otel.SetTracerProvider(s.turns)

	config, err := controlplane.StartHub(ctx, self, s.calls())
	if err != nil {
		return err
	}

	kubeconfig := child.Access{
		URL:   "https://" + self.Listener.Addr().String(),
		CA:    self.Credentials.Cert,
		Token: self.Credentials.InstallerToken,
	}.Kubeconfig(
		argo.Namespace,
	)
	if err := clientcmd.WriteToFile(kubeconfig, os.Getenv("KUBECONFIG")); err != nil {
		return err
	}

	s.core = kubernetes.NewForConfigOrDie(config)
	config.ContentType = "application/json"
	s.apps = versioned.NewForConfigOrDie(config)
	if err := s.install(ctx, config, own.Settings); err != nil {
		return err
	}
	if s.repo, err = startRepoServer(); err != nil {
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
		leanKubectl{kubeutil.NewKubectl()},
		never, 0, 0, // refresh: period, hard period, jitter
		never, nil, // self-heal: pause, back-off
		0, 0, // sync time-out, grace for repository errors
		0, 0, nil, nil, nil, // metrics
		20, true, // parallel applies, health in the Application's status
		sharding.NewClusterSharding(s.db, 0, 1, common.DefaultShardingAlgorithm), nil, nil,
		false, false, // server-side diff for all, dynamic sharding
		normalizers.IgnoreNormalizerOpts{}, nil, false)

	if err != nil {
		return err
	}

	// The controller insists on a metrics port, by default on every interface.
	c.GetMetricsServer().Addr, c.GetMetricsServer().Handler = "127.0.0.1:0", http.NotFoundHandler()
	go c.Run(ctx, workers, workers, 0)
	return nil
}
