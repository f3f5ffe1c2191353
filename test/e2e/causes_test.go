package e2e

import (
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestSoundChartPassesInEveryLeg(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		deployment("web", readsKey("login", "password"), requestsCPU),
		workload("StatefulSet", "db",
			"replicas: 2, minReadySeconds: 600, volumeClaimTemplates: [{metadata: {name: own}, "+
				"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }],",
		),
		workload("DaemonSet", "agent", ""),
		job("once", "", mounts("persistentVolumeClaim: {claimName: data}")...),
		job(hook("migrate", "pre-install,pre-upgrade"), "ttlSecondsAfterFinished: 0,"),
		document("batch/v1", "CronJob", "nightly",
			`spec: {schedule: "* * * * *", jobTemplate: {spec: {template: `+
				pod("nightly", "restartPolicy: Never")+" } } }",
		),
		document("v1", "Pod", "bare", "spec: {containers: [{name: main, image: example.invalid/bare}]}"),
		service("web", "web", "type: LoadBalancer"),
		ingress("web", "web", ""),
		autoscaler("web", 2),
		claim("data", ""),
		secret("login", "password: hunter2hunter2"),
	), "chart", "-n", "shop").is(finding.Pass)

	for _, name := range legs.Default() {
		leg := r.Legs[name]
		if leg.Result != finding.Pass || leg.ObjectCount != 11 || len(leg.Phases) != 2 ||
			leg.ManifestSHA256 != r.Legs[legs.Helm].ManifestSHA256 {
			t.Errorf("%s: %+v", name, leg)
		}
		if name.Reconciles() && (leg.Sync != "Synced" || leg.Health != "Healthy") {
			t.Errorf("%s is %s and %s", name, leg.Sync, leg.Health)
		}
	}

	if len(r.SemanticComparison) != 6 {
		t.Errorf("%d pairs were compared", len(r.SemanticComparison))
	}

	for name, pair := range r.SemanticComparison {
		if !pair.Agree || pair.Compared != 11 || len(pair.Normalizations) == 0 {
			t.Errorf("%s: %+v", name, pair)
		}
	}

	wantLegs(t, r.finding(rules.SecretsStaged, "login"), legs.OCI)
	wantLegs(t, r.finding(rules.HookAsObject, "migrate"), legs.Apply)
}

func TestOneRunShowsEveryCauseOnce(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(
		t,
		configMap("pinned, namespace: elsewhere", "a: b"),
		document("example.com/v1", "Widget", "w"),
		document("v1", "Service", "bad", "spec: {ports: [{port: 99999}]}"),
		// The missing account keeps any pod from existing, and must not hide the other three.
		workload("Deployment", "many", "replicas: 3,", "serviceAccountName: nobody", readsKey("there", "absent"),
			"nodeSelector: {disk: fast}", "container.envFrom: [{configMapRef: {name: no-config} }]"),
		deployment("first", mountsSecret("no-secret")...),
		deployment("second", mountsSecret("no-secret")...),
		deployment("unclaimed", mounts("persistentVolumeClaim: {claimName: no-claim}")...),
		deployment("greedy", "container.resources: {requests: {cpu: 999} }"),
		document("v1", "Pod", "typo", "spec: {containers: [{name: main, image: 'UPPER/case:'}]}"),
		secret("there", "present: x"),
		claim("slow", "storageClassName: no-class,"),
	), "chart").is(finding.ResultBlocked, rules.MissingNamespace, rules.MissingKind, rules.Refused,
		rules.MissingServiceAccount,
		rules.MissingKey, rules.NoMatchingNode, rules.MissingConfigMap, rules.MissingSecret,
		rules.MissingClaim,
		rules.Unschedulable, rules.ContainerFault, rules.MissingStorageClass)

	for _, f := range r.serious() {
		wantLegs(t, f, legs.Default()...)
	}

	r.finding(rules.MissingSecret, "no-secret", "first", "second")
	r.finding(rules.Unschedulable, "Insufficient cpu")
	r.finding(rules.Refused, "99999")
}

func TestLong_AccountInAnotherNamespace(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		document("v1", "ServiceAccount", "mesh, namespace: mesh-system"),
		deployment("mesh", "serviceAccountName: mesh"),
	)
	r := rehearse(t, dir, "chart").is(finding.ResultBlocked, rules.MissingNamespace, rules.MissingServiceAccount)

	withNamespace := rehearse(t, dir, append(pasted(t, r.finding(rules.MissingNamespace)), "chart")...).
		is(finding.ResultBlocked, rules.MissingServiceAccount)
	if oci := withNamespace.Legs[legs.OCI]; oci.Sync != "Synced" || oci.Health != "Progressing" {
		t.Errorf("the oci leg is %s and %s", oci.Sync, oci.Health)
	}
	rehearse(t, dir, append(pasted(t, r.finding(rules.MissingServiceAccount, "mesh-system")), "chart")...).
		is(finding.Pass)
}

func TestLong_WaitingForTheOutsideIsWatch(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		deployment("web", requestsCPU),
		service("web", "web", "type: LoadBalancer"),
		ingress("front", "web", ""),
		autoscaler("web", 1),
	)
	r := rehearse(t, dir, "chart", "--facts", "kind").
		is(finding.ResultWatch, rules.NoLoadBalancer, rules.NoIngressAddress, rules.NoMetrics)
	r.finding(rules.NoIngressAddress, "front")

	rehearse(t, dir, slices.Concat([]string{"chart", "--facts", "kind"}, pasted(t, r.serious()...))...).is(finding.Pass)
	if code := command(t, dir, "chart", "chart", "--facts", "kind", "--legs", "apply", "--fail-on", "blocked").run().
		code; code != 0 {
		t.Errorf("--fail-on blocked exits %d", code)
	}
}

