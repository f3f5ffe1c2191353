package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/limit"
)

// subject is a release, with the lab that experiments on it.
type subject struct {
	*leg.Input
	lab    *experiment.Lab
	files  []chart.ValuesFile
	origin origin
}

// inputs is all that a run reads before any cluster starts.
type inputs struct {
	setup       *leg.Setup
	chart, from *subject
	waivers     []waiver.Waiver
	waiverFile  string
}

type loader struct {
	scratch string
	secrets *redact.Redactor
}

// inputs also returns the request with nothing left open.
func (l loader) inputs(ctx context.Context, asked *Request) (in *inputs, request *Request, err error) {
	in = &inputs{waiverFile: cmp.Or(asked.Config, waiver.Find(asked.Chart.Ref))}
	if in.waiverFile != "" {
		if in.waivers, err = waiver.Read(in.waiverFile); err != nil {
			return nil, nil, err
		}
	}

	request, o, err := asked.resolve()
	if err != nil {
		return nil, nil, err
	}
	if request.Checks.HelmTest && !slices.Contains(request.Legs, delivery.Helm) {
		return nil, nil, errors.New(
			"--helm-test runs in the helm leg, and this run has none. Add it to --legs, or leave the flag out",
		)
	}

	options, err := legOptions(request)
	if err != nil {
		return nil, nil, err
	}

	required, unreadable := o.requirements()
	in.setup, err = l.setup(ctx, request.Target)
	if err != nil || unreadable != nil {
		return nil, nil, cmp.Or(err, unreadable)
	}

	in.setup.Facts.Require(required)
	base := chart.Release{
		Name:                 request.Release,
		Namespace:            request.Namespace,
		KubeVersion:          in.setup.KubeVersion,
		SkipSchemaValidation: request.SkipSchemaValidation,
	}
	in.chart, err = l.load(ctx, request, o, asked.Chart.Ref, base, options)
	if err == nil {
		err = l.checkRenders(in.chart, request.Legs, &in.setup.Facts)
	}

	if err == nil && request.From.Ref != "" {
		base.Name = in.chart.Release.Name
		in.from, err = l.older(ctx, request, in.chart, base, options)
	}

	return in, request, err
}

// older loads what an upgrade starts from. A chart gets the newer one's values unless others are given.
func (l loader) older(
	ctx context.Context,
	newer *Request,
	head *subject,
	base chart.Release,
	options leg.Options,
) (*subject, error) {
	asked := Request{
		Chart:     newer.From,
		Values:    chart.ValueFlags{ValueFiles: newer.FromValues},
		Namespace: newer.Namespace,
		Legs:      newer.Legs,
	}
	if packagefile.Find(newer.From.Ref) != "" {
		asked.Choice = newer.Choice
	} else if newer.FromValues == nil {
		base.Values = head.Release.Values
	}

	request, o, err := asked.resolve()
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}

	s, err := l.load(ctx, request, o, newer.From.Ref, base, options)
	if err != nil {
		return nil, err
	}
	return s, l.checkRenders(s, newer.Legs, &facts.Facts{})
}

func legOptions(request *Request) (options leg.Options, err error) {
	options = leg.Options{
		Hooks:       request.Hooks,
		APIVersions: request.APIVersions,
		ServerSide:  request.ServerSide,
		Application: leg.DefaultApplication(),
	}
	if request.Application != "" {
		if options.Application, err = leg.ReadApplication(request.Application); err != nil {
			return options, err
		}
	}

	for _, option := range request.SyncOptions {
		if err := options.Application.SetSyncOption(option); err != nil {
			return options, err
		}
	}
	return options, nil
}

// ReadSetup reads a target's facts. destinations are the names of the cluster, if it is one of a walk's.
func ReadSetup(
	ctx context.Context,
	target Target,
	scratch string,
	secrets *redact.Redactor,
	destinations ...string,
) (*leg.Setup, error) {
	return loader{scratch: scratch, secrets: secrets}.setup(ctx, target, destinations...)
}

