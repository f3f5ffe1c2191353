// Package apply is the job behind `rehearse apply`: it puts a finished render on a live cluster. It checks first, and
// writes nothing if a check fails. It neither renders a chart nor starts a cluster.
package apply

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg/kubectl"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Request is what `rehearse apply` was asked to do.
type Request struct {
	read.Context
	// Source is a render's folder or its OCI reference. Secrets is a folder of the same render, which supplies the
	// Secrets that were kept out of the published artifact.
	Source, Secrets string
	PlainHTTP       bool
	DryRun, Force   bool
	// Generated says what becomes of a live credential for which the render has generated a new value.
	Generated Policy
	Timeout   time.Duration
}

// Policy is a way to treat a live credential that the render would replace with a generated one.
type Policy string

// The policies.
const (
	Refuse  Policy = "refuse"
	Keep    Policy = "keep"
	Replace Policy = "replace"
)

// applier holds the state that the steps of Apply share.
type applier struct {
	Request
	bundle  *bundle.Bundle
	cluster *read.Cluster
	record  *delivery.Record
	secrets *redact.Redactor

	findings []finding.Finding
	gaps     []string
	applied  bool
	written  kubectl.Written
	jobs     *read.Jobs
}

// Apply checks the digests, the prerequisites and a dry run; then it applies, waits, and diagnoses.
func Apply(ctx context.Context, request Request, board *progress.Board) (*receipt.Apply, error) {
	r := &applier{Request: request, secrets: redact.New(), gaps: []string{}}
	ctx, endWatches := context.WithCancel(ctx)
	defer endWatches()

	if err := run.Steps(ctx, board, r.secrets, r.learnSecrets,
		run.Step{Name: "check digests", Do: r.read},
		run.Step{Name: "check prerequisites", Do: r.check},
		run.Step{Name: "apply", Do: r.apply},
		run.Step{Name: "wait", Do: r.await},
	); err != nil {
		return nil, errors.Join(err, r.changes())
	}

	verdict := diagnose.Judge(r.findings, diagnose.Allowances{})
	findings := diagnose.Masked(verdict.Findings, r.secrets)
	for i := range findings {
		findings[i].Paste = nil
	}

	return &receipt.Apply{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.ApplyKind,
		Metadata:   run.Named(r.bundle.Release),
		Spec: receipt.ApplySpec{
			Result:       verdict.Result,
			Context:      r.Name,
			Source:       r.Source,
			RenderSHA256: r.bundle.SHA256,
			DryRun:       r.DryRun,
			Applied:      r.applied,
			ObjectCount:  len(r.record.Items),
			Findings:     findings,
			NotCovered:   r.gaps,
		},
	}, nil
}

// changes returns an error that lists what an interrupted run has written, or nil if it has written nothing.
func (r *applier) changes() error {
	var lines []string
	for _, ref := range r.written.Applied {
		lines = append(lines, fmt.Sprintf("  applied %s", ref))
	}

	if unsure := r.written.Unsure; unsure != nil {
		lines = append(lines, fmt.Sprintf("  sent %s, with no answer that it was applied", unsure))
	}
	if len(lines) == 0 {
		return nil
	}

	return fmt.Errorf("the context %s may have changed, and nothing was undone:\n%s\n"+
		"Run the same command again to finish", r.Name, strings.Join(lines, "\n"))
}

func (r *applier) learnSecrets() {
	if r.bundle != nil {
		r.bundle.AddSecretsTo(r.secrets)
	}
	if r.record != nil {
		run.Learn(r.secrets, r.record)
	}
}

// read loads the render and checks its digests.
func (r *applier) read(ctx context.Context) (err error) {
	r.bundle, err = r.readSource(ctx)
	if err != nil || r.Secrets == "" {
		return err
	}

	// --secrets may name the render's folder, or a folder directly in it.
	dir := filepath.Clean(r.Secrets)
	if !bundle.IsFolder(dir) {
		dir = filepath.Dir(dir)
	}

	published := r.bundle
	r.bundle, err = bundle.ReadIntact(dir)
	if err != nil {
		return err
	}
	if !r.bundle.SameContent(&published.Index) {
		return fmt.Errorf("--secrets %s is of another render than %s. Give the folder that was published",
			r.Secrets, r.Source)
	}
	return nil
}

func (r *applier) readSource(ctx context.Context) (*bundle.Bundle, error) {
	if bundle.IsFolder(r.Source) {
		return bundle.ReadIntact(r.Source)
	}

	repository, err := publish.Open(ctx, r.Source, r.PlainHTTP)
	if err != nil {
		return nil, err
	}
	return repository.Pull("")
}

