package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// upgraded is what the rules find after an upgrade on two nodes. live is what else the cluster then holds.
func upgraded(t *testing.T, from, to, live string) []finding.Finding {
	t.Helper()
	before := ruletest.Delivery{Had: nodeWith(""), Render: from}
	return ruletest.Delivery{
		Had:      nodeWith(""),
		Phase:    delivery.Upgrade,
		Previous: &before,
		Render:   to,
		Live:     live,
	}.Check(
		t,
	)
}

var boundClaim = claimOf("Bound", "accessModes: [ReadWriteOnce]")

func TestRolloutHoldsClaim(t *testing.T) {
	version := func(claim, image, spec string) string {
		return documents(claim, app{image: image, spec: spec, pod: claimVolume, container: mountsData}.ready())
	}
	check := func(claim, image, spec string) []finding.Finding {
		return upgraded(t, version(claim, "web:1", ""), version(claim, image, spec), "")
	}

	ruletest.Weighs(
		t,
		ruletest.Fires(t, rules.RolloutHoldsClaim, check(boundClaim, "web:2", ""), "shop/data"),
		finding.Watch,
	)
	ruletest.Weighs(t, ruletest.Fires(t, rules.RolloutHoldsClaim, check(boundClaim, "web:1", "")), finding.Note)

	stopFirst := []string{"type: Recreate", "rollingUpdate: {maxSurge: 0}", "rollingUpdate: {maxUnavailable: 1}"}
	for _, strategy := range stopFirst {
		ruletest.Quiet(t, rules.RolloutHoldsClaim, check(boundClaim, "web:2", "strategy: {"+strategy+"}"))
	}
	ruletest.Quiet(t, rules.RolloutHoldsClaim, check(claimOf("Bound", "accessModes: [ReadWriteMany]"), "web:2", ""))
}

func TestTwoWorkloadsShareAClaim(t *testing.T) {
	check := func(workersPod string) []finding.Finding {
		web := app{pod: claimVolume, container: mountsData}
		worker := app{name: "worker", pod: claimVolume + workersPod, container: mountsData}
		return ruletest.Delivery{Had: nodeWith(""), Render: documents(boundClaim, web.ready(), worker.ready())}.Check(t)
	}

	ruletest.Fires(t, rules.SharedClaim, check(""), "and so does Deployment shop/worker")
	ruletest.Quiet(t, rules.SharedClaim, check(", affinity: {podAffinity: {}}"))
}

func TestStrandedData(t *testing.T) {
	claimNamed := func(name string) string { return strings.Replace(boundClaim, "name: data", "name: "+name, 1) }
	set := func(name string) string {
		a := app{
			kind:      "StatefulSet",
			name:      name,
			spec:      "volumeClaimTemplates: [{metadata: {name: data}}]",
			container: mountsData,
		}
		return documents(a.ready(), claimNamed("data-"+name+"-0"))
	}

	stays := claimNamed("data-db-0")
	ruletest.Fires(
		t,
		rules.StrandedData,
		upgraded(t, set("db"), set("store"), stays),
		"data-store-0",
		"stays in",
		"data-db-0",
	)
	ruletest.Quiet(t, rules.StrandedData, upgraded(t, set("db"), set("db"), ""))
	ruletest.Quiet(t, rules.StrandedData, upgraded(t, documents(set("db"), app{}.ready()), app{}.ready(), stays))

	withMount := func(pod, mount string) string {
		return documents(boundClaim, app{pod: pod, container: "volumeMounts: [{name: data, " + mount + "}]"}.ready())
	}
	before := withMount(claimVolume, "mountPath: /data")

	ruletest.Fires(
		t,
		rules.StrandedData,
		upgraded(t, before, withMount(claimVolume, "mountPath: /data, subPath: v2"), ""),
		`"v2"`,
	)
	ruletest.Fires(t, rules.StrandedData,
		upgraded(t, before, withMount("volumes: [{name: data, emptyDir: {}}]", "mountPath: /data"), ""), "an emptyDir")
	ruletest.Quiet(t, rules.StrandedData, upgraded(t, before, withMount(claimVolume, "mountPath: /var/data"), ""))
}

func TestConfigNotReloaded(t *testing.T) {
	check := func(before, after app) []finding.Finding {
		const login = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: %s, b: same}}"
		return upgraded(
			t,
			documents(fmt.Sprintf(login, "old"), before.ready()),
			documents(fmt.Sprintf(login, "new"), after.ready()),
			"",
		)
	}
	mounting := func(subPath string) app {
		return app{
			pod:       "volumes: [{name: login, secret: {secretName: login}}]",
			container: "volumeMounts: [{name: login, mountPath: /login, subPath: '" + subPath + "'}]",
		}
	}

	reads := app{container: readsSecret}
	ruletest.Fires(t, rules.ConfigNotReloaded, check(reads, reads), "changes a in Secret shop/login")
	ruletest.Fires(t, rules.ConfigNotReloaded, check(mounting("a"), mounting("a")))

	ruletest.Quiet(t, rules.ConfigNotReloaded, check(reads, app{image: "nginx:2", container: readsSecret}))
	ruletest.Quiet(t, rules.ConfigNotReloaded, check(mounting(""), mounting("")))
	ruletest.Quiet(t, rules.ConfigNotReloaded, check(mounting("b"), mounting("b")))
}

func TestVolumeNotWritable(t *testing.T) {
	provisioned := strings.Replace(
		boundClaim,
		"name: data",
		"name: data, annotations: {volume.kubernetes.io/storage-provisioner: disks}",
		1,
	)
	check := func(pod string) []finding.Finding {
		return applied(t, provisioned, app{pod: claimVolume + ", " + pod, container: mountsData}.ready())
	}

	const asUser = "securityContext: {runAsUser: 1000}"
	ruletest.Fires(t, rules.VolumeNotWritable, check(asUser), "user 1000", "at /data")

	handsOver := "initContainers: [{name: chown, image: tools, securityContext: {runAsUser: 0}, " + mountsData + "}]"
	for _, pod := range []string{"", "securityContext: {runAsUser: 1000, fsGroup: 1000}", asUser + ", " + handsOver} {
		ruletest.Quiet(t, rules.VolumeNotWritable, check(pod))
	}
}

func TestAWorkloadOfSizeZeroIsCheckedForItsFirstPod(t *testing.T) {
	idle := strings.Replace(
		app{container: readsSecret}.withStatus("observedGeneration: 1"),
		"replicas: 1",
		"replicas: 0",
		1,
	)

	ruletest.Weighs(t, ruletest.Fires(t, rules.MissingSecret, applied(t, idle), "scaled up from 0"), finding.Watch)
	ruletest.Quiet(t, rules.MissingSecret, applied(t, idle, secretWith("password")))
}
