package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Fixes that can be used as they stand.

// placeholder stands in a paste for what only the user can choose.
const placeholder = "CHANGE-ME"

// GoalOf says what a switch of the chart would have to do to clear a finding. A fault in an object that the release
// needs has no such fix, and neither has one that a flag already clears.
func GoalOf(f Finding) finding.Goal {
	hasFlags := f.Paste != nil && len(f.Paste.Flags) > 0
	isOneOf := func(some ...*Rule) bool { return slices.ContainsFunc(some, func(r *Rule) bool { return r.Made(f) }) }
	lacksObject := isOneOf(MissingSecret, MissingConfigMap, MissingServiceAccount, MissingClaim, MissingReference)

	switch {
	case !f.Counts():
	case isOneOf(CredentialChanges):
		return finding.TakesExistingSecret
	case hasFlags:
	case isOneOf(RenderFails):
		return finding.RendersAtAll
	case f.Needs.Name != "" && lacksObject:
		return finding.RendersNeeded
	case f.Object == nil:
	case isOneOf(MissingKind, NoIngressAddress, NoMetrics, NoOperator, CRDOrder, TestCannotRun):
		return finding.LeavesOut
	case isOneOff(f):
		return finding.LeavesOut
	}
	return finding.NoGoal
}

// isOneOff reports whether a finding is about a hook or a Job, which a release can often do without.
func isOneOff(f Finding) bool {
	if f.Record == nil {
		return false
	}

	item, rendered := f.Record.Item(f.Object.Key())
	return rendered && (len(item.HelmEvents()) > 0 || item.Key().Is("batch", "Job"))
}

func withFlags(flags ...string) *finding.Paste { return &finding.Paste{Flags: flags} }

func withServerSideApply() *finding.Paste { return withFlags("--sync-option", "ServerSideApply=true") }

// tellTheRender is the fix that withAPIVersions carries out.
const tellTheRender = "Tell the render what the cluster serves."

// withAPIVersions gives a pipeline's render the API versions that a template has asked for. It is nil if it asked for
// none.
func withAPIVersions(factors []manifest.Factor) *finding.Paste {
	var flags []string
	for _, factor := range factors {
		for _, version := range factor.APIVersions {
			flags = append(flags, "--api-versions", version)
		}
	}

	if len(flags) == 0 {
		return nil
	}
	return withFlags(flags...)
}

// ignoring is the part of an Application that makes Argo CD leave fields alone.
func ignoring(key object.Key, paths ...object.Path) *finding.Paste {
	var text strings.Builder
	text.WriteString("spec:\n  ignoreDifferences:\n")
	fmt.Fprintf(&text, "    - group: %q\n      kind: %s\n      name: %q\n", key.Group, key.Kind, key.Name)

	text.WriteString("      jsonPointers:\n")
	for _, path := range paths {
		fmt.Fprintf(&text, "        - %q\n", path.Pointer())
	}

	text.WriteString("  syncPolicy:\n    syncOptions: [CreateNamespace=true, RespectIgnoreDifferences=true]\n")
	return &finding.Paste{Application: text.String()}
}

var applicationWords = strings.NewReplacer(
	"the chart", "the source",
	"The chart", "The source",
	"install with -n ", "set spec.destination.namespace to ",
	"Install with -n ", "Set spec.destination.namespace to ",
	onlyArgoWaits, " Argo CD stays Progressing.",
	", or render the object into .Release.Namespace", ", or leave the object's namespace out",
)

// wordForApplication words a finding for someone who edits an Application, and has no flags to add.
func wordForApplication(f *Finding, record *delivery.Record) {
	f.Message = applicationWords.Replace(f.Message)
	f.Fix = applicationWords.Replace(f.Fix)

	if RenderFails.Made(*f) && !strings.Contains(f.Message, "templates/") {
		f.Fix = "Correct what the message names, in the source or in the Application."
	}

	option := ""
	if f.Needs == object.Core("Namespace", "", record.Namespace) {
		option = "CreateNamespace=true"
		f.Fix = "Add the sync option CreateNamespace=true, or create the namespace in an earlier wave."
	}

	if f.Paste != nil && len(f.Paste.Flags) > 0 {
		if f.Paste.Flags[0] == "--sync-option" {
			option = f.Paste.Flags[1]
		}
		f.Paste = nil
	}

	if option != "" {
		f.Paste = &finding.Paste{Application: "spec:\n  syncPolicy:\n    syncOptions:\n      - " + option + "\n"}
	}
}
