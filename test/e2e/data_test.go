package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

const (
	keptApart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web} } }] } }"
	withoutSurge = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1} },"
)

// rollout is two versions of a Deployment with a claim. The newer has another argument, and the spec.
func rollout(t *testing.T, dataClaim, spec string, podFields ...string) string {
	t.Helper()
	podFields = slices.Concat(podFields, mounts("persistentVolumeClaim: {claimName: data}"))

	return write(t, files{
		"old/templates/all.yaml": join(dataClaim, deployment("web", podFields...)),
		"chart/templates/all.yaml": join(
			dataClaim,
			workload("Deployment", "web", spec, append(podFields, "container.args: [new]")...),
		),
	})
}

func TestLong_ARolloutThatNeedsTheOldPodsClaim(t *testing.T) {
	t.Parallel()
	forOneNode := claim("data", "")
	forOnePod := strings.Replace(forOneNode, "ReadWriteOnce", "ReadWriteOncePod", 1)
	const hostPort = "container.ports: [{containerPort: 80, hostPort: 80}]"

	for name, c := range map[string]struct {
		dir, facts string
		want       finding.Result
	}{
		"may be apart":             {rollout(t, forOneNode, ""), "default", finding.ResultWatch},
		"anti-affinity":            {rollout(t, forOneNode, "", keptApart), "default", finding.ResultBlocked},
		"a host port":              {rollout(t, forOneNode, "", hostPort), "default", finding.ResultBlocked},
		"a claim for one pod":      {rollout(t, forOnePod, ""), "kind", finding.ResultBlocked},
		"apart from a folder":      {rollout(t, forOneNode, "", keptApart), "kind-three-node", finding.ResultBlocked},
		"one node":                 {rollout(t, forOneNode, ""), "kind", finding.Pass},
		"a folder on one node":     {rollout(t, forOneNode, ""), "kind-three-node", finding.Pass},
		"apart, without a surge":   {rollout(t, forOneNode, withoutSurge, keptApart), "default", finding.Pass},
		"one pod, without a surge": {rollout(t, forOnePod, withoutSurge), "default", finding.Pass},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rehearse(
				t,
				c.dir,
				"chart",
				"--from",
				"old",
				"--facts",
				c.facts,
				"--legs",
				"helm,oci",
				"--phases",
				"upgrade",
			)

			if c.want == finding.Pass {
				r.is(c.want)
				return
			}
			contains(
				t,
				r.is(c.want, rules.RolloutHoldsClaim).finding(rules.RolloutHoldsClaim, "default/data").Fix,
				"maxSurge: 0",
			)
		})
	}
}

func TestLong_AChangeToRecreateGetsTheFixThatWorks(t *testing.T) {
	t.Parallel()
	dir := rollout(t, claim("data", ""), "strategy: {type: Recreate},")

	r := inHelm(t, dir, "chart", "--from", "old").is(finding.ResultBlocked, rules.Refused)
	contains(t, r.finding(rules.Refused).Fix, "maxSurge: 0")
}

func TestLong_ARenamedClaimIsOneFindingInEveryLeg(t *testing.T) {
	t.Parallel()
	version := func(name string) string {
		return join(
			claim(name, ""),
			workload("Deployment", "web", withoutSurge, mounts("persistentVolumeClaim: {claimName: "+name+"}")...),
		)
	}
	dir := write(t, files{"old/templates/all.yaml": version("data"), "chart/templates/all.yaml": version("files")})
	args := []string{"chart", "--from", "old", "--phases", "upgrade", "--legs"}

	rehearse(t, dir, append(args, "apply")...).is(finding.ResultWatch, rules.StrandedData)
	rehearse(t, dir, append(args, "helm,apply")...).is(finding.ResultWatch, rules.KeptObjectLost)
}

