// Package status says why the Applications on a live cluster are not healthy, by the diagnosis that a
// rehearsal uses. It only reads.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Request is what `rehearse status` was asked to do.
type Request struct {
	read.Context
	// Namespace and Names pick Applications.
	Namespace string
	Names     []string
	// Destinations gives, by a destination's name or server, the context that reaches it.
	Destinations map[string]string
}

// Read reports on each Application.
func Read(ctx context.Context, request Request) (*receipt.Status, error) {
	home, err := request.Connect(ctx)
	if err != nil {
		return nil, err
	}

	applications, err := request.applications(ctx, home)
	if err != nil {
		return nil, err
	}

	spec := receipt.StatusSpec{Context: request.Name, NotCovered: []string{}, Applications: []receipt.Application{}}
	all, gap, err := request.failingSets(ctx, home, applications)
	switch {
	case err != nil:
		return nil, err
	case len(applications)+len(all) == 0:
		return nil, fmt.Errorf("the context %s has no Application. Check --context and -n", request.Name)
	case gap != "":
		spec.NotCovered = append(spec.NotCovered, gap)
	}

	settings, err := readSettings(ctx, home, applications)
	if err != nil {
		return nil, err
	}

	secrets := redact.New()
	byContext := map[string][]*apps.Application{}
	for _, a := range applications {
		apps.LearnValues(secrets, a.Spec.GetSources())
		name := request.contextOf(a, home)
		byContext[name] = append(byContext[name], a)
	}

	for _, name := range slices.Sorted(maps.Keys(byContext)) {
		now, gap, err := request.look(ctx, home, name, byContext[name], settings.checks)
		if err != nil {
			return nil, err
		}

		run.Learn(secrets, &delivery.Record{After: now})
		if gap != "" {
			spec.NotCovered = append(spec.NotCovered, gap)
		}

		for _, a := range byContext[name] {
			record := recordOf(a, now)
			run.Learn(secrets, &delivery.Record{Items: record.Items})

			for _, f := range withDoubts(rules.Check(record, rules.NoLab{}), a, record, settings.period) {
				if f.Object == nil {
					f.Cause += a.ID()
				}
				f.Applications = []string{label(a, applications)}
				f.Destination = clusterOf(a).Name
				f.Phase = ""
				all = append(all, f)
			}
		}
	}

	verdict := diagnose.Judge(all, diagnose.Allowances{})
	spec.Result = verdict.Result
	spec.Findings = diagnose.Masked(verdict.Findings, secrets)
	for _, a := range applications {
		spec.Applications = append(spec.Applications, row(a, finding.ForApplication(spec.Findings, label(a, applications))))
	}

	return &receipt.Status{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.StatusKind,
		Metadata:   run.Named(request.Name),
		Spec:       spec,
	}, nil
}

func (r Request) applications(ctx context.Context, home *read.Cluster) (applications []*apps.Application, err error) {
	kind := v1alpha1.ApplicationSchemaGroupVersionKind.GroupKind()
	if _, served := home.Kinds[kind]; !served {
		return nil, fmt.Errorf(
			"the context %s does not serve Argo CD's Applications. Name the cluster that Argo CD runs on",
			r.Name,
		)
	}

	objects, err := r.list(ctx, home, kind)
	if err != nil && !refusal.IsDeniedRead(err) {
		return nil, fmt.Errorf("cannot list the Applications: %w. Check the cluster and your login", err)
	} else if err != nil {
		return nil, fmt.Errorf(
			"cannot list the Applications: %w. Name their namespace with -n, or use an identity that may list them",
			err,
		)
	}

	var names []string
	for _, o := range objects {
		names = append(names, o.GetName())
		if len(r.Names) == 0 || slices.Contains(r.Names, o.GetName()) {
			app := &v1alpha1.Application{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, app); err != nil {
				return nil, fmt.Errorf(
					"the Application %s cannot be read: %w. Correct it, or name the others",
					o.GetName(),
					err,
				)
			}
			applications = append(
				applications,
				&apps.Application{Application: app, Wave: manifest.Manifest{Object: o}.Wave()},
			)
		}
	}

	for _, name := range r.Names {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf(
				"the context %s has no Application %s. %s",
				r.Name,
				name,
				userfile.Suggest(name, names),
			)
		}
	}

	return applications, nil
}

