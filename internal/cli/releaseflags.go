package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// This file has the flags that `chart` and `suite` share, because a finding may tell the user to add them.

// valueFlags adds the release's name and its values, under Helm's names.
func valueFlags(command *cobra.Command, r *chartjob.Request) {
	flags := command.Flags()
	flags.StringVar(&r.Release, "release", "", "the release's `NAME` (default: the chart's)")

	values := &r.Values
	flags.StringSliceVarP(&values.ValueFiles, "values", "f", nil, "a values `FILE` or URL; repeatable")
	flags.StringArrayVar(&values.Values, "set", nil, "set values, as `a.b=c`")
	flags.StringArrayVar(&values.StringValues, "set-string", nil, "set values that stay text, as `a.b=c`")
	flags.StringArrayVar(&values.FileValues, "set-file", nil, "set values from files, as `a.b=PATH`")
	flags.StringArrayVar(&values.JSONValues, "set-json", nil, "set values from JSON, as `a.b=JSON`")
	flags.StringArrayVar(&values.LiteralValues, "set-literal", nil, "set one value to literal text, as `a.b=c`")
	flags.BoolVar(&r.SkipSchemaValidation, "skip-schema-validation", false,
		"do not check the values against the chart's schema")
}

// pipelineFlags adds the flags of the render that the apply and oci legs deliver.
func pipelineFlags(command *cobra.Command, r *chartjob.Request) {
	r.Hooks = manifest.InstallHooks
	oneOf(command, &r.Hooks, "hooks", "", "which hooks the render of apply and oci keeps", manifest.HookPolicies...)
	command.Flags().StringSliceVarP(&r.APIVersions, "api-versions", "a", nil,
		"API `versions` for .Capabilities in the render of apply and oci")
}

// everyLeg is the word for all legs in --legs.
const everyLeg = "all"

// legList is the flag --legs.
type legList struct{ choices[legs.Name] }

func (l *legList) Set(list string) error {
	if slices.Contains(strings.Split(list, ","), everyLeg) {
		list = strings.Replace(list, everyLeg, strings.Join(words(legs.All()), ","), 1)
	}
	return l.choices.Set(list)
}

func legsFlag(command *cobra.Command, value *[]legs.Name, usage string) {
	allowed := append(words(legs.All()), everyLeg)
	flag := &legList{choices[legs.Name]{value: value, allowed: legs.All()}}

	command.Flags().Var(flag, "legs", usage+": "+strings.Join(allowed, ", "))
	complete(command, "legs", allowed, cobra.ShellCompDirectiveNoFileComp)
}

// installerFlags adds the flags that say how Helm, Argo CD and Flux deliver.
func installerFlags(command *cobra.Command, r *chartjob.Request) {
	flags := command.Flags()
	flags.BoolVar(&r.ServerSide, "server-side", true, "Helm applies server-side; false is Helm 3's way")
	flags.StringArrayVar(&r.SyncOptions, "sync-option", nil, "a sync option `K=V` for the argocd leg; repeatable")
	flags.StringVar(&r.Application, "application", "",
		"take the argocd leg's options from the Application in this `FILE`")
	flags.StringVar(&r.HelmRelease, "helm-release", "",
		"take the flux leg's options from the HelmRelease in this `FILE`; adds that leg to the default ones")
}

// givenOptions returns what the flags of this file have put into r. It leaves out their defaults, which must not
// override a settings file.
func givenOptions(command *cobra.Command, r *chartjob.Request) waiver.ChartOptions {
	options := waiver.ChartOptions{
		Release:     r.Release,
		Values:      r.Values.ValueFiles,
		Set:         r.Values.Values,
		SetString:   r.Values.StringValues,
		SetFile:     r.Values.FileValues,
		SetJSON:     r.Values.JSONValues,
		SetLiteral:  r.Values.LiteralValues,
		APIVersions: r.APIVersions,
		SyncOptions: r.SyncOptions,
		Application: r.Application,
		HelmRelease: r.HelmRelease,
	}

	flags := command.Flags()
	if flags.Changed("skip-schema-validation") {
		options.SkipSchemaValidation = &r.SkipSchemaValidation
	}
	if flags.Changed("hooks") {
		options.Hooks = r.Hooks
	}
	if flags.Changed("server-side") {
		options.ServerSide = &r.ServerSide
	}
	return options
}
