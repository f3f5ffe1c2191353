package house

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/rehearse/rehearse/internal/"

// layers lists the folders under internal/, highest first. A package may import from its own row and from later ones.
// docs/architecture.md has the same table.
var layers = []string{
	"cli",
	"job",
	"leg",
	"embedded",
	"cluster",
	"gitops",
	"render",
	"receipt",
	"render/bundle", // a stored format, which reports show
	"diagnose",
	"model",
	"sys",
}

// onlyIn keeps the heavy and the impure dependencies in their places, and each sort of cluster and each installer
// behind its list.
var onlyIn = map[string][]string{
	"k8s.io/kubernetes":                         {"embedded/controlplane"},
	"github.com/argoproj/argo-cd/v3/controller": {"embedded/argocd"},
	"github.com/argoproj":                       {"embedded/argocd", "gitops", "leg/argocd", "job"},
	"helm.sh/helm":                              {"render", "gitops", "leg/helm", "leg/flux", "job/run"},
	"k8s.io/client-go":                          {"sys/child", "gitops", "cluster", "embedded", "leg", "job/up"},
	"github.com/fluxcd/pkg/ssa":                 {"leg/flux"},
	"sigs.k8s.io/kind":                          {"cluster/kind"},

	internal + "embedded": {"embedded"},

	// The up command is about the embedded cluster alone.
	internal + "cluster/embedded": {"cluster", "embedded", "job/up"},
	internal + "cluster/existing": {"cluster"},
	internal + "cluster/kind":     {"cluster"},

	internal + "leg/helm":    {"leg"},
	internal + "leg/flux":    {"leg", "job/fluxwalk"},
	internal + "leg/kubectl": {"leg", "job/apply"},

	internal + "diagnose/ruletest": {},
}

// isUnder reports whether a path is a folder, or in it.
func isUnder(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

// layerOf is the row of the deepest folder that holds a package, or -1.
func layerOf(name string) int {
	row := -1
	for i, folder := range layers {
		if isUnder(name, folder) && (row < 0 || len(folder) > len(layers[row])) {
			row = i
		}
	}
	return row
}

// ourPackages has each package under internal/, by its path there.
func ourPackages(t *testing.T) map[string]*build.Package {
	t.Helper()

	const root = "../../internal/"
	packages := map[string]*build.Package{}

	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}

		if sources, _ := filepath.Glob(filepath.Join(dir, "*.go")); len(sources) > 0 {
			packages[strings.TrimPrefix(dir, root)], err = build.ImportDir(dir, 0)
		}
		return err
	})
	if err != nil || len(packages) == 0 {
		t.Fatal("cannot list the packages: ", err)
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	for name, pkg := range ourPackages(t) {
		if layerOf(name) < 0 {
			t.Errorf("%s is in none of the layers", name)
			continue
		}

		for _, path := range pkg.Imports {
			if other, isOurs := strings.CutPrefix(path, internal); isOurs && layerOf(other) < layerOf(name) {
				t.Errorf("%s imports %s, which is above it", name, other)
			}
		}
	}
}

func TestDependenciesStayInTheirPlaces(t *testing.T) {
	for name, pkg := range ourPackages(t) {
		holdsIt := func(folder string) bool { return isUnder(name, folder) }

		for _, path := range pkg.Imports {
			for dependency, places := range onlyIn {
				if isUnder(path, dependency) && !slices.ContainsFunc(places, holdsIt) {
					t.Errorf("%s may not import %s", name, path)
				}
			}
		}
	}
}

func TestEachPackageSaysWhatItHolds(t *testing.T) {
	for name, pkg := range ourPackages(t) {
		if !strings.HasPrefix(pkg.Doc, "Package "+pkg.Name+" ") {
			t.Errorf("%s has no package comment", name)
		}
	}
}
