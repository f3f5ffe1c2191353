package rules_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

func fluxUnit(t *testing.T, kind, name, spec string) *toolkit.Unit {
	t.Helper()
	group := map[string]string{"Kustomization": toolkit.KustomizeGroup, "HelmRelease": toolkit.HelmGroup}[kind]

	const format = "{apiVersion: %s/v1, kind: %s, metadata: {name: %s, namespace: flux-system}, spec: {%s}}"
	return &toolkit.Unit{Object: ruletest.Objects(t, fmt.Sprintf(format, group, kind, name, spec))[0]}
}

func kustomization(t *testing.T, name, spec string) *toolkit.Unit {
	t.Helper()
	return fluxUnit(t, "Kustomization", name, spec)
}

func fluxSet(units ...*toolkit.Unit) toolkit.Set {
	set := toolkit.Set(units)
	set.Name()
	return set
}

func nothingGiven(object.Key) bool { return false }

func TestUnknownDependency(t *testing.T) {
	infra := kustomization(t, "infra", "")
	check := func(on string) []finding.Finding {
		return rules.Dependencies(fluxSet(infra, kustomization(t, "apps", "dependsOn: ["+on+"]")), nothingGiven)
	}

	ruletest.Fires(t, rules.UnknownDependency, check("{name: infra, namespace: other}"), "Kustomization other/infra")
	ruletest.Quiet(t, rules.UnknownDependency, check("{name: infra}"))
}

func TestDependencyCycle(t *testing.T) {
	check := func(ofParent string) []finding.Finding {
		parent := kustomization(t, "apps", ofParent)
		child := kustomization(t, "shop", "dependsOn: [{name: apps}]")
		child.Parent = parent
		return rules.Dependencies(fluxSet(parent, child), nothingGiven)
	}

	ruletest.Fires(t, rules.DependencyCycle, check("wait: true"), "ks/apps waits for the health of ks/shop")
	ruletest.Quiet(t, rules.DependencyCycle, check(""))

	itself := fluxSet(kustomization(t, "apps", "dependsOn: [{name: apps}]"))
	ruletest.Fires(t, rules.DependencyCycle, rules.Dependencies(itself, nothingGiven), "ks/apps depends on ks/apps")
}

func TestMissingDependency(t *testing.T) {
	check := func(ofApps string) []finding.Finding {
		set := fluxSet(kustomization(t, "tenants", ""), kustomization(t, "apps", ofApps))
		namespace := named("Namespace", "team")
		renders := []string{namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}}"}

		var units []*rules.FluxUnit
		for i, u := range set {
			record := ruletest.Delivery{Leg: legs.Flux, Render: renders[i], Live: namespace}.Record(t)
			member := rules.Member{Name: u.Label, Record: record, Start: record.Before, Lab: rules.NoLab{}}
			units = append(units, &rules.FluxUnit{Member: member, Unit: u})
		}

		found, _ := rules.CheckFlux(units, nil)
		return found
	}

	ruletest.Fires(t, rules.MissingDependency, check(""), "ks/apps needs the namespace team from ks/tenants")
	ruletest.Quiet(t, rules.MissingDependency, check("dependsOn: [{name: tenants}]"))
}

func TestVariables(t *testing.T) {
	by := kustomization(t, "apps", "").Key()
	check := func(command string) []finding.Finding {
		const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, " +
			"spec: {containers: [{name: a, env: [{name: MODE}], command: [sh, -c, %q]}]}}"
		return rules.Variables(by, ruletest.Objects(t, fmt.Sprintf(pod, command)), map[string]bool{"domain": true})
	}

	ruletest.Fires(t, rules.UnsetVariable, check("curl ${domian}"), "${domian}")
	ruletest.Fires(t, rules.UnsetVariable, check("port=${port}"), "${port}")
	ruletest.Quiet(t, rules.UnsetVariable, check("curl ${domain}:${port:=80} $path $${query}"))

	for _, script := range []string{"a=1; echo ${a}", "a=$(date); echo ${a}", "run ${MODE}", "echo ${1}", "echo ${a[0]}"} {
		ruletest.Weighs(t, ruletest.Fires(t, rules.EatenVariable, check(script)), finding.Blocked)
	}
	ruletest.Weighs(t, ruletest.Fires(t, rules.EatenVariable, check("run ${MODE:-fast}")), finding.Watch)
	ruletest.Quiet(t, rules.EatenVariable, check("a=1; echo $a $${a}; domain=${domain}"))
}

func TestPrunedByMove(t *testing.T) {
	check := func(ofOld, kind string) []finding.Finding {
		set := fluxSet(kustomization(t, "old", ofOld), kustomization(t, "new", ""))
		moved := object.Ref{APIVersion: "v1", Kind: kind, Name: "data"}
		return rules.Moves(set, []rules.Move{{Object: moved, From: set[0], To: set[1]}})
	}

	ruletest.Weighs(t, ruletest.Fires(t, rules.PrunedByMove, check("prune: true", "Namespace")), finding.Blocked)
	ruletest.Weighs(t, ruletest.Fires(t, rules.PrunedByMove, check("prune: true", "ConfigMap")), finding.Watch)
	ruletest.Quiet(t, rules.PrunedByMove, slices.Concat(
		check("prune: false", "Namespace"),
		check("prune: true, dependsOn: [{name: new}]", "Namespace"),
	))
}

func TestChartNotUpgraded(t *testing.T) {
	check := func(version string) []finding.Finding {
		before := rules.ChartVersion{Version: "1.0.0", Digest: "old"}
		after := rules.ChartVersion{Version: version, Digest: "new"}
		return rules.UnraisedVersion(fluxUnit(t, "HelmRelease", "web", ""), before, after)
	}

	ruletest.Fires(t, rules.ChartNotUpgraded, check("1.0.0"), "is still at 1.0.0")
	ruletest.Quiet(t, rules.ChartNotUpgraded, check("1.0.1"))
}

func TestHelmReleaseIsNotTakenAsHealthy(t *testing.T) {
	const release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}"

	ruletest.Fires(t, rules.NotRehearsed, ruletest.Delivery{Render: release}.Check(t), "HelmRelease shop/web")
	ruletest.Quiet(t, rules.NotRehearsed, ruletest.Delivery{Render: named("ConfigMap", "web")}.Check(t))
}