// look reads what the render touches, in the namespaces that it touches.
func (r *applier) look(ctx context.Context, required *facts.Facts) (*snapshot.Snapshot, error) {
	kinds := read.Basics()
	namespaces := []string{r.bundle.Namespace}
	for _, m := range r.bundle.Whole() {
		if kind := m.Key().GroupKind(); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		namespaces = append(namespaces, m.Key().Namespace)
	}

	for _, secret := range required.Secrets {
		namespaces = append(namespaces, secret.Namespace)
	}

	scope := read.Scope{Kinds: slices.Concat(kinds, assume.DeclaringKinds()), Namespaces: namespaces, Only: true}
	if r.jobs != nil {
		scope.Gone = r.jobs.Ended()
		scope.Delivered = r.record.Keys(delivery.Ordinary, delivery.Hook)
	}
	return r.cluster.Snapshot(ctx, scope)
}

// check compares what the render needs with what the cluster has, and sends every object as a dry run.
func (r *applier) check(ctx context.Context) (err error) {
	required, err := r.bundle.Requirements()
	if err != nil {
		return err
	}

	// The Secrets that were kept out of the artifact must be on the cluster already.
	for _, secret := range r.bundle.Withheld() {
		staged := facts.Secret{Namespace: secret.Namespace, Name: secret.Name, Keys: secret.Keys}
		required.Secrets = append(required.Secrets, staged)
	}

	r.cluster, err = r.Connect(ctx)
	if err != nil {
		return err
	}

	now, err := r.look(ctx, &required)
	if err != nil {
		return err
	}

	r.record = delivery.Observe(legs.Apply, r.bundle.Namespace, required, now)
	r.record.Phase = delivery.Install
	r.record.DryRun = true
	r.record.Place(r.bundle.Manifests, delivery.As(delivery.Ordinary))

	r.guardCredentials(now)
	if err := r.live().DryRun(ctx, r.record); err != nil {
		return err
	}

	for _, f := range rules.Check(r.record, rules.NoLab{}) {
		isCause := func(s bundle.Secret) bool { return s.Key().String() == f.Cause }
		if slices.ContainsFunc(r.bundle.Withheld(), isCause) {
			f.Fix = "It was kept out of the artifact. Stage it first, or give the render's folder with --secrets."
		}
		r.findings = append(r.findings, f)
	}

	if unread := read.Unread(now); len(unread) > 0 {
		r.gaps = append(r.gaps, "this identity may not list these kinds, "+
			"so what the render needs of them was not checked: "+strings.Join(unread, ", "))
	}
	if r.DryRun {
		r.gaps = append(r.gaps, "the API server could not try the objects whose namespace or kind does not exist yet, "+
			"and nothing was waited for")
	}

	return nil
}

func (r *applier) apply(ctx context.Context) (err error) {
	if r.DryRun || finding.Verdict(r.findings) == finding.ResultBlocked {
		return nil
	}

	var namespaces []string
	for _, item := range r.record.Items {
		if item.Key().Is("batch", "Job") {
			namespaces = append(namespaces, item.Key().Namespace)
		}
	}

	r.jobs, err = r.cluster.WatchJobs(ctx, namespaces)
	if err != nil {
		return err
	}

	// The real outcome replaces what the checks predicted.
	r.applied = true
	r.findings = nil
	r.record.Refusals = nil
	r.record.DryRun = false

	r.written, err = r.live().Apply(ctx, r.record)
	return err
}

func (r *applier) live() kubectl.Live {
	return kubectl.Live{Config: r.cluster.Config, Force: r.Force, Kinds: r.established}
}

// established returns the kinds once the cluster serves all that the render's CRDs define. After a minute it returns
// them as they are, and each object of a kind that is not served is then refused.
func (r *applier) established(ctx context.Context) (snapshot.Kinds, error) {
	discover := func(context.Context) (bool, error) {
		err := r.cluster.Discover(ctx)
		return r.servesAllCRDs(), err
	}

	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, discover)
	if wait.Interrupted(err) {
		err = ctx.Err()
	}
	return r.cluster.Kinds, err
}

// servesAllCRDs reports whether the cluster serves every version of each CRD that it has accepted from the render.
func (r *applier) servesAllCRDs() bool {
	served := r.cluster.Kinds.APIVersions()

	for _, item := range r.record.Items {
		if !item.Key().IsCRD() || r.record.Refused(item.Key()) {
			continue
		}
		for _, version := range manifest.APIVersionsOf(item.Object) {
			if !slices.Contains(served, version) {
				return false
			}
		}
	}
	return true
}
