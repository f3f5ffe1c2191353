package e2e

import (
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestLong_SecretThatAPodWouldCreate(t *testing.T) {
	t.Parallel()
	reader := deployment("reader", append(mountsSecret("made"), readsKey("made", "token"))...)
	maker := func(podFields ...string) string {
		return deployment("maker", append(podFields, "serviceAccountName: maker")...)
	}
	for name, c := range map[string]struct {
		rule, maker string
		args        []string
		want        finding.Result
	}{
		"may create it and names it": {
			rule:  createsSecrets,
			maker: maker("container.args: [--secret=made]"),
			want:  finding.Pass,
		},
		"names it in mounted settings": {
			rule:  createsSecrets,
			maker: join(maker(mounts("configMap: {name: c}")...), configMap("c", "conf: 'write: made'")),
			want:  finding.Pass,
		},
		"may create it, but names another": {
			rule:  createsSecrets,
			maker: maker("container.args: [--secret=made-not, /etc/made]"),
			want:  finding.ResultWatch,
		},
		"the user's values name it": {
			rule:  createsSecrets,
			maker: "# {{ .Values.existing }}\n" + maker(),
			args:  []string{"--set", "existing=made"},
			want:  finding.ResultBlocked,
		},
		"names it, but may only read": {
			rule:  `{apiGroups: [""], resources: [secrets], verbs: [get]}`,
			maker: maker("container.args: [--secret=made]"),
			want:  finding.ResultBlocked,
		},
		"needs it itself": {
			rule:  createsSecrets,
			maker: maker("container.args: [--secret=made]", readsKey("made", "token")),
			want:  finding.ResultBlocked,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rehearse(t, chartOf(t, reader, account("maker", c.rule), c.maker),
				append(c.args, "chart", "--legs", "helm", "--phases", "install")...)
			if c.want == finding.Pass {
				r.is(finding.Pass).assumes("Secret", "made")
			} else {
				r.is(c.want, rules.MissingSecret)
			}
		})
	}
}

func TestLong_SecretThatAHookCreates(t *testing.T) {
	t.Parallel()
	early := func(name string) string {
		return name + `, annotations: {helm.sh/hook: pre-install, ` +
			`helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}`
	}
	dir := chartOf(t,
		deployment("cache", readsKey("auth", "password")),
		job(early("init"), "", "serviceAccountName: init"),
		account(early("init"),
			createsSecrets+`, {apiGroups: [""], resources: [secrets], resourceNames: [auth], verbs: [get]}`),
	)

	r := rehearse(t, dir, "chart", "--legs", "helm,apply", "--hooks", "none").
		is(finding.ResultBlocked, rules.NeedsDroppedHook)
	f := r.finding(rules.NeedsDroppedHook, "Secret default/auth", "Job default/init")
	wantLegs(t, f, legs.Apply)
	rehearse(t, dir, slices.Concat([]string{"chart", "--hooks", "none"}, pasted(t, f))...).is(finding.Pass).
		assumes("Secret", "auth")
}

func TestLong_DeclaredSecretsAndOperators(t *testing.T) {
	t.Parallel()
	certificate := document("cert-manager.io/v1", "Certificate", "web", "spec: {secretName: web-tls}")
	definition := crd("cert-manager.io", "Certificate")
	dir := write(t, files{
		"facts.yaml":           "manifests: [crds]",
		"crds/certificate.yml": definition,
		"chart/templates/all.yaml": join(
			certificate,
			deployment("web", mountsSecret("web-tls")...),
			job(hook("after", "post-install"), ""),
		),
		"typo/templates/all.yaml":        join(certificate, deployment("web", mountsSecret("web-tsl")...)),
		"alone/templates/all.yaml":       certificate,
		"alone/crds/certificate.yaml":    definition,
		"operated/crds/certificate.yaml": definition,
		"operated/templates/all.yaml": join(certificate, deployment("operator", "serviceAccountName: operator"),
			account("operator", "{apiGroups: [cert-manager.io], resources: [certificates/status], verbs: [update]}")),
	})

	r := rehearse(t, dir, "chart", "--facts", "facts.yaml").is(finding.Pass)
	r.assumes("Secret", "web-tls")
	rehearse(t, dir, "typo", "--facts", "facts.yaml", "--legs", "apply").
		is(finding.ResultBlocked, rules.MissingSecret)
	rehearse(t, dir, "alone", "--legs", "helm,oci").is(finding.ResultWatch, rules.NoOperator)
	rehearse(t, dir, "operated", "--legs", "helm,oci").is(finding.Pass).assumes("Certificate", "web")
}

