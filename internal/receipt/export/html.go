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
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

//go:embed report.html
var layout string

// htmlPage is the data of the template.
type htmlPage struct {
	Result        finding.Result
	Counts, Where string
	Legs          []legs.Name
	Runs          []htmlRun
	// Check is set on the page of a check.
	Check *receipt.Check
}

type htmlRun struct {
	receipt.Run
	Seconds float64
	// Causes are those that no earlier run has, and Repeats counts the run's other findings that count.
	Causes      []*report.Cause
	Repeats     int
	Comparisons []receipt.Comparison
	Waves       []wave
	// Forests holds the roots of each of Argo CD's resource trees, by leg or by Application.
	Forests     map[string][]treeNode
	Timings     []receipt.Timing
	Assumptions []delivery.Assumption
	NotCovered  []string
}

type wave struct {
	Number       int
	Applications []receipt.Application
}

type treeNode struct {
	delivery.TreeNode
	Children []treeNode
}

// HTML writes the runs as one page that loads nothing and runs no script.
func HTML(runs []receipt.Run) (string, error) {
	return pageOf(runs).render()
}

// CheckHTML is HTML for the runs of a check, under what its comment says.
func CheckHTML(check *receipt.Check) (string, error) {
	page := pageOf(check.Runs)
	page.Check = check
	page.Result = check.Result

	// The top of the page has the causes.
	for i := range page.Runs {
		page.Runs[i].Causes = nil
		page.Runs[i].Repeats = 0
	}
	return page.render()
}

func pageOf(runs []receipt.Run) htmlPage {
	page := htmlPage{Where: report.Where(runs), Legs: playedLegs(runs)}
	page.Result, page.Counts = report.Summary(runs)
	for i, causes := range report.Causes(runs) {
		view := htmlRunOf(runs[i])
		view.Causes = causes
		view.Repeats = len(report.Deciding(runs[i].Findings())) - len(causes)
		page.Runs = append(page.Runs, view)
	}
	return page
}

func (page htmlPage) render() (string, error) {
	funcs := template.FuncMap{
		"checkBase":      report.CheckBase,
		"checkReach":     report.CheckReach,
		"checkSummary":   report.CheckSummary,
		"diffText":       report.DiffText,
		"imageLine":      report.ImageLine,
		"inArgoCD":       receipt.InArgoCD,
		"newFindings":    report.NewFindings,
		"reach":          report.Reach,
		"count":          report.Count,
		"fixOutcome":     report.FixOutcome,
		"join":           strings.Join,
		"percent":        percent,
		"place":          report.Place,
		"shown":          formatValue,
		"upgradeEntries": report.UpgradeEntries,
		"upgradeLine":    report.UpgradeLine,
	}
	parsed, err := template.New("").Funcs(funcs).Parse(layout)
	if err != nil {
		return "", err
	}

	var text strings.Builder
	err = parsed.Execute(&text, page)
	return report.Printable(text.String()), err
}

// playedLegs returns the played that have a result in any of the runs.
func playedLegs(runs []receipt.Run) (played []legs.Name) {
	for _, leg := range legs.All() {
		playedIn := func(r receipt.Run) bool { return r.Chart != nil && r.Chart.Spec.Legs[leg].Result != "" }
		if slices.ContainsFunc(runs, playedIn) {
			played = append(played, leg)
		}
	}
	return played
}

func htmlRunOf(r receipt.Run) htmlRun {
	view := htmlRun{Run: r, Seconds: seconds(r), Forests: map[string][]treeNode{}}

	switch {
	case r.Chart != nil:
		spec := r.Chart.Spec
		view.Timings = spec.OperationTimings
		view.Assumptions = spec.Assumptions
		view.NotCovered = spec.NotCovered
		view.Comparisons = withDifferences(spec.SemanticComparison)
	case r.Walk != nil:
		spec := r.Walk.Spec
		view.Timings = spec.OperationTimings
		view.Assumptions = spec.Assumptions
		view.NotCovered = spec.NotCovered
		view.Waves = groupByWave(spec.Applications)
	}

	for name, nodes := range r.Trees {
		view.Forests[name] = buildTrees(nodes)
	}
	return view
}

// withDifferences returns the comparisons of two legs that list a difference, in the order of their names.
func withDifferences(byName map[string]receipt.Comparison) (comparisons []receipt.Comparison) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c := byName[name]
		differs := len(c.Differing)+len(c.Missing)+len(c.Extra) > 0
		if differs && len(c.Legs) == 2 {
			comparisons = append(comparisons, c)
		}
	}
	return comparisons
}

func groupByWave(apps []receipt.Application) (waves []wave) {
	byWave := func(a, b receipt.Application) int { return cmp.Compare(a.Wave, b.Wave) }
	for _, app := range slices.SortedStableFunc(slices.Values(apps), byWave) {
		if len(waves) == 0 || waves[len(waves)-1].Number != app.Wave {
			waves = append(waves, wave{Number: app.Wave})
		}
		last := &waves[len(waves)-1]
		last.Applications = append(last.Applications, app)
	}
	return waves
}

// buildTrees puts each node under its first parent. A node whose first parent is not among the nodes is a root.
func buildTrees(nodes []delivery.TreeNode) []treeNode {
	present := map[object.Key]bool{}
	for _, node := range nodes {
		present[node.Key()] = true
	}

	var noParent object.Key
	children := map[object.Key][]delivery.TreeNode{}
	for _, node := range nodes {
		parent := noParent
		if len(node.Parents) > 0 && present[node.Parents[0].Key()] {
			parent = node.Parents[0].Key()
		}
		children[parent] = append(children[parent], node)
	}

	return subtrees(children, noParent)
}

// subtrees returns the trees under parent. It deletes each entry of children that it uses, so a cycle cannot make it
// recurse for ever.
func subtrees(children map[object.Key][]delivery.TreeNode, parent object.Key) (trees []treeNode) {
	own := children[parent]
	delete(children, parent)

	for _, node := range own {
		trees = append(trees, treeNode{TreeNode: node, Children: subtrees(children, node.Key())})
	}
	return trees
}

// formatValue returns a string as it is, and any other value of a field as indented JSON.
func formatValue(value any) string {
	if value == nil {
		return "(absent)"
	}
	if text, isText := value.(string); isText {
		return text
	}

	text, _ := json.MarshalIndent(value, "", "  ") // the value was decoded from JSON, so it encodes
	return string(text)
}

func percent(part, whole float64) float64 {
	return min(100, 100*part/max(whole, 0.001))
}
