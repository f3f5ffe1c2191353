// Package serve is Argo CD's real repo-server, on its own gRPC API, behind a cache that keys each render by
// what it reads.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	versionapi "github.com/argoproj/argo-cd/v3/pkg/apiclient/version"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/reposerver/metrics"
	"github.com/argoproj/argo-cd/v3/server/version"
	grpcutil "github.com/argoproj/argo-cd/v3/util/grpc"
	tlsutil "github.com/argoproj/argo-cd/v3/util/tls"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/rehearse/rehearse/internal/gitops/cache"
)

// Options are what `rehearse serve` was asked for.
type Options struct {
	// Listen is the address for gRPC, and HTTP that for health, metrics and webhooks.
	Listen, HTTP string
	// Without Cert and Key, the certificate is self-signed. ClientCA makes clients show one.
	Cert, Key, ClientCA string
	Plaintext           bool
	Cache               cache.Options
	// Redis is host:port or a redis:// URL.
	Redis string
}

// The variables that hold secrets, which do not belong on a command line.
const (
	GitHubVariable = "REHEARSE_GITHUB_SECRET"
	GitLabVariable = "REHEARSE_GITLAB_SECRET"
	RedisVariable  = "REDIS_PASSWORD"
)

// Serve answers until the context ends. It works under scratch, and changes this process's environment.
func Serve(ctx context.Context, options Options, scratch string, log *slog.Logger) error {
	transport, err := options.transport()
	if err != nil {
		return err
	}

	hooks := webhooks{github: os.Getenv(GitHubVariable), gitlab: os.Getenv(GitLabVariable)}
	measures := metrics.NewMetricsServer()
	s := &service{
		ctx: ctx,
		log: log,
		dir: filepath.Join(scratch, "mirrors"),
		answers: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rehearse_manifest_requests_total",
			Help: "Requests for manifests, by whether the cache had them (hit), they were rendered (miss), or it does not apply (bypass).",
		}, []string{"result"}),
	}
	if s.redis, err = options.openRedis(measures.PrometheusRegistry, log); err != nil {
		return err
	}

	if s.cache, err = cache.Open(options.Cache); err != nil {
		log.Warn(err.Error())
	}

	s.cache.Share(s.redis)
	defer s.close()

	if err := s.startStock(scratch, measures); err != nil {
		return err
	}

	for _, result := range []outcome{hit, miss, bypass} {
		s.answers.WithLabelValues(string(result))
	}

	measures.PrometheusRegistry.MustRegister(s.answers)

	server := grpc.NewServer(append(
		transport,
		grpc.ChainUnaryInterceptor(
			recovery.UnaryServerInterceptor(),
			grpcutil.ErrorSanitizerUnaryServerInterceptor(),
			s.intercept,
		),
		grpc.ChainStreamInterceptor(recovery.StreamServerInterceptor()),
		grpc.MaxRecvMsgSize(apiclient.MaxGRPCMessageSize),
		grpc.MaxSendMsgSize(apiclient.MaxGRPCMessageSize),
		grpc.KeepaliveEnforcementPolicy(
			keepalive.EnforcementPolicy{MinTime: common.GetGRPCKeepAliveEnforcementMinimum()},
		),
	)...)

	apiclient.RegisterRepoServerServiceServer(server, s)
	versionapi.RegisterVersionServiceServer(server, version.NewServer(nil, func() (bool, error) { return true, nil }))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())

	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.Handle("GET /metrics", measures.GetHandler())
	routes.Handle("POST /api/webhook", hooks.handler(s.warm))
	return run(ctx, options, server, &http.Server{Handler: routes, ReadTimeout: time.Minute}, log)
}

func run(ctx context.Context, options Options, server *grpc.Server, web *http.Server, log *slog.Logger) error {
	var listeners []net.Listener
	for _, flag := range [][2]string{{"--listen", options.Listen}, {"--http", options.HTTP}} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", flag[1])
		if err != nil {
			return fmt.Errorf("%s %s: %w. Give a free address as HOST:PORT", flag[0], flag[1], err)
		}
		defer listener.Close()
		listeners = append(listeners, listener)
	}

	if options.ClientCA == "" {
		listeners[0] = private(listeners[0], log)
	}

	log.Info("serving", "grpc", listeners[0].Addr().String(), "http", listeners[1].Addr().String())
	group, ending := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listeners[0]) })
	group.Go(func() error { return web.Serve(listeners[1]) })
	<-ending.Done()
	defer time.AfterFunc(20*time.Second, server.Stop).Stop()
	server.GracefulStop()
	if err := errors.Join(web.Close(), group.Wait()); ctx.Err() == nil {
		return err
	}
	return nil
}

func (o Options) transport() ([]grpc.ServerOption, error) {
	switch {
	case o.Plaintext && o.Cert+o.Key+o.ClientCA != "":
		return nil, errors.New(
			"--plaintext uses no certificate. Leave out either it, or --tls-cert, --tls-key and --client-ca",
		)
	case o.Plaintext:
		return nil, nil
	case (o.Cert == "") != (o.Key == ""):
		return nil, errors.New("--tls-cert and --tls-key belong together. Give both")
	}

	for _, file := range []string{o.Cert, o.Key, o.ClientCA} {
		// Argo CD would go on without it.
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, fmt.Errorf("%w. Check the path", err)
		}
	}

	config, err := tlsutil.CreateServerTLSConfig(o.Cert, o.Key, []string{"localhost", "reposerver"}, o.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("%w. Give files in PEM", err)
	}
	if o.ClientCA != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return []grpc.ServerOption{grpc.Creds(credentials.NewTLS(config))}, nil
}

// openRedis returns nil if there is none.
func (o Options) openRedis(measures *prometheus.Registry, log *slog.Logger) (*cache.Redis, error) {
	if o.Redis == "" {
		return nil, nil
	}
	if !strings.Contains(o.Redis, "://") {
		o.Redis = "redis://" + o.Redis
	}

	server, err := redis.ParseURL(o.Redis)
	if err != nil {
		return nil, errors.New("--redis is neither HOST:PORT nor a redis:// or rediss:// URL. Correct it")
	}

	server.Password = cmp.Or(server.Password, os.Getenv(RedisVariable))
	failures := prometheus.NewCounter(
		prometheus.CounterOpts{Name: "rehearse_redis_failures_total", Help: "Calls to Redis that failed."},
	)
	measures.MustRegister(failures)
	return cache.NewRedis(server, func(err error) {
		failures.Inc()
		log.Warn("going on without Redis", "error", err)
	}), nil
}
