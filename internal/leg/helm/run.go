package helm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// This file runs Helm's actions, for the helm program and for any installer that has Helm inside.

// Timeout is Helm's --timeout. The stage ends every wait, so it is never reached.
const Timeout = 24 * time.Hour

// Manner is what differs between the installers that have Helm inside.
type Manner struct {
	// Role says how a rendered object is treated.
	Role func(manifest.Manifest) delivery.Role
	// WaitsAsHelm3 is --wait=legacy.
	WaitsAsHelm3 bool
	// Identify, if it is set, changes as whom requests are made.
	Identify func(*rest.Config)
	// StorageNamespace is where the release is recorded, if that is not in its own namespace.
	StorageNamespace string
}

// RoleAt is how Helm treats a template's object at an install, an upgrade or a rollback.
func RoleAt(event string, m manifest.Manifest) delivery.Role {
	switch {
	case m.RunsAt("pre-"+event, "post-"+event):
		return delivery.Hook
	case len(m.HelmEvents()) > 0:
		return delivery.Idle
	}
	return delivery.Ordinary
}

// ConditionsOf are those under which Helm renders in a record's phase.
func ConditionsOf(record *delivery.Record) manifest.Conditions {
	conditions := manifest.Conditions{
		Revision:    1,
		Cluster:     record.Before,
		APIVersions: record.Before.Kinds.APIVersions(),
	}
	if record.Previous != nil {
		conditions.Revision = record.Previous.Conditions.Revision + 1
		conditions.IsUpgrade = true
	}
	return conditions
}

// Adopting delivers. Helm stops at the first object that is not the release's, so that is recorded, and a second
// attempt adopts them all to show the other causes.
func Adopting(record *delivery.Record, deliver func(adopt bool) error) error {
	err := deliver(false)

	if named, no, refused := refusal.OfAdoption(err); refused {
		record.Refuse(object.Ref{Kind: named.Kind, Namespace: named.Namespace, Name: named.Name}, no)
		return deliver(true)
	}
	return err
}

// Run gives one command a configuration of its own, as each run of the helm program has.
func (i *Installer) Run(
	ctx context.Context, record *delivery.Record, input *stage.Input, manner Manner,
	command func(*action.Configuration) error,
) error {
	chart.ActAsHelm()
	defer addAPIVersions(record)

	getter := newRESTClientGetter(i.stage.Installer(), record.Namespace, record.APIVersions)
	if manner.Identify != nil {
		manner.Identify(getter.config)
	}

	config := action.NewConfiguration()
	storageNamespace := cmp.Or(manner.StorageNamespace, record.Namespace)
	if err := config.Init(getter, storageNamespace, "secret"); err != nil {
		return err
	}

	client := newClient(ctx, config.KubeClient.(*kube.Client), i.stage, record)
	client.waitsAsHelm3 = manner.WaitsAsHelm3
	storage := &storage{Driver: config.Releases.Driver, namespace: storageNamespace, record: record, role: manner.Role}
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

	if client.broken != nil {
		return client.broken
	}

	no, refused := refusal.Of(err)
	if !refused {
		return err
	}

	rollsBack := record.Phase == delivery.Rollback && !record.Leg.TakesHelmRelease()
	neverRendered := record.Items == nil && !storage.rendered && !rollsBack
	switch {
	case neverRendered && !no.IsOfReleaseName() && !no.IsOfPermissions():
		record.RenderError = no.Whole
	case len(record.Refusals) == 0:
		record.Refuse(object.Ref{Kind: "Release", Namespace: record.Namespace, Name: input.Release.Name}, no)
	}
	return nil
}

// addAPIVersions completes the refusals that Helm has named without one.
func addAPIVersions(record *delivery.Record) {
	for i, no := range record.Refusals {
		for _, item := range record.Items {
			versionless := item.Ref()
			versionless.APIVersion = ""

			if versionless == no.Object {
				record.Refusals[i].Object = item.Ref()
				break
			}
		}
	}
}
