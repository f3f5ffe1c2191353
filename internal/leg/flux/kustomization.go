package flux

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/ssa"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

const kustomizeController = "kustomize-controller"

// These marks on an object change how it is applied and pruned.
const (
	reconcileMark = toolkit.KustomizeGroup + "/reconcile"
	applyMark     = toolkit.KustomizeGroup + "/ssa"
	forceMark     = toolkit.KustomizeGroup + "/force"
	pruneMark     = toolkit.KustomizeGroup + "/prune"
)

var (
	leftAlone = map[string]string{reconcileMark: kustomizev1.DisabledValue, applyMark: kustomizev1.IgnoreValue}
	// neverPruned has the marks of leftAlone too.
	neverPruned = map[string]string{
		pruneMark:     kustomizev1.DisabledValue,
		reconcileMark: kustomizev1.DisabledValue,
		applyMark:     kustomizev1.IgnoreValue,
	}
)

// IsNeverPruned reports whether an object is marked to outlive its Kustomization.
func IsNeverPruned(o *object.Object) bool { return ssautils.AnyInMetadata(o, neverPruned) }

// Kustomization is one attempt to apply a Kustomization's objects.
type Kustomization struct {
	*kustomizev1.Kustomization
	record  *delivery.Record
	stage   *stage.Stage
	manager *ssa.ResourceManager
}

// NewKustomization starts an attempt. The record must have the cluster as it is now.
func NewKustomization(s *stage.Stage, k *kustomizev1.Kustomization, record *delivery.Record) (*Kustomization, error) {
	id := identity{fieldManager: kustomizeController, namespace: k.Namespace, account: k.Spec.ServiceAccountName}

	cluster, err := id.connect(s)
	if err != nil {
		return nil, err
	}

	options := polling.Options{
		ClusterReaderFactory: engine.ClusterReaderFactoryFunc(clusterreader.NewDirectClusterReader),
	}
	poller := polling.NewStatusPoller(cluster, cluster.RESTMapper(), options)
	owner := ssa.Owner{Field: kustomizeController, Group: toolkit.KustomizeGroup}
	manager := ssa.NewResourceManager(cluster, poller, owner)
	manager.SetConcurrency(4)

	record.Reconciler = &delivery.Reconciler{Sync: delivery.Synced, Health: delivery.Healthy, SelfHeal: true}
	record.DroppedFields = map[object.Key][]object.Path{}
	return &Kustomization{Kustomization: k, record: record, stage: s, manager: manager}, nil
}

// Take records the render. Flux gives no object a namespace. So one that needs it is refused, unless anyNamespace is
// set.
func (k *Kustomization) Take(manifests []manifest.Manifest, anyNamespace bool) {
	k.record.Place(manifests, func(m manifest.Manifest) delivery.Role {
		if ssautils.AnyInMetadata(m.Object, leftAlone) {
			return delivery.Ignored
		}
		return delivery.Ordinary
	})

	// Of a kind that nothing has defined, it cannot be told whether it has namespaces.
	unplaced := manifest.Place(manifests, "", k.record.Before.Kinds.Namespaced)
	defined := definedKinds(manifests)

	for i, item := range k.record.Items {
		_, isServed := k.record.Before.Kinds[item.Key().GroupKind()]
		isKnown := isServed || slices.Contains(defined, item.Key().GroupKind().String())

		if isKnown && item.Delivered() && item.Key() != unplaced[i].Key() && !anyNamespace {
			k.record.Refuse(item.Ref(), refusal.Refusal{Reason: refusal.NoNamespace})
		}
	}

	noteIgnored(k.record, k.ignored())
}

func definedKinds(manifests []manifest.Manifest) (kinds []string) {
	for _, m := range manifests {
		if m.Key().IsCRD() {
			kinds = append(kinds, manifest.DefinedKind(m.Object).String())
		}
	}
	return kinds
}

func (k *Kustomization) ignored() (rules jsondiff.IgnoreRules) {
	for _, rule := range k.Spec.Ignore {
		rules = append(rules, ignoreRule(rule.Paths, rule.Target))
	}
	return rules
}

// outgoing are the objects as they are sent, but for those that are refused already.
func (k *Kustomization) outgoing() (objects []*object.Object) {
	for _, item := range k.record.Items {
		if item.Delivered() && !k.record.Refused(item.Key()) {
			objects = append(objects, item.Object.DeepCopy())
		}
	}

	k.manager.SetOwnerLabels(objects, k.Name, k.Namespace)
	for _, o := range objects {
		k.normalize(o)
	}
	if common := k.Spec.CommonMetadata; common != nil {
		ssautils.SetCommonMetadata(objects, common.Labels, common.Annotations)
	}
	return objects
}

