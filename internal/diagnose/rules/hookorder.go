package rules

import (
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var NeedsDroppedHook = define(Rule{
	ID:       "needs-dropped-hook",
	Severity: finding.Blocked,
	Topic:    ordering,
	Meaning: "A pod needs an object that a hook is, or would create, and the render for `apply` and `oci` dropped " +
		"that hook.",
	Remedy: "Keep the hook with `--hooks`, or provide the object apart.",
})

var HookOrder = define(Rule{
	ID:       "hook-order",
	Severity: finding.Blocked,
	Topic:    ordering,
	Meaning: "A hook needs an object that comes after it, or a workload needs one that only a later hook brings, or " +
		"its init container waits for such a hook. So the installer waits for ever. Argo CD runs install and " +
		"upgrade hooks alike, at every sync, and waits for health between sync waves.",
	Remedy: "Make what is needed an earlier hook or wave, or make both ordinary objects.",
})

// notDelivered explains a need that a rendered item would meet, were it on the cluster. how is empty if the item is
// the needed object itself.
func (t *tracer) notDelivered(by object.Ref, need workload.Need, item delivery.Item, how string) {
	subject := "It"
	if how != "" {
		subject = fmt.Sprintf("%s %s, but", item.Ref(), how)
	}
	opening := fmt.Sprintf("%s needs %s. %s", by, need.Object, subject)

	f := Finding{Cause: need.Object.String(), Object: &by, Path: need.Path}
	switch {
	case item.Role == delivery.Dropped:
		f.Message = fmt.Sprintf("%s is a %s hook, which the render dropped.", opening, eventsOf(item))
		f.Fix = "Keep the hook in the render, or provide the " + need.Object.Kind + " apart."
		if isInstallHook(item) {
			f.Paste = withFlags("--hooks", "install")
		}
		t.report(NeedsDroppedHook, f)

	case item.Role == delivery.Idle || item.Role == delivery.Ignored:
		f.Message = fmt.Sprintf("%s is a %s hook, which %s does not run at this point.",
			opening, eventsOf(item), t.Leg.Installer())
		f.Fix = "Make it an ordinary object, or a hook for this event too."
		t.report(HookOrder, f)

	case t.Refused(item.Key()):
		// That is the cause.

	case t.stalled || !t.Halted():
		f.Message, f.Fix = whyItComesLate(t.View, by, item, opening)
		t.report(HookOrder, f)
	}
}

// whyItComesLate finishes the opening of a message about an item that comes after the object which needs it.
func whyItComesLate(v View, by object.Ref, item delivery.Item, opening string) (message, fix string) {
	waiter, _ := v.Item(by.Key())
	installer := v.Leg.Installer()
	needsHook := item.Role == delivery.Hook && waiter.Role != delivery.Hook

	switch {
	case needsHook && item.RunsAt("pre-install") && isDeletedOnSuccess(item):
		message = fmt.Sprintf("%s is a %s hook that is deleted once it has succeeded.", opening, eventsOf(item))
		return message, "Drop hook-succeeded from its delete policy, or make it an ordinary object."

	case needsHook && eventsOf(item) != "":
		message = fmt.Sprintf("%s is a %s hook, which %s runs only once %s is ready. Each waits for the other.",
			opening, eventsOf(item), installer, by.Name)
		return message, "Make it an ordinary object, or a pre-install hook."

	case waiter.Role == delivery.Hook && item.Role == delivery.Ordinary && eventsOf(waiter) != "":
		message = fmt.Sprintf(
			"The %s hook %s is an ordinary object, which %s creates only after the hook has finished.",
			eventsOf(waiter),
			strings.Replace(opening, ". It", ". That", 1),
			installer,
		)
		if v.Leg.Reconciles() && !waiter.RunsAt("pre-install") {
			message += fmt.Sprintf(" %s runs upgrade hooks at the first sync too.", installer)
		}
		return message, "Make what the hook needs a hook with a lower weight, or run the hook after the install."
	}

	return fmt.Sprintf("%s comes later, and %s waits for %s first.", opening, installer, by.Name), HookOrder.Remedy
}
