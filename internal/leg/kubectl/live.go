package kubectl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Live is a cluster that the user has named, and to which a render is applied for good.
type Live struct {
	Config *rest.Config
	// Force is --force-conflicts.
	Force bool
	// Kinds returns what the cluster serves once the render's CRDs are established.
	Kinds func(context.Context) (snapshot.Kinds, error)
}

func (l Live) applier() *Applier {
	return &Applier{Force: l.Force, client: dynamic.NewForConfigOrDie(l.Config), manager: fieldManager, kinds: l.Kinds}
}

// Apply delivers a record's items as the apply leg does. It tells what was written even if it returns an error.
func (l Live) Apply(ctx context.Context, record *delivery.Record) (Written, error) {
	a := l.applier()
	namespace := object.Ref{APIVersion: "v1", Kind: "Namespace", Name: record.Namespace}

	err := a.EnsureNamespace(ctx, record)
	mayBeThere := apierrors.IsAlreadyExists(err) ||
		(apierrors.IsForbidden(err) && !record.Before.Lacks(namespace.Key()))
	if err != nil && !mayBeThere {
		return a.written, fmt.Errorf("creating the namespace %s: %w", record.Namespace, err)
	}

	if err == nil && !record.Before.Has(namespace.Key()) && !record.Brings(namespace.Key()) {
		a.written.Applied = []object.Ref{namespace}
	}

	err = a.ApplyAll(ctx, record, record.Items)
	return a.written, err
}

// DryRun records what the API server would refuse of a record's items, as far as it can tell without the others.
func (l Live) DryRun(ctx context.Context, record *delivery.Record) error {
	a := l.applier()
	a.dryRun = []string{metav1.DryRunAll}

	redefined := map[schema.GroupKind]bool{}
	for _, item := range record.Items {
		if item.Key().IsCRD() {
			redefined[manifest.DefinedKind(item.Object)] = true
		}
	}

	for _, item := range record.Items {
		if redefined[item.Key().GroupKind()] {
			continue
		}

		err := a.apply(ctx, record.Before.Kinds, item.Object)
		no, refused := refusal.Of(err)
		if err != nil && !refused {
			return fmt.Errorf("trying %s: %w", item.Ref(), err)
		}

		if refused && !dependsOnOthers(record, no) {
			record.Refuse(item.Ref(), no)
		}
	}
	return nil
}

// dependsOnOthers reports whether a refusal is for want of another object, which is either reported as a prerequisite
// or comes with the render.
func dependsOnOthers(record *delivery.Record, no refusal.Refusal) bool {
	comes := func(missing refusal.Named) bool {
		return slices.ContainsFunc(record.Items, func(item delivery.Item) bool {
			key := item.Key()
			resource := record.Before.Kinds[key.GroupKind()].Resource
			isOfKind := strings.EqualFold(missing.Kind, key.Kind) || missing.Kind == resource
			return isOfKind && key.Name == missing.Name && !record.Before.Has(key)
		})
	}
	return no.LacksPrerequisite() || slices.ContainsFunc(no.Missing(), comes)
}
