package kubectl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/snapshot"
)

var served = snapshot.Kinds{
	{Kind: "Pod"}:                       {Resource: "pods", Namespaced: true},
	{Kind: "Secret"}:                    {Resource: "secrets", Namespaced: true},
	{Kind: "Node"}:                      {Resource: "nodes"},
	{Group: "apps", Kind: "Deployment"}: {Resource: "deployments", Namespaced: true},
	{Group: "batch", Kind: "Job"}:       {Resource: "jobs", Namespaced: true},
}

// asked lists what a command line asks in the namespace shop, with ? for what is unknown.
func asked(line ...string) string {
	read := func(file string) string { return map[string]string{"/scripts/run.sh": "kubectl get nodes"}[file] }

	commands, err := CommandsIn(line, read)
	if err != nil {
		return err.Error()
	}

	var all []string
	for _, command := range commands {
		for _, r := range command.Requests(served, "shop") {
			all = append(all, fmt.Sprintf("%s %s %s/%s", r.Verb, r.Resource, r.Namespace, r.Name))
		}
	}
	return strings.ReplaceAll(strings.Join(all, ", "), Unknown, "?")
}

func TestRequestsOfAScript(t *testing.T) {
	for script, want := range map[string]string{
		"kubectl get po -l app=web -o name":                        "list pods shop/",
		"kubectl get pods,secrets -A":                              "list pods /, list secrets /",
		"kubectl -nother get secret login -w":                      "get secrets other/login, watch secrets other/login",
		"kubectl --namespace=$NS delete jobs.batch/old":            "delete jobs ?/old",
		"kubectl rollout restart deploy/web":                       "get deployments shop/web, patch deployments shop/web",
		"kubectl scale deployment web --replicas 0":                "get deployments shop/web, patch deployments/scale shop/web",
		"kubectl exec web-0 -- kubectl get nodes":                  "get pods shop/web-0, create pods/exec shop/web-0",
		"kubectl label nodes --all tier=web":                       "list nodes /, patch nodes /",
		"kubectl create secret generic login --from-literal a=b":   "create secrets shop/generic",
		"x=$(/usr/bin/kubectl get secret \"a-$B\"); echo $x | cat": "get secrets shop/?",

		"kubectl delete job old || true":                   "",
		"echo kubectl get pods # kubectl get nodes":        "",
		"kubectl apply -f /manifests":                      "",
		"kubectl create secret generic a --dry-run=client": "",
		"kubectl --kubeconfig /etc/other get pods":         "",
		"kubectl get widgets":                              "",
		"unused() { kubectl get pods; }":                   "",

		"echo $$(kubectl get nodes)":   "list nodes /",
		"kubectl get pods\nif then":    "the script does not parse at its line 2",
		" # kubectl get pods\nif then": "",
	} {
		if got := asked("/bin/sh", "-ec", script); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestCommandsAreFoundInEachWayOfStartingThem(t *testing.T) {
	for _, line := range [][]string{
		{"kubectl", "get", "nodes"},
		{"/usr/bin/env", "bash", "-c", "--", "exec kubectl get nodes"},
		{"/scripts/run.sh"},
		{"sh", "-e", "/scripts/run.sh"},
	} {
		if got := asked(line...); got != "list nodes /" {
			t.Errorf("%q asks %q", line, got)
		}
	}
}

func TestOnlyAShellScriptMustParse(t *testing.T) {
	for firstLine, isShell := range map[string]bool{
		"#!/usr/bin/env python3": false,
		"#!/usr/bin/env bash":    true,
		"set -e":                 true,
	} {
		read := func(string) string { return firstLine + "\nrun(['kubectl', 'get', 'pods'])" }
		if _, err := CommandsIn([]string{"/scripts/run"}, read); (err != nil) != isShell {
			t.Errorf("%s: %v", firstLine, err)
		}
	}
}
