package leg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/validation"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// helmClient stands between Helm's actions and Helm's own Kubernetes client. Where Helm would stop at
// a refused object or wait for ever, it records that and lets Helm go on, so that one run shows every cause.
type helmClient struct {
	kube.Interface
	ctx    context.Context // Helm's interface takes none
	real   *kube.Client
	stage  *Stage
	record *delivery.Record
	// broken is the first error that was no refusal. Helm wraps some errors beyond recognition, and drops others.
	broken error
}

func newHelmClient(ctx context.Context, real *kube.Client, stage *Stage, record *delivery.Record) *helmClient {
	real.Factory = leanFactory{real.Factory}
	return &helmClient{Interface: real, ctx: ctx, real: real, stage: stage, record: record}
}

// leanFactory leaves out kubectl's client-side validator. For each object that validator parses an OpenAPI
// document, only to learn that the server validates fields itself. It would check only the items of a List.
type leanFactory struct{ kube.Factory }

func (leanFactory) Validator(string) (validation.Schema, error) { return validation.NullSchema{}, nil }

// note records a refusal and returns nil, or returns any other error.
func (c *helmClient) note(ref object.Ref, err error) error {
	if isRefusal(err) {
		c.record.Refuse(ref, err.Error())
		return nil
	}
	return c.fail(err)
}

func (c *helmClient) fail(err error) error {
	if c.broken == nil {
		c.broken = err
	}
	return err
}

func (c *helmClient) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}

	all, buildErr := c.real.Build(bytes.NewReader(text), validate)
	if buildErr == nil {
		return all, nil
	}

	manifests, err := manifest.Parse("", string(text))
	if err != nil {
		return nil, buildErr
	}

	all = nil
	for _, m := range manifest.Place(manifests, c.record.Namespace, c.record.Before.Kinds.Namespaced) {
		one, err := json.Marshal(m.Object.Object)
		if err != nil {
			return nil, err
		}
		built, err := c.real.Build(bytes.NewReader(one), validate)
		if err := c.note(m.Ref(), err); err != nil {
			return nil, err
		}
		all = append(all, built...)
	}

	return all, nil
}

func (c *helmClient) Create(resources kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	for _, info := range resources {
		ref := refOf(info)
		_, err := c.real.Create(kube.ResourceList{info}, options...)
		if _, rendered := c.record.Item(ref.Key()); !rendered && apierrors.IsAlreadyExists(err) {
			return nil, err // the release's namespace, or a CRD: Helm expects this
		}
		if err := c.note(ref, err); err != nil {
			return nil, err
		}
	}
	return &kube.Result{Created: resources}, nil
}

func (c *helmClient) Update(
	originals, targets kube.ResourceList,
	options ...kube.ClientUpdateOption,
) (*kube.Result, error) {
	earlier := map[object.Key]kube.ResourceList{}
	for _, info := range originals {
		earlier[refOf(info).Key()] = kube.ResourceList{info}
	}

	kept := map[object.Key]bool{}
	for _, info := range targets {
		ref := refOf(info)
		kept[ref.Key()] = true
		_, err := c.real.Update(earlier[ref.Key()], kube.ResourceList{info}, options...)
		if err := c.note(ref, err); err != nil {
			return &kube.Result{}, err
		}
	}

	if len(c.record.Refusals) > 0 {
		return &kube.Result{}, nil // after a refusal Helm deletes nothing
	}
	return c.real.Update(
		slices.DeleteFunc(slices.Clone(originals), func(info *resource.Info) bool { return kept[refOf(info).Key()] }),
		nil,
		options...)
}

// Delete goes on past what a borrowed cluster's gate refuses: someone else's object with the name of a hook.
func (c *helmClient) Delete(resources kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	result, failures := c.real.Delete(resources, policy)
	if len(resources) == 1 && len(failures) == 1 && strings.Contains(failures[0].Error(), delivery.NotOurs) {
		c.record.Refuse(refOf(resources[0]), failures[0].Error())
		return &kube.Result{}, nil
	}
	return result, failures
}

