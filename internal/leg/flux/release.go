package flux

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"

	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/leg/helm"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Installer is that of the flux leg: it delivers a HelmRelease. Helm runs its tests.
type Installer struct {
	*helm.Installer
	stage *stage.Stage
}

// New returns an installer that has delivered nothing yet.
func New(s *stage.Stage) *Installer { return &Installer{helm.New(s), s} }

// releaseAction is one phase of one HelmRelease.
type releaseAction struct {
	*Installer
	*helmv2.HelmRelease
	record *delivery.Record
	input  *stage.Input

	// crds are those of crds/ that it has applied.
	crds map[object.Key]bool
	// unpatched is what the user's post-renderers got.
	unpatched []manifest.Manifest
}

func (i *Installer) begin(record *delivery.Record, input *stage.Input) *releaseAction {
	options := input.HelmRelease.DeepCopy()
	if input.HelmRelease.IsAlone {
		options.Name = input.Release.Name
		options.Namespace = input.Release.Namespace
	}

	drift := options.GetDriftDetection()
	record.Reconciler = &delivery.Reconciler{
		Sync:     delivery.Synced,
		SelfHeal: drift.Mode == helmv2.DriftDetectionEnabled,
	}
	return &releaseAction{Installer: i, HelmRelease: options, record: record, input: input, crds: map[object.Key]bool{}}
}

// Deliver installs or upgrades. Flux has no rollback but a revert, which is an upgrade. A resync renders nothing, and
// only looks for drift.
func (i *Installer) Deliver(ctx context.Context, record *delivery.Record, input *stage.Input) (err error) {
	a := i.begin(record, input)

	if record.Phase == delivery.Resync {
		err = a.resync(ctx)
	} else {
		err = a.release(ctx)
	}

	noteIgnored(record, a.ignored())
	Conclude(record, len(record.Stalls) == 0)
	return err
}

func (a *releaseAction) identity() identity {
	return identity{fieldManager: "helm-controller", namespace: a.Namespace, account: a.Spec.ServiceAccountName}
}

func (a *releaseAction) run(ctx context.Context, command func(*action.Configuration) error) error {
	manner := helm.Manner{
		Role:             a.roleOf,
		WaitsAsHelm3:     a.GetWaitStrategy() == helmv2.WaitStrategyLegacy,
		Identify:         a.identity().give,
		StorageNamespace: a.GetStorageNamespace(),
	}
	return a.Run(ctx, a.record, a.input, manner, command)
}

// isUpgrade reports whether Helm has a record of the release.
func (a *releaseAction) isUpgrade() bool { return a.record.Conditions.IsUpgrade }

func (a *releaseAction) release(ctx context.Context) error {
	record := a.record
	record.Conditions = helm.ConditionsOf(record)
	if record.Previous != nil && !wasStored(record.Previous) {
		record.Conditions.Revision = 1
		record.Conditions.IsUpgrade = false
	}

	if err := a.applyCRDs(ctx); err != nil {
		return err
	}

	err := a.run(ctx, func(config *action.Configuration) error {
		return helm.Adopting(record, func(adopt bool) error {
			if a.isUpgrade() {
				return a.upgrade(ctx, config, adopt)
			}
			return a.install(ctx, config, adopt)
		})
	})

	if a.unpatched != nil {
		record.Unpatched = map[object.Key]*object.Object{}
		for _, m := range manifest.Place(a.unpatched, record.Namespace, record.Before.Kinds.Namespaced) {
			record.Unpatched[m.Key()] = m.Object
		}
	}
	return err
}

// wasStored reports whether a delivery, or one before it, has left a record of the release with Helm.
func wasStored(record *delivery.Record) bool {
	if record == nil {
		return false
	}

	isOfRecord := func(no delivery.Refusal) bool { return no.Object.Kind == "Release" || !record.Brings(no.Object.Key()) }
	isStored := record.RenderError == "" && !slices.ContainsFunc(record.Refusals, isOfRecord)
	return isStored || wasStored(record.Previous)
}

func (a *releaseAction) roleOf(m manifest.Manifest) delivery.Role {
	event := "install"
	disablesHooks := a.GetInstall().DisableHooks
	if a.isUpgrade() {
		event = "upgrade"
		disablesHooks = a.GetUpgrade().DisableHooks
	}

	switch {
	case m.FromCRDs():
		return a.roleInCRDs(m)
	case disablesHooks && len(m.HelmEvents()) > 0:
		return delivery.Idle
	}
	return helm.RoleAt(event, m)
}

func waitStrategy(disabled bool) kube.WaitStrategy {
	if disabled {
		return kube.HookOnlyStrategy
	}
	return kube.StatusWatcherStrategy
}