func TestLong_SchedulerConstraints(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, workload("Deployment", "spread", "replicas: 3,",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: spread} } }]} }",
	))
	rehearse(t, dir, "chart", "--legs", "helm", "--facts", "kind").is(finding.ResultBlocked, rules.Unschedulable).
		finding(rules.Unschedulable, "anti-affinity")
	rehearse(t, dir, "chart", "--legs", "helm", "--facts", "kind-three-node").is(finding.Pass)

	dir = chartOf(t,
		deployment("top", `nodeSelector: {node-role.kubernetes.io/control-plane: ""}`),
		deployment("own", "schedulerName: other"),
		deployment("gpu", "container.resources: {limits: {example.com/gpu: 1} }"),
	)
	r := rehearse(t, dir, "chart", "--legs", "apply", "--facts", "kind-three-node").
		is(finding.ResultBlocked, rules.Unschedulable, rules.Unschedulable, rules.Unschedulable)
	r.finding(rules.Unschedulable, "do not tolerate node-role.kubernetes.io/control-plane:NoSchedule")
	r.finding(rules.Unschedulable, "Insufficient example.com/gpu")
	if f := r.finding(rules.Unschedulable, "scheduler other"); f.Severity != finding.Watch {
		t.Errorf("another scheduler is %s", f.Severity)
	}
}

func TestLong_VolumesBindInBothModes(t *testing.T) {
	t.Parallel()
	used := deployment("web", mounts("persistentVolumeClaim: {claimName: data}")...)
	rehearse(t, chartOf(t, used, claim("data", "")), "chart", "--legs", "helm,argocd", "--facts", "kind").
		is(finding.Pass)

	unused := chartOf(t, claim("data", ""))
	rehearse(t, unused, "chart", "--legs", "helm").is(finding.Pass)
	rehearse(t, unused, "chart", "--legs", "helm", "--facts", "kind").is(finding.ResultBlocked, rules.UnboundClaim)

	foreign := document("storage.k8s.io/v1", "StorageClass", "cloud", "provisioner: disks.example.com",
		"volumeBindingMode: WaitForFirstConsumer")
	dir := chartOf(t, used, foreign, claim("data", "storageClassName: cloud,"))
	r := rehearse(t, dir, "chart", "--legs", "helm").is(finding.ResultWatch, rules.UnboundClaim)
	rehearse(t, dir, append(pasted(t, r.serious()...), "chart", "--legs", "helm")...).is(finding.Pass)
}

func TestLong_AdmissionRefusesPods(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t,
		document("v1", "ResourceQuota", "small", `spec: {hard: {pods: "1"} }`),
		workload("Deployment", "two", "replicas: 2,"),
	), "chart", "--legs", "helm,argocd").is(finding.ResultBlocked, rules.QuotaExceeded).
		finding(rules.QuotaExceeded, "two", "small")

	r := rehearse(t, chartOf(t,
		deployment("urgent", "priorityClassName: no-such"),
		deployment("root", "securityContext: {runAsNonRoot: true, runAsUser: 0}"),
		deployment("fine", "priorityClassName: system-cluster-critical"),
	), "chart", "--legs", "apply").is(finding.ResultBlocked, rules.MissingReference, rules.ContainerFault)
	r.finding(rules.MissingReference, "PriorityClass no-such")
}

func TestLong_ReadyObjectsThatLeadNowhere(t *testing.T) {
	t.Parallel()
	r := rehearse(t,
		chartOf(t,
			deployment("web"),
			service("web", "wep"),
			ingress("front", "gone", ""),
			autoscaler("web", 1),
			document("rbac.authorization.k8s.io/v1", "RoleBinding", "b",
				"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: no-role}"),
			document("batch/v1", "CronJob", "nightly",
				`spec: {schedule: "0 0 * * *", jobTemplate: {spec: {template: `+
					pod("nightly", "restartPolicy: Never", readsKey("no-secret", "k"))+" } } }",
			),
		),
		"chart",
		"--legs", "apply",
	).is(finding.ResultBlocked, rules.SelectsNothing, rules.MissingReference, rules.MissingReference,
		rules.NoMetrics, rules.MissingSecret)
	r.finding(rules.NoMetrics, "requests none")
	r.finding(rules.MissingReference, "Service default/gone")
	r.finding(rules.MissingReference, "Role default/no-role")
}

func TestLong_KubeVersionReachesClusterAndEveryRender(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		`{{ if ne .Capabilities.KubeVersion.Version "v1.34.0" }}{{ fail .Capabilities.KubeVersion.Version }}`+
			`{{ end }}`+deployment("web"),
		document("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", "too-new"),
	)
	r := rehearse(t, dir, "chart", "--kube-version", "1.34").is(finding.ResultBlocked, rules.MissingKind)
	if r.Versions.Kubernetes != "v1.34.0" {
		t.Errorf("the receipt says %s", r.Versions.Kubernetes)
	}
}

func TestTimeOutIsNeverPass(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t, deployment("web")), "chart", "--timeout", "1ms").is(finding.ResultWatch, rules.TimedOut)
}

func TestLong_GoingOnPastARefusalInventsNoCause(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		crd("example.com", "Widget"),
		document("example.com/v1", "Widget", "w"),
		document("example.org/v1", "Unknown", "u"),
		configMap("c", "a: b"),
	)
	rehearse(t, dir, "chart", "--legs", "oci,argocd").is(finding.ResultBlocked, rules.MissingKind).
		finding(rules.MissingKind, "Unknown")
}
