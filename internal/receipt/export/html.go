package export

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"html/template"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

//go:embed report.html
var layout string

type htmlPage struct {
	Result        finding.Result
	Counts, Where string
	Legs          []delivery.Leg
	Runs          []htmlRun
}

type htmlRun struct {
	receipt.Run
	Seconds     float64
	Comparisons []receipt.Comparison
	Waves       []wave
	Forests     map[string][]branch
	Timings     []receipt.Timing
	Assumptions []delivery.Assumption
	NotCovered  []string
}

type wave struct {
	Number       int
	Applications []receipt.Application
}

type branch struct {
	delivery.ArgoNode
	Children []branch
}

// HTML is one page that loads nothing and runs no script.
func HTML(runs []receipt.Run) (string, error) {
	page := htmlPage{}
	page.Result, page.Counts = report.Summary(runs)
	page.Where = report.Where(runs)
	page.Legs = slices.DeleteFunc(slices.Clone(delivery.Legs), func(leg delivery.Leg) bool {
		return !slices.ContainsFunc(
			runs,
			func(r receipt.Run) bool { return r.Chart != nil && r.Chart.Spec.Legs[leg].Result != "" },
		)
	})
	for _, r := range runs {
		page.Runs = append(page.Runs, describe(r))
	}

	parsed, err := template.New("").Funcs(template.FuncMap{"place": report.Place, "join": strings.Join, "shown": shown,
		"percent": func(part, whole float64) float64 { return min(100, 100*part/max(whole, 0.001)) }}).Parse(layout)
	if err != nil {
		return "", err
	}

	var text strings.Builder
	err = parsed.Execute(&text, page)
	return report.Printable(text.String()), err
}

func describe(r receipt.Run) htmlRun {
	shown := htmlRun{Run: r, Seconds: seconds(r), Forests: map[string][]branch{}}
	if r.Chart != nil {
		spec := r.Chart.Spec
		shown.Timings = spec.OperationTimings
		shown.Assumptions = spec.Assumptions
		shown.NotCovered = spec.NotCovered
		for _, name := range slices.Sorted(maps.Keys(spec.SemanticComparison)) {
			if c := spec.SemanticComparison[name]; len(c.Differing)+len(c.Missing)+len(c.Extra) > 0 &&
				len(c.Legs) == 2 {
				shown.Comparisons = append(shown.Comparisons, c)
			}
		}
	} else if r.Walk != nil {
		spec := r.Walk.Spec
		shown.Timings = spec.OperationTimings
		shown.Assumptions = spec.Assumptions
		shown.NotCovered = spec.NotCovered
		for _, app := range slices.SortedStableFunc(slices.Values(spec.Applications), func(a, b receipt.Application) int { return cmp.Compare(a.Wave, b.Wave) }) {
			if len(shown.Waves) == 0 || shown.Waves[len(shown.Waves)-1].Number != app.Wave {
				shown.Waves = append(shown.Waves, wave{Number: app.Wave})
			}
			last := &shown.Waves[len(shown.Waves)-1]
			last.Applications = append(last.Applications, app)
		}
	}

	for name, nodes := range r.Trees {
		children := map[object.Key][]delivery.ArgoNode{}
		for _, node := range nodes {
			var parent object.Key
			if len(node.Parents) > 0 &&
				slices.ContainsFunc(nodes, func(n delivery.ArgoNode) bool { return n.Key() == node.Parents[0].Key() }) {
				parent = node.Parents[0].Key()
			}
			children[parent] = append(children[parent], node)
		}
		shown.Forests[name] = grow(children, object.Key{})
	}

	return shown
}

func grow(children map[object.Key][]delivery.ArgoNode, parent object.Key) (all []branch) {
	own := children[parent]
	delete(children, parent)
	for _, node := range own {
		all = append(all, branch{node, grow(children, node.Key())})
	}
	return all
}

func shown(value any) string {
	if text, is := value.(string); is {
		return text
	} else if value == nil {
		return "(absent)"
	}
	text, _ := json.MarshalIndent(value, "", "  ") // it was read from JSON
	return string(text)
}
