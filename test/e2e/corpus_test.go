//go:build corpus

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/render/chart"
)

// TestCorpusHistories plays a history with each chart in the folder REHEARSE_CHARTS.
func TestCorpusHistories(t *testing.T) {
	archives, _ := filepath.Glob(filepath.Join(os.Getenv("REHEARSE_CHARTS"), "*.tgz"))
	if len(archives) == 0 {
		t.Fatal("REHEARSE_CHARTS names no folder of charts")
	}

	for seed, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			loaded, err := chart.Load(t.Context(), chart.Source{Ref: archive, AnyChart: true}, "")
			must(t, err)
			pool := files{"README.md": "§", "values.yaml": "fullnameOverride: n§", "chart/other.txt": "§"}
			for name, data := range loaded.Files() {
				pool["chart/"+name] = string(data) + "\n"
				if strings.HasPrefix(name, "templates/") && strings.HasSuffix(name, ".yaml") {
					pool["chart/"+name] += "\n---\n" + configMap("n§", "a: b")
				} else if strings.HasSuffix(name, ".tgz") {
					pool["chart/"+name] = string(data)
				}
			}

			h := newHistory(t, uint64(seed), pool,
				map[string]string{"app": "{path: chart, helm: {valueFiles: [../values.yaml]}}"})
			h.start()
			for _, name := range []string{"README.md", "chart/other.txt", "values.yaml"} {
				h.write(name)
				h.check("an edit of " + name)
			}

			h.check(h.change() + ", " + h.change())
			t.Logf("it renders: %t; it differs from itself: %t", h.last["app"] != "an error", h.unsteady["app"])
		})
	}
}
