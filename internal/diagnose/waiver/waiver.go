// Package waiver reads the waivers in .rehearse.yaml, and applies them to findings.
package waiver

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// FileName is the name of the file that is looked for.
const FileName = ".rehearse.yaml"

// Config is the file.
type Config struct {
	userfile.Header `yaml:",inline"`
	Waivers         []Waiver `yaml:"waivers,omitempty"`
	// Settings are for every chart of a suite, and Charts for those of a name.
	Settings `yaml:",inline"`
	Charts   map[string]Settings `yaml:"charts,omitempty"`
}

// Waiver keeps findings out of the result. What it leaves out matches anything.
type Waiver struct {
	Rule   finding.RuleID `yaml:"rule"`
	Reason string         `yaml:"reason"`
	// Chart is a chart's name, for a file that several share.
	Chart string `yaml:"chart,omitempty"`
	// Application is the name of one in a walk, and may hold * and ?.
	Application string         `yaml:"application,omitempty"`
	Object      Object         `yaml:"object,omitempty"`
	Legs        []delivery.Leg `yaml:"legs,omitempty"`
}

// Object picks objects. Each part may hold * and ?.
type Object struct {
	Kind      string `yaml:"kind,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
	Name      string `yaml:"name,omitempty"`
}

// Find returns the file in the first of the folders that has one, or else in the working directory, or "".
func Find(dirs ...string) string {
	for _, dir := range append(slices.Clip(dirs), ".") {
		if _, err := os.Stat(filepath.Join(dir, FileName)); err == nil {
			return filepath.Join(dir, FileName)
		}
	}
	return ""
}

// Read returns the waivers in a file.
func Read(file string) ([]Waiver, error) {
	documents, err := userfile.Decode[Config](file, "Config")
	if err != nil {
		return nil, err
	}

	var all []Waiver
	for _, document := range documents {
		all = append(all, document.Waivers...)
	}

	for i, w := range all {
		if problem := w.problem(); problem != "" {
			return nil, fmt.Errorf("%s: waivers[%d] %s", placeOf(file, i), i, problem)
		}
	}
	return all, nil
}

var ruleKey = regexp.MustCompile(`(?m)^[^#\n]*?\brule"?\s*:`)

// placeOf is the line with a waiver's rule, if each waiver has a line of its own for that.
func placeOf(file string, waiver int) string {
	text, _ := userfile.Read(file)
	if found := ruleKey.FindAllIndex(text, -1); waiver < len(found) {
		return fmt.Sprintf("%s:%d", file, 1+bytes.Count(text[:found[waiver][0]], []byte("\n")))
	}
	return file
}

func (w Waiver) problem() string {
	if _, err := finding.Lookup(string(w.Rule)); err != nil {
		return "names no rule: " + err.Error()
	}
	if strings.TrimSpace(w.Reason) == "" {
		return "has no reason. Say why the finding may stand"
	}

	for _, leg := range w.Legs {
		if !slices.Contains(delivery.Legs, leg) {
			return fmt.Sprintf("names the leg %q. Choose from: %v", leg, delivery.Legs)
		}
	}

	for _, pattern := range []string{w.Application, w.Object.Kind, w.Object.Namespace, w.Object.Name} {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Sprintf("has the bad pattern %q. Use only * and ?", pattern)
		}
	}
	return ""
}

// Apply marks the findings that are waived, and adds a note for each waiver that matches none.
// A finding is waived only if every object and every leg or Application that it hits is. chart is empty for a walk.
func Apply(waivers []Waiver, chart string, findings []finding.Finding) []finding.Finding {
	waivers = slices.DeleteFunc(slices.Clone(waivers), func(w Waiver) bool {
		return (w.Chart != "" && w.Chart != chart) || (w.Application != "" && chart != "")
	})
	used := make([]bool, len(waivers))
	for i, f := range findings {
		hit := []object.Ref{{}}
		if f.Object != nil {
			hit = append([]object.Ref{*f.Object}, f.Affected...)
		}

		var reasons []string
		whole := true
		for _, ref := range hit {
			j := slices.IndexFunc(waivers, func(w Waiver) bool { return w.covers(f, ref) })
			if j < 0 {
				whole = false
				continue
			}
			used[j] = true
			if !slices.Contains(reasons, waivers[j].Reason) {
				reasons = append(reasons, waivers[j].Reason)
			}
		}

		if whole {
			findings[i].Waived = strings.Join(reasons, "; ")
		}
	}

	for i, w := range waivers {
		if !used[i] {
			findings = append(
				findings,
				finding.Finding{
					Rule:     finding.UnusedWaiver.ID,
					Severity: finding.Note,
					Phase:    delivery.Install,
					Legs:     []delivery.Leg{},
					Message: fmt.Sprintf(
						"The waiver of %s (%s) matches no finding.",
						w.Rule,
						w.Reason,
					),
					Fix: finding.UnusedWaiver.Remedy,
				},
			)
		}
	}

	return findings
}

func (w Waiver) covers(f finding.Finding, ref object.Ref) bool {
	fits := func(pattern, value string) bool {
		matched, _ := path.Match(pattern, value)
		return pattern == "" || matched
	}
	return w.Rule == f.Rule && fits(w.Object.Kind, ref.Kind) && fits(w.Object.Namespace, ref.Namespace) &&
		fits(w.Object.Name, ref.Name) &&
		(w.Application == "" || (len(f.Applications) > 0 && !slices.ContainsFunc(f.Applications, func(name string) bool { return !fits(w.Application, name) }))) &&
		(len(w.Legs) == 0 || !slices.ContainsFunc(f.Legs, func(leg delivery.Leg) bool { return !slices.Contains(w.Legs, leg) }))
}

// Old marks the findings that an earlier revision had too, in at least those objects and legs.
func Old(findings, known []finding.Finding, revision string) []finding.Finding {
	hit := func(f finding.Finding) (all []string) {
		for _, ref := range append(slices.Clone(f.Affected), *cmp.Or(f.Object, &object.Ref{})) {
			all = append(all, ref.Key().String())
		}
		for _, leg := range f.Legs {
			all = append(all, string(leg))
		}
		return all
	}

	for i, f := range findings {
		if f.Severity != finding.Note && slices.ContainsFunc(known, func(old finding.Finding) bool {
			return f.Repeats(old) && old.Phase == f.Phase &&
				!slices.ContainsFunc(hit(f), func(one string) bool { return !slices.Contains(hit(old), one) })
		}) {
			findings[i].Waived = cmp.Or(f.Waived, revision+" has it too")
		}
	}
	return findings
}
