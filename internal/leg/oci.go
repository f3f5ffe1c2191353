package leg

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// OCI publishes the pipeline's render, without its Secrets, as an artifact. A root Application creates
// a child Application, which syncs it.
type OCI struct {
	synced
	created bool
}

// NewOCI returns the installer of the oci leg. name must be unique in the run.
func NewOCI(stage *Stage, gitOps GitOps, name string) *OCI {
	return &OCI{synced: synced{GitOps: gitOps, stage: stage, name: name}}
}

func (o *OCI) root() string { return o.name + "-root" }

// Deliver stages the Secrets, publishes the rest, and has Argo CD sync it.
func (o *OCI) Deliver(ctx context.Context, record *delivery.Record, input *Input) error {
	if rendered, err := input.renderInto(ctx, record, argoRole); !rendered {
		return err
	}
	if err := o.stageSecrets(ctx, record); err != nil {
		return err
	}

	source, err := o.publishRender(ctx, record, input)
	if err != nil {
		return err
	}

	first := !o.created
	if first {
		if err := o.createThroughRoot(ctx, source, input); err != nil {
			return err
		}
	}

	state, err := argo.RefreshCall.Do(ctx, o.Hub.Process, argo.Refresh{Name: o.name, Hard: !first})
	if err != nil {
		return err
	}
	return o.sync(ctx, record, state)
}

func (o *OCI) publishRender(
	ctx context.Context,
	record *delivery.Record,
	input *Input,
) (*v1alpha1.ApplicationSource, error) {
	if input.Artifact != nil {
		return o.push(ctx, o.name, input.Artifact)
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
	return o.publish(ctx, o.name, files)
}

// Child is the Application that syncs a published render. Of the user's options it takes those that describe the chart.
func Child(
	name string,
	source *v1alpha1.ApplicationSource,
	server, namespace string,
	user Application,
) *v1alpha1.Application {
	options := DefaultApplication()
	options.SyncOptions = append(options.SyncOptions, "ServerSideApply=true")
	options.IgnoreDifferences = user.IgnoreDifferences
	if slices.Contains(user.SyncOptions, "RespectIgnoreDifferences=true") {
		options.SyncOptions = append(options.SyncOptions, "RespectIgnoreDifferences=true")
	}
	return application(name, source, server, namespace, options)
}

// Root is the Application that creates a child.
func Root(name string, source *v1alpha1.ApplicationSource) *v1alpha1.Application {
	return application(name, source, v1alpha1.KubernetesInternalAPIServerAddr, argo.Namespace, Application{Prune: true})
}

// Portable is an Application as a file for a real Argo CD, which refreshes and retries by itself.
func Portable(app *v1alpha1.Application) ([]byte, error) {
	app.Annotations = nil
	app.Spec.SyncPolicy.Retry = nil
	fields := object.From(app).Object
	delete(fields, "status")
	return userfile.YAML(fields)
}

// Remove deletes the root Application, which deletes the child.
func (o *OCI) Remove(ctx context.Context, record *delivery.Record, _ *Input) error {
	return o.remove(ctx, record, o.name, o.root())
}

// stageSecrets applies the Secrets, each after its namespace and, for a token, its ServiceAccount.
func (o *OCI) stageSecrets(ctx context.Context, record *delivery.Record) error {
	var needed, secrets []delivery.Item
	for _, item := range record.Items {
		if !item.Key().IsSecret() || !item.Delivered() {
			continue
		}

		secrets = append(secrets, item)
		record.Staged = append(record.Staged, item.Ref())
		namespace := item.Key().Namespace
		for _, key := range []object.Key{
			object.Core("Namespace", "", namespace),
			object.Core("ServiceAccount", namespace, object.String(item.Object, "metadata", "annotations", "kubernetes.io/service-account.name")),
		} {
			if first, rendered := record.Item(key); rendered && first.Delivered() && !record.Before.Has(key) {
				needed = append(needed, first)
			}
		}
	}

	if len(secrets) == 0 {
		return nil
	}

	staging := newKubectl(o.stage, "secret-staging")
	staging.force = true
	if err := staging.ensureNamespace(ctx, record); err != nil {
		return err
	}

	return staging.applyAll(ctx, record, slices.Concat(needed, secrets))
}

func (o *OCI) createThroughRoot(ctx context.Context, source *v1alpha1.ApplicationSource, input *Input) error {
	o.created = true
	app := Child(o.name, source, o.stage.Access.URL, input.Release.Namespace, input.Application)
	if input.ClientSide {
		app.Spec.SyncPolicy.SyncOptions = app.Spec.SyncPolicy.SyncOptions.RemoveOption("ServerSideApply=true")
	}

	child := object.From(app)
	delete(child.Object, "status")
	data, err := json.Marshal(child)
	if err != nil {
		return err
	}

	rootSource, err := o.publish(ctx, o.root(), []oci.File{{Name: "application.json", Data: data}})
	if err != nil {
		return err
	}
	if err := o.register(ctx); err != nil {
		return err
	}

	root := Root(o.root(), rootSource)
	// Argo CD's own API server has no garbage collector that would end a deletion in the foreground.
	root.Finalizers = []string{v1alpha1.BackgroundPropagationPolicyFinalizer}
	if _, err := o.Hub.Applications.Create(ctx, root, metav1.CreateOptions{}); err != nil {
		return err
	}

	state, err := argo.RefreshCall.Do(ctx, o.Hub.Process, argo.Refresh{Name: o.root()})
	for err == nil && state.App.Operation != nil {
		state, err = argo.StepCall.Do(ctx, o.Hub.Process, o.root())
	}

	if err != nil {
		return err
	}
	if outcome := state.App.Status.OperationState; outcome == nil || !outcome.Phase.Successful() {
		return fmt.Errorf("the root Application did not create its child: %v %v", state.App.Status.Conditions, outcome)
	}

	return nil
}
