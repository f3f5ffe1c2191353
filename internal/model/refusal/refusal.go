// Package refusal tells a "no" to an object, which is a finding, from a cluster that is gone or broken, which is an
// error. It turns each no into a value. It is the only place that reads what the API server or an installer has worded.
package refusal

import (
	"context"
	"errors"
	"net"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reason is why something was refused.
type Reason string

// The reasons. Each comment says what a refusal's Name then holds.
const (
	Other Reason = ""

	MissingNamespace Reason = "missing namespace" // the namespace
	NoNamespace      Reason = "no namespace"
	MissingKind      Reason = "missing kind"
	MissingAccount   Reason = "missing account"        // the ServiceAccount
	MissingPriority  Reason = "missing priority class" // the PriorityClass
	MissingRuntime   Reason = "missing runtime class"  // the RuntimeClass
	WebhookDown      Reason = "webhook down"           // the webhook

	DuplicateKey Reason = "duplicate list key" // the key
	UnknownField Reason = "unknown field"
	WrongType    Reason = "wrong type" // the type that the field takes, if the API server says
	Immutable    Reason = "immutable"
	Conflict     Reason = "conflict" // the manager that owns the field

	ReleaseTooLarge     Reason = "release too large"
	AnnotationsTooLarge Reason = "annotations too large"

	Exists       Reason = "exists"
	NotOurs      Reason = "not ours"
	PodSecurity  Reason = "pod security"
	OverQuota    Reason = "over quota"
	QuotaUnknown Reason = "quota not yet counted"

	ProjectForbids Reason = "project forbids"
	RenderFails    Reason = "render fails"
	PrunesAll      Reason = "prunes all"
	UnsetVariable  Reason = "unset variable"
	Encrypted      Reason = "encrypted"
)

// Refusal is an installer's or the API server's no to an object.
type Refusal struct {
	Reason Reason
	// Name is of what the reason is about.
	Name string
	// Field is the first field at fault, as the API server writes it. Fields are all of them, for UnknownField.
	Field  string
	Fields []string

	// Message is the API server's words, without what the installer has put around them. Whole has that too.
	Message, Whole string
	// Detail is the part of the message that says why, for Conflict and NotOurs.
	Detail string
}

// Of reports whether an installer's error is a no to an object. Any other error must never become a finding.
func Of(err error) (Refusal, bool) {
	if err == nil || isBroken(err) {
		return Refusal{}, false
	}

	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return OfAnswer(err)
	}
	return FromText(err.Error()), true // the installer itself has said no
}

// OfAnswer is Of for a request that we have sent ourselves, where only the API server can say no.
func OfAnswer(err error) (Refusal, bool) {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || IsOutage(err) {
		return Refusal{}, false
	}

	r := FromText(err.Error())
	status := answer.Status()

	isKnown := r.Reason != Other || isDenial.MatchString(r.Whole) || blamesObject.MatchString(r.Whole)
	if status.Code >= http.StatusInternalServerError && !isKnown {
		return Refusal{}, false
	}

	r.takeStatus(status)
	return r, true
}

// Is reports whether an error is a no to an object.
func Is(err error) bool {
	_, refused := Of(err)
	return refused
}

func isBroken(err error) bool {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return true
	}

	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork || IsOutageText(err.Error())
}

// blamesObject matches what the API server answers with 500 although the object is at fault.
var blamesObject = regexp.MustCompile(strings.Join([]string{
	// Server-side apply, decoding and conversion.
	`failed to (create|convert|merge|prune|update object|compare|build|decode)`, `unable to (parse|decode|convert)`,
	`error decoding`, `illegal base64`, `quantities must`, `invalid object type`, `no kind `,
	// A strategic merge patch.
	`order in patch list`, `merge key`, `but received a`, `list element types`, `unknown patch type`,
	// Admission.
	`webhook`, `operation does not apply`, `pod tolerations`, `unsupported role reference`,
	// Storage, and the allocation of addresses and ports.
	`too large`, `larger than max`, `resourceVersion should not be set`, `strconv\.Parse`,
	`failed to allocate`, `duplicate nodePort`,
}, "|"))

// takeStatus prefers what the API server says in fields to what it says in words.
func (r *Refusal) takeStatus(status metav1.Status) {
	details := status.Details
	if details == nil {
		return
	}

	switch {
	case status.Reason == metav1.StatusReasonNotFound && details.Kind == "namespaces":
		r.Reason = MissingNamespace
		r.Name = details.Name
	case status.Reason == metav1.StatusReasonInvalid && len(details.Causes) > 0 && r.Field == "":
		r.Field = details.Causes[0].Field
	}
}
