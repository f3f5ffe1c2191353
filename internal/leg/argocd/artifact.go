package argocd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/kubectl"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Artifact is the installer of the oci leg. It publishes the pipeline's render, without its Secrets, as an artifact.
// A root Application creates a child Application, which syncs that.
type Artifact struct {
	driver    driver
	publisher publisher
	exists    bool
}

// NewArtifact returns an installer that has delivered nothing yet. name must be unique in the run.
func NewArtifact(s *stage.Stage, services *Services, name string) *Artifact {
	return &Artifact{driver: driver{hub: services.Hub, stage: s, name: name}, publisher: publisher{Services: services}}
}

func (a *Artifact) rootName() string { return a.driver.name + "-root" }

// Deliver stages the Secrets, publishes the rest, and has Argo CD sync it.
func (a *Artifact) Deliver(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	if rendered, err := input.RenderInto(ctx, record, roleOf); !rendered {
		return err
	}
	if err := a.stageSecrets(ctx, record); err != nil {
		return err
	}

	source, err := a.publishRender(ctx, record, input)
	if err != nil {
		return err
	}

	existed := a.exists
	a.exists = true
	if !existed {
		if err := a.createThroughRoot(ctx, source, input); err != nil {
			return err
		}
	}
	if err := a.driver.deliver(ctx, record, existed); err != nil {
		return err
	}

	if existed {
		return nil
	}
	return a.recordRoot(ctx, record)
}

// recordRoot adds what Argo CD says of the root, now that its child exists.
func (a *Artifact) recordRoot(ctx context.Context, record *delivery.Record) error {
	state, err := argo.RefreshCall.Do(ctx, a.driver.hub.Process, argo.Refresh{Name: a.rootName()})
	if err != nil {
		return err
	}

	ofRoot := &delivery.Record{Before: record.Before}
	ReadStatus(ofRoot, state, state.App.Status.OperationState)
	record.Reconciler.Root = ofRoot.Reconciler
	return nil
}

// Remove deletes the root Application, which deletes the child.
func (a *Artifact) Remove(ctx context.Context, record *delivery.Record, _ *stage.Input) error {
	return a.driver.remove(ctx, record, a.driver.name, a.rootName())
}

// stageSecrets applies the Secrets, each after its namespace and, for a token, its ServiceAccount.
func (a *Artifact) stageSecrets(ctx context.Context, record *delivery.Record) error {
	var needed, secrets []delivery.Item
	for _, item := range record.Items {
		if item.Key().IsSecret() && item.Delivered() {
			needed = append(needed, neededBySecret(record, item)...)
			secrets = append(secrets, item)
			record.Staged = append(record.Staged, item.Ref())
		}
	}
	if len(secrets) == 0 {
		return nil
	}

	applier := kubectl.NewApplier(a.driver.stage, "secret-staging")
	applier.Force = true

	if err := applier.EnsureNamespace(ctx, record); err != nil {
		return err
	}
	return applier.ApplyAll(ctx, record, slices.Concat(needed, secrets))
}

// neededBySecret lists the rendered objects that must exist before a Secret, and do not yet.
func neededBySecret(record *delivery.Record, secret delivery.Item) (needed []delivery.Item) {
	namespace := secret.Key().Namespace
	account := object.String(secret.Object, "metadata", "annotations", "kubernetes.io/service-account.name")
	keys := []object.Key{object.Core("Namespace", "", namespace), object.Core("ServiceAccount", namespace, account)}

	for _, key := range keys {
		if item, rendered := record.Item(key); rendered && item.Delivered() && !record.Before.Has(key) {
			needed = append(needed, item)
		}
	}
	return needed
}

func (a *Artifact) publishRender(ctx context.Context, record *delivery.Record, input *stage.Input) (*Source, error) {
	if input.Artifact != nil {
		return a.publisher.push(ctx, a.driver.name, input.Artifact)
	}

	// The same objects as JSON, which is far quicker to write and to read.
	var files []oci.File
	for i, item := range record.Items {
		if item.Role == delivery.Dropped || item.Key().IsSecret() {
			continue
		}

		data, err := json.Marshal(item.Object.Object)
		if err != nil {
			return nil, err
		}
		files = append(files, oci.File{Name: fmt.Sprintf("%05d.json", i), Data: data})
	}
	return a.publisher.publish(ctx, a.driver.name, files)
}

func (a *Artifact) createThroughRoot(ctx context.Context, source *Source, input *stage.Input) error {
	d := &a.driver

	app := Child(d.name, source, d.stage.Installer().URL, input.Release.Namespace, input.Application)
	if input.ClientSide {
		app.Spec.SyncPolicy.SyncOptions = app.Spec.SyncPolicy.SyncOptions.RemoveOption(serverSideApply)
	}

	// Argo CD would take it off the child, and the root would then be out of sync.
	delete(app.Annotations, v1alpha1.AnnotationKeyRefresh)

	data, err := json.Marshal(withoutStatus(app))
	if err != nil {
		return err
	}

	rootSource, err := a.publisher.publish(ctx, a.rootName(), []oci.File{{Name: "application.json", Data: data}})
	if err != nil {
		return err
	}
	if err := a.publisher.addDestination(ctx, d.name, d.stage); err != nil {
		return err
	}

	// Argo CD's own API server has no garbage collector that would end a deletion in the foreground.
	root := Root(a.rootName(), rootSource)
	root.Finalizers = []string{v1alpha1.BackgroundPropagationPolicyFinalizer}
	if _, err := d.hub.Applications.Create(ctx, root, metav1.CreateOptions{}); err != nil {
		return err
	}
	return a.syncRoot(ctx)
}

// syncRoot needs no driver: the root touches no cluster of the leg's, and only rehearse can make it fail.
func (a *Artifact) syncRoot(ctx context.Context) error {
	hub := a.driver.hub
	name := a.rootName()

	state, err := argo.RefreshCall.Do(ctx, hub.Process, argo.Refresh{Name: name})
	for err == nil && state.App.Operation != nil {
		state, err = argo.StepCall.Do(ctx, hub.Process, name)
	}
	if err != nil {
		return err
	}

	if outcome := state.App.Status.OperationState; outcome == nil || !outcome.Phase.Successful() {
		return fmt.Errorf("the root Application did not create its child: %v %v", state.App.Status.Conditions, outcome)
	}
	return nil
}
