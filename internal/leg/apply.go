package leg

import (
	"context"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// Apply renders without the cluster, as a pipeline does, and applies server-side without forcing conflicts.
type Apply struct{ kubectl *kubectl }

const applyManager = "kubectl"

// NewApply returns the installer of the apply leg.
func NewApply(stage *Stage) *Apply { return &Apply{newKubectl(stage, applyManager)} }

// Deliver applies the render. Like kubectl, it prunes nothing.
func (a *Apply) Deliver(ctx context.Context, record *delivery.Record, input *Input) error {
	rendered, err := input.renderInto(ctx, record, func(m manifest.Manifest) delivery.Role {
		if len(m.HelmEvents()) > 0 {
			return delivery.HookAsObject
		}
		return delivery.Ordinary
	})

	if !rendered {
		return err
	}
	if err := a.kubectl.ensureNamespace(ctx, record); err != nil {
		return err
	}
	return a.kubectl.applyAll(
		ctx,
		record,
		slices.DeleteFunc(slices.Clone(record.Items), func(item delivery.Item) bool { return !item.Delivered() }),
	)
}

// Remove deletes every object of the last render, as `kubectl delete -f` does.
func (a *Apply) Remove(ctx context.Context, record *delivery.Record, _ *Input) error {
	record.Conditions = record.Previous.Conditions
	for _, item := range record.Previous.Items {
		if !item.Delivered() || !record.Before.Has(item.Key()) {
			continue
		}
		if err := remove(ctx, a.kubectl.client, record.Before.Kinds, item.Object); isRefusal(err) {
			record.Refuse(item.Ref(), err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}
