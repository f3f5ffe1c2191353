// Package diagnose goes from the findings of many deliveries to one verdict, and says how long a cluster is worth
// waiting for. Like the packages under it, it is pure: it knows no installer's code and reaches no cluster.
//
// Every command takes the same way: rules.Check for each record, Judge for all that those found, and Masked for what
// is shown.
package diagnose

import (
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// Allowances say which findings do not count. The zero value lets all count.
type Allowances struct {
	// Waivers apply as far as they are for the Chart, which may be empty.
	Waivers []waiver.Waiver
	Chart   string
	Base    Base
}

// Verdict is what a run has found: one finding for each cause, the worst first.
type Verdict struct {
	Result   finding.Result
	Findings []finding.Finding
}

// Judge makes one finding of each cause, however many legs, phases and objects it hit, and weighs them.
func Judge(found []finding.Finding, allowed Allowances) Verdict {
	findings := allowed.Base.causes(found)
	findings = waiver.Apply(allowed.Waivers, allowed.Chart, findings)
	allowed.Base.excuseKnown(findings)

	return Verdict{Result: finding.Verdict(findings), Findings: findings}
}

// Masked returns findings as they may be shown.
func Masked(findings []finding.Finding, secrets *redact.Redactor) []finding.Finding {
	shown := []finding.Finding{}
	for _, f := range findings {
		f.Message = Shorten(secrets.Text(f.Message))
		f.Log = lastLines(maskedLog(f, secrets))
		f.LogEnd = 0
		f.Fix = secrets.Text(f.Fix)
		shown = append(shown, f)
	}
	return shown
}

// Shorten cuts the middle out of a message in which the API server quotes a whole object, or out of a command's output.
// Mask the text first: a cut could leave part of a secret.
func Shorten(text string) string {
	const kept = 700

	runes := []rune(text)
	if len(runes) <= 3*kept {
		return text
	}
	return string(runes[:kept]) + " … " + string(runes[len(runes)-kept:])
}
