package e2e

import (
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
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

	for _, name := range delivery.Legs {
		leg := r.Legs[name]
		if leg.Result != finding.Pass || leg.ObjectCount != 11 || len(leg.Phases) != 2 ||
			leg.ManifestSHA256 != r.Legs[delivery.Helm].ManifestSHA256 {
			t.Errorf("%s: %+v", name, leg)
		}
		if name.ByArgoCD() && (leg.Sync != "Synced" || leg.Health != "Healthy") {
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

	wantLegs(t, r.finding(finding.SecretsStaged, "login"), delivery.OCI)
	wantLegs(t, r.finding(finding.HookAsObject, "migrate"), delivery.Apply)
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
	), "chart").is(finding.ResultBlocked, finding.MissingNamespace, finding.MissingKind, finding.Refused,
		finding.MissingServiceAccount,
		finding.MissingKey, finding.NoMatchingNode, finding.MissingConfigMap, finding.MissingSecret,
		finding.MissingClaim,
		finding.Unschedulable, finding.ContainerFault, finding.MissingStorageClass)

	for _, f := range r.serious() {
		wantLegs(t, f, delivery.Legs...)
	}

	r.finding(finding.MissingSecret, "no-secret", "first", "second")
	r.finding(finding.Unschedulable, "Insufficient cpu")
	r.finding(finding.Refused, "99999")
}

func TestAccountInAnotherNamespace(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		document("v1", "ServiceAccount", "mesh, namespace: mesh-system"),
		deployment("mesh", "serviceAccountName: mesh"),
	)
	r := rehearse(t, dir, "chart").is(finding.ResultBlocked, finding.MissingNamespace, finding.MissingServiceAccount)

	withNamespace := rehearse(t, dir, append(pasted(t, r.finding(finding.MissingNamespace)), "chart")...).
		is(finding.ResultBlocked, finding.MissingServiceAccount)
	if oci := withNamespace.Legs[delivery.OCI]; oci.Sync != "Synced" || oci.Health != "Progressing" {
		t.Errorf("the oci leg is %s and %s", oci.Sync, oci.Health)
	}
	rehearse(t, dir, append(pasted(t, r.finding(finding.MissingServiceAccount, "mesh-system")), "chart")...).
		is(finding.Pass)
}

func TestWaitingForTheOutsideIsWatch(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		deployment("web", requestsCPU),
		service("web", "web", "type: LoadBalancer"),
		ingress("front", "web", ""),
		autoscaler("web", 1),
	)
	r := rehearse(t, dir, "chart", "--facts", "kind").
		is(finding.ResultWatch, finding.NoLoadBalancer, finding.NoIngressAddress, finding.NoMetrics)
	r.finding(finding.NoIngressAddress, "front")

	rehearse(t, dir, slices.Concat([]string{"chart", "--facts", "kind"}, pasted(t, r.serious()...))...).is(finding.Pass)
	if code := command(t, dir, "chart", "chart", "--facts", "kind", "--legs", "apply", "--fail-on", "blocked").run().
		code; code != 0 {
		t.Errorf("--fail-on blocked exits %d", code)
	}
}

func TestSchedulerConstraints(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, workload("Deployment", "spread", "replicas: 3,",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: spread} } }]} }",
	))
	rehearse(t, dir, "chart", "--legs", "helm", "--facts", "kind").is(finding.ResultBlocked, finding.Unschedulable).
		finding(finding.Unschedulable, "anti-affinity")
	rehearse(t, dir, "chart", "--legs", "helm", "--facts", "kind-three-node").is(finding.Pass)

	dir = chartOf(t,
		deployment("top", `nodeSelector: {node-role.kubernetes.io/control-plane: ""}`),
		deployment("own", "schedulerName: other"),
		deployment("gpu", "container.resources: {limits: {example.com/gpu: 1} }"),
	)
	r := rehearse(t, dir, "chart", "--legs", "apply", "--facts", "kind-three-node").
		is(finding.ResultBlocked, finding.Unschedulable, finding.Unschedulable, finding.Unschedulable)
	r.finding(finding.Unschedulable, "do not tolerate node-role.kubernetes.io/control-plane:NoSchedule")
	r.finding(finding.Unschedulable, "Insufficient example.com/gpu")
	if f := r.finding(finding.Unschedulable, "scheduler other"); f.Severity != finding.Watch {
		t.Errorf("another scheduler is %s", f.Severity)
	}
}

