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
	// lossyNumber matches the numbers that are printed differently from how they are written, such as 1.10 or 007.
	lossyNumber = regexp.MustCompile(`^(0\d+|\d+\.\d*0|\d+e\d+)$`)
	// isLabel matches the names of values in which such a number is an identifier. A quantity or a ratio loses nothing.
	isLabel = regexp.MustCompile(
		`(?i)(tag|version|revision|release|commit|sha|id|account|code|zip|mode|mask|pin|password)$`,
	)
	hookEvent = regexp.MustCompile(`helm\.sh/hook["']?: *(.*)`)
)

// Respellings finds the unquoted scalars in the values files that YAML reads as something other than their text, and
// that would reach a field as they are written if they were quoted.
func (l *Lab) Respellings(conditions manifest.Conditions, files [][]byte) (found []manifest.Respelling) {
	budget := 4 * maxTrials
	for _, file := range files {
		var document yaml.Node
		if yaml.Unmarshal(file, &document) != nil || len(document.Content) == 0 {
			continue
		}

		manifest.WalkNodes(document.Content[0], nil, func(at object.Path, node *yaml.Node) {
			if budget == 0 || !mayBeRespelled(at, node) {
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

// mayBeRespelled reports whether a node is an unquoted scalar that YAML reads as a boolean, or an identifier that it
// reads as a lossy number.
func mayBeRespelled(at object.Path, node *yaml.Node) bool {
	isUnquotedScalar := node.Kind == yaml.ScalarNode && node.Style == 0
	if !isUnquotedScalar {
		return false
	}
	if manifest.ReadsAsBoolean(node.Value) {
		return true
	}
	return lossyNumber.MatchString(node.Value) && isLabel.MatchString(at.Last())
}

// respelling renders with one value quoted, and looks for a field that changes only in the spelling of that value.
func (l *Lab) respelling(conditions manifest.Conditions, at object.Path, written string) (manifest.Respelling, bool) {
	base := l.run(trial{Conditions: conditions})

	var own chart.Values
	if err := sigsyaml.Unmarshal([]byte("v: "+written), &own); err != nil || base.err != nil {
		return manifest.Respelling{}, false
	}
	if at.Get(base.values) != own["v"] {
		return manifest.Respelling{}, false // a later file overrides the value
	}

	read := fmt.Sprint(own["v"])
	quoted := l.run(trial{
		Conditions: conditions,
		label:      "quote " + at.String(),
		values:     func(v chart.Values) { set(v, base.values, at, written) },
	})

	for _, key := range slices.SortedFunc(maps.Keys(quoted.objects()), object.Key.Compare) {
		before, rendered := base.objects()[key]
		if !rendered {
			continue
		}

		after := quoted.objects()[key]
		for _, change := range compare.Diff(before.Object, after.Object) {
			a, _ := change.A.(string)
			b, _ := change.B.(string)
			if key.IsSecret() && change.Path.Under("data") {
				a = object.Entries(before.Object)[change.Path.Last()]
				b = object.Entries(after.Object)[change.Path.Last()]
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

// WithUnknownHooks returns every object that the templates write, including those that Helm then drops, if any template
// names a hook event that is not literally a known one. Otherwise it returns nil.
func (l *Lab) WithUnknownHooks(conditions manifest.Conditions) []manifest.Manifest {
	loaded, err := l.release.Chart.Helm()
	if err != nil {
		return nil
	}

	hasUnknownEvent := false
	eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) {
		if !bytes.Contains(*data, []byte("helm.sh/hook")) {
			return
		}
		for _, match := range hookEvent.FindAllSubmatch(*data, -1) {
			for event := range strings.SplitSeq(string(match[1]), ",") {
				if !slices.Contains(manifest.Events, strings.Trim(event, `"' `+"\r")) {
					hasUnknownEvent = true
				}
			}
		}
	})
	if !hasUnknownEvent {
		return nil
	}

	objects := l.run(trial{Conditions: conditions}).objects()
	byKey := func(a, b manifest.Manifest) int { return a.Key().Compare(b.Key()) }
	return slices.SortedFunc(maps.Values(objects), byKey)
}

// Spells reports whether the chart or its values contain a number as exactly that text, while no numeric value would
// be printed as that text.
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

	holdsNumber := func(file *common.File) bool {
		return !strings.HasSuffix(file.Name, ".md") && bytes.Contains(file.Data, []byte(number))
	}
	if loaded, err := l.release.Chart.Helm(); err == nil {
		eachTemplate(loaded, func(owner *helmchart.Chart, _ string, data *[]byte) {
			spelt = spelt || bytes.Contains(*data, []byte(number)) || slices.ContainsFunc(owner.Files, holdsNumber)
		})
	}
	return spelt && !printed
}
