package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// A check walks only some Applications. It must still find a fault that shows between two which share no name.
func TestLong_FaultsBetweenApplications(t *testing.T) {
	t.Parallel()
	const rbac = "rbac.authorization.k8s.io/v1"

	serving := func(name, spec string) string {
		return join(deployment(name), document("v1", "Service", name, "spec: {selector: {app: "+name+"}, "+spec+"}"))
	}
	calling := deployment("web", `container.env: [{name: DB_URL, value: "http://db.shop.svc:80/"}]`)
	onNode := func(name, port string) string {
		return workload("DaemonSet", name, "", "container.ports: [{containerPort: 80, hostPort: "+port+"}]")
	}

	// The change replaces a text in the Application two.
	for title, c := range map[string]struct {
		one, two, from, to string
		rule               *rules.Rule
	}{
		"a Service's port": {
			one: calling, two: serving("db", "ports: [{port: 80}]"),
			from: "port: 80", to: "port: 81", rule: rules.UnknownPort,
		},
		"a Service's name": {
			one: calling, two: serving("db", "ports: [{port: 80}]"),
			from: "kind: Service\nmetadata: {name: db", to: "kind: Service\nmetadata: {name: store", rule: rules.UnknownHost,
		},
		"an address's port": {
			one: serving("db", "ports: [{port: 80}]"), two: calling,
			from: "svc:80", to: "svc:81", rule: rules.UnknownPort,
		},
		"a pod's label": {
			one:  document("v1", "Service", "front", "spec: {selector: {tier: public}, ports: [{port: 80}]}"),
			two:  strings.Replace(tagged("web", "1", ""), "{labels: {", "{labels: {tier: public, ", 1),
			from: "tier: public", to: "tier: private", rule: rules.SelectsNothing,
		},
		"a node port": {
			one:  serving("a", "type: NodePort, ports: [{port: 80, nodePort: 30080}]"),
			two:  serving("b", "type: NodePort, ports: [{port: 80, nodePort: 30081}]"),
			from: "30081", to: "30080", rule: rules.Refused,
		},
		"a host port": {
			one: onNode("a", "8080"), two: onNode("b", "8081"),
			from: "8081", to: "8080", rule: rules.Unschedulable,
		},
		"a role": {
			one: document("batch/v1", "Job", "count", "spec: {template: {spec: {restartPolicy: Never, containers: "+
				"[{name: main, image: registry.example/kubectl:1, command: [kubectl, get, nodes]}]}}}"),
			two: join(
				document(rbac, "ClusterRole", "reader", `rules: [{apiGroups: [""], resources: [nodes], verbs: [get, list]}]`),
				document(rbac, "ClusterRoleBinding", "reader", "roleRef: {kind: ClusterRole, name: reader}",
					"subjects: [{kind: ServiceAccount, name: default, namespace: shop}]"),
			),
			from: "get, list", to: "get", rule: rules.KubectlForbidden,
		},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			dir := inOneNamespace(t, files{"one/all.yaml": c.one, "two/all.yaml": c.two})
			save(t, dir, files{"two/all.yaml": strings.Replace(c.two, c.from, c.to, 1)})

			got := checkOf(t, dir)
			isNew := func(f finding.Finding) bool { return f.Counts() && c.rule.Made(f) }
			if !slices.ContainsFunc(got.outcome.Walk().Spec.Findings, isNew) {
				t.Errorf("the fault is not found:\n%s", got.text())
			}
		})
	}
}

func TestLong_AQuotaCountsEveryApplication(t *testing.T) {
	t.Parallel()
	dir := inOneNamespace(t, files{
		"limits/all.yaml": document("v1", "ResourceQuota", "few", "spec: {hard: {services: '2'}}"),
		"one/all.yaml":    join(deployment("a"), service("a", "a")),
		"two/all.yaml":    join(deployment("b"), service("b", "b")),
	})

	save(t, dir, files{"two/all.yaml": join(withOtherImage(deployment("b")), service("b", "b"))})
	checkOf(t, dir).is(finding.Pass).plays("[limits]", "two")

	save(t, dir, files{"two/more.yaml": service("c", "b")})
	checkOf(t, dir).is(finding.ResultBlocked).says("quota-exceeded")
}

func TestLong_AControllerApartFromItsClassIsPutInPlace(t *testing.T) {
	t.Parallel()
	const rbac = "rbac.authorization.k8s.io/v1"

	dir := inOneNamespace(t, files{
		"class/all.yaml": document(
			"networking.k8s.io/v1",
			"IngressClass",
			"edge",
			"spec: {controller: example.com/edge}",
		),
		"controller/all.yaml": join(
			deployment("proxy", "serviceAccountName: proxy"),
			document("v1", "ServiceAccount", "proxy"),
			document(rbac, "ClusterRole", "proxy",
				"rules: [{apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}]"),
			document(rbac, "ClusterRoleBinding", "proxy", "roleRef: {kind: ClusterRole, name: proxy}",
				"subjects: [{kind: ServiceAccount, name: proxy, namespace: shop}]"),
		),
		"web/all.yaml": join(deployment("web"), service("web", "web")),
	})

	save(t, dir, files{"web/more.yaml": ingress("web", "web", "ingressClassName: edge,")})
	checkOf(t, dir).is(finding.Pass).plays("[class]", "[controller]", "web")
}

func TestLong_ANewImageLeavesCallersAndCalleesOut(t *testing.T) {
	t.Parallel()
	calling := func(name, other string) string {
		url := `container.env: [{name: NEXT_URL, value: "http://` + other + `.shop.svc/"}]`
		return join(deployment(name, url), service(name, name))
	}

	dir := inOneNamespace(t, files{"one/all.yaml": calling("web", "api"), "two/all.yaml": calling("api", "web")})
	save(t, dir, files{"two/all.yaml": withOtherImage(calling("api", "web"))})
	checkOf(t, dir).is(finding.Pass).plays("two")
}

// inOneNamespace is a branch of a repository that has an Application for each folder of the files.
func inOneNamespace(t *testing.T, content files) string {
	t.Helper()
	all := files{}
	for file, text := range content {
		name, _, _ := strings.Cut(file, "/")
		all[file] = text
		all["apps/"+name+".yaml"] = application(name, 0, "namespace: "+name, "namespace: shop")
	}
	return onBranch(t, all)
}

func withOtherImage(workload string) string {
	return strings.Replace(workload, "image: ", "image: mirror.", 1)
}
