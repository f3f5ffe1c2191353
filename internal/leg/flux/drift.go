package flux

import (
	"context"
	"encoding/json"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxkustomize "github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Keep makes a record that of a phase in which Flux renders nothing and runs no hook.
func Keep(record *delivery.Record) {
	previous := record.Previous
	record.Conditions = previous.Conditions
	record.Unpatched = previous.Unpatched

	items := slices.Clone(previous.Items)
	for i, item := range items {
		if item.Role == delivery.Hook {
			items[i].Role = delivery.Idle
		}
	}
	record.SetItems(items)
}

// resync compares the cluster with the release's last render, and undoes what differs, as far as the HelmRelease asks.
func (a *releaseAction) resync(ctx context.Context) error {
	Keep(a.record)

	detection := a.GetDriftDetection()
	if !detection.MustDetectChanges() {
		return nil
	}

	cluster, err := a.identity().connect(a.stage)
	if err != nil {
		return err
	}

	d := drift{cluster: cluster, record: a.record, owner: a.identity().fieldManager, ignored: a.ignored()}
	exempt := jsondiff.ExclusionSelector{helmv2.DriftDetectionMetadataKey: helmv2.DriftDetectionDisabledValue}

	diffs, err := d.find(ctx, a.released(), exempt)
	if err != nil || detection.Mode != helmv2.DriftDetectionEnabled {
		return err
	}
	return d.correct(ctx, diffs)
}

func (a *releaseAction) ignored() (rules jsondiff.IgnoreRules) {
	for _, rule := range a.GetDriftDetection().Ignore {
		rules = append(rules, ignoreRule(rule.Paths, rule.Target))
	}
	return rules
}

// released are the release's objects, with the marks that Helm adds as it sends them.
func (a *releaseAction) released() (objects []*object.Object) {
	for _, key := range a.record.Keys(delivery.Ordinary) {
		if item, _ := a.record.Item(key); !item.FromCRDs() {
			objects = append(objects, item.Object.DeepCopy())
		}
	}

	labels := map[string]string{"app.kubernetes.io/managed-by": "Helm"}
	ssautils.SetCommonMetadata(objects, labels, map[string]string{
		"meta.helm.sh/release-name":      a.input.Release.Name,
		"meta.helm.sh/release-namespace": a.input.Release.Namespace,
	})
	return objects
}

func ignoreRule(paths []string, target *fluxkustomize.Selector) jsondiff.IgnoreRule {
	rule := jsondiff.IgnoreRule{Paths: paths}
	if target != nil {
		rule.Selector = object.Convert[jsondiff.Selector](target)
	}
	return rule
}

// drift is the comparison of one delivery with the cluster.
type drift struct {
	cluster client.Client
	record  *delivery.Record
	owner   string
	ignored jsondiff.IgnoreRules
}

// find asks the API server what an apply would change, and notes that in the record.
func (d drift) find(
	ctx context.Context, objects []*object.Object, exempt jsondiff.ExclusionSelector,
) (all jsondiff.DiffSet, _ error) {
	state := d.record.Reconciler

	for _, o := range objects {
		if d.record.Refused(object.KeyOf(o)) || d.record.Previous.Refused(object.KeyOf(o)) {
			continue
		}

		one := []*object.Object{o}
		err := normalize.UnstructuredList(one)

		var diffs jsondiff.DiffSet
		if err == nil {
			diffs, err = jsondiff.UnstructuredList(ctx, d.cluster, one, jsondiff.FieldOwner(d.owner), exempt, d.ignored)
		}
		if err := d.record.Note(object.RefOf(o), err); err != nil {
			return nil, err
		}
		all = append(all, diffs...)
	}

	for _, diff := range all {
		if diff.Type != jsondiff.DiffTypeUpdate {
			continue
		}

		live := diff.ClusterObject.(*object.Object)
		wanted := live.DeepCopy()
		if err := jsondiff.ApplyPatchToUnstructured(wanted, diff.Patch); err != nil {
			return nil, err
		}

		state.Sync = delivery.OutOfSync
		resource := delivery.Resource{Ref: object.RefOf(live), Sync: delivery.OutOfSync, Live: live, Wanted: wanted}
		state.Resources = append(state.Resources, resource)
	}
	return all, nil
}

func (d drift) correct(ctx context.Context, diffs jsondiff.DiffSet) error {
	owner := client.FieldOwner(d.owner)

	for _, diff := range diffs {
		o := diff.DesiredObject.(*object.Object).DeepCopy()
		ref := object.RefOf(o)

		var err error
		if diff.Type == jsondiff.DiffTypeCreate {
			err = d.cluster.Create(ctx, o, owner)
		}
		if diff.Type == jsondiff.DiffTypeUpdate {
			patch, _ := json.Marshal(diff.Patch) // it is made of JSON
			err = d.cluster.Patch(ctx, o, client.RawPatch(types.JSONPatchType, patch), owner)
		}

		if err := d.record.Note(ref, err); err != nil {
			return err
		}
	}
	return nil
}

// noteIgnored tells the rules of the fields in which the user has Flux overlook drift.
func noteIgnored(record *delivery.Record, ignored jsondiff.IgnoreRules) {
	compiled, _ := jsondiff.CompileIgnoreRules(ignored) // a comparison reports a selector that does not parse

	for selector, paths := range compiled {
		for _, item := range record.Items {
			if selector.MatchUnstructured(item.Object) {
				ignore := delivery.Ignore{Object: item.Key(), Fields: paths, ByManager: slices.Contains(paths, "")}
				record.Reconciler.Ignored = append(record.Reconciler.Ignored, ignore)
			}
		}
	}
}
