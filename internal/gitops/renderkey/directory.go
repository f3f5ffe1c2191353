package renderkey

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/util/glob"
	"github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"
	"github.com/google/go-jsonnet/toolutils"

	"github.com/rehearse/rehearse/internal/sys/git"
)

var manifestFile = regexp.MustCompile(`\.(yaml|yml|json|jsonnet)$`)

// directory records the files that Argo CD would take from dir. top is the source's folder, and dir is top or lies
// under it.
func (t *tracer) directory(top, dir string) {
	settings := cmp.Or(t.source.Directory, &v1alpha1.ApplicationSourceDirectory{})
	isExcluded := func(name string) bool {
		return (settings.Exclude != "" && glob.Match(settings.Exclude, name)) ||
			(settings.Include != "" && !glob.Match(settings.Include, name))
	}

	at, folder := t.locate(Place{Path: dir})
	if dir == top {
		gains := []string{NewFile, "a-new-file.yml", "a-new-file.json"}
		if settings.Recurse {
			gains = append(gains, "a/new/folder/"+NewFile)
		}
		t.record(Input{Place: at, Kind: folder.Kind, Gains: slices.DeleteFunc(gains, isExcluded)})
	}

	for _, e := range t.entries(at, folder) {
		file := Place{Path: path.Join(dir, e.Name)}
		name, _ := filepath.Rel(top, file.Path)

		switch {
		case e.Kind == git.Folder || e.Kind == git.Submodule:
			if settings.Recurse {
				t.directory(top, file.Path)
			}
		case !settings.DisableExtensionFilter && !manifestFile.MatchString(e.Name):
			// Argo CD does not take it for a manifest.
		case isExcluded(name):
			if e.Kind == git.Link {
				t.read(file) // Argo CD follows a symlink before it applies include and exclude
			}
		case path.Ext(e.Name) == ".jsonnet":
			t.jsonnet(top, file, settings.Jsonnet)
		default:
			t.read(file)
		}
	}
}

func (t *tracer) jsonnet(top string, file Place, settings v1alpha1.ApplicationSourceJsonnet) {
	libraries := []Place{{Path: top}}
	for _, library := range settings.Libs {
		libraries = append(libraries, t.linkChain(Place{Path: path.Join(".", library)})...)
	}

	for _, variable := range slices.Concat(settings.TLAs, settings.ExtVars) {
		if variable.Code && len(parseImports([]byte(t.expand(variable.Value))).names) > 0 {
			t.markIncomplete("the Jsonnet variable " + variable.Name + " imports a file")
		}
	}

	t.followImports(file, libraries)
}

// maxImportPath ends a chain of imports whose path keeps growing, as it can through a symlink to a folder above.
const maxImportPath = 4096

// followImports records a Jsonnet file and all that it imports. An import is always a literal, so all can be known.
func (t *tracer) followImports(written Place, libraries []Place) {
	at, file := t.read(written)
	if !t.firstVisit("jsonnet", written) || len(written.Path) > maxImportPath {
		return
	}

	found := derive(t, "imports", at, file, parseImports)
	t.check(at.Path, found.err)

	for i, name := range found.names {
		if path.IsAbs(name) {
			t.check(name, git.ErrOutside)
		}

		// Jsonnet looks beside the importing file first, and then in the libraries from last to first.
		bases := append(slices.Clone(libraries), Place{Path: path.Dir(written.Path)})
		for _, base := range slices.Backward(bases) {
			candidate := base.join(name)
			_, e := t.read(candidate)
			if e.Kind == git.Absent {
				continue
			}

			if found.code[i] {
				t.followImports(candidate, libraries)
			}
			break
		}
	}
}

// imports are the names that one Jsonnet file imports. code[i] is true if names[i] is imported as code, not as data.
type imports struct {
	names []string
	code  []bool
	err   error
}

func parseImports(data []byte) (found imports) {
	var walk func(ast.Node)
	walk = func(node ast.Node) {
		switch n := node.(type) {
		case *ast.Import:
			found.names = append(found.names, n.File.Value)
			found.code = append(found.code, true)
		case *ast.ImportStr:
			found.names = append(found.names, n.File.Value)
			found.code = append(found.code, false)
		case *ast.ImportBin:
			found.names = append(found.names, n.File.Value)
			found.code = append(found.code, false)
		case *ast.DesugaredObject:
			for _, assertion := range n.Asserts {
				walk(assertion)
			}
		}

		for _, child := range toolutils.Children(node) {
			walk(child)
		}
	}

	root, err := jsonnet.SnippetToAST("", string(data))
	found.err = err
	if err == nil {
		walk(root)
	}

	return found
}
