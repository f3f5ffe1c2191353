package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestMissingKey(t *testing.T) {
	web := app{container: "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]"}.unready()

	f := ruletest.Fires(t, rules.MissingKey, applied(t, web, secretWith("passwd")),
		"Deployment shop/web cannot start", "Secret shop/login has no key password")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.MissingKey, applied(t, web, secretWith("password")))
}

func TestMissingKeyInBinaryData(t *testing.T) {
	const options = "{apiVersion: v1, kind: ConfigMap, metadata: {name: options}, %s: {mode: ZmFzdA==}}"
	web := app{container: "env: [{name: MODE, valueFrom: {configMapKeyRef: {name: options, key: mode}}}]"}.unready()

	ruletest.Fires(t, rules.MissingKey, applied(t, web, fmt.Sprintf(options, "binaryData")),
		"ConfigMap shop/options has the key mode in binaryData")

	ruletest.Quiet(t, rules.MissingKey, applied(t, web, fmt.Sprintf(options, "data")))
}

func TestMissingKeyOfASubPath(t *testing.T) {
	web := app{
		pod:       "volumes: [{name: login, secret: {secretName: login}}]",
		container: "volumeMounts: [{name: login, mountPath: /etc/token, subPath: token}]",
	}.ready()

	f := ruletest.Fires(t, rules.MissingKey, applied(t, web, secretWith("password")),
		"Deployment shop/web mounts token from Secret shop/login", "empty folder at /etc/token")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.MissingKey, applied(t, web, secretWith("token")))

	// A pod may fill in a Secret that is empty.
	ruletest.Quiet(t, rules.MissingKey, applied(t, web, named("Secret", "login")))
}

func TestContainerFault(t *testing.T) {
	const (
		user    = "securityContext: {runAsNonRoot: true, runAsUser: %d}"
		memory  = "resources: {limits: {memory: %q}}"
		limitOf = "env: [{name: CPUS, valueFrom: {resourceFieldRef: {containerName: %s, resource: limits.cpu}}}]"
		subPath = "env: [{name: SHARD, value: one}], volumeMounts: [{name: data, mountPath: /data, subPathExpr: %q}]"
	)
	with := func(field string, value any) app { return app{container: fmt.Sprintf(field, value)} }

	for words, c := range map[string]struct{ broken, mended app }{
		`image name "nginx:" does not parse`: {app{image: "nginx:"}, app{image: "nginx:1.27"}},
		"runAsNonRoot forbids":               {with(user, 0), with(user, 1000)},
		"memory limit 512":                   {with(memory, "512"), with(memory, "512Mi")},
		"proxy, which the pod lacks":         {with(limitOf, "proxy"), with(limitOf, "main")},
		"ZONE, which has no value":           {with(subPath, "$(ZONE)"), with(subPath, "$(SHARD)")},
		"leads out of its volume":            {with(subPath, "/$(SHARD)"), with(subPath, "$(SHARD)")},
	} {
		t.Run(words, func(t *testing.T) {
			f := ruletest.Fires(t, rules.ContainerFault, applied(t, c.broken.unready()),
				"container main of Deployment shop/web", words)
			ruletest.Weighs(t, f, finding.Blocked)

			ruletest.Quiet(t, rules.ContainerFault, applied(t, c.mended.unready()))
		})
	}
}

func TestContainerFaultOfASysctl(t *testing.T) {
	tuning := func(name string) string {
		return app{pod: fmt.Sprintf(`securityContext: {sysctls: [{name: %s, value: "1"}]}`, name)}.ready()
	}

	d := ruletest.Delivery{Render: tuning("net.core.somaxconn")}
	f := ruletest.Fires(t, rules.ContainerFault, d.Check(t), "Deployment shop/web", "unsafe sysctl net.core.somaxconn")
	ruletest.Weighs(t, f, finding.Watch)

	// A real kubelet has started the pod, so it allows the sysctl.
	d.Real = true
	ruletest.Quiet(t, rules.ContainerFault, d.Check(t))

	ruletest.Quiet(t, rules.ContainerFault, applied(t, tuning("net.ipv4.tcp_syncookies")))
}

func TestProbeFailsOnAnUndeclaredPort(t *testing.T) {
	probing := func(probe, port string) string {
		const fields = "ports: [{name: http, containerPort: 80}], %s: {httpGet: {port: %s}}"
		return app{container: fmt.Sprintf(fields, probe, port)}.ready()
	}

	for probe, want := range map[string]finding.Severity{
		"readinessProbe": finding.Blocked,
		"startupProbe":   finding.Blocked,
		"livenessProbe":  finding.Watch,
	} {
		t.Run(probe, func(t *testing.T) {
			f := ruletest.Fires(t, rules.ProbeFails, applied(t, probing(probe, "health")),
				probe+" of container main of Deployment shop/web", "port named health")
			ruletest.Weighs(t, f, want)

			ruletest.Quiet(t, rules.ProbeFails, applied(t, probing(probe, "http")))
			ruletest.Quiet(t, rules.ProbeFails, applied(t, probing(probe, "8080")))
		})
	}
}
