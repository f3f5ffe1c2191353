// Package kubectl delivers as `kubectl apply --server-side` does: in the apply leg, and to a live cluster.
package kubectl

import (
	"context"
	"slices"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

const fieldManager = "kubectl"

// Installer renders without the cluster, as a pipeline does, and applies server-side without forcing conflicts.
type Installer struct{ applier *Applier }

// New returns the installer of the apply leg.
func New(s *stage.Stage) *Installer { return &Installer{NewApplier(s, fieldManager)} }

// Deliver applies the render. Like kubectl, it prunes nothing.
func (i *Installer) Deliver(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	if rendered, err := input.RenderInto(ctx, record, roleOf); !rendered {
		return err
	}
	if err := i.applier.EnsureNamespace(ctx, record); err != nil {
		return err
	}

	isDropped := func(item delivery.Item) bool { return !item.Delivered() }
	return i.applier.ApplyAll(ctx, record, slices.DeleteFunc(slices.Clone(record.Items), isDropped))
}

func roleOf(m manifest.Manifest) delivery.Role {
	if len(m.HelmEvents()) > 0 {
		return delivery.HookAsObject
	}
	return delivery.Ordinary
}

// Remove deletes every object of the last render, as `kubectl delete -f` does.
func (i *Installer) Remove(ctx context.Context, record *delivery.Record, _ *stage.Input) error {
	record.Conditions = record.Previous.Conditions

	for _, item := range record.Previous.Items {
		if !item.Delivered() || !record.Before.Has(item.Key()) {
			continue
		}

		err := cluster.Delete(ctx, i.applier.client, record.Before.Kinds, item.Object)
		if err := record.Note(item.Ref(), err); err != nil {
			return err
		}
	}
	return nil
}