// list reads one of Argo CD's kinds. An identity that may not read all namespaces gets Argo CD's own.
func (r Request) list(ctx context.Context, home *read.Cluster, kind schema.GroupKind) ([]*object.Object, error) {
	objects, err := home.List(ctx, kind, r.Namespace)
	if apierrors.IsForbidden(err) && r.Namespace == "" {
		return home.List(ctx, kind, argo.Namespace)
	}
	return objects, err
}

func label(a *apps.Application, all []*apps.Application) string {
	if slices.ContainsFunc(all, func(other *apps.Application) bool { return other != a && other.Name == a.Name }) {
		return a.ID()
	}
	return a.Name
}

func clusterOf(a *apps.Application) apps.Cluster {
	c, _ := apps.Resolve(nil, a.Spec.Destination)
	return c
}

// contextOf is the context that reaches an Application's destination, or "".
func (r Request) contextOf(a *apps.Application, home *read.Cluster) string {
	c := clusterOf(a)
	if c.IsInCluster() || c.Server == strings.TrimRight(home.Config.Host, "/") {
		return r.Name
	}
	return cmp.Or(r.Destinations[c.Name], r.Destinations[c.Server])
}

// look reads what some Applications manage on one cluster, and says what it could not.
func (r Request) look(
	ctx context.Context,
	c *read.Cluster,
	name string,
	applications []*apps.Application,
	checks argo.HealthChecks,
) (now *snapshot.Snapshot, gap string, err error) {
	kinds := read.Basics()
	var namespaces, names []string
	for _, a := range applications {
		names = append(names, a.Name)
		namespaces = append(namespaces, a.Spec.Destination.Namespace)
		for _, resource := range a.Status.Resources {
			if kind := resource.GroupVersionKind().GroupKind(); kind.Kind != "CustomResourceDefinition" {
				kinds = append(kinds, kind)
			}
			namespaces = append(namespaces, resource.Namespace)
		}
	}

	if name == "" {
		return snapshot.New(
				nil,
				nil,
			), "only Argo CD's word is known of those on other clusters, unless --destination-context names theirs: " + strings.Join(
				names,
				", ",
			), nil
	}

	if name != r.Name {
		if c, err = (read.Context{Kubeconfig: r.Kubeconfig, Name: name}).Connect(ctx); err != nil {
			return nil, "", err
		}
	}

	now, err = c.Snapshot(ctx, read.Scope{Kinds: kinds, Namespaces: namespaces, Checks: checks})
	if err == nil && len(read.Unread(now)) > 0 {
		gap = fmt.Sprintf(
			"the context %s may not read these kinds, so none is called missing: %s",
			name,
			strings.Join(read.Unread(now), ", "),
		)
	}

	return now, gap, err
}

// settings are what counts here of argocd-cm.
type settings struct {
	checks argo.HealthChecks
	// period is how often Argo CD compares each Application.
	period time.Duration
}

// readSettings returns the defaults if Argo CD's own may not be read.
func readSettings(ctx context.Context, home *read.Cluster, applications []*apps.Application) (settings, error) {
	found := settings{period: 3 * time.Minute}
	if len(applications) == 0 {
		return found, nil
	}

	configs, err := home.List(
		ctx,
		schema.GroupKind{Kind: "ConfigMap"},
		cmp.Or(applications[0].Status.ControllerNamespace, applications[0].Namespace),
	)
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

func row(a *apps.Application, findings []finding.Finding) receipt.Application {
	status := a.Status
	row := walk.Describe(a, clusterOf(a).Name, revisions(status.Sync.Revision, status.Sync.Revisions))
	row.Sync = cmp.Or(string(status.Sync.Status), row.Sync)
	row.Health = cmp.Or(string(status.Health.Status), row.Health)
	row.ObjectCount = len(ownKeys(a))
	if status.OperationState != nil {
		row.Operation = string(status.OperationState.Phase)
	}

	row.Judge(findings)
	return row
}
