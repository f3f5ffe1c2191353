package apps

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// CredentialsOnDisk lists those in the files that give an Application's sources their Helm values.
func CredentialsOnDisk(locals []argo.Local) (all []redact.Credential) {
	for _, local := range locals {
		flags := ValueFlags(local, locals)
		dir := filepath.Join(local.Root, local.Path)
		all = append(all, redact.Defaults(valuesIn(filepath.Join(dir, "values.yaml")))...)
		if subcharts, _ := os.ReadDir(filepath.Join(dir, "charts")); len(subcharts) > 0 {
			all = append(all, chart.CredentialsIn(dir)...)
		}

		for _, file := range flags.ValueFiles {
			all = append(all, redact.Credentials(valuesIn(file))...)
		}

		for _, assignment := range flags.FileValues {
			name, file, _ := strings.Cut(assignment, "=")
			text, _ := userfile.Read(file)
			all = append(all, redact.Credentials(chart.Values{name: strings.TrimSpace(string(text))})...)
		}
	}
	return all
}

// valuesIn reads what it can. The render says what is wrong with a file.
func valuesIn(file string) (values chart.Values) {
	text, _ := userfile.Read(file)
	_ = yaml.Unmarshal(text, &values)
	return values
}

// ValueFlags are the values that Argo CD gives Helm, as far as they are on disk. all are the Application's sources.
func ValueFlags(local argo.Local, all []argo.Local) (flags chart.ValueFlags) {
	helm := cmp.Or(local.Source.Helm, &v1alpha1.ApplicationSourceHelm{})
	find := func(name string) []string {
		root := local.Root
		path := filepath.Join(local.Path, name)
		if ref, rest, _ := strings.Cut(name, "/"); ref == "" {
			path = rest
		} else if i := slices.IndexFunc(all, func(l argo.Local) bool { return "$"+l.Source.Ref == ref }); i >= 0 {
			root = all[i].Root
			path = rest
		}

		found, _ := doublestar.FilepathGlob(filepath.Join(root, filepath.Clean("/"+path)))
		return found
	}

	for _, name := range helm.ValueFiles {
		flags.ValueFiles = append(flags.ValueFiles, find(name)...)
	}

	if inline, err := yaml.YAMLToJSON(helm.ValuesYAML()); err == nil && bytes.HasPrefix(inline, []byte("{")) {
		flags.JSONValues = []string{string(inline)}
	}

	for _, p := range helm.Parameters {
		if assignment := p.Name + "=" + strings.ReplaceAll(
			strings.ReplaceAll(p.Value, `\,`, ","),
			",",
			`\,`,
		); p.ForceString {
			flags.StringValues = append(flags.StringValues, assignment)
		} else {
			flags.Values = append(flags.Values, assignment)
		}
	}

	for _, p := range helm.FileParameters {
		for _, path := range find(p.Path) {
			flags.FileValues = append(flags.FileValues, p.Name+"="+path)
		}
	}

	return flags
}

// LearnValues notes the values that an Application itself holds, before any error can quote them.
func LearnValues(secrets *redact.Redactor, sources v1alpha1.ApplicationSources) {
	for _, s := range sources {
		if address, err := url.Parse(s.RepoURL); err == nil {
			password, _ := address.User.Password()
			secrets.LearnValues(map[string]any{"password": password})
		}

		if s.Helm == nil {
			continue
		}

		values := map[string]any{}
		_ = yaml.Unmarshal(s.Helm.ValuesYAML(), &values) // Helm says what is wrong with them
		secrets.LearnValues(values)
		for _, parameter := range s.Helm.Parameters {
			secrets.LearnValues(map[string]any{parameter.Name: parameter.Value})
		}
	}
}
