package chart

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/packagefile"
)

// Request is what `rehearse chart` was asked to do.
type Request struct {
	run.Target
	Chart  chart.Source
	Values chart.ValueFlags
	// Chart may also name a package, with this choice, or a render's folder. With is the chart of an installer's
	// package.
	packagefile.Choice
	With string
	// From is the chart that an upgrade starts from. FromValues are its values, if they are not Values.
	From       chart.Source
	FromValues []string
	// FromRender, if set, says in full how From is rendered, in place of FromValues.
	FromRender *OlderRender

	// Release, Namespace, Legs and Hooks may be left to a package, a folder or the defaults.
	Release, Namespace   string
	SkipSchemaValidation bool
	ServerSide           bool

	Legs        []legs.Name
	Phases      []delivery.Phase
	Hooks       manifest.HookPolicy
	APIVersions []string
	SyncOptions []string
	// These are files. Without a Config, one beside the chart or in the working directory is used.
	Application, HelmRelease, Config string
	// addedToApplication is a file with a paste for the Application.
	addedToApplication string
	// VerifyFix plays the run once more, with its paste.
	VerifyFix bool

	// Known are the findings of the revision KnownAt, which do not count. With KnownAt, no fault ends a leg early.
	Known   []finding.Finding
	KnownAt string
	// KnownReused is set if those findings are from an earlier run.
	KnownReused *receipt.Reused

	// Artifacts asks for each leg's objects and events beside the receipt.
	Artifacts bool
	// Command is the command line, for the receipt.
	Command *receipt.Command
}

// OlderRender is what the chart that an upgrade starts from was rendered with.
type OlderRender struct {
	Values               chart.ValueFlags
	SkipSchemaValidation bool
	APIVersions          []string
}

// options are the request's choices of how the legs deliver.
func (r *Request) options() (_ stage.Options, err error) {
	if r.Checks.HelmTest && !slices.ContainsFunc(r.Legs, legs.Name.KeepsRelease) {
		return stage.Options{}, errors.New(
			"--helm-test runs in the helm leg, and this run has none. Add it to --legs, or leave the flag out")
	}

	application := argo.DefaultAppOptions()
	if r.Application != "" {
		if application, err = argo.ReadAppOptions(r.Application); err != nil {
			return stage.Options{}, err
		}
	}

	if r.addedToApplication != "" {
		added, err := argo.ReadAppOptions(r.addedToApplication)
		if err != nil {
			return stage.Options{}, err
		}

		application.IgnoreDifferences = slices.Concat(application.IgnoreDifferences, added.IgnoreDifferences)
		application.SyncOptions = slices.Concat(application.SyncOptions, added.SyncOptions)
	}

	for _, option := range r.SyncOptions {
		if err := application.SetSyncOption(option); err != nil {
			return stage.Options{}, err
		}
	}

	helmRelease, err := fluxrepo.ReadOptions(r.HelmRelease)
	if err != nil {
		return stage.Options{}, err
	}

	return stage.Options{
		HelmRelease: helmRelease,
		Hooks:       r.Hooks,
		APIVersions: r.APIVersions,
		ServerSide:  r.ServerSide,
		Application: application,
	}, nil
}

func (r *Request) wants(phase delivery.Phase) bool { return slices.Contains(r.Phases, phase) }

func (r *Request) needsArgoCD() bool { return slices.ContainsFunc(r.Legs, legs.Name.Reconciles) }

func (r *Request) needsFlux() bool { return slices.ContainsFunc(r.Legs, legs.Name.TakesHelmRelease) }

// argoConfig takes of the facts' settings those for health and for differences. The others are about sources and
// tracking, which the legs decide.
func (r *Request) argoConfig(setup *leg.Setup) argo.Config {
	settings := maps.Clone(setup.Facts.ArgoCDSettings())
	maps.DeleteFunc(settings, func(name, _ string) bool { return !strings.HasPrefix(name, "resource.") })
	return argo.Config{Settings: settings, Helm: r.Helm.Path}
}