func TestVolumesBindInBothModes(t *testing.T) {
	t.Parallel()
	used := deployment("web", mounts("persistentVolumeClaim: {claimName: data}")...)
	rehearse(t, chartOf(t, used, claim("data", "")), "chart", "--legs", "helm,argocd", "--facts", "kind").
		is(finding.Pass)

	unused := chartOf(t, claim("data", ""))
	rehearse(t, unused, "chart", "--legs", "helm").is(finding.Pass)
	rehearse(t, unused, "chart", "--legs", "helm", "--facts", "kind").is(finding.ResultBlocked, finding.UnboundClaim)

	foreign := document("storage.k8s.io/v1", "StorageClass", "cloud", "provisioner: disks.example.com",
		"volumeBindingMode: WaitForFirstConsumer")
	dir := chartOf(t, used, foreign, claim("data", "storageClassName: cloud,"))
	r := rehearse(t, dir, "chart", "--legs", "helm").is(finding.ResultWatch, finding.UnboundClaim)
	rehearse(t, dir, append(pasted(t, r.serious()...), "chart", "--legs", "helm")...).is(finding.Pass)
}

func TestAdmissionRefusesPods(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t,
		document("v1", "ResourceQuota", "small", `spec: {hard: {pods: "1"} }`),
		workload("Deployment", "two", "replicas: 2,"),
	), "chart", "--legs", "helm,argocd").is(finding.ResultBlocked, finding.QuotaExceeded).
		finding(finding.QuotaExceeded, "two", "small")

	r := rehearse(t, chartOf(t,
		deployment("urgent", "priorityClassName: no-such"),
		deployment("root", "securityContext: {runAsNonRoot: true, runAsUser: 0}"),
		deployment("fine", "priorityClassName: system-cluster-critical"),
	), "chart", "--legs", "apply").is(finding.ResultBlocked, finding.MissingReference, finding.ContainerFault)
	r.finding(finding.MissingReference, "PriorityClass no-such")
}

func TestReadyObjectsThatLeadNowhere(t *testing.T) {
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
	).is(finding.ResultBlocked, finding.SelectsNothing, finding.MissingReference, finding.MissingReference,
		finding.NoMetrics, finding.MissingSecret)
	r.finding(finding.NoMetrics, "requests none")
	r.finding(finding.MissingReference, "Service default/gone")
	r.finding(finding.MissingReference, "Role default/no-role")
}

func TestKubeVersionReachesClusterAndEveryRender(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		`{{ if ne .Capabilities.KubeVersion.Version "v1.34.0" }}{{ fail .Capabilities.KubeVersion.Version }}`+
			`{{ end }}`+deployment("web"),
		document("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", "too-new"),
	)
	r := rehearse(t, dir, "chart", "--kube-version", "1.34").is(finding.ResultBlocked, finding.MissingKind)
	if r.Versions.Kubernetes != "v1.34.0" {
		t.Errorf("the receipt says %s", r.Versions.Kubernetes)
	}
}

func TestTimeOutIsNeverPass(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t, deployment("web")), "chart", "--timeout", "1ms").is(finding.ResultWatch, finding.TimedOut)
}

func TestGoingOnPastARefusalInventsNoCause(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		crd("example.com", "Widget"),
		document("example.com/v1", "Widget", "w"),
		document("example.org/v1", "Unknown", "u"),
		configMap("c", "a: b"),
	)
	rehearse(t, dir, "chart", "--legs", "oci,argocd").is(finding.ResultBlocked, finding.MissingKind).
		finding(finding.MissingKind, "Unknown")
}
