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

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// GitHub's limits on the length of a rule's description, and on the number of results.
const (
	maxDescriptionLength = 1024
	maxResults           = 25_000
)

// messageEscaper keeps a message from being read as a link or a placeholder.
var messageEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// SARIF writes each finding, except notes, as a result on its template's line. It keeps within GitHub's limits.
func SARIF(runs []receipt.Run) (string, error) {
	all := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	driver := &all.Tool.Driver
	driver.Name = "rehearse"
	driver.Version = buildinfo.Rehearse()
	driver.Rules = []sarifRule{}

	for _, r := range runs {
		if r.Error != "" {
			all.Invocations[0].Successful = false
			all.notify("error", messageEscaper.Replace(r.Name+": "+r.Error))
		}

		for _, f := range r.Findings() {
			if f.Severity == finding.Note {
				continue
			}
			all.Results = append(all.Results, sarifResultOf(r, f))
			all.addRule(f.Rule)
		}
	}
	all.limitResults()

	log := sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{all}}
	text, err := json.MarshalIndent(log, "", "  ")
	return string(text) + "\n", err
}

// notify adds a message about rehearse's own work, as opposed to a finding.
func (r *sarifRun) notify(level, text string) {
	invocation := &r.Invocations[0]
	invocation.Notifications = append(invocation.Notifications, sarifResult{Level: level, Message: sarifText{text}})
}

// addRule describes a rule, unless it is described already or this release does not know it.
func (r *sarifRun) addRule(id finding.RuleID) {
	driver := &r.Tool.Driver
	hasID := func(rule sarifRule) bool { return rule.ID == id }
	if slices.ContainsFunc(driver.Rules, hasID) {
		return
	}

	if rule, err := rules.Lookup(string(id)); err == nil {
		driver.Rules = append(driver.Rules, sarifRuleOf(rule))
	}
}

// limitResults keeps the most severe results that GitHub accepts, and says how many it has left out.
func (r *sarifRun) limitResults() {
	if len(r.Results) <= maxResults {
		return
	}

	levels := []string{"error", "warning", "note"}
	slices.SortStableFunc(r.Results, func(a, b sarifResult) int {
		return slices.Index(levels, a.Level) - slices.Index(levels, b.Level)
	})

	r.notify("warning", fmt.Sprintf("%d more results were left out.", len(r.Results)-maxResults))
	r.Results = r.Results[:maxResults]
}

func sarifResultOf(r receipt.Run, f finding.Finding) sarifResult {
	result := sarifResult{
		Rule:      f.Rule,
		Level:     levelOf(f),
		Message:   sarifText{messageEscaper.Replace(r.Name + ": " + f.Message + " Fix: " + f.Fix)},
		Locations: []sarifLocation{locate(r, f)},
	}

	if f.Waived != "" {
		result.Message.Text = messageEscaper.Replace("Waived ("+f.Waived+"). ") + result.Message.Text
		result.Suppressions = []sarifSuppression{{Kind: "external", Justification: f.Waived}}
	}
	return result
}

// levelOf returns a finding's SARIF level. A waived finding is a note, because GitHub ignores suppressions.
func levelOf(f finding.Finding) string {
	switch {
	case f.Waived != "":
		return "note"
	case f.Severity == finding.Blocked:
		return "error"
	}
	return "warning"
}

func sarifRuleOf(rule *rules.Rule) sarifRule {
	title, _, _ := strings.Cut(rule.Meaning, ". ")
	return sarifRule{
		ID:          rule.ID,
		Title:       sarifText{truncateDescription(strings.TrimSuffix(title, ".") + ".")},
		Description: sarifText{truncateDescription(rule.Meaning)},
		Help:        sarifText{rule.Remedy},
	}
}

func truncateDescription(description string) string {
	letters := []rune(description)
	return string(letters[:min(len(letters), maxDescriptionLength)])
}

// locate returns a finding's file and line. A viewer shows no result without a location, so a finding that has none
// is put on the chart, or on the first file of the walk.
func locate(r receipt.Run, f finding.Finding) sarifLocation {
	var source finding.Source
	if f.Source != nil {
		source = *f.Source
	}

	file := source.File
	line := max(source.Line, 1)
	switch {
	case source.Outside:
	case r.Walk != nil:
		if file == "" && len(r.Walk.Spec.Inputs.Files) > 0 {
			file = r.Walk.Spec.Inputs.Files[0].Name
		}
	case !isChartFolder(r):
		file = path.Clean(r.Path)
		line = 1
	default:
		file = path.Join(r.Path, cmp.Or(file, "Chart.yaml"))
		for name, folder := range r.Dependencies {
			if inside, found := strings.CutPrefix(source.File, "charts/"+name+"/"); found {
				file = path.Join(folder, inside)
			}
		}
	}

	var location sarifLocation
	location.Physical.Region = sarifRegion{Line: line, Column: 1, EndLine: line, EndColumn: 1}
	location.Physical.Artifact.URI = uriOf(cmp.Or(file, "."))
	return location
}

// isChartFolder reports whether a chart's run was on a folder of templates, and not on an archive, a URL or a package.
func isChartFolder(r receipt.Run) bool {
	isArchive := strings.HasSuffix(r.Path, ".tgz")
	isURL := strings.Contains(r.Path, "://")
	return !isArchive && !isURL && r.Chart.Spec.Inputs.Package == nil
}

// uriOf returns a file's URI. The URI is relative for a file under the working directory, which in CI is the root of
// the repository.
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