// normalize passes an object of a built-in kind through its Go type, and notes the fields that this drops.
func (k *Kustomization) normalize(o *object.Object) {
	written := o.DeepCopy()
	if normalize.UnstructuredList([]*object.Object{o}) != nil {
		return // the API server says what is wrong with it
	}

	// A Go type also leaves out an empty field that it has.
	unknown := unknownFields(written)
	object.Walk(written.Object, func(path object.Path, value any) bool {
		isKept := len(path) == 0 || path.Get(o.Object) != nil
		if !isKept && value != nil && slices.Contains(unknown, path.Last()) {
			key := object.KeyOf(o)
			k.record.DroppedFields[key] = append(k.record.DroppedFields[key], path)
		}
		return isKept && len(unknown) > 0
	})
}

// unknownFields names the last step of each field that an object's Go type lacks.
func unknownFields(o *object.Object) (names []string) {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil
	}

	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, typed, true); err != nil {
		for _, field := range refusal.FromText(err.Error()).Fields {
			names = append(names, field[strings.LastIndex(field, ".")+1:])
		}
	}
	return names
}

func (k *Kustomization) options() ssa.ApplyOptions {
	return ssa.ApplyOptions{
		Force:                k.Spec.Force,
		ForceSelector:        map[string]string{forceMark: kustomizev1.EnabledValue},
		IfNotPresentSelector: map[string]string{applyMark: kustomizev1.IfNotPresentValue},
		ExclusionSelector:    leftAlone,
		DriftIgnoreRules:     k.ignored(),

		// It waits only for CRDs, namespaces and classes, which the control plane serves at once or never.
		WaitInterval: 20 * time.Millisecond,
		WaitTimeout:  20 * time.Second,
	}
}

// Apply is Flux's own way: definitions first, and of each stage nothing unless all of it passes a dry run. It stops at
// the first refusal.
func (k *Kustomization) Apply(ctx context.Context) error {
	if len(k.record.Refusals) > 0 {
		return nil
	}

	_, err := k.manager.ApplyAllStaged(ctx, k.outgoing(), k.options())
	if dryRun, is := errors.AsType[*ssaerrors.DryRunErr](err); is {
		return k.record.Note(k.refOf(dryRun.InvolvedObject()), dryRun.Unwrap())
	}
	return k.record.Note(object.Ref{Kind: kustomizev1.KustomizationKind, Namespace: k.Namespace, Name: k.Name}, err)
}

// refOf names an object as the render does. A failed request may have emptied its copy.
func (k *Kustomization) refOf(o *object.Object) object.Ref {
	if item, isRendered := k.record.Item(object.KeyOf(o)); isRendered {
		return item.Ref()
	}
	return object.RefOf(o)
}

// ApplyEach goes on where Flux would stop, so that one run shows every cause.
func (k *Kustomization) ApplyEach(ctx context.Context) error {
	objects := k.outgoing()
	slices.SortStableFunc(objects, func(a, b *object.Object) int { return stageOf(a) - stageOf(b) })

	for i, o := range objects {
		if i > 0 && stageOf(objects[i-1]) != stageOf(o) {
			if _, err := k.stage.Kinds(ctx); err != nil {
				return err
			}
		}

		_, err := k.manager.ApplyAll(ctx, []*object.Object{o}, k.options())
		if dryRun, is := errors.AsType[*ssaerrors.DryRunErr](err); is {
			err = dryRun.Unwrap()
		}
		if err := k.record.Note(object.RefOf(o), err); err != nil {
			return err
		}
	}
	return nil
}

// stageOf is when Flux applies an object.
func stageOf(o *object.Object) int {
	switch {
	case ssautils.IsClusterDefinition(o):
		return 0
	case ssautils.IsClassDefinition(o):
		return 1
	case o.GetKind() == "MutatingWebhookConfiguration" || o.GetKind() == "ValidatingWebhookConfiguration":
		return 3
	}
	return 2
}

// Resync notes what has drifted, and applies again.
func (k *Kustomization) Resync(ctx context.Context) error {
	Keep(k.record)
	noteIgnored(k.record, k.ignored())

	exempt := jsondiff.ExclusionSelector{applyMark: kustomizev1.IfNotPresentValue}
	d := drift{cluster: k.manager.Client(), record: k.record, owner: kustomizeController, ignored: k.ignored()}

	diffs, err := d.find(ctx, k.outgoing(), exempt)
	if err != nil || !diffs.HasChanges() {
		return err
	}
	return k.Apply(ctx)
}

// Prune deletes those of some objects that still have the Kustomization's labels, and no mark against it.
func (k *Kustomization) Prune(ctx context.Context, stale []*object.Object) error {
	options := ssa.DefaultDeleteOptions()
	options.Inclusions = k.manager.GetOwnerLabels(k.Name, k.Namespace)
	options.Exclusions = neverPruned

	for _, o := range stale {
		if !k.record.Before.Has(object.KeyOf(o)) {
			continue
		}

		_, err := k.manager.Delete(ctx, o, options)
		if err := k.record.Note(object.RefOf(o), err); err != nil {
			return err
		}
	}
	return nil
}