func TestLong_AnUpgradeSaysWhatItDoes(t *testing.T) {
	t.Parallel()
	const keepsVolume = `{{ with lookup "v1" "PersistentVolumeClaim" "default" "data" }}` +
		`volumeName: {{ .spec.volumeName }},{{ end }}`
	reader := deployment("reader", "container.envFrom: [{configMapRef: {name: settings} }]")

	dir := write(t, files{
		"old/templates/all.yaml": join(claim("data", keepsVolume), reader, configMap("settings", "MODE: slow"),
			deployment("web"), configMap("dropped", "")),
		"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 2.0.0}",
		"chart/templates/all.yaml": join(claim("data", keepsVolume), reader, configMap("settings", "MODE: fast"),
			deployment("web", "container.args: [new]"), configMap("added", "")),
	})

	// The volume that lookup copies is no difference between the legs.
	r := rehearse(
		t,
		dir,
		"chart",
		"--from",
		"old",
		"--legs",
		"helm,apply",
		"--phases",
		"upgrade",
		"--out",
		"result",
	).is(finding.Pass)
	r.finding(rules.ConfigNotReloaded, "MODE in ConfigMap default/settings", "Deployment default/reader")

	for _, form := range []string{"text", "markdown", "html"} {
		contains(t, command(t, dir, "report", "result", "--as", form).run().stdout,
			"Upgrade from app 1.0.0: 1 added, 3 changed, 1 removed, 1 restarted",
			"ConfigMap default/added", "ConfigMap default/dropped",
			"Deployment default/web restarts: containers[name=main].args")
	}
}

func TestLong_ANodeAndAProvisionerRefuseWhatRealOnesWould(t *testing.T) {
	t.Parallel()
	mountsData := deployment("web", mounts("persistentVolumeClaim: {claimName: data}")...)
	const (
		restartsAll = "container.restartPolicyRules: [{action: RestartAllContainers, " +
			"exitCodes: {operator: In, values: [42]} }]"
		newSysctl    = "securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: '16384'}]}"
		fromSnapshot = "dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly},"
	)

	for name, c := range map[string]struct {
		objects, flags []string
		want           finding.Result
		rules          []*rules.Rule
	}{
		"an unknown medium": {
			[]string{deployment("web", mounts("emptyDir: {medium: memory}")...)}, nil,
			finding.ResultBlocked, []*rules.Rule{rules.ContainerFault},
		},
		"a driver without inline volumes": {
			[]string{
				document("storage.k8s.io/v1", "CSIDriver", "disk.example.com", "spec: {}"),
				deployment("web", mounts("csi: {driver: disk.example.com}")...),
			}, nil,
			finding.ResultBlocked, []*rules.Rule{rules.ContainerFault},
		},
		"a declared feature": {
			[]string{deployment("web", "container.restartPolicy: Always", restartsAll)}, nil, finding.Pass, nil,
		},
		"a sysctl of a later version": {
			[]string{deployment("web", newSysctl)}, []string{"--kube-version", "1.35"},
			finding.ResultWatch, []*rules.Rule{rules.ContainerFault},
		},
		"a sysctl of this version": {[]string{deployment("web", newSysctl)}, nil, finding.Pass, nil},
		"many writers on kind": {
			[]string{strings.Replace(claim("data", ""), "Once", "Many", 1), mountsData}, []string{"--facts", "kind"},
			finding.ResultBlocked, []*rules.Rule{rules.UnboundClaim},
		},
		"an absent claim to copy": {
			[]string{claim("data", "dataSource: {kind: PersistentVolumeClaim, name: absent},"), mountsData}, nil,
			finding.ResultBlocked, []*rules.Rule{rules.MissingReference},
		},
		"an absent snapshot": {
			[]string{claim("data", fromSnapshot), mountsData}, nil,
			finding.ResultBlocked, []*rules.Rule{rules.MissingReference},
		},
		"a claim to copy that comes later": {
			[]string{claim("data", "dataSource: {kind: PersistentVolumeClaim, name: seed},"), claim("seed", ""), mountsData},
			nil, finding.Pass, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inHelm(t, chartOf(t, c.objects...), append(c.flags, "chart")...).is(c.want, c.rules...)
		})
	}
}
