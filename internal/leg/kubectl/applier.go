package kubectl

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Applier sends what `kubectl apply --server-side` sends.
type Applier struct {
	// Force is --force-conflicts.
	Force bool

	client  dynamic.Interface
	manager string
	dryRun  []string
	// kinds returns what the cluster serves once its CRDs are established.
	kinds   func(context.Context) (snapshot.Kinds, error)
	written Written
}

// Written is what a cluster has taken of a delivery.
type Written struct {
	Applied []object.Ref
	// Unsure was sent last, and not answered.
	Unsure *object.Ref
}

// NewApplier applies to a stage's cluster under the name of a field manager.
func NewApplier(s *stage.Stage, manager string) *Applier {
	return &Applier{client: dynamic.NewForConfigOrDie(s.Installer().RESTConfig()), manager: manager, kinds: s.Kinds}
}

// Order puts Namespaces first and CRDs second.
func Order(a, b *object.Object) int { return rankOf(object.KeyOf(a)) - rankOf(object.KeyOf(b)) }

func rankOf(key object.Key) int {
	switch {
	case key.IsNamespace():
		return 0
	case key.IsCRD():
		return 1
	}
	return 2
}

// ApplyAll applies Namespaces, then CRDs, and once those are served the rest, in their order.
func (a *Applier) ApplyAll(ctx context.Context, record *delivery.Record, items []delivery.Item) (err error) {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(x, y delivery.Item) int { return Order(x.Object, y.Object) })

	kinds := record.Before.Kinds
	for i, item := range items {
		if followsCRDs := i > 0 && items[i-1].Key().IsCRD() && !item.Key().IsCRD(); followsCRDs {
			if kinds, err = a.kinds(ctx); err != nil {
				return err
			}
		}

		err := a.apply(ctx, kinds, item.Object)
		if err == nil {
			a.written.Applied = append(a.written.Applied, item.Ref())
		}

		if err := record.Note(item.Ref(), err); err != nil {
			a.written.Unsure = new(item.Ref())
			return fmt.Errorf("applying %s: %w", item.Ref(), err)
		}
	}
	return nil
}

func (a *Applier) apply(ctx context.Context, kinds snapshot.Kinds, o *object.Object) error {
	if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
		return apierrors.NewBadRequest("an object needs apiVersion, kind and metadata.name")
	}

	kind := o.GroupVersionKind()
	if !slices.Contains(kinds[kind.GroupKind()].Versions, kind.Version) {
		return apierrors.NewBadRequest(
			fmt.Sprintf("no matches for kind %q in version %q", kind.Kind, o.GetAPIVersion()),
		)
	}

	body, err := json.Marshal(o)
	if err != nil {
		return err
	}

	options := metav1.PatchOptions{
		FieldManager:    a.manager,
		FieldValidation: metav1.FieldValidationStrict,
		Force:           &a.Force,
		DryRun:          a.dryRun,
	}
	_, err = cluster.ResourceFor(a.client, kinds, o).Patch(ctx, o.GetName(), types.ApplyPatchType, body, options)
	return err
}

// EnsureNamespace creates the release's namespace, as a pipeline does before it applies.
func (a *Applier) EnsureNamespace(ctx context.Context, record *delivery.Record) error {
	namespace := facts.Namespace(record.Namespace)
	if record.Before.Has(object.KeyOf(namespace)) {
		return nil
	}

	options := metav1.CreateOptions{FieldManager: "kubectl-create"}
	_, err := cluster.ResourceFor(a.client, record.Before.Kinds, namespace).Create(ctx, namespace, options)
	return err
}
