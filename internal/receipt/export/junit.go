// Package export writes runs in the formats that other programs read: JUnit, SARIF and HTML.
// It knows runs only by their receipts, and never reaches a cluster.
package export

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

// junitSuite has every field that Ant's schema or Jenkins' schema requires.
type junitSuite struct {
	ID         int             `xml:"id,attr"`
	Package    string          `xml:"package,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Hostname   string          `xml:"hostname,attr"`
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Skipped    int             `xml:"skipped,attr,omitempty"`
	Time       string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
	Stdout     struct{}        `xml:"system-out"`
	Stderr     struct{}        `xml:"system-err"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    int           `xml:"time,attr"`
	Skipped *string       `xml:"skipped"`
	Error   *junitProblem `xml:"error"`
	Failure *junitProblem `xml:"failure"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test suite for each run, with a test case for each leg or Application. Every result other than pass
// is a failure.
func JUnit(runs []receipt.Run) (string, error) {
	var all junitSuites
	for i, r := range runs {
		all.Suites = append(all.Suites, junitSuiteOf(i, r))
	}

	text, err := xml.MarshalIndent(all, "", "  ")
	return xml.Header + string(text) + "\n", err
}

func junitSuiteOf(id int, r receipt.Run) junitSuite {
	suite := junitSuite{
		ID:        id,
		Name:      r.Name,
		Package:   "rehearse",
		Hostname:  "localhost",
		Timestamp: createdAt(r).Format("2006-01-02T15:04:05"),
		Time:      fmt.Sprintf("%.3f", seconds(r)),
	}

	switch {
	case r.Error != "":
		suite.Errors = 1
		suite.Cases = []junitCase{{Name: "run", Class: r.Name, Error: &junitProblem{Type: "error", Message: r.Error}}}
	case r.Skipped != "":
		suite.Skipped = 1
		suite.Cases = []junitCase{{Name: "run", Class: r.Name, Skipped: &r.Skipped}}
	case r.Chart != nil:
		for _, leg := range legs.All() {
			if _, played := r.Chart.Spec.Legs[leg]; played {
				suite.addCase(string(leg), findingsNaming(leg, r.Findings()))
			}
		}
	default:
		for _, app := range r.Walk.Spec.Applications {
			suite.addCase(app.Label(), app.Own(r.Findings()))
		}
	}

	// A finding may belong to no leg and no Application. A case for the whole run then shows the failure.
	failureIsHidden := suite.Failures == 0 && len(report.Deciding(r.Findings())) > 0
	if len(suite.Cases) == 0 || failureIsHidden {
		suite.addCase("run", r.Findings())
	}

	suite.Tests = len(suite.Cases)
	suite.Properties = []junitProperty{{"findings", strconv.Itoa(len(r.Findings()))}}
	return suite
}

// addCase adds a test case, which fails if any of the findings counts toward the result.
func (s *junitSuite) addCase(name string, findings []finding.Finding) {
	testCase := junitCase{Name: name, Class: s.Name}
	if deciding := report.Deciding(findings); len(deciding) > 0 {
		testCase.Failure = junitFailure(deciding)
		s.Failures++
	}
	s.Cases = append(s.Cases, testCase)
}

func junitFailure(findings []finding.Finding) *junitProblem {
	failure := &junitProblem{Type: string(finding.Verdict(findings)), Message: findings[0].Message}
	for _, f := range findings {
		failure.Text += fmt.Sprintf("%s: %s\n%s\nfix: %s\n\n", string(f.Rule),
			strings.TrimSpace(f.Message+"\n"+f.Log), report.Place(f.Source), f.Fix)
	}
	return failure
}

// findingsNaming returns the findings that list the leg.
func findingsNaming(leg legs.Name, findings []finding.Finding) []finding.Finding {
	lacksLeg := func(f finding.Finding) bool { return !slices.Contains(f.Legs, leg) }
	return slices.DeleteFunc(slices.Clone(findings), lacksLeg)
}

// seconds is how long a run took, or 0 for a run without a receipt.
func seconds(r receipt.Run) float64 {
	switch {
	case r.Chart != nil:
		return r.Chart.Spec.Seconds
	case r.Walk != nil:
		return r.Walk.Spec.Seconds
	}
	return 0
}

// createdAt is the date of a run's receipt, or the current time for a run without one.
func createdAt(r receipt.Run) time.Time {
	switch {
	case r.Chart != nil:
		return r.Chart.Metadata.CreatedAt
	case r.Walk != nil:
		return r.Walk.Metadata.CreatedAt
	}
	return time.Now().UTC()
}
