package controlplane

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	planeadmission "k8s.io/kubernetes/pkg/controlplane/apiserver/admission"
	"k8s.io/kubernetes/pkg/kubeapiserver/admission/exclusion"
)

// The API server's policy plugins catch up on timers: with policies each second, with the schemas of new kinds every
// five, and with a new kind of parameter every thirty. A whole delivery fits in between. A plugin that starts reads
// all three at once, so the first request after a change starts a new instance of the plugin.

const crdResource = "customresourcedefinitions.apiextensions.k8s.io"

// policyPlugin stands in the admission chain for a policy plugin, and delegates to its newest instance.
type policyPlugin struct {
	// Interface is the plugin that the API server started with.
	admission.Interface
	name string
	// resources names the plugin's policies and their bindings, as the tracker counts them.
	resources []string
	lifetime  context.Context
	server    *apiServer
	tracker   *activityTracker

	mu      sync.Mutex
	current *startedPlugin
}

// startedPlugin is an instance of a plugin, and the counts of writes at the time when it started.
type startedPlugin struct {
	admission.Interface
	policyWrites, crdWrites int64
	params                  *paramMapper
	stop                    context.CancelFunc
}

// reloadPolicies makes the policy plugins apply each policy from the moment it is written.
func (c *cluster) reloadPolicies(ctx context.Context) admission.DecoratorFunc {
	return func(stock admission.Interface, name string) admission.Interface {
		plugin := &policyPlugin{Interface: stock, name: name, lifetime: ctx, server: c.server, tracker: c.tracker}
		plugin.current = &startedPlugin{Interface: stock, params: &paramMapper{}, stop: func() {}}

		const group = ".admissionregistration.k8s.io"
		switch name {
		case validating.PluginName:
			plugin.resources = []string{
				"validatingadmissionpolicies" + group,
				"validatingadmissionpolicybindings" + group,
			}
			return validatingPolicies{plugin}
		case mutating.PluginName:
			plugin.resources = []string{"mutatingadmissionpolicies" + group, "mutatingadmissionpolicybindings" + group}
			return mutatingPolicies{plugin}
		}
		return stock
	}
}

type validatingPolicies struct{ *policyPlugin }

func (p validatingPolicies) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	plugin, err := p.upToDate(a)
	if err != nil {
		return err
	}
	return plugin.(admission.ValidationInterface).Validate(ctx, a, o)
}

type mutatingPolicies struct{ *policyPlugin }

func (p mutatingPolicies) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	plugin, err := p.upToDate(a)
	if err != nil {
		return err
	}

	// The plugin calls itself ready before it has the schemas, and answers 503 until then.
	for pause := time.Millisecond; ; pause *= 2 {
		err := plugin.(admission.MutationInterface).Admit(ctx, a, o)
		if !apierrors.IsServiceUnavailable(err) || pause > 5*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

// upToDate returns a plugin that has seen every write which bears on a request.
func (p *policyPlugin) upToDate(request admission.Attributes) (admission.Interface, error) {
	group := request.GetKind().Group
	if group == "admissionregistration.k8s.io" && isPolicy(request.GetResource().Resource) {
		return p.Interface, nil // no policy applies to policies
	}

	p.mu.Lock()
	defer p.mu.Unlock()

	policyWrites := p.tracker.count(p.resources...)
	crdWrites := p.tracker.count(crdResource)

	// A new CRD matters only to a mutating policy, which needs the schema of a custom kind, and to a policy whose
	// parameter kind was not found.
	definesAPI := group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
	needsSchema := p.name == mutating.PluginName && policyWrites > 0 && !legacyscheme.Scheme.IsGroupRegistered(group)
	needsCRDs := !definesAPI && (needsSchema || p.current.params.missed.Load())

	policiesAreStale := policyWrites != p.current.policyWrites
	crdsAreStale := needsCRDs && crdWrites != p.current.crdWrites
	if !policiesAreStale && !crdsAreStale {
		return p.current.Interface, nil
	}

	started, err := p.start()
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("loading the admission policies: %v", err))
	}

	// Requests that the old plugin is serving may still read its parameters.
	time.AfterFunc(time.Second, p.current.stop)

	started.policyWrites = policyWrites
	started.crdWrites = crdWrites
	p.current = started
	return started.Interface, nil
}

func isPolicy(resource string) bool {
	switch resource {
	case "validatingadmissionpolicies", "validatingadmissionpolicybindings",
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings":
		return true
	}
	return false
}

// start returns a new plugin once it has compiled the policies that are stored now.
func (p *policyPlugin) start() (_ *startedPlugin, err error) {
	ctx, stop := context.WithCancel(p.lifetime)
	defer func() {
		if err != nil {
			stop()
		}
	}()

	server := p.server
	client := dynamic.NewForConfigOrDie(server.generic.LoopbackClientConfig)
	factory := paramInformers{
		SharedInformerFactory: informers.NewSharedInformerFactory(server.client, 0),
		custom:                dynamicinformer.NewDynamicSharedInformerFactory(client, 0),
	}
	factory.Core().V1().Namespaces().Informer() // registers the informer, so that the factory starts it

	crds := server.storedCRDs(ctx)
	params := newParamMapper(server.client.Discovery(), crds)
	initializers := admission.PluginInitializers{
		initializer.New(
			server.withSchemas(crds), client, factory, server.generic.Authorization.Authorizer,
			utilfeature.DefaultFeatureGate, server.generic.EffectiveVersion, ctx.Done(), params,
		),
		planeadmission.NewPluginInitializer(nil, exclusion.Excluded()),
	}

	plugin, err := server.options.Admission.GenericAdmission.Plugins.InitPlugin(p.name, nil, initializers)
	if err != nil {
		return nil, err
	}

	factory.SharedInformerFactory.Start(ctx.Done())
	ready := plugin.(interface{ WaitForReady() bool }).WaitForReady()
	if !ready {
		return nil, context.DeadlineExceeded
	}

	return &startedPlugin{Interface: plugin, params: params, stop: stop}, nil
}

// paramInformers makes a plugin wait for the parameters of its policies before it is ready. Left to itself, the
// plugin waits one second for them, and then goes on without them.
type paramInformers struct {
	informers.SharedInformerFactory
	custom dynamicinformer.DynamicSharedInformerFactory
}

func (f paramInformers) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	if builtin, err := f.SharedInformerFactory.ForResource(resource); err == nil {
		return builtin, nil
	}
	return f.custom.ForResource(resource), nil
}

func (f paramInformers) Start(stop <-chan struct{}) {
	f.SharedInformerFactory.Start(stop)
	f.custom.Start(stop)

	// A kind whose conversion webhook is down never syncs. The policy then reports that itself.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	f.WaitForCacheSyncWithContext(ctx)
	f.custom.WaitForCacheSync(ctx.Done())
}
