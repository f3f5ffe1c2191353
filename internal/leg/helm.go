package leg

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// helmTimeout is Helm's --timeout. The stage ends every wait, so it is never reached.
const helmTimeout = 24 * time.Hour

// Helm is `helm install --create-namespace --wait` and its kin, by Helm's own code.
type Helm struct{ stage *Stage }

// NewHelm returns the installer of the helm leg.
func NewHelm(stage *Stage) *Helm { return &Helm{stage} }

// Deliver installs, upgrades or rolls back.
func (h *Helm) Deliver(ctx context.Context, record *delivery.Record, input *Input) error {
	record.Conditions = manifest.Conditions{
		Revision:    1,
		Cluster:     record.Before,
		APIVersions: record.Before.Kinds.APIVersions(),
	}
	if record.Previous != nil {
		record.Conditions.Revision = record.Previous.Conditions.Revision + 1
		record.Conditions.IsUpgrade = true
	}

	err := h.run(ctx, record, input, func(config *action.Configuration) error {
		if record.Phase == delivery.Rollback {
			rollback := action.NewRollback(config)
			rollback.WaitStrategy = kube.StatusWatcherStrategy
			rollback.Timeout = helmTimeout
			rollback.ServerSideApply = "auto"
			return rollback.Run(input.Release.Name)
		}

		err := deliverWith(ctx, config, record, input, false)
		if match := foreignObject.FindStringSubmatch(errorText(err)); match != nil {
			record.Refuse(object.Ref{Kind: match[1], Name: match[2], Namespace: match[3]}, match[0])
			err = deliverWith(ctx, config, record, input, true)
		}
		return err
	})

	for i, refusal := range record.Refusals {
		if j := slices.IndexFunc(record.Items, func(item delivery.Item) bool {
			ref := item.Ref()
			ref.APIVersion = ""
			return ref == refusal.Object
		}); j >= 0 {
			record.Refusals[i].Object = record.Items[j].Ref()
		}
	}

	return err
}

var foreignObject = regexp.MustCompile(
	`(\w+) "([^"]+)" in namespace "([^"]*)" exists and cannot be imported into the current release`,
)

func deliverWith(
	ctx context.Context,
	config *action.Configuration,
	record *delivery.Record,
	input *Input,
	adopt bool,
) error {
	r := input.Release
	loaded, err := r.Chart.Helm()
	if err != nil {
		return err
	}

	if record.Previous == nil {
		install := action.NewInstall(config)
		install.ReleaseName = r.Name
		install.Namespace = r.Namespace
		install.CreateNamespace = true
		if record.Before.Others[object.Core("Namespace", "", r.Namespace)] {
			install.CreateNamespace = false // Helm would label it
		}

		install.WaitStrategy = kube.StatusWatcherStrategy
		install.Timeout = helmTimeout
		install.ServerSideApply = input.ServerSide
		install.SkipSchemaValidation = r.SkipSchemaValidation
		install.TakeOwnership = adopt
		install.ForceConflicts = adopt && input.ServerSide
		_, err = install.RunWithContext(ctx, loaded, chart.CopyValues(r.Values))
		return err
	}

	upgrade := action.NewUpgrade(config)
	upgrade.Namespace = r.Namespace
	upgrade.ResetValues = true
	upgrade.WaitStrategy = kube.StatusWatcherStrategy
	upgrade.Timeout = helmTimeout
	upgrade.ServerSideApply = strconv.FormatBool(input.ServerSide)
	upgrade.SkipSchemaValidation = r.SkipSchemaValidation
	upgrade.TakeOwnership = adopt
	_, err = upgrade.RunWithContext(ctx, r.Name, loaded, chart.CopyValues(r.Values))
	return err
}

// Remove is `helm uninstall --wait`.
func (h *Helm) Remove(ctx context.Context, record *delivery.Record, input *Input) error {
	record.Conditions = record.Previous.Conditions
	var hooks []manifest.Manifest
	for _, item := range record.Previous.Items {
		if item.RunsAt("pre-delete", "post-delete") {
			hooks = append(hooks, item.Manifest)
		}
	}

	place(record, hooks, func(manifest.Manifest) delivery.Role { return delivery.Hook })
	return h.run(ctx, record, input, func(config *action.Configuration) error {
		uninstall := action.NewUninstall(config)
		uninstall.WaitStrategy = kube.StatusWatcherStrategy
		uninstall.Timeout = helmTimeout
		uninstall.DeletionPropagation = "background"
		_, err := uninstall.Run(input.Release.Name)
		return err
	})
}

