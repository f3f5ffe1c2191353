package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What comes of the checks that the user has asked for.

var ExecFails = define(Rule{
	ID:       "exec-fails",
	Severity: finding.Blocked,
	Topic:    theRun,
	Meaning:  "The command of `--exec` exits with another code than 0, or does not end.",
	Remedy:   "Read what it printed. It may run while a workload is not ready, so let it wait for what it needs.",
	Check:    failedCommands,
})

func failedCommands(v View) (found []Finding) {
	for _, check := range v.Checks {
		if check.Name != delivery.Exec || check.Outcome != delivery.CheckFailed {
			continue
		}

		message := fmt.Sprintf("The command of --exec %s.", check.Message)
		if output := strings.TrimSpace(check.Output); output != "" {
			message += " It printed: " + sentence(output)
		}
		found = append(found, Finding{Message: message})
	}
	return found
}

var TestFails = define(Rule{
	ID:       "test-fails",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning:  "With `--helm-test`: one of the chart's tests fails, or cannot run.",
	Remedy:   "Correct the test, or what it tests.",
	Check:    failedTests,
})

func failedTests(v View) (found []Finding) {
	if v.Tests == nil {
		return nil
	}

	tests := NewView(v.Tests, v.Tests.After, v.Lab)
	for _, cause := range runSteps(tests, slices.Concat(first, []step{NoCause.Run})) {
		about := cmp.Or(cause.Object, &object.Ref{})
		found = append(found, Finding{
			Cause:   about.String(),
			Object:  about,
			Path:    cause.Path,
			Message: "`helm test` fails. " + cause.Message,
			Log:     cause.Log,
			LogEnd:  cause.LogEnd,
		})
	}
	return found
}

// These two are reported by package images, which asks the registries.

var MissingImage = define(Rule{
	ID:       "missing-image",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning: "With `--check-images`: the registry has no such image, or none for the platform of a node that the " +
		"pod may run on.",
	Remedy: "Correct the image's name or tag, or keep the pod to nodes that it is built for.",
})

var UncheckedImage = define(Rule{
	ID:       "unchecked-image",
	Severity: finding.Watch,
	Topic:    unhealthy,
	Meaning: "With `--check-images`: the registry refuses or does not answer. Some registries refuse when a " +
		"repository does not exist.",
	Remedy: "Check the image's name, and log in with `docker login`.",
})