func (a *releaseAction) install(ctx context.Context, config *action.Configuration, adopt bool) error {
	r := a.input.Release
	loaded, err := r.Chart.Helm()
	if err != nil {
		return err
	}

	asked := a.GetInstall()
	install := action.NewInstall(config)
	install.ReleaseName = r.Name
	install.Namespace = r.Namespace
	install.Timeout = helm.Timeout
	install.SkipCRDs = true

	install.ServerSideApply = asked.ServerSideApply == nil || *asked.ServerSideApply
	install.ForceConflicts = install.ServerSideApply
	install.TakeOwnership = adopt || !asked.DisableTakeOwnership
	install.WaitStrategy = waitStrategy(asked.DisableWait)
	install.WaitForJobs = !asked.DisableWaitForJobs
	install.DisableHooks = asked.DisableHooks
	install.SkipSchemaValidation = asked.DisableSchemaValidation || r.SkipSchemaValidation
	install.PostRenderer, install.PostRenderStrategy = a.postRendering()

	install.CreateNamespace = asked.CreateNamespace && a.Spec.TargetNamespace != ""
	if a.input.HelmRelease.IsAlone {
		// A HelmRelease's own namespace exists.
		install.CreateNamespace = !a.record.Before.Others[object.Core("Namespace", "", r.Namespace)]
	}

	_, err = install.RunWithContext(ctx, loaded, chart.CopyValues(r.Values))
	return err
}

func (a *releaseAction) upgrade(ctx context.Context, config *action.Configuration, adopt bool) error {
	r := a.input.Release
	loaded, err := r.Chart.Helm()
	if err != nil {
		return err
	}

	last, err := config.Releases.Last(r.Name)
	if err != nil {
		return err
	}

	asked := a.GetUpgrade()
	wasServerSide := last.(*releasev1.Release).ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
	serverSide := asked.ServerSideApply == helmv2.ServerSideApplyEnabled ||
		(asked.ServerSideApply != helmv2.ServerSideApplyDisabled && wasServerSide)

	upgrade := action.NewUpgrade(config)
	upgrade.Namespace = r.Namespace
	upgrade.Timeout = helm.Timeout
	upgrade.ResetValues = !asked.PreserveValues
	upgrade.ReuseValues = asked.PreserveValues

	upgrade.ServerSideApply = strconv.FormatBool(serverSide)
	upgrade.ForceConflicts = serverSide
	upgrade.ForceReplace = asked.Force && !serverSide
	upgrade.TakeOwnership = adopt || !asked.DisableTakeOwnership
	upgrade.WaitStrategy = waitStrategy(asked.DisableWait)
	upgrade.WaitForJobs = !asked.DisableWaitForJobs
	upgrade.DisableHooks = asked.DisableHooks
	upgrade.SkipSchemaValidation = asked.DisableSchemaValidation || r.SkipSchemaValidation
	upgrade.PostRenderer, upgrade.PostRenderStrategy = a.postRendering()

	_, err = upgrade.RunWithContext(ctx, r.Name, loaded, chart.CopyValues(r.Values))
	return err
}

// postRenderer is Flux's, and keeps what the user's part of it gets.
type postRenderer struct {
	fluxrepo.PostRenderer
	unpatched *[]manifest.Manifest
}

func (a *releaseAction) postRendering() (postRenderer, action.PostRenderStrategy) {
	strategy := cmp.Or(action.PostRenderStrategy(a.GetPostRenderStrategy()), action.PostRenderStrategyCombined)
	return postRenderer{fluxrepo.PostRenderer{HelmRelease: a.HelmRelease}, &a.unpatched}, strategy
}

func (p postRenderer) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	if p.IsUsers() {
		got, _ := manifest.Parse("", rendered.String()) // the post-renderer reports what does not parse
		*p.unpatched = append(*p.unpatched, got...)
	}
	return p.PostRenderer.Run(rendered)
}

// Remove is what Flux does once the HelmRelease is deleted.
func (i *Installer) Remove(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	a := i.begin(record, input)
	record.Reconciler = nil
	record.Conditions = record.Previous.Conditions
	if !wasStored(record.Previous) {
		return nil
	}

	asked := a.GetUninstall()
	if !asked.DisableHooks {
		record.Place(helm.HooksAt(record.Previous, "pre-delete", "post-delete"), delivery.As(delivery.Hook))
	}

	return a.run(ctx, func(config *action.Configuration) error {
		uninstall := action.NewUninstall(config)
		uninstall.Timeout = helm.Timeout
		uninstall.DisableHooks = asked.DisableHooks
		uninstall.KeepHistory = asked.KeepHistory
		uninstall.WaitStrategy = waitStrategy(asked.DisableWait)
		uninstall.DeletionPropagation = asked.GetDeletionPropagation()

		_, err := uninstall.Run(input.Release.Name)
		return err
	})
}
