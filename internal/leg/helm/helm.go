// Package helm delivers as `helm install --create-namespace --wait` and its kin do, by Helm's own code.
package helm

import (
	"context"
	"strconv"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"

	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Installer is that of the helm leg.
type Installer struct{ stage *stage.Stage }

// New returns an installer that has delivered nothing yet.
func New(s *stage.Stage) *Installer { return &Installer{s} }

// Deliver installs, upgrades or rolls back.
func (i *Installer) Deliver(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	record.Conditions = ConditionsOf(record)

	return i.Run(ctx, record, input, asProgram(record, input), func(config *action.Configuration) error {
		if record.Phase == delivery.Rollback {
			return rollBack(config, input)
		}

		return Adopting(record, func(adopt bool) error { return installOrUpgrade(ctx, config, record, input, adopt) })
	})
}

// asProgram is the manner of the helm program.
func asProgram(record *delivery.Record, input *stage.Input) Manner {
	event := "upgrade"
	if record.Phase == delivery.Install || record.Phase == delivery.Rollback {
		event = string(record.Phase)
	}

	roleOf := func(m manifest.Manifest) delivery.Role {
		if m.FromCRDs() && record.Previous != nil {
			return delivery.Ignored
		}
		return RoleAt(event, m)
	}
	return Manner{Role: roleOf, WaitsAsHelm3: !input.ServerSide}
}

func installOrUpgrade(
	ctx context.Context, config *action.Configuration, record *delivery.Record, input *stage.Input, adopt bool,
) error {
	r := input.Release
	loaded, err := r.Chart.Helm()
	if err != nil {
		return err
	}

	if record.Previous != nil {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace = r.Namespace
		upgrade.ResetValues = true
		upgrade.WaitStrategy = kube.StatusWatcherStrategy
		upgrade.Timeout = Timeout
		upgrade.ServerSideApply = strconv.FormatBool(input.ServerSide)
		upgrade.SkipSchemaValidation = r.SkipSchemaValidation
		upgrade.TakeOwnership = adopt

		_, err = upgrade.RunWithContext(ctx, r.Name, loaded, chart.CopyValues(r.Values))
		return err
	}

	install := action.NewInstall(config)
	install.ReleaseName = r.Name
	install.Namespace = r.Namespace
	install.WaitStrategy = kube.StatusWatcherStrategy
	install.Timeout = Timeout
	install.ServerSideApply = input.ServerSide
	install.SkipSchemaValidation = r.SkipSchemaValidation
	install.TakeOwnership = adopt
	install.ForceConflicts = adopt && input.ServerSide
	// Helm would label a namespace that is someone else's.
	install.CreateNamespace = !record.Before.Others[object.Core("Namespace", "", r.Namespace)]

	_, err = install.RunWithContext(ctx, loaded, chart.CopyValues(r.Values))
	return err
}

func rollBack(config *action.Configuration, input *stage.Input) error {
	rollback := action.NewRollback(config)
	rollback.WaitStrategy = kube.StatusWatcherStrategy
	rollback.Timeout = Timeout
	rollback.ServerSideApply = "auto"
	return rollback.Run(input.Release.Name)
}

// Remove is `helm uninstall --wait`.
func (i *Installer) Remove(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	record.Conditions = record.Previous.Conditions
	record.Place(HooksAt(record.Previous, "pre-delete", "post-delete"), delivery.As(delivery.Hook))

	return i.Run(ctx, record, input, asProgram(record, input), func(config *action.Configuration) error {
		uninstall := action.NewUninstall(config)
		uninstall.WaitStrategy = kube.StatusWatcherStrategy
		uninstall.Timeout = Timeout
		uninstall.DeletionPropagation = "background"

		_, err := uninstall.Run(input.Release.Name)
		return err
	})
}

// HooksAt lists the hooks that a delivery has for some events.
func HooksAt(record *delivery.Record, events ...string) (hooks []manifest.Manifest) {
	for _, item := range record.Items {
		if item.RunsAt(events...) {
			hooks = append(hooks, item.Manifest)
		}
	}
	return hooks
}
