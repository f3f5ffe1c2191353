package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

var Refused = define(Rule{
	ID:       "object-refused",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning:  "The API server or the installer refuses an object, for a reason that no other rule names.",
	Remedy:   "Correct what the message names.",
})

var AlreadyExists = define(Rule{
	ID:       "already-exists",
	Severity: finding.Blocked,
	Topic:    dayTwo,
	Meaning: "Helm refuses to install over an object that the cluster has and that is not marked as this " +
		"release's. On a real cluster no leg may touch what the run has not created.",
	Remedy: "Rename the object, or adopt it with `helm install --take-ownership`.",
})

var RecordTooLarge = define(Rule{
	ID:       "release-record-too-large",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "Helm keeps the chart, its values and its render in one Secret, which may hold 1 MiB after " +
		"compression.",
	Remedy: "Leave files out with `.helmignore`, or split the chart.",
})

var AnnotationTooLarge = define(Rule{
	ID:       "annotation-too-large",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "Client-side apply, Argo CD's default, copies an object into an annotation, and annotations may hold " +
		"256 KiB.",
	Remedy: "Sync with `ServerSideApply=true`, for the Application or for that object.",
})

var DuplicateListKey = define(Rule{
	ID:       "duplicate-list-key",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "A list holds two items with one key, such as two variables of one name. Server-side apply refuses " +
		"that; client-side apply accepts it and patches it wrongly later.",
	Remedy: "List the item once.",
})

var UnknownField = define(Rule{
	ID:       "unknown-field",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "An object has a field that its schema lacks. Server-side apply refuses it; client-side apply drops " +
		"it, and Argo CD stays OutOfSync. It is `watch` where a Kustomization drops it, as Flux does for built-in kinds.",
	Remedy: "Correct the field's name or its indentation.",
	Check:  eachRendered(droppedFields),
})

func droppedFields(v View, item delivery.Item) []Finding {
	paths := v.DroppedFields[item.Key()]
	if len(paths) == 0 {
		return nil
	}

	return []Finding{{
		Severity: finding.Watch,
		Cause:    item.Ref().String(),
		Object:   new(item.Ref()),
		Path:     paths[0],
		Message: fmt.Sprintf("%s sets %s, which its schema does not have. %s drops that without a word.",
			item.Ref(), list(paths), v.Leg.Installer()),
	}}
}

// refusals explains each object that was refused, in the order of the render. Argo CD applies side by side, and lists
// its results as they come.
func (t *tracer) refusals() {
	inOrder := func(a, b delivery.Refusal) int { return t.Position(a.Object.Key()) - t.Position(b.Object.Key()) }

	for _, r := range slices.SortedStableFunc(slices.Values(t.Refusals), inOrder) {
		t.adjusted(func() { t.refusal(r) }, func(f *Finding) {
			if r.Passing {
				f.Severity = finding.Watch
			}
		})
	}
}

func (t *tracer) refusal(r delivery.Refusal) {
	if item, rendered := t.Item(r.Object.Key()); rendered && (item.Ref().APIVersion == "" || item.Ref().Kind == "") {
		t.report(Refused, untyped(item))
		return
	}

	if r.IsOfPermissions() && t.Leg.TakesHelmRelease() {
		t.report(Refused, deniedToAccount(r))
		return
	}

	switch r.Reason {
	case refusal.MissingNamespace:
		t.missingNamespace(r.Object, r.Name)
	case refusal.NoNamespace:
		t.report(Refused, withoutNamespace(r))
	case refusal.MissingKind:
		t.missingKind(r.Object)
	case refusal.MissingAccount:
		t.accountComesLate(r)
	case refusal.WebhookDown:
		t.webhook(r.Object, r.Object.String(), r.Name, r.Passing)
	case refusal.Conflict:
		t.conflict(r)
	case refusal.Immutable:
		t.immutable(r)
	case refusal.DuplicateKey:
		t.report(DuplicateListKey, duplicateListKey(t.View, r))
	case refusal.UnknownField:
		t.report(UnknownField, unknownField(t.View, r))
	case refusal.WrongType:
		t.report(WrongType, refusedType(t.View, r))
	case refusal.ReleaseTooLarge:
		t.report(RecordTooLarge, recordTooLarge(r))
	case refusal.AnnotationsTooLarge:
		t.annotationsTooLarge(r)
	case refusal.NotOurs:
		t.report(AlreadyExists, notOurs(r))
	case refusal.Exists:
		t.report(AlreadyExists, inItsOwnWords(t.View, r))
	case refusal.PodSecurity:
		t.report(PodSecurity, inItsOwnWords(t.View, r))
	case refusal.OverQuota:
		t.report(QuotaExceeded, inItsOwnWords(t.View, r))
	case refusal.ProjectForbids:
		t.report(ProjectForbids, Finding{Cause: r.Message, Object: &r.Object, Message: isRefused(r)})
	default:
		t.otherRefusal(r)
	}
}

