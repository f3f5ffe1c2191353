package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/receipt"
)

// This file says why Flux's Kustomizations and HelmReleases are not ready.

// inCluster is the destination of their rows.
const inCluster = "in-cluster"

// checkFlux diagnoses the picked units, and those for which they wait.
func (in *inspection) checkFlux(ctx context.Context) error {
	f := &in.flux
	if len(f.picked) == 0 {
		return nil
	}

	units := slices.Clone(f.picked)
	for _, u := range f.picked {
		units = append(units, f.holding(u)...)
	}
	units = slices.DeleteFunc(slices.Clone(f.set), func(u *toolkit.Unit) bool { return !slices.Contains(units, u) })

	now, err := in.snapshot(ctx, in.argoCluster, in.Name, fluxScope(units))
	if err != nil {
		return err
	}
	run.Learn(in.secrets, &delivery.Record{After: now})

	isUnread := func(key object.Key) bool { return !f.isWhole[key.GroupKind()] }
	waits := rules.Dependencies(f.set, isUnread)

	var found []finding.Finding
	for _, u := range units {
		found = append(found, in.causesOf(u, now)...)
		if !u.IsReady() {
			found = append(found, finding.ForApplication(waits, u.Label)...)
		}
	}

	for _, u := range units {
		isExplained := finding.Verdict(finding.ForApplication(found, u.Label)) != finding.Pass
		waitsForOther := len(f.holding(u)) > 0 && !slices.Contains(f.holding(u), u)
		found = append(found, rules.NotReady(u, isExplained || waitsForOther)...)
	}

	for _, each := range found {
		each.Destination = inCluster
		each.Legs = []legs.Name{legs.Flux}
		in.findings = append(in.findings, each)
	}
	return nil
}

// holding lists the units that are not ready, and for which one that is not ready waits, directly or not.
func (f *fluxState) holding(u *toolkit.Unit) (held []*toolkit.Unit) {
	for queue := []*toolkit.Unit{u}; len(queue) > 0 && !u.IsReady(); queue = queue[1:] {
		waiting := queue[0]
		events := f.set.Awaits(toolkit.Event{Unit: waiting})
		events = slices.Concat(events, f.set.Awaits(toolkit.Event{Unit: waiting, Ready: true}))

		for _, e := range events {
			if e.Ready && !e.Unit.IsReady() && !slices.Contains(held, e.Unit) {
				held = append(held, e.Unit)
				queue = append(queue, e.Unit)
			}
		}
	}
	return held
}

// causesOf finds what is wrong with a unit's source and with its objects.
func (in *inspection) causesOf(u *toolkit.Unit, now *snapshot.Snapshot) (found []finding.Finding) {
	in.secrets.LearnValues(object.Map(u.Object, "spec", "values"))
	if u.IsSuspended() {
		in.gaps = append(in.gaps, u.Label+" is suspended, so Flux's word on it may be old")
	}
	if isRemote(u) {
		in.gaps = append(in.gaps, "only Flux's word is known of "+u.Label+", which delivers to another cluster")
	}

	found = slices.Concat(in.flux.sourceFaults(u), rules.Check(fluxRecord(u, now), rules.NoLab{}))

	for _, key := range inventoryOf(u) {
		// A Job may have a time to live.
		if u.IsReady() && now.Lacks(key) && !key.Is("batch", "Job") {
			found = append(found, rules.OutOfSync.Complete(finding.Finding{
				Cause:   u.Label + " lacks",
				Object:  &object.Ref{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name},
				Message: fmt.Sprintf("%s is not on the cluster, although Flux calls %s ready.", key, u.Label),
				Fix: "Run `flux reconcile`. A HelmRelease puts it back only with driftDetection, or with --force, " +
					"and applies nothing but CRDs from a chart's crds/.",
			}))
		}
	}

	for i := range found {
		found[i].Applications = []string{u.Label}
	}
	return found
}

func (f *fluxState) sourceFaults(u *toolkit.Unit) []finding.Finding {
	ref, names := toolkit.SourceOf(u.Object)

	switch source := f.sources[ref.Key]; {
	case source != nil:
		return rules.SourceFails(u, source)
	case !names || !f.isWhole[ref.Key.GroupKind()]:
		return nil
	}

	lacks := rules.LacksSource(u.Key(), ref, slices.Collect(maps.Keys(f.sources)))
	lacks.Object = new(u.Ref())
	return []finding.Finding{rules.MissingSource.Complete(lacks)}
}

// fluxRecord is the record that a rehearsal would have made of a unit as it stands.
func fluxRecord(u *toolkit.Unit, now *snapshot.Snapshot) *delivery.Record {
	keys := inventoryOf(u)

	// A release that has failed, or an older Flux, has no inventory.
	for _, w := range now.Workloads() {
		owners := toolkit.OwnersOf(w)
		if len(owners) > 0 && owners[0] == u.Key() && !slices.Contains(keys, object.KeyOf(w)) {
			keys = append(keys, object.KeyOf(w))
		}
	}

	var items []delivery.Item
	for _, key := range keys {
		if o := now.Get(key); o != nil {
			items = append(items, delivery.Item{Manifest: manifest.Manifest{Object: o}})
		}
	}

	record := delivery.Observe(legs.Flux, targetOf(u), facts.Facts{}, now)
	record.SetItems(items)
	return record
}

func (f *fluxState) row(u *toolkit.Unit, findings []finding.Finding) receipt.Application {
	row := fluxwalk.Describe(u, inCluster)
	row.Sync, row.Health = stateOf(u)
	row.ObjectCount = len(object.List(u.Object, "status", "inventory", "entries"))
	row.Sources = append(row.Sources, f.sourceOf(u))
	if !slices.Contains(f.picked, u.Parent) {
		row.Parent = ""
	}

	own := finding.ForApplication(findings, u.Label)
	for _, other := range f.holding(u) {
		own = append(own, fluxwalk.OfAwaited(findings, other.Label)...)
	}

	row.Judge(own)
	return row
}

// stateOf puts a Ready condition into the words of a row.
func stateOf(u *toolkit.Unit) (sync, health string) {
	ready := object.ConditionOf(u.Object, "Ready")

	switch {
	case u.IsReady() && u.IsSuspended():
		return delivery.Synced, delivery.Suspended
	case u.IsReady():
		return delivery.Synced, delivery.Healthy
	case ready.Status != "False":
		return delivery.Unknown, delivery.Progressing
	case ready.Reason == "HealthCheckFailed":
		return delivery.Synced, delivery.Progressing
	case ready.Reason == "DependencyNotReady":
		return delivery.OutOfSync, delivery.Progressing
	}
	return delivery.OutOfSync, delivery.Degraded
}

func (f *fluxState) sourceOf(u *toolkit.Unit) receipt.ApplicationSource {
	field := func(names ...string) string { return object.String(u.Object, names...) }

	url := field("spec", "chart", "spec", "url")
	if ref, _ := toolkit.SourceOf(u.Object); f.sources[ref.Key] != nil {
		url = object.String(f.sources[ref.Key], "spec", "url")
	}

	return receipt.ApplicationSource{
		RepoURL:  fetch.Shown(url),
		Chart:    field("spec", "chart", "spec", "chart"),
		Path:     field("spec", "path"),
		Revision: cmp.Or(field("status", "lastAppliedRevision"), field("status", "lastAttemptedRevision")),
	}
}
