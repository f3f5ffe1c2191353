package controlplane

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	clientfeatures "k8s.io/client-go/features"
	"k8s.io/component-base/featuregate"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/embedded/simulate"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// etcdCatchUp is the period at which etcd sends past events to a new watch.
const etcdCatchUp = 100 * time.Millisecond

// cluster is an API server, the controllers, the scheduler and the simulated nodes.
type cluster struct {
	server      *apiServer
	simulator   *simulate.Simulator
	controllers *controllers
	scheduler   *podScheduler
	tracker     *activityTracker
	dryRuns     *dryRuns
	warnings    read.WarningLog
	ready       chan struct{}
	live        bool

	// admission is held while the control plane catches up with a write that changes what it admits.
	admission sync.Mutex
	// admissionStale is true if the installer's last write was such a write.
	admissionStale bool
}

// RunCluster is the main function of a child process that is a cluster. It returns only if it cannot start.
func RunCluster(ctx context.Context) error {
	var config embedded.Config
	self, err := child.Attach(&config)
	if err != nil {
		return err
	}

	clientfeatures.ReplaceFeatureGates(kubernetesGates{})
	c := &cluster{ready: make(chan struct{}), live: config.Live, dryRuns: newDryRuns()}
	c.tracker = newActivityTracker(c.busy, config.Live)

	flags, err := podSecurityFlags(config.PodSecurity)
	if err != nil {
		return err
	}

	c.server, err = newAPIServer(ctx, self, config.Version, flags...)
	if err != nil {
		return err
	}
	if err := c.server.store.seed(ctx); err != nil {
		return err
	}

	c.simulator, err = simulate.New(c.server.generic.LoopbackClientConfig, c.server.informers, c.rulesFor, config.Live)
	if err != nil {
		return err
	}

	if !config.Live {
		c.server.useSlimOpenAPI(ctx)
	}

	calls := c.calls()
	simulated := &backends{simulator: c.simulator, anyCA: self.Credentials.Cert, called: c.dryRuns.noteWebhookCall}
	filter := func(api http.Handler) http.Handler {
		return withCalls(calls, c.trackWrites(ctx, c.shortenApplies(api)))
	}
	if err := c.server.start(ctx, simulated, filter, c.reloadPolicies(ctx)); err != nil {
		return err
	}

	if err := c.startControllers(ctx, self.Credentials.Cert, config.Live); err != nil {
		return err
	}

	close(c.ready)
	<-ctx.Done()
	return nil
}

// startControllers starts the controllers, the simulator and the scheduler, and waits until the cluster is usable.
func (c *cluster) startControllers(ctx context.Context, ca []byte, live bool) (err error) {
	c.controllers, err = newControllers(ctx, c.server, ca, live)
	if err != nil {
		return err
	}

	c.scheduler, err = newScheduler(ctx, c.server.generic.LoopbackClientConfig)
	if err != nil {
		return err
	}

	c.server.informers.Start(ctx.Done())
	if err := c.server.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}

	c.controllers.run(ctx)
	c.simulator.Run(ctx)
	if err := c.scheduler.run(ctx); err != nil {
		return err
	}

	caughtUp := time.After(etcdCatchUp)
	if err := c.server.awaitReady(ctx); err != nil {
		return err
	}

	<-caughtUp
	return Until(ctx, c.hasDefaultObjects)
}

// hasDefaultObjects reports whether the controllers have aggregated the admin role, and have given the default
// namespace its ServiceAccount and its root CA.
func (c *cluster) hasDefaultObjects() bool {
	core := c.server.informers.Core().V1()
	admin, roleErr := c.server.informers.Rbac().V1().ClusterRoles().Lister().Get("admin")
	_, accountErr := core.ServiceAccounts().Lister().ServiceAccounts("default").Get("default")
	_, caErr := core.ConfigMaps().Lister().ConfigMaps("default").Get("kube-root-ca.crt")

	return roleErr == nil && len(admin.Rules) > 0 && accountErr == nil && caErr == nil
}

// calls routes the parent's calls. The package cluster/embedded says what each one means.
func (c *cluster) calls() *http.ServeMux {
	mux := child.NewMux()
	embedded.ReadyCall.Serve(mux, child.When(c.ready))
	embedded.SealCall.Serve(mux, c.seal)
	embedded.ExpectCall.Serve(mux, c.expect)
	embedded.SettleCall.Serve(mux, c.settle)
	embedded.ActorsCall.Serve(mux, c.actors)
	embedded.WarningsCall.Serve(mux, func(context.Context, child.None) ([]read.Warning, error) {
		return c.warnings.All(), nil
	})
	return mux
}

func (c *cluster) seal(ctx context.Context, cloud embedded.Cloud) (child.None, error) {
	err := c.tracker.awaitQuiet(ctx)
	c.simulator.Seal(cloud)
	return child.None{}, err
}

func (c *cluster) expect(_ context.Context, kinds []schema.GroupKind) (child.None, error) {
	if c.server.slim != nil {
		c.server.slim.expect(kinds)
	}
	return child.None{}, nil
}

func (c *cluster) settle(ctx context.Context, wait embedded.Settle) (embedded.Activity, error) {
	c.tracker.awaitProgress(ctx, wait.After, wait.Patience)
	err := c.awaitQuiet(ctx)
	if err != nil || !wait.StartPods {
		return c.tracker.snapshot(), err
	}

	wereHeld := c.simulator.StartPods()
	if wereHeld {
		err = c.awaitQuiet(ctx)
	}
	return c.tracker.snapshot(), err
}

func (c *cluster) awaitQuiet(ctx context.Context) error {
	wentQuiet := c.dryRuns.beginWait()

	err := c.tracker.awaitQuiet(ctx)
	if err == nil && !c.tracker.snapshot().GaveUp {
		wentQuiet()
	}
	return err
}

func (c *cluster) actors(ctx context.Context, _ child.None) ([]workload.Actor, error) {
	return c.simulator.Actors(ctx), nil
}

// busy reports whether work is due although no goroutine runs: the scheduler waits on a timer, or the quota
// controller has yet to fill in a quota's status.
func (c *cluster) busy() bool {
	quotas, _ := c.server.informers.Core().V1().ResourceQuotas().Lister().List(labels.Everything())
	lacksStatus := func(quota *corev1.ResourceQuota) bool { return len(quota.Status.Hard) != len(quota.Spec.Hard) }
	return c.scheduler.busy() || slices.ContainsFunc(quotas, lacksStatus)
}

// rulesFor asks the API server's authorizer what a ServiceAccount may do in a namespace.
func (c *cluster) rulesFor(ctx context.Context, account simulate.Account, namespace string) []rbacv1.PolicyRule {
	who := &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername(account.Namespace, account.Name),
		Groups: append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated),
	}

	// The error is ignored, because a binding to a missing role simply grants nothing.
	granted, _, _, _ := c.server.generic.RuleResolver.RulesFor(ctx, who, namespace)

	rules := make([]rbacv1.PolicyRule, len(granted))
	for i, rule := range granted {
		rules[i] = rbacv1.PolicyRule{
			Verbs:         rule.GetVerbs(),
			APIGroups:     rule.GetAPIGroups(),
			Resources:     rule.GetResources(),
			ResourceNames: rule.GetResourceNames(),
		}
	}
	return rules
}

// kubernetesGates undoes Argo CD's package initialisation, which turns off client features that controllers rely on.
type kubernetesGates struct{}

func (kubernetesGates) Enabled(feature clientfeatures.Feature) bool {
	return feature != clientfeatures.WatchListClient &&
		utilfeature.DefaultFeatureGate.Enabled(featuregate.Feature(feature))
}
