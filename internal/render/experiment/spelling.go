package experiment

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

var (
	// lossyNumber matches the numbers that print otherwise than they are written.
	lossyNumber = regexp.MustCompile(`^(0\d+|\d+\.\d*0|\d+e\d+)$`)
	// isLabel matches the values in which such a number is a name. A quantity or a ratio loses nothing.
	isLabel = regexp.MustCompile(
		`(?i)(tag|version|revision|release|commit|sha|id|account|code|zip|mode|mask|pin|password)$`,
	)
	hookEvent = regexp.MustCompile(`helm\.sh/hook["']?: *(.*)`)
)

// Respellings finds the unquoted values in the files whose spelling would reach the text of a field if they were
// quoted.
func (l *Lab) Respellings(conditions manifest.Conditions, files [][]byte) (found []manifest.Respelling) {
	budget := 4 * mostTrials
	for _, file := range files {
		var document yaml.Node
		if yaml.Unmarshal(file, &document) != nil || len(document.Content) == 0 {
			continue
		}

		manifest.WalkNodes(document.Content[0], nil, func(at object.Path, node *yaml.Node) {
			if node.Kind != yaml.ScalarNode || node.Style != 0 || budget == 0 ||
				(!manifest.ReadsAsBoolean(node.Value) && (!lossyNumber.MatchString(node.Value) || !isLabel.MatchString(at.Last()))) {
				return
			}
			budget--
			if r, ok := l.respelling(conditions, at, node.Value); ok {
				found = append(found, r)
			}
		})
	}
	return found
}

func (l *Lab) respelling(conditions manifest.Conditions, at object.Path, written string) (manifest.Respelling, bool) {
	base := l.run(trial{Conditions: conditions})
	var own chart.Values
	if err := sigsyaml.Unmarshal(
		[]byte("v: "+written),
		&own,
	); err != nil || base.err != nil ||
		at.Get(base.values) != own["v"] {
		return manifest.Respelling{}, false // a later file gives another value
	}

	read := fmt.Sprint(own["v"])
	quoted := l.run(
		trial{
			Conditions: conditions,
			label:      "quote " + at.String(),
			values:     func(v chart.Values) { set(v, base.values, at, written) },
		},
	)
	for _, key := range slices.SortedFunc(maps.Keys(quoted.objects()), object.Key.Compare) {
		before, rendered := base.objects()[key]
		if !rendered {
			continue
		}

		for _, change := range compare.Diff(before.Object, quoted.objects()[key].Object) {
			a, _ := change.A.(string)
			b, _ := change.B.(string)
			if key.IsSecret() && change.Path.Under("data") {
				a = object.Entries(before.Object)[change.Path.Last()]
				b = object.Entries(quoted.objects()[key].Object)[change.Path.Last()]
			}
			if a != "" && strings.ReplaceAll(b, written, read) == strings.ReplaceAll(a, written, read) {
				return manifest.Respelling{
					Value:    chart.SetPath(at),
					Written:  written,
					Read:     read,
					Manifest: before,
					Path:     change.Path,
				}, true
			}
		}
	}

	return manifest.Respelling{}, false
}

// OddHooks returns all that the templates write, also what Helm then drops, if any names a hook event
// that is not plainly a known one.
func (l *Lab) OddHooks(conditions manifest.Conditions) []manifest.Manifest {
	loaded, err := l.release.Chart.Helm()
	if err != nil {
		return nil
	}

	odd := false
	eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) {
		if !bytes.Contains(*data, []byte("helm.sh/hook")) {
			return
		}
		for _, match := range hookEvent.FindAllSubmatch(*data, -1) {
			for event := range strings.SplitSeq(string(match[1]), ",") {
				odd = odd || !slices.Contains(manifest.Events, strings.Trim(event, `"' `+"\r"))
			}
		}
	})

	if !odd {
		return nil
	}
	return slices.SortedFunc(
		maps.Values(l.run(trial{Conditions: conditions}).objects()),
		func(a, b manifest.Manifest) int { return a.Key().Compare(b.Key()) },
	)
}

// Spells reports whether the chart or its values hold a number as that very text, and no value would be printed so.
func (l *Lab) Spells(conditions manifest.Conditions, _ object.Key, number string) (spelt bool) {
	printed := false
	object.Walk(l.run(trial{Conditions: conditions}).values, func(_ object.Path, value any) bool {
		switch value := value.(type) {
		case string:
			spelt = spelt || strings.Contains(value, number)
		case float64:
			printed = printed || fmt.Sprint(value) == number
		}
		return true
	})

	if loaded, err := l.release.Chart.Helm(); err == nil {
		eachTemplate(loaded, func(owner *helmchart.Chart, _ string, data *[]byte) {
			spelt = spelt || bytes.Contains(*data, []byte(number)) ||
				slices.ContainsFunc(owner.Files, func(file *common.File) bool {
					return !strings.HasSuffix(file.Name, ".md") && bytes.Contains(file.Data, []byte(number))
				})
		})
	}
	return spelt && !printed
}
