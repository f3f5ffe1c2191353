// Package status says why Argo CD's Applications, and Flux's Kustomizations and HelmReleases, are not healthy on a live
// cluster. It turns each into the record that a rehearsal would have made, and runs the same rules on that. It only
// reads, and it prints nothing.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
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

// inspection holds the state of one call of Read.
type inspection struct {
	Request
	// argoCluster is the cluster that Argo CD or Flux runs on.
	argoCluster  *read.Cluster
	applications []*apps.Application
	settings     settings
	flux         fluxState
	secrets      *redact.Redactor

	findings []finding.Finding
	// gaps has a sentence for each thing that could not be read.
	gaps []string
}

// Read reports on each Application.
func Read(ctx context.Context, request Request) (_ *receipt.Status, err error) {
	in := &inspection{Request: request, secrets: redact.New(), gaps: []string{}}
	if in.argoCluster, err = request.Connect(ctx); err != nil {
		return nil, err
	}
	if err := in.readFlux(ctx); err != nil {
		return nil, err
	}
	if in.applications, err = in.readApplications(ctx); err != nil {
		return nil, err
	}

	if err := in.checkSets(ctx); err != nil {
		return nil, err
	}
	if len(in.applications)+len(in.flux.picked)+len(in.findings) == 0 {
		return nil, fmt.Errorf("the context %s has no Application, and nothing of Flux's that can be read. "+
			"Check --context and -n", request.Name)
	}

	if in.settings, err = in.readSettings(ctx); err != nil {
		return nil, err
	}
	if err := in.checkApplications(ctx); err != nil {
		return nil, err
	}
	if err := in.checkFlux(ctx); err != nil {
		return nil, err
	}

	return in.makeReceipt(), nil
}

// checkApplications reads each destination once, and diagnoses the Applications that deliver to it.
func (in *inspection) checkApplications(ctx context.Context) error {
	byContext := map[string][]*apps.Application{}
	for _, a := range in.applications {
		apps.LearnValues(in.secrets, a.Spec.GetSources())
		name := in.contextOf(a)
		byContext[name] = append(byContext[name], a)
	}

	for _, name := range slices.Sorted(maps.Keys(byContext)) {
		now, err := in.readDestination(ctx, name, byContext[name])
		if err != nil {
			return err
		}
		run.Learn(in.secrets, &delivery.Record{After: now})

		for _, a := range byContext[name] {
			in.checkApplication(a, now)
		}
	}
	return nil
}

func (in *inspection) checkApplication(a *apps.Application, now *snapshot.Snapshot) {
	record := recordOf(a, now)
	run.Learn(in.secrets, &delivery.Record{Items: record.Items})

	found := rules.Check(record, rules.NoLab{})
	for _, f := range withDoubts(found, a, record, in.settings.period) {
		// A finding without an object is about the Application, and must not merge with that of another.
		if f.Object == nil {
			f.Cause += a.ID()
		}

		f.Applications = []string{label(a, in.applications)}
		f.Destination = clusterOf(a).Name
		f.Phase = ""
		in.findings = append(in.findings, f)
	}
}

func (in *inspection) makeReceipt() *receipt.Status {
	verdict := diagnose.Judge(in.findings, diagnose.Allowances{})
	spec := receipt.StatusSpec{
		Context:      in.Name,
		Result:       verdict.Result,
		Findings:     diagnose.Masked(verdict.Findings, in.secrets),
		NotCovered:   in.gaps,
		Applications: []receipt.Application{},
	}

	for _, a := range in.applications {
		own := finding.ForApplication(spec.Findings, label(a, in.applications))
		spec.Applications = append(spec.Applications, applicationRow(a, own))
	}
	for _, u := range in.flux.picked {
		spec.Applications = append(spec.Applications, in.flux.row(u, spec.Findings))
	}

	return &receipt.Status{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.StatusKind,
		Metadata:   run.Named(in.Name),
		Spec:       spec,
	}
}

func applicationRow(a *apps.Application, findings []finding.Finding) receipt.Application {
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

// label is an Application's name in messages. It includes the namespace if another Application has the same name.
func label(a *apps.Application, all []*apps.Application) string {
	isNamesake := func(other *apps.Application) bool { return other != a && other.Name == a.Name }
	if slices.ContainsFunc(all, isNamesake) {
		return a.ID()
	}
	return a.Name
}

func clusterOf(a *apps.Application) apps.Cluster {
	c, _ := apps.Resolve(nil, a.Spec.Destination)
	return c
}
