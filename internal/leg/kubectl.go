package leg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster/observe"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// kubectl sends what `kubectl apply --server-side` sends.
type kubectl struct {
	// kinds returns what the cluster serves once its CRDs are established.
	kinds   func(context.Context) (snapshot.Kinds, error)
	client  dynamic.Interface
	manager string
	force   bool
	dryRun  []string
	written Written
}

func newKubectl(stage *Stage, manager string) *kubectl {
	return &kubectl{kinds: stage.kinds, client: dynamic.NewForConfigOrDie(stage.Access.RESTConfig()), manager: manager}
}

// applyRank puts Namespaces first and CRDs second.
func applyRank(o *object.Object) int {
	switch key := object.KeyOf(o); {
	case key.IsNamespace():
		return 0
	case key.IsCRD():
		return 1
	}
	return 2
}

// applyAll applies Namespaces, then CRDs, and once those are served the rest, in their order.
func (k *kubectl) applyAll(ctx context.Context, record *delivery.Record, items []delivery.Item) (err error) {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b delivery.Item) int { return applyRank(a.Object) - applyRank(b.Object) })
	kinds := record.Before.Kinds
	for i, item := range items {
		if i > 0 && items[i-1].Key().IsCRD() && !item.Key().IsCRD() {
			if kinds, err = k.kinds(ctx); err != nil {
				return err
			}
		}

		switch err := k.apply(ctx, kinds, item.Object); {
		case err == nil:
			k.written.Applied = append(k.written.Applied, item.Ref())
		case isRefusal(err):
			record.Refuse(item.Ref(), err.Error())
		default:
			k.written.Unsure = new(item.Ref())
			return fmt.Errorf("applying %s: %w", item.Ref(), err)
		}
	}
	return nil
}

func (k *kubectl) apply(ctx context.Context, kinds snapshot.Kinds, o *object.Object) error {
	kind := o.GroupVersionKind()
	if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
		return apierrors.NewBadRequest("an object needs apiVersion, kind and metadata.name")
	}
	if !slices.Contains(kinds[kind.GroupKind()].Versions, kind.Version) {
		return apierrors.NewBadRequest(
			fmt.Sprintf("no matches for kind %q in version %q", kind.Kind, o.GetAPIVersion()),
		)
	}

	body, err := json.Marshal(o)
	if err != nil {
		return err
	}

	_, err = resourceFor(k.client, kinds, o).Patch(ctx, o.GetName(), types.ApplyPatchType, body,
		metav1.PatchOptions{
			FieldManager:    k.manager,
			FieldValidation: metav1.FieldValidationStrict,
			Force:           &k.force,
			DryRun:          k.dryRun,
		})
	return err
}

// ensureNamespace creates the release's namespace, as a pipeline does before it applies.
func (k *kubectl) ensureNamespace(ctx context.Context, record *delivery.Record) error {
	namespace := facts.Namespace(record.Namespace)
	if record.Before.Has(object.KeyOf(namespace)) {
		return nil
	}
	_, err := resourceFor(
		k.client,
		record.Before.Kinds,
		namespace,
	).Create(ctx, namespace, metav1.CreateOptions{FieldManager: "kubectl-create"})
	return err
}

// isRefusal tells a no to an object from a cluster that is gone or broken, which must never become a finding.
func isRefusal(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	_, broken := errors.AsType[net.Error](err)
	return !broken && !observe.IsOutageError(err) && !isOutage(err.Error())
}

// isOutage is isRefusal's counterpart for an error that another program has turned into text.
func isOutage(message string) bool {
	if strings.Contains(message, "failed calling webhook") || strings.Contains(message, "request is too large") {
		return false
	}
	return slices.ContainsFunc([]string{
		"etcdserver:",
		"no space left on device",
		"connection refused",
		"connection reset",
		"unexpected EOF",
		"client connection lost",
		"context deadline exceeded",
		"context canceled",
		"signal: killed",
		"too many open files",
		"Timeout: request did not complete",
		"unable to resolve parseableType",
		delivery.Unavailable,
	}, func(symptom string) bool { return strings.Contains(message, symptom) })
}
