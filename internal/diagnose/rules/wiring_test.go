package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// cache is a workload that declares one port.
var cache = app{name: "cache", container: "ports: [{name: redis, containerPort: 6379}]"}

// cacheService leads to it. It takes its ports.
func cacheService(ports string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: shop-cache, labels: {app: cache, team: shop}}
spec: {selector: {app: cache}, ports: [%s]}
`, ports)
}

const toRedis = "{name: redis, port: 80, targetPort: redis}"

// calling is the workload web, with one variable.
func calling(name, value string) string {
	return app{container: fmt.Sprintf("env: [{name: %s, value: %q}]", name, value)}.ready()
}

// originLab says the same of every name.
type originLab struct {
	rules.NoLab
	origin manifest.NameOrigin
}

func (l originLab) Origin(object.Key, string) manifest.NameOrigin { return l.origin }

func TestUnknownHostThatAnUpgradeRemoves(t *testing.T) {
	const outside = "{apiVersion: v1, kind: Service, metadata: {name: ledger}, " +
		"spec: {type: ExternalName, externalName: ledger.example}}"
	caller := calling("URL", "http://ledger")

	removed := dayTwo(legs.Helm, delivery.Upgrade, documents(caller, outside), caller)
	ruletest.Fires(t, rules.UnknownHost, removed.Check(t), "Service shop/ledger. The upgrade removes it")

	ruletest.Quiet(t, rules.UnknownHost, dayTwo(legs.Helm, delivery.Upgrade, caller, caller).Check(t))
}

func TestUnknownHost(t *testing.T) {
	check := func(host string, origin manifest.NameOrigin, more ...string) []finding.Finding {
		objects := append(more, cache.ready(), cacheService(toRedis), calling("URL", "redis://"+host))
		return rules.Check(ruletest.Delivery{Render: documents(objects...)}.Record(t), originLab{origin: origin})
	}
	var plain manifest.NameOrigin

	for _, host := range []string{"shop-cahce", "cache", "demo-cache:80", "shop-web-cache.shop.svc.cluster.local"} {
		ruletest.Fires(t, rules.UnknownHost, check(host, plain), "The release has the Service shop-cache")
	}
	ruletest.Fires(t, rules.UnknownHost, check("shop-cache.default.svc", plain), "in the namespace shop")
	ruletest.Fires(
		t,
		rules.UnknownHost,
		check("shop-db", manifest.NameOrigin{AfterRelease: true}),
		"named after the release",
	)
	ruletest.Fires(
		t,
		rules.UnknownHost,
		check("postgres", manifest.NameOrigin{OffDependency: "postgres"}),
		"switched off",
	)

	outside := []string{
		"shop-cache",
		"cache.example.com",
		"billing",
		"demo-cache:11211",
		"cache.other.svc",
		"localhost",
	}
	for _, host := range outside {
		ruletest.Quiet(t, rules.UnknownHost, check(host, plain))
	}
	ruletest.Quiet(t, rules.UnknownHost, check("postgres", manifest.NameOrigin{OffDependency: "postgres", Given: true}))

	ofThisRelease := manifest.NameOrigin{OffDependency: "postgres", Given: true, AfterRelease: true}
	ruletest.Fires(t, rules.UnknownHost, check("shop-postgres", ofThisRelease), "switched off")

	// An operator names its Services after its resource.
	ruletest.Quiet(t, rules.UnknownHost, check("gadget-cache", plain, fmt.Sprintf(widget, "")))
}

func TestAPortThatIsGivenBesideItsHost(t *testing.T) {
	check := func(port string) []finding.Finding {
		env := fmt.Sprintf("env: [{name: CACHE_HOST, value: shop-cache}, {name: CACHE_PORT, value: %q}]", port)
		return applied(t, cache.ready(), cacheService(toRedis), app{container: env}.ready())
	}

	ruletest.Fires(t, rules.UnknownPort, check("6379"), "calls port 6379 of Service shop/shop-cache")
	ruletest.Quiet(t, rules.UnknownPort, check("80"))
}

func TestAHostInASecretIsNotPutIntoFacts(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {CACHE_HOST: demo-cache}}"
	found := applied(t, cache.ready(), cacheService(toRedis), secret, app{container: readsSecret}.ready())

	if f := ruletest.Fires(t, rules.UnknownHost, found, "CACHE_HOST in Secret shop/login"); f.Lacks != nil {
		t.Errorf("it offers %+v", f.Lacks)
	}
}

func TestUnknownPortOfAService(t *testing.T) {
	second := func(target string) string {
		return cacheService(toRedis + ", {name: more, port: 81, targetPort: " + target + "}")
	}

	ruletest.Fires(
		t,
		rules.UnknownPort,
		applied(t, cache.ready(), second("metrics")),
		"port named metrics",
		"6379 (redis)",
	)
	ruletest.Fires(t, rules.UnknownPort, applied(t, cache.ready(), second("9121")), "9121", "mentions nowhere")

	for _, mentioning := range []app{
		{name: "cache", container: cache.container + ", args: ['--metrics=:9121']"},
		{name: "cache", container: cache.container + ", livenessProbe: {tcpSocket: {port: 9121}}"},
	} {
		ruletest.Quiet(t, rules.UnknownPort, applied(t, mentioning.ready(), second("9121")))
	}

	readsByAPI := app{name: "cache", container: cache.container + ", args: [--configmap, settings]"}
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {config: 'port: 9121'}}"
	ruletest.Quiet(t, rules.UnknownPort, applied(t, readsByAPI.ready(), settings, second("9121")))

	declaresNone := app{name: "cache"}
	ruletest.Quiet(t, rules.UnknownPort, applied(t, declaresNone.ready(), cacheService("{port: 80, targetPort: 9121}")))
}

func TestUnknownPortInAnAddressOrAHook(t *testing.T) {
	call := func(address string) []finding.Finding {
		return applied(t, cache.ready(), cacheService(toRedis), calling("CACHE", address))
	}
	ruletest.Fires(t, rules.UnknownPort, call("shop-cache:6379"), "port 6379", "only 80")
	ruletest.Quiet(t, rules.UnknownPort, call("shop-cache:80"))

	stopping := app{container: "lifecycle: {preStop: {httpGet: {port: admin}}}"}
	ruletest.Fires(t, rules.UnknownPort, applied(t, stopping.ready()), "preStop", "admin")
}

func monitorOf(kind, spec string) string {
	return fmt.Sprintf(
		"{apiVersion: monitoring.coreos.com/v1, kind: %s, metadata: {name: scrape, namespace: shop}, spec: {%s}}",
		kind,
		spec,
	)
}

func TestMonitors(t *testing.T) {
	check := func(kind, spec string) []finding.Finding {
		return applied(t, cache.ready(), cacheService(toRedis), monitorOf(kind, spec))
	}
	const ofCache = "selector: {matchLabels: {app: cache}}, "

	sound := check("ServiceMonitor", ofCache+"endpoints: [{port: redis}]")
	ruletest.Quiet(t, rules.MonitorsNothing, sound)
	ruletest.Quiet(t, rules.UnknownPort, sound)

	ruletest.Fires(
		t,
		rules.UnknownPort,
		check("ServiceMonitor", ofCache+"endpoints: [{port: http}]"),
		"http",
		"It has redis",
	)
	ruletest.Fires(
		t,
		rules.UnknownPort,
		check("PodMonitor", ofCache+"podMetricsEndpoints: [{port: http}]"),
		"Deployment",
	)
	ruletest.Fires(t, rules.MonitorsNothing, check("PodMonitor", "selector: {matchLabels: {app: kache}}"), "no pod")

	const elsewhere = "namespaceSelector: {matchNames: [kube-system]}"
	ruletest.Fires(
		t,
		rules.MonitorsNothing,
		check("ServiceMonitor", ofCache+elsewhere),
		"meant for Service shop/shop-cache",
	)
	ruletest.Quiet(t, rules.MonitorsNothing, check("ServiceMonitor", "selector: {matchLabels: {app: dns}}, "+elsewhere))
}

// policyOf takes the fields of the one ingress rule of a policy for the cache.
func policyOf(rule string) string {
	return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cache}
spec: {podSelector: {matchLabels: {app: cache}}, policyTypes: [Ingress], ingress: [{%s}]}
`, rule)
}

