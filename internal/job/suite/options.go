package suite

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// This file merges a job's chart options, from the settings file and from the flags.

// optionsOf returns a job's options. Its ci file lies over the settings, and the flags lie over both.
func (r *suiteRun) optionsOf(job Job, config string, fromSettings waiver.ChartOptions) (waiver.ChartOptions, error) {
	fromFlags := r.Options
	if r.isBase {
		fromSettings = r.since.settingsAtBase(config, fromSettings)
		fromFlags = fromFlags.WithFiles(r.since.fileAtBase)
	}

	if err := checkFiles(fromSettings); err != nil {
		return waiver.ChartOptions{}, fmt.Errorf("%s: %w", config, err)
	}

	var fromJob waiver.ChartOptions
	if job.Values != "" {
		fromJob.Values = []string{job.Values}
	}
	return fromSettings.With(fromJob).With(fromFlags), nil
}

// checkFiles fails for a file that is missing, or that a second run would find empty.
func checkFiles(options waiver.ChartOptions) error {
	for _, file := range slices.DeleteFunc(options.Files(), waiver.IsURL) {
		info, err := os.Stat(file)
		isStdin := strings.TrimSpace(file) == "-"

		switch {
		case isStdin || (err == nil && !info.Mode().IsRegular()):
			return fmt.Errorf("%s is not a regular file, and a suite reads it once for each run. "+
				"Give a file on disk", file)
		case err != nil:
			return fmt.Errorf("%s does not exist. Check the path", file)
		}
	}
	return nil
}

// optionFiles lists the local files that the flags and the settings give a job. If the job's name is known only once
// it is loaded, it lists those of every chart's settings.
func (r *suiteRun) optionFiles(job Job, config string) []string {
	names := []string{fetch.ChartName(job.Path)}
	if names[0] == "" {
		names = append(names, waiver.Charts(config)...)
	}

	files := r.Options.Files()
	for _, name := range names {
		settings, _ := waiver.ReadSettings(config, name) // The job's run reports the error.
		files = append(files, settings.Files()...)
	}
	return slices.DeleteFunc(files, waiver.IsURL)
}

// optionsIdentity is the digest of some options with the contents of their files in place of the paths, which may
// differ between machines.
func optionsIdentity(options waiver.ChartOptions) string {
	return receipt.Digest(options.WithFiles(func(file string) string {
		if waiver.IsURL(file) {
			return file
		}
		return digestOf(file)
	}))
}

func applyOptions(o waiver.ChartOptions, q *chartjob.Request) {
	q.Release = o.Release
	q.Values = chart.ValueFlags{
		ValueFiles:    o.Values,
		Values:        o.Set,
		StringValues:  o.SetString,
		FileValues:    o.SetFile,
		JSONValues:    o.SetJSON,
		LiteralValues: o.SetLiteral,
	}
	q.SkipSchemaValidation = *cmp.Or(o.SkipSchemaValidation, new(false))

	q.Hooks = o.Hooks
	q.APIVersions = o.APIVersions

	q.ServerSide = *cmp.Or(o.ServerSide, new(true))
	q.SyncOptions = o.SyncOptions
	q.Application = o.Application
	q.HelmRelease = o.HelmRelease
}