func (l loader) setup(ctx context.Context, target Target, destinations ...string) (setup *leg.Setup, err error) {
	setup = &leg.Setup{}
	if setup.KubeVersion, err = target.version(ctx); err != nil {
		return nil, err
	}
	if setup.Facts, setup.Layers, err = facts.Load(target.Facts, destinations...); err != nil {
		return nil, err
	}
	if setup.Manifests, err = setup.Facts.ReadManifests(); err != nil {
		return nil, err
	}

	l.learn(setup.Manifests)
	for _, secret := range setup.Facts.Secrets {
		l.secrets.Learn(secret.Object())
	}

	for _, there := range setup.Facts.Charts {
		release, err := l.subject(
			ctx,
			chart.Source{Ref: there.Chart, Repo: there.Repo, Version: there.Version},
			chart.ValueFlags{ValueFiles: there.Values},
			chart.Release{
				Name:        there.Release,
				Namespace:   cmp.Or(there.Namespace, "default"),
				KubeVersion: setup.KubeVersion,
			},
			leg.Options{ServerSide: true},
		)
		if err == nil {
			err = l.checkRenders(release, []delivery.Leg{delivery.Helm}, &setup.Facts)
		}
		if err != nil {
			return nil, fmt.Errorf("the facts' charts: %w", err)
		}
		setup.Releases = append(setup.Releases, release.Input)
	}

	return setup, nil
}

func (l loader) subject(
	ctx context.Context,
	source chart.Source,
	flags chart.ValueFlags,
	release chart.Release,
	options leg.Options,
) (s *subject, err error) {
	s = &subject{}
	if release.Values == nil {
		if release.Values, s.files, err = chart.ReadValues(ctx, flags, l.scratch); err != nil {
			return nil, err
		}
	}

	l.secrets.LearnValues(release.Values)
	if release.Chart, err = chart.Load(ctx, source, l.scratch); err != nil {
		return nil, err
	}

	l.secrets.LearnCredentials(release.Chart.Credentials())
	release.Name = cmp.Or(release.Name, release.Chart.Name)
	if err := chartutil.ValidateReleaseName(release.Name); err != nil {
		return nil, fmt.Errorf(
			"Helm refuses the release name %q: %w. Give another with --release",
			release.Name,
			err,
		) //nolint:staticcheck // a name
	}

	s.Input = leg.NewInput(ctx, &release, options)
	s.lab = experiment.NewLab(ctx, &release)
	return s, nil
}

// checkRenders fails at once for a chart that no leg could render.
func (l loader) checkRenders(s *subject, legs []delivery.Leg, cluster *facts.Facts) error {
	manifests, err := s.Render(delivery.Install)
	l.learn(manifests)
	seesCluster := slices.Contains(legs, delivery.Helm) || slices.Contains(legs, delivery.ArgoCD)
	if err == nil {
		return workload.CheckCount(manifest.Objects(manifests), cluster.NodeObjects(s.Release.KubeVersion))
	} else if strings.Contains(err.Error(), limit.Words) {
		return fmt.Errorf("%s: %w", s.Release.Chart.Ref, err)
	}

	if seesCluster && s.lab.MayRenderOnCluster(chart.Offline(s.APIVersions)) {
		return nil
	}
	return cannotRender(s, err.Error())
}

func cannotRender(s *subject, message string) error {
	remedy := "Correct the values or the template that Helm names"
	if strings.Contains(message, "external schema $ref") {
		remedy = "Helm and Argo CD follow no $ref out of a values.schema.json. " +
			"Copy what it refers to into that file's $defs, or install with --skip-schema-validation"
	}
	return fmt.Errorf("%s does not render with these values:\n  %s\n%s", s.Release.Chart.Ref, message, remedy)
}

func (l loader) learn(manifests []manifest.Manifest) {
	for _, m := range manifests {
		l.secrets.Learn(m.Object)
	}
}