// untyped is about a document without apiVersion or kind. Often a template has glued that line to the one before.
func untyped(item delivery.Item) Finding {
	field := "apiVersion"
	if item.Key().Kind == "" {
		field = "kind"
	}

	f := Finding{
		Cause:   item.File + item.Key().Name,
		Object:  new(item.Ref()),
		Message: fmt.Sprintf("%s is refused: %s not set.", strings.TrimSpace(item.Ref().String()), field),
		Fix:     fmt.Sprintf("Give the document its %s.", field),
		Source:  &finding.Source{File: item.File},
	}

	if strings.Contains(item.Text, field+":") {
		f.Message += " Its text has that word, but not at the start of a line."
		f.Fix = "Look for a {{- or a -}} that joins it to the line before, such as a comment."
	}
	return f
}

func withoutNamespace(r delivery.Refusal) Finding {
	return Finding{
		Cause:  "no namespace",
		Object: &r.Object,
		Path:   object.Fields("metadata"),
		Message: fmt.Sprintf(
			"%s %s is refused: it has no namespace, and Flux gives it none.",
			r.Object.Kind,
			r.Object.Name,
		),
		Fix: "Set its metadata.namespace, namespace in the kustomization.yaml, or the Kustomization's targetNamespace.",
	}
}

// deniedToAccount is about the account as which Flux acts. That is one cause, however much it may not do.
func deniedToAccount(r delivery.Refusal) Finding {
	return Finding{
		Cause:   r.DeniedAccount(),
		Object:  &r.Object,
		Message: isRefused(r),
		Fix:     "Bind a role with these rights to the account, or name another in spec.serviceAccountName.",
	}
}

func isRefused(r delivery.Refusal) string {
	return fmt.Sprintf("%s is refused: %s", r.Object, sentence(r.Message))
}

// inItsOwnWords passes a refusal on as it is.
func inItsOwnWords(v View, r delivery.Refusal) Finding {
	return Finding{Cause: r.Object.String(), Object: &r.Object, Path: v.refusedField(r), Message: isRefused(r)}
}

func notOurs(r delivery.Refusal) Finding {
	return Finding{
		Cause:   r.Object.String(),
		Object:  &r.Object,
		Message: fmt.Sprintf("%s was not delivered: %s, and %s.", r.Object, r.Detail, refusal.NotOursWords),
		Fix:     "Rehearse under another release name or namespace, or on a cluster without it.",
	}
}

func recordTooLarge(r delivery.Refusal) Finding {
	return Finding{
		Object: &r.Object,
		Message: fmt.Sprintf("Helm cannot record the release: "+
			"the chart and its render, compressed, exceed the 1 MiB that %s may hold.", r.Object),
	}
}

func (t *tracer) annotationsTooLarge(r delivery.Refusal) {
	if !t.Leg.TakesSyncOptions() {
		t.otherRefusal(r)
		return
	}

	t.report(AnnotationTooLarge, Finding{
		Object: &r.Object,
		Message: fmt.Sprintf("%s is too large for client-side apply, Argo CD's default, "+
			"which copies it into the last-applied-configuration annotation (at most 262144 bytes).", r.Object),
		Fix:   "Sync with ServerSideApply=true.",
		Paste: withServerSideApply(),
	})
}

func duplicateListKey(v View, r delivery.Refusal) Finding {
	return Finding{
		Cause:  r.Object.String(),
		Object: &r.Object,
		Path:   v.refusedField(r),
		Message: fmt.Sprintf("%s lists %s twice in %s, which server-side apply refuses.",
			r.Object, r.Name, strings.TrimPrefix(r.Field, ".")),
	}
}

func unknownField(v View, r delivery.Refusal) Finding {
	f := inItsOwnWords(v, r)
	f.Message = fmt.Sprintf(
		"%s sets %s, which its schema does not have.",
		r.Object,
		strings.ReplaceAll(list(r.Fields), `"`, ""),
	)
	return f
}

// otherRefusal passes the API server's words on, unless a fault in the object's text explains them.
func (t *tracer) otherRefusal(r delivery.Refusal) {
	if item, rendered := t.Item(r.Object.Key()); rendered {
		faults := faultsInText(t.View, item)
		isBlamed := func(f Finding) bool { return f.IsSerious() && blames(r.Message, f) }

		if i := slices.IndexFunc(faults, isBlamed); i >= 0 {
			faults[i].Severity = finding.Blocked
			faults[i].Message += " The API server refuses it: " + sentence(r.Message)
			t.findings = append(t.findings, faults...)
			return
		}
		t.findings = append(t.findings, faults...)
	}

	f, _ := t.blameUnset(inItsOwnWords(t.View, r))
	if f.Path.Under("spec", "strategy") && strings.Contains(r.Message, "'Recreate'") && t.Before.Has(r.Object.Key()) {
		f.Fix = "Keep the type RollingUpdate, with maxSurge: 0 and maxUnavailable: 1. " +
			"Server-side apply cannot remove the defaults that the live Deployment has under rollingUpdate."
	}
	t.blameWebhook(&f, r.Refusal)
	t.report(Refused, f)
}

// blames reports whether a message names the field or the text of a finding.
func blames(message string, f Finding) bool {
	return slices.ContainsFunc([]string{f.Path.Last(), f.Text}, func(word string) bool {
		quoted := strconv.Quote(word)
		escaped := quoted[1 : len(quoted)-1]
		return word != "" && (strings.Contains(message, strings.TrimSpace(word)) || strings.Contains(message, escaped))
	})
}