func TestNetworkPolicies(t *testing.T) {
	check := func(rule string) []finding.Finding {
		return applied(t, cache.ready(), cacheService(toRedis), calling("CACHE_HOST", "shop-cache"), policyOf(rule))
	}
	from := func(label string) string { return "from: [{podSelector: {matchLabels: {" + label + "}}}]" }

	ruletest.Fires(t, rules.TrafficDenied, check(from("client: 'true'")), "Deployment shop/web", "no ingress rule")
	ruletest.Fires(t, rules.TrafficDenied, check("ports: [{port: 9121}]"), "no ingress rule")
	ruletest.Fires(t, rules.UnknownPort, check("ports: [{port: metrics}]"), "opens the port metrics")

	ofService := check("ports: [{port: 80}]")
	ruletest.Fires(t, rules.UnknownPort, ofService, "that of Service shop-cache", "on 6379")
	ruletest.Quiet(t, rules.TrafficDenied, ofService)

	allowing := []string{"", from("app: web"), "ports: [{port: redis}]", "ports: [{port: 6000, endPort: 7000}]"}
	for _, rule := range allowing {
		ruletest.Quiet(t, rules.TrafficDenied, check(rule))
		ruletest.Quiet(t, rules.UnknownPort, check(rule))
	}

	ruletest.Fires(t, rules.GuardsNothing, check(from("app: cachee")), "meant for Deployment shop/cache")
	ruletest.Quiet(t, rules.GuardsNothing, check(from("app: prometheus")))
}

