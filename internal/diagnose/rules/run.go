package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What is wrong with the run itself. "Could not tell" is never a pass.

var NoCause = define(Rule{
	ID:       "no-cause",
	Severity: finding.Watch,
	Topic:    theRun,
	Meaning: "The cluster went quiet with an object unready, or a sync failed, and no rule knows why. \"Could not " +
		"tell\" is never a pass.",
	Remedy:   "Look at the leg's events under `--out`, and please report it.",
	Check:    unfinished,
	Patience: Endlessly,
})

// unfinished keeps an installer that did not finish from passing for want of a rule.
func unfinished(v View) []Finding {
	isOlderChartsFault := v.Phase == delivery.Rollback && slices.ContainsFunc(v.Earlier, RolloutHoldsClaim.Made)
	if !v.Halted() || !v.passesSoFar() || isOlderChartsFault {
		return nil
	}

	f := Finding{Cause: string(v.Leg), Message: "The installer did not finish."}
	if state := v.Reconciler; state != nil {
		f.Message = fmt.Sprintf("%s's sync is %s: %s", v.Leg.Installer(), state.Operation, sentence(state.Message))
		if state.Failed {
			f.Severity = finding.Blocked
		}
	}
	return []Finding{f}
}

var GaveUp = define(Rule{
	ID:       "gave-up",
	Severity: finding.Watch,
	Topic:    theRun,
	Meaning: "The control plane, Argo CD's cache or a real cluster's discovery did not catch up in about half a " +
		"minute, and the leg went on regardless. Or a check could not finish: a shell script that names `kubectl` " +
		"does not parse, or a chart is too intricate to tell whether it reads a value. It is a `note` if the chart " +
		"itself sets that value.",
	Remedy: "Run again, on a machine that is less busy. If it comes back, please report it.",
	Check: func(v View) []Finding {
		return slices.Concat(waitsGivenUp(v), eachRenderedWorkload(unparsedScripts)(v))
	},
})

func waitsGivenUp(v View) (found []Finding) {
	for _, what := range slices.Concat(v.Now.GaveUp, v.GaveUp) {
		found = append(found, Finding{
			Cause:   what,
			Message: fmt.Sprintf("rehearse gave up waiting for %s and went on, so it may have missed a fault.", what),
		})
	}
	return found
}

var NotClean = define(Rule{
	ID:       "not-clean",
	Severity: finding.Watch,
	Topic:    running,
	Meaning: "An object appeared on an existing cluster during a leg, outside the namespaces that the run made. A " +
		"pod of the release may have made it, or someone else, so it stays, and later legs meet it.",
	Remedy: "Delete it if it is the release's. Rehearse in a namespace that does not exist yet, or with " +
		"`--cluster kind`.",
})

// Leftovers is the findings about what a leg may have left on a real cluster.
func Leftovers(record *delivery.Record, leftovers []object.Ref) (found []Finding) {
	for _, ref := range leftovers {
		found = append(found, NotClean.In(record, Finding{
			Object: &ref,
			Message: fmt.Sprintf("%s appeared during the run, and a pod of the release may have made it. "+
				"Nothing shows that one did, so it stays.", ref),
		}))
	}
	return found
}

// These are reported where there is no record to check: by the chart and walk commands, by package waiver and by
// package confighub.

var TimedOut = define(Rule{
	ID:       "timed-out",
	Severity: finding.Watch,
	Topic:    theRun,
	Meaning:  "`--timeout` ran out before a leg had ended.",
	Remedy:   "Raise `--timeout`.",
})

var BaseFails = define(Rule{
	ID:       "base-fails",
	Severity: finding.Watch,
	Topic:    dayTwo,
	Meaning: "The release that an upgrade or a takeover starts from cannot be installed, so that phase was not " +
		"rehearsed.",
	Remedy: "Rehearse the older chart alone to see why; `--from-values` gives it values of its own.",
})

var UnusedWaiver = define(Rule{
	ID:       "unused-waiver",
	Severity: finding.Note,
	Topic:    theRun,
	Meaning:  "A waiver in `.rehearse.yaml` matches no finding of this run.",
	Remedy:   "Remove it, unless other flags or values still need it.",
})

var Imported = define(Rule{
	ID:       "imported",
	Severity: finding.Watch,
	Topic:    theRun,
	Meaning: "A check did not pass in another tool's receipt, which `rehearse report` has read. Its severity is " +
		"that check's result.",
	Remedy: "Rehearse the chart to learn the cause.",
})
