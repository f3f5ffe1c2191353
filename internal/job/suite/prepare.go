package suite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// prepared is a job that is ready to run.
type prepared struct {
	*run.Request
	// key is the digest of all that decides its result, and is empty if that cannot be known beforehand.
	key     string
	library bool
}

func (r *suiteRun) prepare(ctx context.Context, job Job, scratch string) (p prepared, err error) {
	var name string
	var deciding []any
	ref := job.Path
	if file := packagefile.Find(job.Path); file != "" {
		selection, err := packagefile.Select(file, packagefile.Choice{Base: job.Base})
		if err != nil {
			return p, err
		}

		// The pin is checked only in a run, so a local chart counts by its content.
		ref := scratch
		if userfile.Exists(selection.Chart.Ref) {
			ref = selection.Chart.Ref
		}

		local, _ := chart.Load(ctx, chart.Source{Ref: ref}, scratch)
		name = selection.Record.Name
		deciding = []any{
			selection.Record,
			digestOf(selection.Values...),
			factsKey(selection.Facts),
			cmp.Or(local, &chart.Chart{}).SHA256,
		}
	} else {
		if ref, err = fetch.NewFetcher(ctx, fetch.Options{Aliases: r.ct.aliases(), PlainHTTP: r.PlainHTTP}, scratch).
			Completed(ctx, job.Path); err != nil {
			return p, fmt.Errorf("%s: its dependencies cannot be built: %w", job.Path, err)
		}

		loaded, err := chart.Load(ctx, chart.Source{Ref: ref, AnyChart: true}, scratch)
		if err != nil {
			return p, err
		}

		whole, err := loaded.Helm()
		if err != nil {
			return p, err
		}

		name = loaded.Name
		deciding = []any{loaded.SHA256}
		p.library = whole.Metadata.Type == "library"
	}

	if p.Request, err = r.request(job, name); err != nil {
		return p, err
	}

	p.Chart.Ref = ref
	deciding = append(
		deciding,
		buildinfo.Build(),
		p.Command.Args,
		digestOf(job.Values, p.Config),
		factsKey(p.Facts),
		cmp.Or(r.since, &revision{}).commit,
	)
	if r.IsRepeatable() &&
		!slices.ContainsFunc(deciding, func(part any) bool { text, _ := part.(string); return text == unknowable }) {
		p.key = receipt.Digest(deciding)
	}
	if ref != job.Path {
		p.Command.Args = []string{"suite", job.Path} // `chart` builds no dependency, and so cannot repeat this
	}

	return p, nil
}

// request is the job as `rehearse chart` would take it. name is that of its chart or package.
func (r *suiteRun) request(job Job, name string) (*run.Request, error) {
	config := cmp.Or(r.Config, waiver.Find(job.Path))
	own, err := waiver.ReadSettings(config, name)
	if err != nil {
		return nil, err
	}

	q := &run.Request{
		Target: r.Target,
		Choice: packagefile.Choice{Base: job.Base},
		Namespace: cmp.Or(
			r.Namespace,
			own.Namespace,
		),
		Legs:       r.Legs,
		Phases:     r.Phases,
		Config:     config,
		ServerSide: true,
		Artifacts:  true,
	}
	q.Facts = slices.Concat(own.Facts, r.Facts)
	q.Chart.PlainHTTP = r.PlainHTTP
	if q.Legs == nil {
		q.Legs = own.Legs
	}
	if job.Values != "" {
		q.Values.ValueFiles = []string{job.Values}
	}

	q.Command = &receipt.Command{Args: []string{"chart"}}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				q.Command.Args = append(q.Command.Args, "--"+flag+"="+value)
			}
		}
	}

	listed := func(values any) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",") }
	add("namespace", q.Namespace)
	add("values", job.Values)
	add("facts", q.Facts...)
	add("base", job.Base)
	add("legs", listed(q.Legs))
	add("phases", listed(q.Phases))
	add("config", config)
	q.Command.Args = slices.Concat(q.Command.Args, r.targetFlags(), []string{job.Path})
	return q, nil
}

// targetFlags spell the target, but for its facts.
func (r *suiteRun) targetFlags() (flags []string) {
	add := func(given bool, name string, value any) {
		if given {
			flags = append(flags, fmt.Sprintf("--%s=%v", name, value))
		}
	}

	add(r.Cluster != run.Existing, "kube-version", r.KubeVersion)
	add(r.IsReal(), "cluster", r.Cluster)
	add(r.Context.Name != "", "context", r.Context.Name)
	add(r.CheckImages, "check-images", true)
	add(r.Checks.Exec != "", "exec", r.Checks.Exec)
	add(r.Checks.HelmTest, "helm-test", true)
	add(r.Checks.Soak > 0, "soak", r.Checks.Soak)
	return flags
}

const unknowable = "unknowable"

func digestOf(files ...string) string {
	var contents [][]byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		contents = append(contents, content)
		if err != nil && file != "" {
			return unknowable
		}
	}
	return receipt.Digest(contents)
}

// factsKey cannot know facts that install charts, which may be remote.
func factsKey(names []string) string {
	all, layers, err := facts.Load(names)
	if err != nil || len(all.Charts)+len(all.ByLeg) > 0 {
		return unknowable
	}

	manifests, err := all.ReadManifests()
	if err != nil {
		return unknowable
	}

	deciding := []any{layers}
	for _, m := range manifests {
		deciding = append(deciding, m.Object, filepath.Base(m.File))
	}
	return receipt.Digest(deciding)
}

// tryRender has another process render first. Nothing can stop a template that never ends, and the suite must go on.
func (r *suiteRun) tryRender(ctx context.Context, job Job, q *run.Request, scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}

	args := []string{
		"render",
		"--out",
		filepath.Join(scratch, "trial"),
		"--values=" + job.Values,
		"--base=" + job.Base,
		"--",
		q.Chart.Ref,
	}
	trial := exec.CommandContext(ctx, self, args...)
	trial.Env = append(os.Environ(), "TMPDIR="+scratch)
	if said, err := trial.CombinedOutput(); err != nil && bytes.Contains(said, []byte(limit.Words)) {
		return errors.New(
			strings.ReplaceAll(
				strings.TrimSpace(strings.TrimPrefix(string(said), "rehearse: ")),
				q.Chart.Ref,
				job.Path,
			),
		)
	}
	return nil
}
