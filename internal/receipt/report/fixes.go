package report

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// paste writes each part of a fix that can be used as it stands. inWalk is true if it is for one of a set's
// Applications.
func (p *page) paste(indent int, paste *finding.Paste, inWalk bool) {
	if paste == nil {
		return
	}

	toApplication := "add this to the Application, or save it and add --application FILE"
	if inWalk {
		toApplication = "add this to the Application"
	}

	p.block(indent, "add the flags", shellescape.QuoteCommand(paste.Flags))
	p.block(indent, "if the cluster has it, save this and add --facts FILE", paste.Facts)
	p.block(indent, "add this to argocd-cm, or save it and add --argocd-cm FILE", paste.ArgoCDSettings)
	p.block(indent, toApplication, paste.Application)
}

// wholeFix writes the paste of a whole run, and what came of playing it.
func (p *page) wholeFix(spec receipt.ChartSpec) {
	if spec.Paste == nil {
		return
	}

	deciding := Deciding(spec.Findings)
	withPaste := 0
	for _, f := range deciding {
		if f.Paste != nil {
			withPaste++
		}
	}

	heading := "To paste"
	if len(deciding) > 1 {
		heading += fmt.Sprintf(", for %d of the %d findings", withPaste, len(deciding))
	}

	p.blank()
	p.line(0, p.bold(heading))
	p.paste(2, spec.Paste, false)

	if check := spec.FixCheck; check != nil {
		p.blank()
		p.line(
			0,
			p.bold("With that paste")+"  "+p.verdict(strings.ToUpper(string(check.Result)), 0)+"  "+FixOutcome(check),
		)

		for _, f := range check.Left {
			p.paragraph(2, "- ", fmt.Sprintf("%s %s: %s", f.Severity, f.Rule, f.Message))
		}
		if check.Error != "" {
			p.paragraph(2, "", check.Error)
		}
	}
}

// FixOutcome is a sentence on what --verify-fix has left.
func FixOutcome(check *receipt.FixCheck) string {
	switch {
	case check.Error != "":
		return "The chart could not be played."
	case len(check.Left) == 0:
		return "Nothing is left."
	}
	return "Left: " + Count(len(check.Left), "finding") + "."
}
