package waiver

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// ChartOptions say how a chart is rendered and delivered. Each is a flag of `rehearse chart`. The zero value leaves
// everything at its default.
type ChartOptions struct {
	Release string `yaml:"release,omitempty"`

	Values               []string `yaml:"values,omitempty"`
	Set                  []string `yaml:"set,omitempty"`
	SetString            []string `yaml:"setString,omitempty"`
	SetFile              []string `yaml:"setFile,omitempty"`
	SetJSON              []string `yaml:"setJSON,omitempty"`
	SetLiteral           []string `yaml:"setLiteral,omitempty"`
	SkipSchemaValidation *bool    `yaml:"skipSchemaValidation,omitempty"`

	Hooks       manifest.HookPolicy `yaml:"hooks,omitempty"`
	APIVersions []string            `yaml:"apiVersions,omitempty"`

	ServerSide  *bool    `yaml:"serverSide,omitempty"`
	SyncOptions []string `yaml:"syncOptions,omitempty"`
	Application string   `yaml:"application,omitempty"`
	HelmRelease string   `yaml:"helmRelease,omitempty"`
}

// With returns the options with others laid over them. Lists add up, and any other option is replaced.
func (o ChartOptions) With(over ChartOptions) ChartOptions {
	return ChartOptions{
		Release:              cmp.Or(over.Release, o.Release),
		Values:               slices.Concat(o.Values, over.Values),
		Set:                  slices.Concat(o.Set, over.Set),
		SetString:            slices.Concat(o.SetString, over.SetString),
		SetFile:              slices.Concat(o.SetFile, over.SetFile),
		SetJSON:              slices.Concat(o.SetJSON, over.SetJSON),
		SetLiteral:           slices.Concat(o.SetLiteral, over.SetLiteral),
		SkipSchemaValidation: cmp.Or(over.SkipSchemaValidation, o.SkipSchemaValidation),
		Hooks:                cmp.Or(over.Hooks, o.Hooks),
		APIVersions:          slices.Concat(o.APIVersions, over.APIVersions),
		ServerSide:           cmp.Or(over.ServerSide, o.ServerSide),
		SyncOptions:          slices.Concat(o.SyncOptions, over.SyncOptions),
		Application:          cmp.Or(over.Application, o.Application),
		HelmRelease:          cmp.Or(over.HelmRelease, o.HelmRelease),
	}
}

// WithoutValues returns the options without those that give the chart values.
func (o ChartOptions) WithoutValues() ChartOptions {
	o.Values = nil
	o.Set = nil
	o.SetString = nil
	o.SetFile = nil
	o.SetJSON = nil
	o.SetLiteral = nil
	return o
}

// IsURL reports whether Helm would fetch a file, and not open it.
func IsURL(file string) bool { return strings.Contains(file, "://") }

// Files lists the files and URLs that the options name.
func (o ChartOptions) Files() (files []string) {
	o.WithFiles(func(file string) string {
		files = append(files, file)
		return file
	})
	return files
}

// WithFiles returns the options with each file or URL replaced. One that is replaced by "" is left out.
func (o ChartOptions) WithFiles(replace func(file string) string) ChartOptions {
	changed := o
	changed.Values = nil
	changed.SetFile = nil

	for _, file := range o.Values {
		changed.Values = appendUnlessEmpty(changed.Values, replace(file))
	}

	for _, assignments := range o.SetFile {
		for _, assignment := range redact.Assignments(assignments) {
			changed.SetFile = appendUnlessEmpty(changed.SetFile, withAssignedFile(assignment, replace))
		}
	}

	if o.Application != "" {
		changed.Application = replace(o.Application)
	}
	if o.HelmRelease != "" {
		changed.HelmRelease = replace(o.HelmRelease)
	}
	return changed
}

func appendUnlessEmpty(list []string, text string) []string {
	if text == "" {
		return list
	}
	return append(list, text)
}

// In --set-file a.b=PATH, a backslash escapes the next character.
var (
	fileAssignment = regexp.MustCompile(`^((?:\\.|[^\\=])*=)(.+)$`)
	escaped        = regexp.MustCompile(`\\(.)`)
	escaper        = strings.NewReplacer(`\`, `\\`, ",", `\,`)
)

// withAssignedFile replaces the path in a.b=PATH. It returns "" if the path is replaced by that.
func withAssignedFile(assignment string, replace func(file string) string) string {
	parts := fileAssignment.FindStringSubmatch(assignment)
	if parts == nil {
		return assignment // The run reports it.
	}

	file := replace(escaped.ReplaceAllString(parts[2], "$1"))
	if file == "" {
		return ""
	}
	return parts[1] + escaper.Replace(file)
}
