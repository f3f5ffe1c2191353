package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// readApplications reads the Applications that the request picks.
func (in *inspection) readApplications(ctx context.Context) (applications []*apps.Application, err error) {
	objects, err := in.listApplications(ctx)
	if err != nil {
		return nil, err
	}

	var names []string
	for _, u := range in.flux.set {
		names = append(names, u.Label, u.Key().Name)
	}

	for _, o := range objects {
		names = append(names, o.GetName())
		if len(in.Names) > 0 && !slices.Contains(in.Names, o.GetName()) {
			continue
		}

		a, err := decodeApplication(o)
		if err != nil {
			return nil, err
		}
		applications = append(applications, a)
	}

	for _, name := range in.Names {
		if !slices.Contains(names, name) {
			suggestion := userfile.Suggest(name, names)
			return nil, fmt.Errorf("the context %s has no Application %s. %s", in.Name, name, suggestion)
		}
	}

	return applications, nil
}

func (in *inspection) listApplications(ctx context.Context) ([]*object.Object, error) {
	kind := v1alpha1.ApplicationSchemaGroupVersionKind.GroupKind()
	if _, served := in.argoCluster.Kinds[kind]; !served && !in.servesFlux() {
		return nil, fmt.Errorf("the context %s does not serve Argo CD's Applications, nor Flux's kinds. "+
			"Name the cluster that Argo CD or Flux runs on", in.Name)
	}

	objects, err := in.list(ctx, kind)
	switch {
	case err == nil:
		return objects, nil
	case refusal.IsDeniedRead(err) && len(in.flux.picked) > 0:
		in.gaps = append(in.gaps, fmt.Sprintf("the context %s may not list Applications, so none was checked", in.Name))
		return nil, nil
	case refusal.IsDeniedRead(err):
		return nil, fmt.Errorf("cannot list the Applications: %w. "+
			"Name their namespace with -n, or use an identity that may list them", err)
	}
	return nil, fmt.Errorf("cannot list the Applications: %w. Check the cluster and your login", err)
}

func decodeApplication(o *object.Object) (*apps.Application, error) {
	app := &v1alpha1.Application{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, app); err != nil {
		return nil, fmt.Errorf(
			"the Application %s cannot be read: %w. Correct it, or name the others", o.GetName(), err)
	}
	return &apps.Application{Application: app, Wave: manifest.Manifest{Object: o}.Wave()}, nil
}

// list reads one of Argo CD's kinds. If the user may not read all namespaces, it reads only Argo CD's usual one.
func (in *inspection) list(ctx context.Context, kind schema.GroupKind) ([]*object.Object, error) {
	objects, err := in.argoCluster.List(ctx, kind, in.Namespace)
	if apierrors.IsForbidden(err) && in.Namespace == "" {
		return in.argoCluster.List(ctx, kind, argo.Namespace)
	}
	return objects, err
}

// contextOf names the context that reaches an Application's destination. It is empty if none is known.
func (in *inspection) contextOf(a *apps.Application) string {
	c := clusterOf(a)
	if c.IsInCluster() || c.Server == strings.TrimRight(in.argoCluster.Config.Host, "/") {
		return in.Name
	}
	return cmp.Or(in.Destinations[c.Name], in.Destinations[c.Server])
}

// readDestination reads what some Applications manage on the cluster of one context. It adds what it could not read to
// the gaps. Without a context the snapshot is empty.
func (in *inspection) readDestination(
	ctx context.Context, contextName string, applications []*apps.Application,
) (now *snapshot.Snapshot, err error) {
	if contextName == "" {
		var names []string
		for _, a := range applications {
			names = append(names, a.Name)
		}

		in.gaps = append(in.gaps, "only Argo CD's word is known of those on other clusters, "+
			"unless --destination-context names theirs: "+strings.Join(names, ", "))
		return snapshot.New(nil, nil), nil
	}

	cluster := in.argoCluster
	if contextName != in.Name {
		other := read.Context{Kubeconfig: in.Kubeconfig, Name: contextName}
		if cluster, err = other.Connect(ctx); err != nil {
			return nil, err
		}
	}

	return in.snapshot(ctx, cluster, contextName, scopeOf(applications, in.settings.checks))
}

// snapshot reads a scope, and adds the kinds that it may not read to the gaps.
func (in *inspection) snapshot(
	ctx context.Context, cluster *read.Cluster, contextName string, scope read.Scope,
) (*snapshot.Snapshot, error) {
	now, err := cluster.Snapshot(ctx, scope)
	if err != nil {
		return nil, err
	}

	if unread := read.Unread(now); len(unread) > 0 {
		in.gaps = append(in.gaps, fmt.Sprintf("the context %s may not read these kinds, so none is called missing: %s",
			contextName, strings.Join(unread, ", ")))
	}
	return now, nil
}

// scopeOf covers the kinds and the namespaces of all that the Applications manage, other than CRDs.
func scopeOf(applications []*apps.Application, checks argo.HealthChecks) read.Scope {
	scope := read.Scope{Kinds: read.Basics(), Checks: checks}

	for _, a := range applications {
		scope.Namespaces = append(scope.Namespaces, a.Spec.Destination.Namespace)
		scope.Delivered = append(scope.Delivered, ownKeys(a)...)
		for _, resource := range a.Status.Resources {
			if kind := resource.GroupVersionKind().GroupKind(); kind.Kind != "CustomResourceDefinition" {
				scope.Kinds = append(scope.Kinds, kind)
			}
			scope.Namespaces = append(scope.Namespaces, resource.Namespace)
		}
	}
	return scope
}

// settings are the entries of argocd-cm that matter to a diagnosis.
type settings struct {
	checks argo.HealthChecks
	// period is how often Argo CD compares each Application.
	period time.Duration
}

// readSettings reads argocd-cm. It returns Argo CD's defaults if the user may not read that.
func (in *inspection) readSettings(ctx context.Context) (settings, error) {
	found := settings{period: 3 * time.Minute}
	if len(in.applications) == 0 {
		return found, nil
	}

	first := in.applications[0]
	namespace := cmp.Or(first.Status.ControllerNamespace, first.Namespace)
	configs, err := in.argoCluster.List(ctx, schema.GroupKind{Kind: "ConfigMap"}, namespace)
	if err != nil && !refusal.IsDeniedRead(err) {
		return found, fmt.Errorf("cannot read Argo CD's settings: %w. Check the cluster and your login", err)
	}

	for _, config := range configs {
		if config.GetName() != common.ArgoCDConfigMapName {
			continue
		}

		entries := object.Entries(config)
		found.checks, _ = argo.Settings(ctx, entries).GetResourceOverrides()
		if period, err := time.ParseDuration(entries["timeout.reconciliation"]); err == nil {
			found.period = period
		}
	}
	return found, nil
}
