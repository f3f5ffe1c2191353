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
	"k8s.io/apiserver/pkg/endpoints/request"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	clientfeatures "k8s.io/client-go/features"
	"k8s.io/component-base/featuregate"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/embedded/simulate"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// etcdCatchUp is the period at which etcd sends past events to a new watch.
const etcdCatchUp = 100 * time.Millisecond

// plane is a whole cluster: API server, controllers, scheduler and simulated nodes.
type plane struct {
	server      *apiServer
	world       *simulate.World
	controllers *controllers
	scheduler   *podScheduler
	pulse       *pulse
	ready       chan struct{}
	live        bool

	// admission is held while the control plane catches up with a write that changes what it admits.
	admission      sync.Mutex
	admissionStale bool
}

// RunCluster is the life of a child that is a cluster. It returns only if it cannot start.
func RunCluster(ctx context.Context) error {
	var config embedded.Config
	self, err := child.Attach(&config)
	if err != nil {
		return err
	}

	clientfeatures.ReplaceFeatureGates(kubernetesGates{})
	p := &plane{ready: make(chan struct{}), live: config.Live}
	p.pulse = newPulse(p.busy, config.Live)
	if p.server, err = newAPIServer(ctx, self, config.Version); err != nil {
		return err
	}
	if err := p.server.store.seed(ctx); err != nil {
		return err
	}
	if p.world, err = simulate.NewWorld(
		p.server.generic.LoopbackClientConfig,
		p.server.informers,
		p.rulesFor,
		config.Live,
	); err != nil {
		return err
	}
	if !config.Live {
		p.server.slimDown(ctx)
	}

	calls := p.calls()
	if err := p.server.start(
		ctx,
		&backends{world: p.world, anyCA: self.Credentials.Cert},
		func(api http.Handler) http.Handler {
			return withCalls(calls, p.watchWrites(ctx, api))
		},
		p.promptPolicies(ctx),
	); err != nil {
		return err
	}

	if err := p.startControllers(ctx, self.Credentials.Cert, config.Live); err != nil {
		return err
	}

	close(p.ready)
	<-ctx.Done()
	return nil
}

func (p *plane) startControllers(ctx context.Context, ca []byte, live bool) (err error) {
	if p.controllers, err = newControllers(ctx, p.server, ca, live); err != nil {
		return err
	}
	if p.scheduler, err = newScheduler(ctx, p.server.generic.LoopbackClientConfig); err != nil {
		return err
	}

	p.server.informers.Start(ctx.Done())
	if err := p.server.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}

	p.controllers.run(ctx)
	p.world.Run(ctx)
	if err := p.scheduler.run(ctx); err != nil {
		return err
	}

	caughtUp := time.After(etcdCatchUp)
	if err := p.server.awaitReady(ctx); err != nil {
		return err
	}

	<-caughtUp
	return Until(ctx, func() bool {
		admin, err := p.server.informers.Rbac().V1().ClusterRoles().Lister().Get("admin")
		_, noAccount := p.server.informers.Core().
			V1().
			ServiceAccounts().
			Lister().
			ServiceAccounts("default").
			Get("default")
		_, noCA := p.server.informers.Core().V1().ConfigMaps().Lister().ConfigMaps("default").Get("kube-root-ca.crt")
		return err == nil && len(admin.Rules) > 0 && noAccount == nil && noCA == nil
	})
}

func (p *plane) calls() *http.ServeMux {
	mux := child.NewMux()
	embedded.ReadyCall.Serve(mux, child.When(p.ready))
	embedded.SealCall.Serve(mux, func(ctx context.Context, cloud embedded.Cloud) (child.None, error) {
		err := p.pulse.awaitQuiet(ctx)
		p.world.Seal(cloud)
		return child.None{}, err
	})

	embedded.ExpectCall.Serve(mux, func(_ context.Context, kinds []schema.GroupKind) (child.None, error) {
		if p.server.slim != nil {
			p.server.slim.expect(kinds)
		}
		return child.None{}, nil
	})

	embedded.SettleCall.Serve(mux, p.settle)
	embedded.ActorsCall.Serve(
		mux,
		func(ctx context.Context, _ child.None) ([]workload.Actor, error) { return p.world.Actors(ctx), nil },
	)
	return mux
}

func (p *plane) settle(ctx context.Context, wait embedded.Wait) (embedded.Activity, error) {
	p.pulse.awaitProgress(ctx, wait.After, wait.Patience)
	err := p.pulse.awaitQuiet(ctx)
	if err == nil && wait.StartPods && p.world.StartPods() {
		err = p.pulse.awaitQuiet(ctx)
	}
	return p.pulse.snapshot(), err
}

// busy reports work that is due although no goroutine runs.
func (p *plane) busy() bool {
	quotas, _ := p.server.informers.Core().V1().ResourceQuotas().Lister().List(labels.Everything())
	return p.scheduler.busy() || slices.ContainsFunc(quotas, func(quota *corev1.ResourceQuota) bool {
		return len(quota.Status.Hard) != len(quota.Spec.Hard)
	})
}

// changesAdmission lists the resources that decide whether other objects are admitted.
var changesAdmission = []string{
	"namespaces", "resourcequotas", "limitranges", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
	"storageclasses", "ingressclasses", "priorityclasses", "runtimeclasses",
}

// watchWrites records every write, and holds pods back from the moment an installer writes.
func (p *plane) watchWrites(ctx context.Context, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if r.Method == http.MethodGet || !info.IsResourceRequest || info.Subresource == "proxy" ||
			r.URL.Query().Has("dryRun") {
			api.ServeHTTP(w, r)
			return
		}

		resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
		who, _ := request.UserFrom(r.Context())
		installer := who.GetName() == installerUser
		if installer {
			p.world.HoldPods()
			p.orderAdmission(r.Context(), resource)
		}

		p.pulse.writing.Add(1)
		defer p.pulse.writing.Add(-1)
		before := p.server.store.revision()
		api.ServeHTTP(w, r)
		if p.server.store.revision() == before {
			return
		}

		p.pulse.record(resource)

		// The controller of TTLs deletes a Job in the foreground, which only the garbage collector can finish.
		if who.GetName() != user.APIServerUser || (info.Verb == "delete" && resource.Resource == "jobs") {
			<-p.ready
			p.controllers.wake(ctx, info.Verb, resource, simulatedMetrics{p.world}, p.pulse)
		}
	})
}

// orderAdmission lets the control plane catch up before and after an installer changes what is admitted.
// On a real cluster that is a race which the control plane nearly always wins; here it always does.
func (p *plane) orderAdmission(ctx context.Context, resource schema.GroupResource) {
	changes := slices.Contains(changesAdmission, resource.Resource) || isPolicy(resource.Resource)
	p.admission.Lock()
	defer p.admission.Unlock()
	if changes != p.admissionStale {
		if p.live {
			// Other clients may keep it from ever going quiet.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Second)
			defer cancel()
		}
		_ = p.pulse.awaitQuiet(ctx) // a cancelled request fails by itself
	}

	p.admissionStale = changes
}

// rulesFor asks the API server's authorizer what a ServiceAccount may do in a namespace.
func (p *plane) rulesFor(ctx context.Context, account simulate.Account, namespace string) []rbacv1.PolicyRule {
	who := &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername(account.Namespace, account.Name),
		Groups: append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated),
	}
	granted, _, _, _ := p.server.generic.RuleResolver.RulesFor(
		ctx,
		who,
		namespace,
	) // a binding to no role grants nothing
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
