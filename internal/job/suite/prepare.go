package suite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/policies"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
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
	*chartjob.Request
	options waiver.ChartOptions
	// key is the digest of everything that decides the job's result. It is empty if that cannot be known beforehand.
	key string
	// contentKey is the part of that which no path and no revision bears on. chartArgs are those of `rehearse chart`.
	contentKey string
	chartArgs  []string
	library    bool
}

// loadedJob is what has been read of a job's chart or package.
type loadedJob struct {
	name string
	// ref is the job's path, or a copy of the chart if its dependencies had to be built.
	ref     string
	library bool
	// keyParts is what the chart or package adds to the job's key.
	keyParts []any
}

func (r *suiteRun) prepare(ctx context.Context, job Job, scratch string) (p prepared, err error) {
	var loaded loadedJob
	if file := packagefile.Find(job.Path); file != "" {
		loaded, err = loadPackage(ctx, job, file, scratch)
	} else {
		loaded, err = r.loadChart(ctx, job, scratch)
	}
	if err != nil {
		return p, err
	}

	if p, err = r.request(job, loaded.name); err != nil {
		return p, err
	}
	p.library = loaded.library
	p.Chart.Ref = loaded.ref

	p.chartArgs = p.Command.Args

	keyParts := slices.Concat(loaded.keyParts, []any{
		buildinfo.Build(), digestOf(p.Config), digestOf(p.options.Files()...), factsKey(p.Facts),
		r.Helm.Identity(), policies.Identity(),
	})
	if r.IsRepeatable() && !slices.ContainsFunc(keyParts, isUnknowable) {
		p.contentKey = receipt.Digest(keyParts)
		p.key = receipt.Digest([]any{p.contentKey, p.chartArgs, r.baseCommit(), r.BaseName})
	}

	// `rehearse chart` builds no dependencies, so it cannot repeat a run that needed them built.
	if loaded.ref != job.Path {
		p.Command.Args = r.suiteArgs(job.Path, "")
	}
	return p, nil
}

func loadPackage(ctx context.Context, job Job, file, scratch string) (loadedJob, error) {
	selection, err := packagefile.Select(file, packagefile.Choice{Base: job.Base})
	if err != nil {
		return loadedJob{}, err
	}

	// Only a run checks the package's pin, so the content of a local chart goes into the key.
	// For a remote chart the scratch folder is loaded, which holds no chart.
	localRef := scratch
	if userfile.Exists(selection.Chart.Ref) {
		localRef = selection.Chart.Ref
	}
	localDigest := ""
	if local, _ := chart.Load(ctx, chart.Source{Ref: localRef}, scratch); local != nil {
		localDigest = local.SHA256
	}

	return loadedJob{
		name:     selection.Record.Name,
		ref:      job.Path,
		keyParts: []any{selection.Record, digestOf(selection.Values...), factsKey(selection.Facts), localDigest},
	}, nil
}

// fetchOptions say how dependencies are fetched: as the request says, and from the repositories of ct.yaml.
func (r *suiteRun) fetchOptions() fetch.Options {
	options := r.Fetch
	options.PlainHTTP = options.PlainHTTP || r.PlainHTTP

	options.Aliases = map[string]string{}
	maps.Copy(options.Aliases, r.ct.aliases())
	maps.Copy(options.Aliases, r.Fetch.Aliases)
	return options
}

func (r *suiteRun) loadChart(ctx context.Context, job Job, scratch string) (loadedJob, error) {
	fetcher := fetch.NewFetcher(ctx, r.fetchOptions(), scratch)
	ref, err := fetcher.Completed(ctx, job.Path)
	if err != nil {
		return loadedJob{}, fmt.Errorf("%s: its dependencies cannot be built: %w", job.Path, err)
	}

	loaded, err := chart.Load(ctx, chart.Source{Ref: ref, AnyChart: true}, scratch)
	if err != nil {
		return loadedJob{}, err
	}
	helmChart, err := loaded.Helm()
	if err != nil {
		return loadedJob{}, err
	}

	return loadedJob{
		name:     loaded.Name,
		ref:      ref,
		library:  helmChart.Metadata.Type == "library",
		keyParts: []any{loaded.SHA256},
	}, nil
}

// request returns the job as `rehearse chart` would take it. name is the name of the job's chart or package.
func (r *suiteRun) request(job Job, name string) (prepared, error) {
	config := cmp.Or(r.Config, waiver.Find(job.Path))
	settings, err := waiver.ReadSettings(config, name)
	if err != nil {
		return prepared{}, err
	}
	options, err := r.optionsOf(job, config, settings.ChartOptions)
	if err != nil {
		return prepared{}, err
	}

	q := &chartjob.Request{
		Target:    r.Target,
		Choice:    packagefile.Choice{Base: job.Base},
		Namespace: cmp.Or(r.Namespace, settings.Namespace),
		Legs:      r.Legs,
		Phases:    r.Phases,
		Config:    config,
		Artifacts: true,
	}
	q.Facts = slices.Concat(settings.Facts, r.Facts)
	q.Chart.PlainHTTP = r.PlainHTTP
	if q.Legs == nil {
		q.Legs = settings.Legs
	}
	applyOptions(options, q)

	q.Command = &receipt.Command{Args: r.chartArgs(job, q, options)}
	return prepared{Request: q, options: options}, nil
}

// unknowable takes the place of a digest that cannot be computed. A job with such a part has no key.
const unknowable = "unknowable"

func isUnknowable(keyPart any) bool {
	text, _ := keyPart.(string)
	return text == unknowable
}

// digestOf returns the digest of some files' contents. An empty name counts as a file without content.
func digestOf(files ...string) string {
	var contents [][]byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil && file != "" {
			return unknowable
		}
		contents = append(contents, content)
	}
	return receipt.Digest(contents)
}

// factsKey returns the digest of some layers of facts. It is unknowable for facts that install charts, because
// those charts may be remote.
func factsKey(names []string) string {
	all, layers, err := facts.Load(names)
	if err != nil || len(all.Charts)+len(all.ByLeg) > 0 {
		return unknowable
	}

	manifests, err := all.ReadManifests()
	if err != nil {
		return unknowable
	}

	var keyParts []any
	for _, layer := range layers {
		keyParts = append(keyParts, layer.SHA256, filepath.Base(layer.Name))
	}
	for _, m := range manifests {
		keyParts = append(keyParts, m.Object, filepath.Base(m.File))
	}
	return receipt.Digest(keyParts)
}

// tryRender renders the chart in a child process, and fails if that exceeds a limit. A template that never ends
// cannot be stopped inside this process, and the suite must go on. Other render errors are left to the run.
func (r *suiteRun) tryRender(ctx context.Context, job Job, p prepared, scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}

	out, err := os.MkdirTemp(scratch, "trial-")
	if err != nil {
		return err
	}

	trial := exec.CommandContext(ctx, self, trialArgs(job, p, out)...)
	trial.Env = append(os.Environ(), "TMPDIR="+scratch)

	output, err := trial.CombinedOutput()
	if err != nil && bytes.Contains(output, []byte(limit.ErrorMarker)) {
		message := strings.TrimSpace(strings.TrimPrefix(string(output), "rehearse: "))
		return errors.New(strings.ReplaceAll(message, p.Chart.Ref, job.Path))
	}
	return nil
}
