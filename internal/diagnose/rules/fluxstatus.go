package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// What Flux's controllers say on a live cluster.

// SourceFails finds a source that Flux cannot fetch. A unit may still be ready then, with what was fetched before.
func SourceFails(u *toolkit.Unit, source *object.Object) []Finding {
	ready := object.ConditionOf(source, "Ready")
	if ready.Status != "False" {
		return nil
	}

	key := object.KeyOf(source)
	return []Finding{MissingSource.Complete(Finding{
		Cause:        key.String(),
		Object:       new(object.RefOf(source)),
		Applications: []string{u.Label},
		Message:      fmt.Sprintf("Flux cannot fetch %s, so nothing new comes of it: %s", key, sentence(ready.Message)),
		Fix:          "Correct its URL, its ref or its login.",
	})}
}

var (
	// onlyWaits are the reasons of a Ready condition that name an effect, whose cause another finding may have.
	onlyWaits = []string{
		"DependencyNotReady", "HealthCheckFailed", "SourceNotReady", "ArtifactFailed", "Progressing",
		"InstallFailed", "UpgradeFailed", "RollbackSucceeded", "UninstallSucceeded",
	}

	ruleOfFluxReason = map[string]*Rule{
		"BuildFailed": RenderFails, "ArtifactFailed": RenderFails, "ValuesError": RenderFails,
		"SourceNotReady": MissingSource, "HealthCheckFailed": Unhealthy, "DependencyNotReady": NoCause,
		"TestFailed": TestFails,
	}

	ruleOfFluxWords = map[refusal.Reason]*Rule{
		refusal.UnsetVariable: UnsetVariable, refusal.Encrypted: NotDecrypted,
		refusal.MissingNamespace: MissingNamespace, refusal.MissingKind: MissingKind,
		refusal.UnknownField: UnknownField, refusal.Immutable: ImmutableField, refusal.WebhookDown: WebhookNotReady,
	}
)

// NotReady passes on why Flux does not call a unit ready. isExplained is true if a finding names a cause already.
func NotReady(u *toolkit.Unit, isExplained bool) []Finding {
	ready := object.ConditionOf(u.Object, "Ready")
	if u.IsReady() || (isExplained && (ready.Status != "False" || slices.Contains(onlyWaits, ready.Reason))) {
		return nil
	}

	f := about(u, Finding{Cause: u.Label})
	if ready.Status != "False" {
		f.Message = fmt.Sprintf("Flux has not finished with %s as it is now.", u.Key())
		f.Fix = "Look again in a minute. If nothing changes, check that it is not suspended and that its controller runs."
		return []Finding{NoCause.Complete(f)}
	}

	rule := cmp.Or(ruleOfFluxWords[refusal.OfFlux(ready.Message)], ruleOfFluxReason[ready.Reason], Refused)
	f.Message = fmt.Sprintf("%s is not ready (%s): %s", u.Key(), ready.Reason, sentence(ready.Message))
	if rule != UnsetVariable && rule != NotDecrypted {
		f.Fix = "Correct what the message names, and run `flux reconcile`."
	}
	return []Finding{rule.Complete(f)}
}