func TestASpreadConstraintThatSelectsNothing(t *testing.T) {
	spread := func(label string) []finding.Finding {
		return applied(
			t,
			app{pod: "topologySpreadConstraints: [{labelSelector: {matchLabels: {app: " + label + "}}}]"}.ready(),
		)
	}

	ruletest.Fires(t, rules.GuardsNothing, spread("my-app"), "topologySpreadConstraints[0].labelSelector")
	ruletest.Quiet(t, rules.GuardsNothing, spread("web"))
}

func TestGatewayRoutes(t *testing.T) {
	const (
		header  = "apiVersion: gateway.networking.k8s.io/v1\n"
		gateway = header + "kind: Gateway\nmetadata: {name: edge, namespace: shop}\nspec: {listeners: [{name: https}]}"
		grant   = header + "kind: ReferenceGrant\nmetadata: {name: open, namespace: shop}\n" +
			"spec: {from: [{kind: HTTPRoute, namespace: web}], to: [{kind: Service}]}"
	)

	check := func(namespace, parent, backend string, more ...string) []finding.Finding {
		route := fmt.Sprintf(header+"kind: HTTPRoute\nmetadata: {name: in, namespace: %s}\n"+
			"spec: {parentRefs: [{%s}], rules: [{backendRefs: [{%s}]}]}", namespace, parent, backend)
		return applied(t, append(more, cache.ready(), cacheService(toRedis), gateway, route)...)
	}

	const toCache = "name: shop-cache, namespace: shop, port: 80"
	ruletest.Quiet(t, rules.MissingReference, check("shop", "name: edge, sectionName: https", toCache))
	ruletest.Quiet(t, rules.MissingReference, check("web", "name: shared, namespace: infra", toCache, grant))

	ruletest.Fires(t, rules.MissingReference, check("shop", "name: edge", "name: cache"), "Service shop/cache")
	ruletest.Fires(
		t,
		rules.MissingReference,
		check("shop", "name: edge", "name: shop-cache, port: 6379"),
		"no such port",
	)
	ruletest.Fires(t, rules.MissingReference, check("shop", "name: egde", toCache), "Gateway shop/egde")
	ruletest.Fires(t, rules.MissingReference, check("shop", "name: edge, sectionName: http", toCache), "only https")
	ruletest.Fires(t, rules.MissingReference, check("web", "name: shared", toCache), "no ReferenceGrant")
}

func TestAnOperatorExcusesOnlyTheSelectorsThatItHasToDoWith(t *testing.T) {
	check := func(operator app, selector string) []finding.Finding {
		service := "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {" + selector + "}}}"
		return ruletest.Delivery{
			Render:  documents(operator.ready(), mayCreate("pods"), service),
			Started: []string{"web"},
		}.Check(
			t,
		)
	}

	ruletest.Fires(t, rules.SelectsNothing, check(app{}, "app: runner"), "app=runner")
	ruletest.Quiet(t, rules.SelectsNothing, check(app{container: "args: [--label, app=runner]"}, "app: runner"))
	ruletest.Quiet(t, rules.SelectsNothing, check(app{}, "app: web, role: leader"))
}