// Test is `helm test` on what a record has delivered.
func (h *Helm) Test(
	ctx context.Context,
	delivered *delivery.Record,
	input *Input,
) (record *delivery.Record, err error) {
	record = &delivery.Record{
		Setting:    delivered.Setting,
		Phase:      delivered.Phase,
		Before:     delivered.After,
		Conditions: delivered.Conditions,
	}
	var hooks []manifest.Manifest
	for _, item := range delivered.Items {
		if item.RunsAt("test", "test-success") {
			hooks = append(hooks, item.Manifest)
		}
	}

	place(record, hooks, func(manifest.Manifest) delivery.Role { return delivery.Hook })
	if err := h.run(ctx, record, input, func(config *action.Configuration) error {
		test := action.NewReleaseTesting(config)
		test.Namespace = record.Namespace
		test.Timeout = helmTimeout
		_, cleanUp, err := test.Run(input.Release.Name)
		return errors.Join(err, cleanUp())
	}); err != nil {
		return nil, err
	}

	record.After, err = h.stage.Now(ctx)
	return record, err
}

// run gives one command a configuration of its own, as each run of the helm program has.
func (h *Helm) run(
	ctx context.Context,
	record *delivery.Record,
	input *Input,
	command func(*action.Configuration) error,
) error {
	chart.ActAsHelm()
	config := action.NewConfiguration()
	if err := config.Init(newHelmAccess(h.stage.Access, record.Namespace), record.Namespace, "secret"); err != nil {
		return err
	}

	client := newHelmClient(ctx, config.KubeClient.(*kube.Client), h.stage, record)
	storage := &helmStorage{Driver: config.Releases.Driver, record: record}
	config.KubeClient = client
	config.Releases.Driver = storage
	config.CustomTemplateFuncs = chart.Bounded(experiment.Again(record.Phase == delivery.Resync))

	_, err := userfile.Interruptible(ctx, func() (struct{}, error) { return struct{}{}, command(config) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if config.Capabilities != nil {
		record.Conditions.APIVersions = slices.Sorted(slices.Values(config.Capabilities.APIVersions))
	}

	switch {
	case client.broken != nil:
		return client.broken
	case err == nil || !isRefusal(err):
		return err
	case record.Items == nil && !storage.rendered && !strings.Contains(err.Error(), "release name check failed") && record.Phase != delivery.Rollback:
		record.RenderError = err.Error()
	case len(record.Refusals) == 0:
		record.Refuse(object.Ref{Kind: "Release", Namespace: record.Namespace, Name: input.Release.Name}, err.Error())
	}

	return nil
}

// helmStorage learns the render from the record that Helm stores, and lets Helm go on if that is refused.
type helmStorage struct {
	driver.Driver
	record            *delivery.Record
	rendered, refused bool
}

func (s *helmStorage) Create(key string, stored release.Releaser) error {
	manifests, err := chart.Manifests(stored.(*releasev1.Release))
	if err != nil {
		return err
	}

	s.rendered = true
	events := map[delivery.Phase]string{delivery.Install: "install", delivery.Rollback: "rollback"}[s.record.Phase]
	if events == "" {
		events = "upgrade"
	}

	place(s.record, manifests, func(m manifest.Manifest) delivery.Role {
		switch {
		case m.FromCRDs() && s.record.Previous != nil:
			return delivery.Ignored
		case m.RunsAt("pre-"+events, "post-"+events):
			return delivery.Hook
		case len(m.HelmEvents()) > 0:
			return delivery.Idle
		}
		return delivery.Ordinary
	})

	err = s.Driver.Create(key, stored)
	if isRefusal(err) && !errors.Is(err, driver.ErrReleaseExists) {
		s.refused = true
		s.record.Refuse(
			object.Ref{APIVersion: "v1", Kind: "Secret", Namespace: s.record.Namespace, Name: key},
			err.Error(),
		)
		return nil
	}

	return err
}

// Update passes over the records that Helm writes before each hook. They serve only a Helm that crashes,
// and compressing them is most of its work.
func (s *helmStorage) Update(key string, stored release.Releaser) error {
	if s.refused || stored.(*releasev1.Release).Info.Status.IsPending() {
		return nil
	}
	return s.Driver.Update(key, stored)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
