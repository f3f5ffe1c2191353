// Package waiver reads the waivers and the suite settings in .rehearse.yaml, and applies the waivers to findings. It
// does not know how findings are made.
package waiver

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// FileName is the name of the file that is looked for.
const FileName = ".rehearse.yaml"

// Config is the content of .rehearse.yaml.
type Config struct {
	userfile.Header `yaml:",inline"`
	Waivers         []Waiver `yaml:"waivers,omitempty"`
	// Settings apply to every chart of a suite. Charts holds further settings by chart name.
	Settings `yaml:",inline"`
	Charts   map[string]Settings `yaml:"charts,omitempty"`

	Repository `yaml:",inline"`
}

// Waiver keeps findings out of the result. A field that is left empty matches anything.
type Waiver struct {
	Rule   finding.RuleID `yaml:"rule"`
	Reason string         `yaml:"reason"`
	// Chart is a chart's name, for a file that several charts share.
	Chart string `yaml:"chart,omitempty"`
	// Application is the name of an Argo CD Application in a walk, and may hold * and ?.
	Application string `yaml:"application,omitempty"`
	Object      Object `yaml:"object,omitempty"`
	// Field is one of the object's, as a finding names it, with all under it. It may hold *.
	Field string      `yaml:"field,omitempty"`
	Legs  []legs.Name `yaml:"legs,omitempty"`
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

// placeOf returns file:line for the rule key of the waiver at an index. It relies on each waiver having that key on a
// line of its own, and returns only the file if there are too few such lines.
func placeOf(file string, waiver int) string {
	text, _ := userfile.Read(file)
	if found := ruleKey.FindAllIndex(text, -1); waiver < len(found) {
		return fmt.Sprintf("%s:%d", file, 1+bytes.Count(text[:found[waiver][0]], []byte("\n")))
	}
	return file
}

// problem says what is wrong with a waiver, or returns "".
func (w Waiver) problem() string {
	if _, err := rules.Lookup(string(w.Rule)); err != nil {
		return "names no rule: " + err.Error()
	}
	if strings.TrimSpace(w.Reason) == "" {
		return "has no reason. Say why the finding may stand"
	}

	for _, leg := range w.Legs {
		if !slices.Contains(legs.All(), leg) {
			return fmt.Sprintf("names the leg %q. Choose from: %v", leg, legs.All())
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
// A finding is waived only if every object, every field and every leg or Application that it hits is. chart is empty
// for a walk.
func Apply(waivers []Waiver, chart string, findings []finding.Finding) []finding.Finding {
	waivers = slices.DeleteFunc(slices.Clone(waivers), func(w Waiver) bool {
		isForOtherChart := w.Chart != "" && w.Chart != chart
		needsWalk := w.Application != "" && chart != ""
		return isForOtherChart || needsWalk
	})

	used := make([]bool, len(waivers))
	for i, f := range findings {
		hit := []object.Ref{{}}
		if f.Object != nil {
			hit = append([]object.Ref{*f.Object}, f.Affected...)
		}

		var reasons []string
		allCovered := true
		for _, ref := range hit {
			for _, field := range f.Fields() {
				j := slices.IndexFunc(waivers, func(w Waiver) bool { return w.covers(f, ref) && w.coversField(field) })
				if j < 0 {
					allCovered = false
					continue
				}

				used[j] = true
				if !slices.Contains(reasons, waivers[j].Reason) {
					reasons = append(reasons, waivers[j].Reason)
				}
			}
		}

		if allCovered {
			findings[i].Waived = strings.Join(reasons, "; ")
		}
	}

	for i, w := range waivers {
		if !used[i] {
			findings = append(findings, w.unusedNote())
		}
	}

	return findings
}

func (w Waiver) unusedNote() finding.Finding {
	return rules.UnusedWaiver.Complete(finding.Finding{
		Phase:   delivery.Install,
		Legs:    []legs.Name{},
		Message: fmt.Sprintf("The waiver of %s (%s) matches no finding.", w.Rule, w.Reason),
	})
}

// covers reports whether the waiver applies to a finding for one of the objects that the finding hits.
func (w Waiver) covers(f finding.Finding, ref object.Ref) bool {
	coversLegs := len(w.Legs) == 0 || containsAll(w.Legs, f.Legs)
	return w.Rule == f.Rule && w.Object.matches(ref) && w.coversApplications(f.Applications) && coversLegs
}

// coversField also takes a key with dots without its brackets: data.tls.crt for data["tls.crt"].
func (w Waiver) coversField(field object.Path) bool {
	plain := strings.NewReplacer(`["`, ".", `"]`, "")
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(plain.Replace(w.Field)), `\*`, ".*") + "$")

	for depth := range field {
		if pattern.MatchString(plain.Replace(field[:depth+1].String())) {
			return true
		}
	}
	return w.Field == ""
}

// coversApplications is false for a waiver that names an Application and a finding that hits none.
func (w Waiver) coversApplications(names []string) bool {
	if w.Application == "" {
		return true
	}

	for _, name := range names {
		if !matchesPattern(w.Application, name) {
			return false
		}
	}
	return len(names) > 0
}

func (o Object) matches(ref object.Ref) bool {
	return matchesPattern(o.Kind, ref.Kind) && matchesPattern(o.Namespace, ref.Namespace) &&
		matchesPattern(o.Name, ref.Name)
}

// matchesPattern is true for any value if the pattern is empty.
func matchesPattern(pattern, value string) bool {
	matched, _ := path.Match(pattern, value)
	return pattern == "" || matched
}

func containsAll[T comparable](set, items []T) bool {
	for _, item := range items {
		if !slices.Contains(set, item) {
			return false
		}
	}
	return true
}
