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

// CredentialsOnDisk lists the credentials in the files that give an Application's sources their Helm values.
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

// valuesIn reads as much of a value file as it can. It ignores errors, because the render reports them.
func valuesIn(file string) (values chart.Values) {
	text, _ := userfile.Read(file)
	_ = yaml.Unmarshal(text, &values)
	return values
}

// ValueFlags are the values that Argo CD gives Helm for one source, without the files that are not on disk.
// all are all the sources of the Application.
func ValueFlags(local argo.Local, all []argo.Local) (flags chart.ValueFlags) {
	helm := cmp.Or(local.Source.Helm, &v1alpha1.ApplicationSourceHelm{})

	for _, name := range helm.ValueFiles {
		flags.ValueFiles = append(flags.ValueFiles, findFiles(name, local, all)...)
	}

	if inline, err := yaml.YAMLToJSON(helm.ValuesYAML()); err == nil && bytes.HasPrefix(inline, []byte("{")) {
		flags.JSONValues = []string{string(inline)}
	}

	for _, p := range helm.Parameters {
		assignment := p.Name + "=" + escapeCommas(p.Value)
		if p.ForceString {
			flags.StringValues = append(flags.StringValues, assignment)
		} else {
			flags.Values = append(flags.Values, assignment)
		}
	}

	for _, p := range helm.FileParameters {
		for _, path := range findFiles(p.Path, local, all) {
			flags.FileValues = append(flags.FileValues, p.Name+"="+path)
		}
	}

	return flags
}

// findFiles returns the files that a name or a glob matches. The name is relative to the source's folder, unless it
// starts with a slash (the top of the repository) or with the $ref of another source.
func findFiles(name string, local argo.Local, all []argo.Local) []string {
	root := local.Root
	path := filepath.Join(local.Path, name)

	ref, rest, _ := strings.Cut(name, "/")
	hasRef := func(l argo.Local) bool { return "$"+l.Source.Ref == ref }
	if ref == "" {
		path = rest
	} else if i := slices.IndexFunc(all, hasRef); i >= 0 {
		root = all[i].Root
		path = rest
	}

	found, _ := doublestar.FilepathGlob(filepath.Join(root, filepath.Clean("/"+path)))
	return found
}

// escapeCommas escapes each comma that is not escaped yet, because Helm splits --set at commas.
func escapeCommas(value string) string {
	unescaped := strings.ReplaceAll(value, `\,`, ",")
	return strings.ReplaceAll(unescaped, ",", `\,`)
}

// LearnValues shows the redactor the values that an Application itself holds, before any error can quote them.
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
		_ = yaml.Unmarshal(s.Helm.ValuesYAML(), &values) // Helm reports invalid values
		secrets.LearnValues(values)

		for _, parameter := range s.Helm.Parameters {
			secrets.LearnValues(map[string]any{parameter.Name: parameter.Value})
		}
	}
}
