package house

import (
	"go/build"
	"os"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/rehearse/rehearse/internal/"

// layers lists every package, lowest first. One may import only those in earlier rows.
var layers = [][]string{
	{"buildinfo", "cache", "gitrepo", "limit", "object", "progress", "selfsign", "userfile"},
	{"child", "manifest", "redact", "registry", "workload"},
	{"argocd", "chart", "cluster", "facts", "overlay", "snapshot"},
	{"bundle", "delivery", "generate", "inputs", "simulate", "source"},
	{"compare", "controlplane", "finding", "platform", "serve", "standin"},
	{"argoserver", "diagnose", "experiment", "images", "observe", "receipt", "waiver"},
	{"confighub", "live", "pack", "report", "verify"},
	{"borrow", "kind"},
	{"leg"},
	{"export", "publish", "rehearsal"},
	{"affected", "deploy", "suite"},
	{"annotate", "walk"},
	{"status"},
	{"cli"},
}

// onlyIn keeps the heavy and the impure dependencies in their places.
var onlyIn = map[string][]string{
	"k8s.io/kubernetes":                         {"controlplane"},
	"github.com/argoproj/argo-cd/v3/controller": {"argoserver"},
	"github.com/argoproj": {
		"affected",
		"annotate",
		"argoserver",
		"argocd",
		"generate",
		"inputs",
		"leg",
		"platform",
		"publish",
		"serve",
		"source",
		"status",
		"suite",
		"walk",
	},
	"helm.sh/helm": {"chart", "experiment", "inputs", "leg", "rehearsal", "source"},
	"k8s.io/client-go": {
		"child",
		"cluster",
		"controlplane",
		"simulate",
		"argoserver",
		"argocd",
		"generate",
		"observe",
		"leg",
		"live",
		"rehearsal",
		"borrow",
		"kind",
	},
	"sigs.k8s.io/kind":        {"kind"},
	internal + "controlplane": {"argoserver"},
	internal + "argoserver":   {},
	internal + "cluster":      {"controlplane", "simulate", "observe", "leg", "rehearsal", "borrow"},
	internal + "chart": {
		"experiment",
		"generate",
		"leg",
		"platform",
		"publish",
		"rehearsal",
		"source",
		"suite",
		"walk",
		"cli",
	},
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, name) })
}

func TestImportsPointOneWay(t *testing.T) {
	entries, err := os.ReadDir("../../internal")
	if err != nil {
		t.Fatal(err)
	}

	for _, entry := range entries {
		name := entry.Name()
		pkg, err := build.ImportDir("../../internal/"+name, 0)
		if err != nil || layerOf(name) < 0 || pkg.Doc == "" {
			t.Errorf("%s needs a row in layers and a package comment (%v)", name, err)
			continue
		}

		for _, path := range pkg.Imports {
			if other, ours := strings.CutPrefix(path, internal); ours && layerOf(other) >= layerOf(name) {
				t.Errorf("%s imports %s, which is not below it", name, other)
			}
			for prefix, allowed := range onlyIn {
				if (path == prefix || strings.HasPrefix(path, prefix+"/")) && !slices.Contains(allowed, name) {
					t.Errorf("%s may not import %s", name, path)
				}
			}
		}
	}
}
