package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifInvocation struct {
	Successful    bool          `json:"executionSuccessful"`
	Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifRule struct {
	ID          finding.RuleID `json:"id"`
	Title       sarifText      `json:"shortDescription"`
	Description sarifText      `json:"fullDescription"`
	Help        sarifText      `json:"help"`
}

type sarifResult struct {
	Rule         finding.RuleID     `json:"ruleId,omitempty"`
	Level        string             `json:"level"`
	Message      sarifText          `json:"message"`
	Locations    []sarifLocation    `json:"locations,omitempty"`
	Suppressions []sarifSuppression `json:"suppressions,omitempty"`
}

type sarifSuppression struct {
	Kind          string `json:"kind"`
	Justification string `json:"justification"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region sarifRegion `json:"region"`
	} `json:"physicalLocation"`
}

type sarifRegion struct {
	Line      int `json:"startLine"`
	Column    int `json:"startColumn"`
	EndLine   int `json:"endLine"`
	EndColumn int `json:"endColumn"`
}

// GitHub takes no more than these.
const (
	longestDescription = 1024
	mostResults        = 25_000
)

func sarifRuleOf(rule *finding.Rule) sarifRule {
	title, _, _ := strings.Cut(rule.Meaning, ". ")
	return sarifRule{
		ID:          rule.ID,
		Title:       sarifText{fitted(strings.TrimSuffix(title, ".") + ".")},
		Description: sarifText{fitted(rule.Meaning)},
		Help:        sarifText{rule.Remedy},
	}
}

func fitted(description string) string {
	letters := []rune(description)
	return string(letters[:min(len(letters), longestDescription)])
}

// levelOf makes a waived finding a note, as GitHub reads no suppressions.
func levelOf(f finding.Finding) string {
	switch {
	case f.Waived != "":
		return "note"
	case f.Severity == finding.Blocked:
		return "error"
	}
	return "warning"
}

// limitResults keeps the worst, and says that it has left others out.
func (r *sarifRun) limitResults() {
	if len(r.Results) <= mostResults {
		return
	}

	levels := []string{"error", "warning", "note"}
	slices.SortStableFunc(
		r.Results,
		func(a, b sarifResult) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) },
	)

	left := sarifResult{
		Level:   "warning",
		Message: sarifText{fmt.Sprintf("%d more results were left out.", len(r.Results)-mostResults)},
	}
	r.Results = r.Results[:mostResults]
	r.Invocations[0].Notifications = append(r.Invocations[0].Notifications, left)
}

// plain keeps a message from being read as a link or a placeholder.
var plain = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// SARIF puts each finding that is no note on its template's line. It keeps to what GitHub takes.
func SARIF(runs []receipt.Run) (string, error) {
	all := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	driver := &all.Tool.Driver
	driver.Name = "rehearse"
	driver.Version = buildinfo.Rehearse()
	driver.Rules = []sarifRule{}
	for _, r := range runs {
		if r.Error != "" {
			all.Invocations[0] = sarifInvocation{
				Notifications: append(
					all.Invocations[0].Notifications,
					sarifResult{Level: "error", Message: sarifText{plain.Replace(r.Name + ": " + r.Error)}},
				),
			}
		}

		for _, f := range r.Findings() {
			if f.Severity == finding.Note {
				continue
			}

			result := sarifResult{
				Rule:  f.Rule,
				Level: levelOf(f),
				Message: sarifText{
					plain.Replace(r.Name + ": " + f.Message + " Fix: " + f.Fix),
				},
				Locations: []sarifLocation{locate(r, f)},
			}
			if f.Waived != "" {
				result.Message.Text = plain.Replace("Waived ("+f.Waived+"). ") + result.Message.Text
				result.Suppressions = []sarifSuppression{{"external", f.Waived}}
			}

			all.Results = append(all.Results, result)
			if rule, err := finding.Lookup(
				string(f.Rule),
			); err == nil &&
				!slices.ContainsFunc(driver.Rules, func(have sarifRule) bool { return have.ID == f.Rule }) {
				driver.Rules = append(driver.Rules, sarifRuleOf(rule))
			}
		}
	}

	all.limitResults()

	text, err := json.MarshalIndent(
		sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{all}},
		"",
		"  ",
	)
	return string(text) + "\n", err
}

// locate falls back on the chart, or on the set's first file, as a viewer shows no result without a place.
func locate(r receipt.Run, f finding.Finding) (at sarifLocation) {
	source := cmp.Or(f.Source, &finding.Source{})
	file := source.File
	switch {
	case r.Walk != nil:
		if file == "" && len(r.Walk.Spec.Inputs.Files) > 0 {
			file = r.Walk.Spec.Inputs.Files[0].Name
		}
	case strings.HasSuffix(r.Path, ".tgz") || strings.Contains(r.Path, "://") || r.Chart.Spec.Inputs.Package != nil:
		file = path.Clean(r.Path)
		source = &finding.Source{}
	default:
		file = path.Join(r.Path, cmp.Or(file, "Chart.yaml"))
		for name, folder := range r.Dependencies {
			if inside, is := strings.CutPrefix(source.File, "charts/"+name+"/"); is {
				file = path.Join(folder, inside)
			}
		}
	}

	line := max(source.Line, 1)
	at.Physical.Region = sarifRegion{Line: line, Column: 1, EndLine: line, EndColumn: 1}
	at.Physical.Artifact.URI = uriOf(cmp.Or(file, "."))
	return at
}

// uriOf is relative for a file under the working folder, which in CI is the repository's top.
func uriOf(file string) string {
	if !filepath.IsAbs(file) {
		return (&url.URL{Path: file}).String()
	}

	if here, err := os.Getwd(); err == nil {
		if inside, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(inside) {
			return uriOf(inside)
		}
	}
	return (&url.URL{Scheme: "file", Path: file}).String()
}
