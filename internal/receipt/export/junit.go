// Package export writes runs in the forms that other programs read: JUnit, SARIF and HTML.
package export

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

// junitSuite has all that both Ant's schema and Jenkins' ask for.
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

// JUnit has a suite for each run, and in that a case for each leg or Application. Whatever is no pass fails.
func JUnit(runs []receipt.Run) (string, error) {
	var all junitSuites
	for i, r := range runs {
		suite := junitSuite{
			ID:        i,
			Name:      r.Name,
			Package:   "rehearse",
			Hostname:  "localhost",
			Timestamp: ended(r).Format("2006-01-02T15:04:05"),
			Time:      fmt.Sprintf("%.3f", seconds(r)),
		}
		add := func(name string, findings []finding.Finding) {
			one := junitCase{Name: name, Class: r.Name}
			findings = report.Deciding(findings)
			if len(findings) > 0 {
				one.Failure = &junitProblem{Type: string(finding.Verdict(findings)), Message: findings[0].Message}
				for _, f := range findings {
					one.Failure.Text += strings.Join(
						[]string{string(f.Rule) + ": " + f.Message, report.Place(f.Source), "fix: " + f.Fix, "\n"},
						"\n",
					)
				}
				suite.Failures++
			}

			suite.Cases = append(suite.Cases, one)
		}

		switch {
		case r.Error != "":
			suite.Errors = 1
			suite.Cases = []junitCase{
				{Name: "run", Class: r.Name, Error: &junitProblem{Type: "error", Message: r.Error}},
			}
		case r.Skipped != "":
			suite.Skipped = 1
			suite.Cases = []junitCase{{Name: "run", Class: r.Name, Skipped: &r.Skipped}}
		case r.Chart != nil:
			for _, leg := range delivery.Legs {
				if _, played := r.Chart.Spec.Legs[leg]; played {
					add(
						string(leg),
						slices.DeleteFunc(
							slices.Clone(r.Findings()),
							func(f finding.Finding) bool { return !slices.Contains(f.Legs, leg) },
						),
					)
				}
			}
		default:
			for _, app := range r.Walk.Spec.Applications {
				add(app.Name, finding.Hitting(r.Findings(), app.Name))
			}
		}

		// A finding may belong to no leg and no Application.
		if len(suite.Cases) == 0 || (suite.Failures == 0 && len(report.Deciding(r.Findings())) > 0) {
			add("run", r.Findings())
		}

		suite.Tests = len(suite.Cases)
		suite.Properties = []junitProperty{{"findings", strconv.Itoa(len(r.Findings()))}}
		all.Suites = append(all.Suites, suite)
	}

	text, err := xml.MarshalIndent(all, "", "  ")
	return xml.Header + string(text) + "\n", err
}

func seconds(r receipt.Run) float64 {
	switch {
	case r.Chart != nil:
		return r.Chart.Spec.Seconds
	case r.Walk != nil:
		return r.Walk.Spec.Seconds
	}
	return 0
}

// ended is now for a run without a receipt.
func ended(r receipt.Run) time.Time {
	switch {
	case r.Chart != nil:
		return r.Chart.Metadata.CreatedAt
	case r.Walk != nil:
		return r.Walk.Metadata.CreatedAt
	}
	return time.Now().UTC()
}