func TestLong_ReferencesInsideCustomResources(t *testing.T) {
	t.Parallel()
	dir := write(t, files{"chart/crds/store.yaml": crd("example.com", "Store"), "chart/templates/all.yaml": document(
		"example.com/v1",
		"Store",
		"s",
		"spec: {storage: {claim: {storageClassName: gp9} }, login: {secretKeyRef: {name: login, key: user} }, "+
			"nodeSelector: {pool: big},"+
			" spare: {enabled: false, storageClassName: unused} }",
	)})
	r := rehearse(t, dir, "chart", "--legs", "helm").
		is(finding.ResultBlocked, rules.MissingStorageClass, rules.MissingSecret, rules.NoMatchingNode)
	rehearse(t, dir, append(pasted(t, r.serious()...), "chart", "--legs", "helm")...).is(finding.Pass)
}

func TestLong_ObjectMeetsItsOwnWebhook(t *testing.T) {
	t.Parallel()
	guard := join(
		deployment("guard"),
		service("guard", "guard"),
		webhook("guard", "{service: {name: guard, namespace: default}, caBundle: Cg==}", "widgets"),
	)
	chart := func(widget string) string {
		return write(t, files{
			"chart/crds/widget.yaml":   crd("example.com", "Widget"),
			"chart/templates/all.yaml": join(guard, document("example.com/v1", "Widget", widget)),
		})
	}
	r := rehearse(t, chart("early"), "chart", "--legs", "helm,apply").is(finding.ResultBlocked, rules.WebhookNotReady)
	wantLegs(t, r.finding(rules.WebhookNotReady, "early", "guard.example.com"), legs.Helm, legs.Apply)
	rehearse(t, chart(hook("late", "post-install")), "chart", "--legs", "helm,argocd").is(finding.Pass).
		assumes("ValidatingWebhookConfiguration", "guard")
}

func TestLong_AggregatedAPI(t *testing.T) {
	t.Parallel()
	api := document("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io",
		"spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, "+
			"service: {name: api, namespace: default} }")
	rehearse(t, chartOf(t, api, deployment("api", requestsCPU), service("api", "api"), autoscaler("api", 1)), "chart",
		"--facts", "kind").
		is(finding.Pass).
		assumes("APIService", "v1beta1.metrics.k8s.io")
	rehearse(t, chartOf(t, api, deployment("api"), service("api", "other")), "chart", "--legs", "helm").
		is(finding.ResultBlocked, rules.SelectsNothing)
}

func TestChartCannotMakeUsDial(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	var calls atomic.Int64
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			calls.Add(1)
			connection.Close()
		}
	}()

	port := listener.Addr().(*net.TCPAddr).Port
	dir := write(t, files{
		"chart/values.schema.json": fmt.Sprintf(`{"properties": {"a": {"$ref": "http://127.0.0.1:%d/schema.json"}}}`,
			port),
		"chart/templates/all.yaml": join(
			webhook("url", fmt.Sprintf("{url: 'https://127.0.0.1:%d/'}", port), "configmaps"),
			document("v1", "Service", "out", "spec: {type: ExternalName, externalName: localhost}"),
			document("apiregistration.k8s.io/v1", "APIService", "v1.example.com", fmt.Sprintf(
				"spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, "+
					"insecureSkipTLSVerify: true, service: {name: out, namespace: default, port: %d} }",
				port,
			)),
			configMap(hook("after", "post-install"), `host: {{ getHostByName "localhost" | quote }}`)),
	})

	command(t, dir, "chart", "chart", "--set", "a=1").run().refused("schema.json")
	rehearse(t, dir, "chart", "--skip-schema-validation").is(finding.Pass).
		assumes("ValidatingWebhookConfiguration", "url")
	if calls.Load() != 0 {
		t.Errorf("the chart's address got %d calls", calls.Load())
	}
}
