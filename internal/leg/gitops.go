package leg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// GitOps is the Argo CD and the registry that the legs of one run share.
type GitOps struct {
	Hub      *argo.Hub
	Registry *oci.Registry
	// kinds are those that Argo CD will diff.
	kinds []schema.GroupKind
}

// Expect tells Argo CD, before it has read any cluster, of all that the run may render: it may have to
// take those kinds as healthy, and needs their schemas.
func (g *GitOps) Expect(ctx context.Context, manifests []manifest.Manifest) error {
	for _, m := range manifests {
		if kind := m.Key().GroupKind(); !slices.Contains(g.kinds, kind) {
			g.kinds = append(g.kinds, kind)
		}
	}
	_, err := argo.AssumeCall.Do(ctx, g.Hub.Process, g.kinds)
	return err
}

// Describe has a cluster describe the expected kinds to Argo CD.
func (g *GitOps) Describe(ctx context.Context, stage *Stage) (err error) {
	if stage.embedded != nil {
		_, err = embedded.ExpectCall.Do(ctx, stage.embedded.Process, g.kinds)
	}
	return err
}

// Forget takes a track's cluster from Argo CD, which would otherwise go on dialling its port.
func (g *GitOps) Forget(ctx context.Context, stage *Stage) {
	_, _ = argo.ForgetCall.Do(ctx, g.Hub.Process, stage.Access.URL) // it fails only when the run is over
}

// synced is what the two legs that Argo CD syncs have in common: one Application, and one cluster as its destination.
type synced struct {
	GitOps
	stage *Stage
	// name is that of the Application, its repository and its destination.
	name       string
	registered []string
}

func (s *synced) register(ctx context.Context) error {
	if err := s.Describe(ctx, s.stage); err != nil {
		return err
	}
	_, err := argo.DestinationCall.Do(ctx, s.Hub.Process, argo.Destination{Name: s.name, Access: s.stage.Access})
	return err
}

// publish pushes files as the repository's current artifact, and returns the source that reads it.
func (s *synced) publish(
	ctx context.Context,
	repository string,
	files []oci.File,
) (*v1alpha1.ApplicationSource, error) {
	artifact, err := oci.Content{Files: files}.Pack()
	if err != nil {
		return nil, err
	}
	return s.push(ctx, repository, artifact)
}

func (s *synced) push(
	ctx context.Context,
	repository string,
	artifact *oci.Artifact,
) (_ *v1alpha1.ApplicationSource, err error) {
	if err := s.Registry.Push(ctx, repository, artifact); err != nil {
		return nil, err
	}
	url := s.Registry.URL(repository)
	if !slices.Contains(s.registered, url) {
		s.registered = append(s.registered, url)
		_, err = argo.RepositoryCall.Do(
			ctx,
			s.Hub.Process,
			argo.Repository{URL: url, Username: s.Registry.Username, Password: s.Registry.Password},
		)
	}
	return &v1alpha1.ApplicationSource{RepoURL: url, TargetRevision: oci.Tag, Path: "."}, err
}

func application(
	name string,
	source *v1alpha1.ApplicationSource,
	server, namespace string,
	options Application,
) *v1alpha1.Application {
	app := &v1alpha1.Application{
		TypeMeta: metav1.TypeMeta{APIVersion: "argoproj.io/v1alpha1", Kind: "Application"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Namespace:   argo.Namespace,
			Finalizers:  []string{v1alpha1.ResourcesFinalizerName},
			Annotations: map[string]string{v1alpha1.AnnotationKeyRefresh: string(v1alpha1.RefreshTypeNormal)},
		},
		Spec: v1alpha1.ApplicationSpec{
			Project:           "default",
			Source:            source,
			Destination:       v1alpha1.ApplicationDestination{Server: server, Namespace: namespace},
			IgnoreDifferences: options.IgnoreDifferences,
			SyncPolicy: &v1alpha1.SyncPolicy{
				Automated:   &v1alpha1.SyncPolicyAutomated{Prune: &options.Prune, SelfHeal: &options.SelfHeal},
				SyncOptions: options.SyncOptions, ManagedNamespaceMetadata: options.NamespaceMetadata,
				// The leg retries in Argo CD's place, at once instead of after its back-off.
				Retry: &v1alpha1.RetryStrategy{},
			},
		},
	}

	if options.CompareOptions != "" {
		app.Annotations[compareOptions] = options.CompareOptions
	}
	return app
}

func argoRole(m manifest.Manifest) delivery.Role {
	_, hook := m.ArgoPhases()
	switch {
	case !hook:
		return delivery.Ordinary
	case m.SyncedByArgo():
		return delivery.Hook
	}
	return delivery.Idle
}

// remove deletes the Applications, the last named first, and lets Argo CD's finalizers delete what they manage.
func (s *synced) remove(ctx context.Context, record *delivery.Record, names ...string) error {
	record.Conditions = record.Previous.Conditions
	var hooks []manifest.Manifest
	for _, item := range record.Previous.Items {
		if phases, _ := item.ArgoPhases(); item.Role != delivery.Dropped &&
			(slices.Contains(phases, "PreDelete") || slices.Contains(phases, "PostDelete")) {
			hooks = append(hooks, item.Manifest)
		}
	}

	place(record, hooks, func(manifest.Manifest) delivery.Role { return delivery.Hook })
	for _, name := range names {
		if _, err := argo.ReleaseCall.Do(ctx, s.Hub.Process, name); err != nil {
			return err
		}
	}

	if err := s.Hub.Applications.Delete(ctx, names[len(names)-1], metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting the Application: %w", s.Hub.Explain(ctx, err))
	}
	return s.awaitDeletion(ctx, record)
}

func (s *synced) awaitDeletion(ctx context.Context, record *delivery.Record) error {
	const glance = patience / 200
	held := ""
	for turn, idle := 0, 0; ; turn, idle = turn+1, idle+1 {
		_, err := s.stage.observer.Take(ctx, embedded.Wait{Patience: glance, After: s.stage.observer.Progress()})
		if err != nil {
			return err
		}

		now, err := s.stage.await(ctx, record)
		if err != nil {
			return err
		}

		// Argo CD looks at a deletion again when the Application changes.
		err = s.Hub.Change(ctx, s.name, func(app *v1alpha1.Application) {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, "rehearse.invalid/step", fmt.Sprint(turn))
		})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil && !apierrors.IsConflict(err) {
			return err
		}

		// The stage has waited for each hook, so one that is still unready has a cause.
		waiting := slices.DeleteFunc(
			record.Keys(delivery.Hook),
			func(key object.Key) bool { return !now.Has(key) || now.Unready(key) == "" },
		)
		if holds := versionsIn(now); holds != held {
			held = holds
			idle = 0
		} else if idle > int(patience/glance) || (len(waiting) > 0 && idle > int(time.Second/glance)) {
			record.Stalls = append(record.Stalls, delivery.Stall{Waiting: waiting, Snapshot: now})
			return nil
		}
	}
}

// versionsIn changes with each write to what is ours. A controller that is refused again and again writes only events.
func versionsIn(now *snapshot.Snapshot) string {
	var all []string
	for _, key := range now.Keys() {
		if !now.Others[key] && key.Kind != "Event" && key.Kind != "Lease" {
			all = append(all, now.Get(key).GetResourceVersion())
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
