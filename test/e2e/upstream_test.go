package e2e

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// What is here was read in the source of the kubelet, of Helm and of Argo CD.

func TestLong_WhatAKubeletRefuses(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		document("v1", "ConfigMap", "bytes", "binaryData: {k: eA==}"),
		configMap("files", "app.conf: x"),
		deployment("variable", "container.env: [{name: X, valueFrom: {configMapKeyRef: {name: bytes, key: k} } }]"),
		deployment("volume", mounts("configMap: {name: bytes, items: [{key: k, path: k}]}")...),
		deployment("windows", "os: {name: windows}"),
		deployment("greedy", "nodeName: node-1", "container.resources: {requests: {cpu: 1000} }"),
		deployment("sysctl",
			"securityContext: {sysctls: [{name: net.core.somaxconn, value: '1024'}, "+
				"{name: net.ipv4.tcp_rmem, value: '1'}]}",
		),
		deployment("escapes", "volumes: [{name: v, emptyDir: {} }]", "container.env: [{name: DIR, value: /data}]",
			"container.volumeMounts: [{name: v, mountPath: /v, subPathExpr: $(DIR)}]"),
		deployment("typo",
			"volumes: [{name: v, configMap: {name: files} }]",
			"container.volumeMounts: [{name: v, mountPath: /a, subPath: ap.conf}, "+
				"{name: v, mountPath: /b, subPath: app.conf}]",
		),
	), "chart", "--legs", "apply", "--phases", "install")

	r.is(finding.ResultBlocked, rules.MissingKey, rules.MissingKey, rules.ContainerFault, rules.ContainerFault,
		rules.ContainerFault, rules.ContainerFault)
	r.finding(rules.MissingKey, "default/variable", "binaryData")
	r.finding(rules.MissingKey, "ap.conf", "empty folder")
	for _, word := range []string{"PodOSNotSupported", "OutOfcpu", "sysctl net.core.somaxconn.", "leads out"} {
		r.finding(rules.ContainerFault, word)
	}
}

func TestLong_BarePodGetsANewImage(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/a.yaml": document("v1", "Pod", "bare",
			"spec: {containers: [{name: main, image: 'example.invalid/a:{{ .Values.tag }}'}]}"),
		"old.yaml": "tag: old",
	})
	rehearse(t, dir, "chart", "--set", "tag=new", "--from", "chart", "--from-values", "old.yaml", "--legs", "helm").
		is(finding.Pass)
}

func TestLong_HookAnnotationsAsTheirReadersSplitThem(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		configMap(hook("spaced", "pre-install post-install"), ""),
		configMap(hook("comma", "pre-install,"), ""),
		configMap(hook("fine", "pre-install, post-install"), ""),
		configMap(
			"held, finalizers: [example.com/hold], annotations: {helm.sh/hook: pre-install, "+
				"helm.sh/hook-delete-policy: hook-succeeded}",
			"",
		),
	), "chart", "--legs", "helm", "--phases", "install")
	r.is(finding.ResultWatch, rules.UnknownHook, rules.UnknownHook, rules.Unhealthy).
		finding(rules.Unhealthy, "example.com/hold")
}

func TestLong_SelectorsThatMissTheirPods(t *testing.T) {
	t.Parallel()
	budget := func(app string) string {
		return document("policy/v1", "PodDisruptionBudget", app,
			"spec: {maxUnavailable: 1, selector: {matchLabels: {app: "+app+"} } }")
	}
	r := rehearse(t, chartOf(t,
		deployment("web"),
		budget("web"),
		budget("wbe"),
		service("web, namespace: kube-public", "web"),
		workload("StatefulSet", "db", "serviceName: peers,", "container.args: [db-0.peers.default]"),
	), "chart", "--legs", "apply", "--phases", "install")
	r.is(finding.ResultWatch, rules.GuardsNothing, rules.SelectsNothing, rules.MissingReference).
		finding(rules.SelectsNothing, "meant for Deployment default/web")
}

func TestLong_HookThatBindsNoRole(t *testing.T) {
	t.Parallel()
	sound := account("setup, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}",
		createsSecrets)
	rehearse(t, chartOf(t, sound), "chart", "--legs", "helm", "--phases", "install").is(finding.Pass)
	rehearse(t, chartOf(t, strings.Replace(sound, "kind: Role, name: setup", "kind: Role, name: other", 1)), "chart",
		"--legs", "helm", "--phases", "install").is(finding.ResultWatch, rules.MissingReference)
}
