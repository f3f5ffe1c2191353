package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/validation"

	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// client stands between Helm's actions and Helm's own Kubernetes client. Where Helm would stop at a refused object or
// wait for ever, it records that and lets Helm go on, so that one run shows every cause.
type client struct {
	kube.Interface
	ctx    context.Context // Helm's interface takes none
	real   *kube.Client
	stage  *stage.Stage
	record *delivery.Record
	// waitsAsHelm3 is --wait=legacy.
	waitsAsHelm3 bool
	// broken is the first error that was no refusal. Helm wraps some errors beyond recognition, and drops others.
	broken error
}

func newClient(ctx context.Context, real *kube.Client, s *stage.Stage, record *delivery.Record) *client {
	real.Factory = leanFactory{real.Factory}
	return &client{Interface: real, ctx: ctx, real: real, stage: s, record: record}
}

// leanFactory leaves out kubectl's client-side validator. For each object that validator parses an OpenAPI document,
// only to learn that the server validates fields itself. It would check only the items of a List.
type leanFactory struct{ kube.Factory }

func (leanFactory) Validator(string) (validation.Schema, error) { return validation.NullSchema{}, nil }

// note records a refusal and returns nil, or returns any other error.
func (c *client) note(ref object.Ref, err error) error { return c.fail(c.record.Note(ref, err)) }

func (c *client) fail(err error) error {
	if c.broken == nil {
		c.broken = err
	}
	return err
}

// Build takes the objects one by one if it cannot take them all, to learn which are at fault.
func (c *client) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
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

	var sound kube.ResourceList
	for _, m := range manifest.Place(manifests, c.record.Namespace, c.record.Before.Kinds.Namespaced) {
		one, err := json.Marshal(m.Object.Object)
		if err != nil {
			return nil, err
		}

		built, err := c.real.Build(bytes.NewReader(one), validate)
		if err := c.note(m.Ref(), err); err != nil {
			return nil, err
		}
		sound = append(sound, built...)
	}
	return sound, nil
}

func (c *client) Create(resources kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	for _, info := range resources {
		ref := refOf(info)

		_, err := c.real.Create(kube.ResourceList{info}, options...)
		if apierrors.IsAlreadyExists(err) && !c.record.Brings(ref.Key()) {
			return nil, err // the release's namespace, or a CRD: Helm expects this
		}
		if err := c.note(ref, err); err != nil {
			return nil, err
		}
	}
	return &kube.Result{Created: resources}, nil
}

func (c *client) Update(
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

	dropped := originals.Filter(func(info *resource.Info) bool { return !kept[refOf(info).Key()] })
	return c.real.Update(dropped, nil, options...)
}

// Delete goes on past what the proxy of a real cluster refuses: someone else's object with the name of a hook.
func (c *client) Delete(resources kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	result, failures := c.real.Delete(resources, policy)
	if len(resources) != 1 || len(failures) != 1 {
		return result, failures
	}

	no, _ := refusal.Of(failures[0])
	if no.Reason != refusal.NotOurs {
		return result, failures
	}

	c.record.Refuse(refOf(resources[0]), no)
	return &kube.Result{}, nil
}

func refOf(info *resource.Info) object.Ref {
	kind := info.Mapping.GroupVersionKind

	ref := object.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: info.Name}
	if info.Namespaced() {
		ref.Namespace = info.Namespace
	}
	return ref
}
