package verify

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/receipt"
)

// checkChart checks that the results in a chart's receipt follow from its findings and its artifacts.
func (c *checker) checkChart(spec receipt.ChartSpec) {
	c.checkFailedChecks(spec.Checks, spec.Findings)
	c.checkResult("spec.result", spec.Result, spec.Findings)

	for _, name := range slices.Sorted(maps.Keys(spec.Legs)) {
		c.checkLeg("spec.legs."+string(name), spec, name, spec.Legs[name], "")
	}
	if containers := spec.Containers; containers != nil {
		for _, name := range slices.Sorted(maps.Keys(containers.Legs)) {
			c.checkLeg("spec.containers.legs."+string(name), spec, name, containers.Legs[name], containers.Cluster)
		}
	}

	for i, assumed := range spec.Assumptions {
		isItsFinding := func(f finding.Finding) bool { return rules.AssumptionRefuted.Made(f) && f.Hits(assumed.Object.Key()) }
		if assumed.Outcome == delivery.Refuted && !slices.ContainsFunc(spec.Findings, isItsFinding) {
			c.fail(fmt.Sprintf("spec.assumptions[%d]", i), "it is refuted, and there is no finding")
		}
	}

	for _, name := range slices.Sorted(maps.Keys(spec.SemanticComparison)) {
		pair := spec.SemanticComparison[name]
		field := "spec.semanticComparison." + name
		differs := len(pair.Missing)+len(pair.Extra)+len(pair.Differing) > 0

		switch {
		case differs == pair.Agree:
			c.fail(field+".agree", "it does not follow from the differences that are listed")
		case differs && len(spec.Findings) == 0:
			c.fail(field, "the legs differ, and there is no finding")
		}
	}
}

// checkLeg checks a leg's result on one cluster, which is named as its artifacts name it.
func (c *checker) checkLeg(
	field string,
	spec receipt.ChartSpec,
	name legs.Name,
	leg receipt.LegResult,
	on clusters.Name,
) {
	findings := finding.Of(spec.Findings, name)
	mustBeHealthy := onlyNotes(findings)

	c.checkResult(field+".result", leg.Result, findings)
	c.checkPhases(field, leg.Result, leg.Phases)

	for _, artifact := range spec.Artifacts {
		isOfInstall := artifact.Leg == name && artifact.Phase == delivery.Install && artifact.Cluster == on
		if !isOfInstall || c.artifacts[artifact.Path] == nil {
			continue
		}

		switch {
		case artifact.Kind == "argocd-status" || artifact.Kind == "flux-status":
			c.checkArgoStatus(field, artifact.Path, leg)
		case artifact.Kind == "objects" && mustBeHealthy:
			c.checkWorkloadsReady(field, artifact.Path)
		}
	}

	if mustBeHealthy {
		c.checkSyncedAndHealthy(field, leg.Sync, leg.Health)
	}
}

// checkWalk checks that the results in a walk's receipt follow from its findings.
func (c *checker) checkWalk(spec receipt.WalkSpec) {
	c.checkFailedChecks(spec.Checks, spec.Findings)
	c.checkResult("spec.result", spec.Result, spec.Findings)

	for i, app := range spec.Applications {
		field := fmt.Sprintf("spec.applications[%d]", i)
		findings := app.Own(spec.Findings)

		// A parent's result may be worse than its own findings, because its children count too.
		if worse(finding.Verdict(findings), app.Result) || worse(app.Result, spec.Result) {
			c.fail(field+".result", "%s is %s, which does not follow from the findings", app.Name, app.Result)
		}
		c.checkPhases(field, app.Result, app.Phases)

		started := app.Step > 0
		if started && onlyNotes(spec.Findings) {
			c.checkSyncedAndHealthy(field, app.Sync, app.Health)
		}
	}
}

// onlyNotes reports whether there is no finding other than notes, not even a waived one. Only then must all the
// evidence show a healthy delivery.
func onlyNotes(findings []finding.Finding) bool {
	isProblem := func(f finding.Finding) bool { return f.Severity != finding.Note }
	return !slices.ContainsFunc(findings, isProblem)
}

// worse reports whether the result a is worse than b.
func worse(a, b finding.Result) bool {
	order := []finding.Result{finding.Pass, finding.ResultWatch, finding.ResultBlocked}
	return slices.Index(order, a) > slices.Index(order, b)
}

// checkResult requires a result to be the one that the findings give.
func (c *checker) checkResult(field string, result finding.Result, findings []finding.Finding) {
	if want := finding.Verdict(findings); result != want {
		c.fail(field, "it is %s, but the findings make it %s", result, want)
	}
}

// checkFailedChecks requires a finding if any of the run's checks has failed.
func (c *checker) checkFailedChecks(checks []delivery.Check, findings []finding.Finding) {
	hasFailed := func(check delivery.Check) bool { return check.Outcome == delivery.CheckFailed }
	i := slices.IndexFunc(checks, hasFailed)
	if i >= 0 && onlyNotes(findings) {
		c.fail(fmt.Sprintf("spec.checks[%d]", i), "it has failed, and there is no finding")
	}
}

// checkPhases requires that no phase is worse than the result of its leg or Application.
func (c *checker) checkPhases(field string, result finding.Result, phases []receipt.PhaseResult) {
	for i, phase := range phases {
		if worse(phase.Result, result) {
			phaseField := fmt.Sprintf("%s.phases[%d].result", field, i)
			c.fail(phaseField, "it is %s, and the whole only %s", phase.Result, result)
		}
	}
}

// checkSyncedAndHealthy checks the Argo CD status of a leg or an Application that has no findings.
func (c *checker) checkSyncedAndHealthy(field, sync, health string) {
	if sync == "" {
		return // Argo CD took no part
	}

	healthy := health == "Healthy" || health == "Suspended"
	if sync != "Synced" || !healthy {
		c.fail(field, "it is %s and %s, and there is no finding", sync, health)
	}
}

// checkArgoStatus requires a leg's sync and health to be those in the artifact at path.
func (c *checker) checkArgoStatus(field, path string, leg receipt.LegResult) {
	var argo delivery.Reconciler
	err := yaml.Unmarshal(c.artifacts[path], &argo)
	if err != nil || argo.Sync != leg.Sync || argo.Health != leg.Health {
		c.fail(field, "it says %s and %s, but %s has %s and %s", leg.Sync, leg.Health, path, argo.Sync, argo.Health)
	}
}

// checkWorkloadsReady requires the workloads in the artifact at path to be ready, except Pods and those that are
// being deleted.
func (c *checker) checkWorkloadsReady(field, path string) {
	// The artifact matches its digest, so it is as rehearse wrote it, and parses.
	manifests, _ := manifest.Parse("", string(c.artifacts[path]))
	var objects []*object.Object
	for _, m := range manifests {
		objects = append(objects, m.Object)
	}

	cluster := snapshot.New(nil, objects)
	for _, workload := range cluster.Workloads() {
		key := object.KeyOf(workload)
		why := cluster.Unready(key)
		exempt := workload.GetDeletionTimestamp() != nil || workload.GetKind() == "Pod"
		if why != "" && !exempt {
			c.fail(field+".result", "there is no finding, but in %s %s is not ready: %s", path, key, why)
		}
	}
}
