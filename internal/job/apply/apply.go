// Package apply puts a render on a live cluster. It checks first, and writes nothing if a check fails.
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
	// Source is a render's folder or its ref. Secrets is a folder of that render, for a ref that lacks them.
	Source, Secrets string
	PlainHTTP       bool
	DryRun, Force   bool
	// Generated says what becomes of a live credential that the render has made anew.
	Generated Policy
	Timeout   time.Duration
}

// Policy is a way to treat such a credential.
type Policy string

// The policies.
const (
	Refuse  Policy = "refuse"
	Keep    Policy = "keep"
	Replace Policy = "replace"
)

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

// changes says what a run that did not end has written. It is nil if nothing.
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

	return fmt.Errorf(
		"the context %s may have changed, and nothing was undone:\n%s\nRun the same command again to finish",
		r.Name,
		strings.Join(lines, "\n"),
	)
}

func (r *applier) learnSecrets() {
	if r.bundle != nil {
		r.bundle.AddSecretsTo(r.secrets)
	}
	if r.record != nil {
		run.Learn(r.secrets, r.record)
	}
}

func (r *applier) read(ctx context.Context) (err error) {
	if bundle.IsFolder(r.Source) {
		r.bundle, err = bundle.ReadIntact(r.Source)
	} else if repository, unnamed := publish.Open(ctx, r.Source, r.PlainHTTP); unnamed != nil {
		err = unnamed
	} else {
		r.bundle, err = repository.Pull("")
	}

	if err != nil || r.Secrets == "" {
		return err
	}

	dir := filepath.Clean(r.Secrets)
	if !bundle.IsFolder(dir) {
		dir = filepath.Dir(dir)
	}

	whole, err := bundle.ReadIntact(dir)
	if err == nil && !whole.SameContent(&r.bundle.Index) {
		err = fmt.Errorf(
			"--secrets %s is of another render than %s. Give the folder that was published",
			r.Secrets,
			r.Source,
		)
	}

	r.bundle = whole
	return err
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
	}
	return r.cluster.Snapshot(ctx, scope)
}

func (r *applier) check(ctx context.Context) (err error) {
	required, err := r.bundle.Requirements()
	if err != nil {
		return err
	}

	// Someone must have staged those that are not at hand.
	for _, secret := range r.bundle.Withheld() {
		required.Secrets = append(
			required.Secrets,
			facts.Secret{Namespace: secret.Namespace, Name: secret.Name, Keys: secret.Keys},
		)
	}

	if r.cluster, err = r.Connect(ctx); err != nil {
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
		if slices.ContainsFunc(r.bundle.Withheld(), func(s bundle.Secret) bool { return s.Key().String() == f.Cause }) {
			f.Fix = "It was kept out of the artifact. Stage it first, or give the render's folder with --secrets."
		}
		r.findings = append(r.findings, f)
	}

	if unread := read.Unread(now); len(unread) > 0 {
		r.gaps = append(
			r.gaps,
			"this identity may not list these kinds, so what the render needs of them was not checked: "+strings.Join(
				unread,
				", ",
			),
		)
	}
	if r.DryRun {
		r.gaps = append(
			r.gaps,
			"the API server could not try the objects whose namespace or kind does not exist yet, and nothing was waited for",
		)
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

	if r.jobs, err = r.cluster.WatchJobs(ctx, namespaces); err != nil {
		return err
	}

	// What comes of it takes the place of what was feared.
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
	err := wait.PollUntilContextTimeout(
		ctx,
		200*time.Millisecond,
		time.Minute,
		true,
		func(context.Context) (bool, error) {
			err := r.cluster.Discover(ctx)
			served := r.cluster.Kinds.APIVersions()
			return !slices.ContainsFunc(r.record.Items, func(item delivery.Item) bool {
				return item.Key().IsCRD() && !r.record.Refused(item.Key()) &&
					slices.ContainsFunc(
						manifest.APIVersionsOf(item.Object),
						func(version string) bool { return !slices.Contains(served, version) },
					)
			}), err
		},
	)

	if wait.Interrupted(err) {
		err = ctx.Err()
	}
	return r.cluster.Kinds, err
}