func (c *helmClient) GetWaiter(kube.WaitStrategy) (kube.Waiter, error) { return c, nil }

// Wait is --wait. Once the stage finds all ready, Helm's own status watcher has the last word.
func (c *helmClient) Wait(resources kube.ResourceList, _ time.Duration) error {
	if c.record.Items == nil {
		_, err := c.stage.kinds(c.ctx) // it is crds/, before anything is rendered
		return c.fail(err)
	}

	now, stalled, err := c.waitFor(resources, func(_ *snapshot.Snapshot, o *object.Object) bool {
		return !assumed(o) && snapshot.HelmWaitsFor(o) != ""
	})
	if err != nil || stalled {
		return err
	}

	waiter, err := c.real.GetWaiterWithOptions(kube.StatusWatcherStrategy, kube.WithWaitContext(c.ctx))
	if err != nil {
		return c.fail(err)
	}

	watched := resources.Filter(func(info *resource.Info) bool {
		o := now.Get(refOf(info).Key())
		return o != nil && !assumed(o) && !c.record.Refused(object.KeyOf(o)) && now.Unready(object.KeyOf(o)) == "" &&
			object.Has(o, "status")
	})
	if len(watched) == 0 {
		return nil
	}
	return waiter.Wait(watched, 6*patience)
}

func (c *helmClient) WaitWithJobs(kube.ResourceList, time.Duration) error {
	return errors.New("rehearse does not pass --wait-for-jobs")
}

// WatchUntilReady waits for a hook: Helm waits for a Job or a pod to end, and for nothing else.
func (c *helmClient) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	resources = resources.Filter(
		func(info *resource.Info) bool { return slices.Contains([]string{"Job", "Pod"}, refOf(info).Kind) },
	)
	if len(resources) == 0 {
		return nil
	}
	_, _, err := c.waitFor(resources, func(now *snapshot.Snapshot, o *object.Object) bool {
		return now.Unready(object.KeyOf(o)) != "" ||
			(o.GetKind() == "Pod" && object.String(o, "status", "phase") != "Succeeded")
	})
	return err
}

func (c *helmClient) WaitForDelete(resources kube.ResourceList, _ time.Duration) error {
	if !slices.ContainsFunc(resources, func(info *resource.Info) bool { return !apierrors.IsNotFound(info.Get()) }) {
		return nil
	}
	// After an uninstall, what stays is judged as left behind.
	_, _, err := c.waitFor(resources, func(_ *snapshot.Snapshot, o *object.Object) bool {
		return c.record.Phase != delivery.Uninstall && len(o.GetFinalizers()) > 0
	})
	return err
}

func (c *helmClient) waitFor(
	resources kube.ResourceList,
	waits func(*snapshot.Snapshot, *object.Object) bool,
) (now *snapshot.Snapshot, stalled bool, err error) {
	if now, err = c.stage.await(c.ctx, c.record); err != nil {
		return nil, false, c.fail(err)
	}

	var waiting []object.Key
	for _, info := range resources {
		if o := now.Get(refOf(info).Key()); o != nil && !now.Others[object.KeyOf(o)] && waits(now, o) {
			waiting = append(waiting, object.KeyOf(o))
		}
	}

	if len(waiting) > 0 {
		c.record.Stalls = append(c.record.Stalls, delivery.Stall{Waiting: waiting, Snapshot: now})
	}
	return now, len(waiting) > 0, nil
}

func assumed(o *object.Object) bool {
	return object.Has(o, "metadata", "annotations", assume.HealthyMark)
}

func refOf(info *resource.Info) object.Ref {
	kind := info.Mapping.GroupVersionKind
	ref := object.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: info.Name}
	if info.Namespaced() {
		ref.Namespace = info.Namespace
	}
	return ref
}
