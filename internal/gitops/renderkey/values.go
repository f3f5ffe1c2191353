package renderkey

import (
	"cmp"
	"encoding/csv"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// Argo CD resolves each value file and file parameter to an absolute path, and puts that on Helm's command line.
// Helm then parses the argument, and may find more than one file in it.

// checkoutPrefix stands for the top of a repository in such an argument.
const checkoutPrefix = "/rehearse-checkout/"

// HelmFiles lists a source's value files and file parameters, as they are written.
func HelmFiles(source *v1alpha1.ApplicationSource) []string {
	if source.Helm == nil {
		return nil
	}

	names := slices.Clone(source.Helm.ValueFiles)
	for _, parameter := range source.Helm.FileParameters {
		names = append(names, parameter.Path)
	}
	return names
}

// values follows all values that the Application gives Helm for the chart in dir.
func (t *tracer) values(dir string) ability {
	helm := cmp.Or(t.source.Helm, &v1alpha1.ApplicationSourceHelm{})
	can := scanYAML(helm.ValuesYAML()) | t.scanSettings(helm)

	for _, name := range helm.ValueFiles {
		can |= t.valueFile(dir, name)
	}

	for _, parameter := range helm.FileParameters {
		can |= t.fileParameter(dir, parameter)
	}
	return can
}

// scanSettings looks at the texts that reach a template from Helm's command line.
func (t *tracer) scanSettings(helm *v1alpha1.ApplicationSourceHelm) ability {
	q := t.request
	texts := []string{q.AppName, q.Namespace, helm.ReleaseName, helm.Namespace}
	texts = append(texts, helm.APIVersions...)

	for _, parameter := range helm.Parameters {
		texts = append(texts, parameter.Name, t.expand(parameter.Value))
	}

	for _, parameter := range helm.FileParameters {
		texts = append(texts, parameter.Name)
	}
	return scanText(strings.Join(texts, "\n"))
}

// valueFile follows one entry of valueFiles. Helm reads --values as a line of CSV.
func (t *tracer) valueFile(dir, name string) (can ability) {
	for _, end := range t.resolve(dir, name) {
		matches := []Place{end}
		if t.tree(end) != nil {
			matches = t.glob(end)
		}

		for _, match := range matches {
			if t.tree(match) != nil {
				t.read(match) // Argo CD checks whether the file exists, under its unsplit name
			}

			files, err := csv.NewReader(strings.NewReader(checkoutPrefix + match.Path)).Read()
			t.check(name, err)
			for _, file := range files {
				can |= t.argument(dir, match.Ref, file, "value file", scanYAML)
			}
		}
	}
	return can
}

// comma matches a comma, whether it is escaped or not.
var comma = regexp.MustCompile(`\\?,`)

// fileParameter follows one entry of fileParameters. Argo CD escapes the commas in its path, but not those in its name.
func (t *tracer) fileParameter(dir string, parameter v1alpha1.HelmFileParameter) (can ability) {
	scan := func(data []byte) ability { return scanText(string(data)) }

	for _, end := range t.resolve(dir, parameter.Path) {
		argument := parameter.Name + "=" + checkoutPrefix + comma.ReplaceAllLiteralString(end.Path, `\,`)
		_, err := strvals.ParseFile(argument, func(file []rune) (any, error) {
			can |= t.argument(dir, end.Ref, string(file), "file parameter", scan)
			return "", nil
		})
		t.check("the file parameter "+parameter.Name, err)
	}
	return can
}

// resolve returns the places that Argo CD may resolve a file's name to. A URL has none.
func (t *tracer) resolve(dir, name string) []Place {
	from := Place{Path: dir}
	ref, rest, _ := strings.Cut(name, "/")
	if target := t.request.RefSources[ref]; target != nil && strings.HasPrefix(ref, "$") {
		t.enter(ref, target.Repo.Repo, target.TargetRevision)
		from = Place{Ref: ref}
		name = "/" + rest
	}

	name = t.expand(name)
	if isURL(name) {
		t.markUnpinned(sanitized(name))
		return nil
	}

	if path.IsAbs(name) {
		from.Path = "."
	}

	if t.tree(from) == nil {
		return []Place{from.join(name)}
	}
	return t.linkChain(from.join(name))
}

// argument follows a file as Helm opens it, and returns what scan finds in it. Helm runs in the chart's folder dir.
// ref is the repository that checkoutPrefix stands for. purpose is the name under which scan's results are cached.
func (t *tracer) argument(dir, ref, file, purpose string, scan func([]byte) ability) ability {
	// The path is not cleaned, because the operating system follows a symlink before it applies "..".
	at := Place{Path: dir + "/" + file}
	inRepo, isResolved := strings.CutPrefix(file, checkoutPrefix)

	switch {
	case isResolved:
		at = Place{ref, inRepo}
	case isURL(file):
		t.markUnpinned(sanitized(file))
		return holdsTemplate
	case path.IsAbs(file) || (t.tree(at) == nil && !fs.ValidPath(file)):
		t.check(file, git.ErrOutside)
		return holdsTemplate
	}

	if t.tree(at) == nil {
		return holdsTemplate // the file cannot be read, so it may hold anything
	}

	at, entry := t.read(at)
	return derive(t, purpose, at, entry, scan)
}

func isURL(name string) bool {
	address, err := url.Parse(name)
	return err == nil && address.Scheme != ""
}
