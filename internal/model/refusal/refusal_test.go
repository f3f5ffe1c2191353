package refusal_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rehearse/rehearse/internal/model/refusal"
)

const (
	undeclared = "failed to create typed patch object (shop/c; /v1, Kind=ConfigMap): " +
		".dta: field not declared in schema"
	webhookDown = `failed calling webhook "policy.example.com": failed to call webhook: connect: connection refused`
)

// answer is the API server's error with any status code.
func answer(code int32, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message}}
}

func invalid(cause *field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "Deployment"}, "web", field.ErrorList{cause})
}

func TestOfARefusal(t *testing.T) {
	for title, c := range map[string]struct {
		err         error
		reason      refusal.Reason
		name, field string
	}{
		"a missing namespace": {
			err:    apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop"),
			reason: refusal.MissingNamespace,
			name:   "shop",
		},
		"an immutable field": {
			err:    invalid(field.Invalid(field.NewPath("spec", "selector"), "app=web", "field is immutable")),
			reason: refusal.Immutable,
			field:  "spec.selector",
		},
		"an invalid field, wrapped": {
			err:   fmt.Errorf("cannot apply: %w", invalid(field.Required(field.NewPath("spec", "template"), ""))),
			field: "spec.template",
		},
		"a conflict": {
			err:    answer(http.StatusConflict, `Apply failed with 1 conflict: conflict with "helm": .data.mode`),
			reason: refusal.Conflict,
			name:   "helm",
			field:  ".data.mode",
		},
		"a 500 from server-side apply": {
			err:    answer(http.StatusInternalServerError, undeclared),
			reason: refusal.UnknownField,
			field:  ".dta",
		},
		"a 500 for a webhook that is down": {
			err:    apierrors.NewInternalError(errors.New(webhookDown)),
			reason: refusal.WebhookDown,
			name:   "policy.example.com",
		},
		"a webhook's no with an outage's code": {
			err: answer(http.StatusServiceUnavailable, `admission webhook "policy.example.com" denied the request: no`),
		},
		"the installer's own no": {
			err:    errors.New("cannot reuse a name that is still in use"),
			reason: refusal.Exists,
		},
	} {
		t.Run(title, func(t *testing.T) {
			got, refused := refusal.Of(c.err)
			if !refused {
				t.Fatalf("%v is no refusal", c.err)
			}

			if got.Reason != c.reason || got.Name != c.name || got.Field != c.field {
				t.Errorf("got %q of %q in %q, want %q of %q in %q",
					got.Reason, got.Name, got.Field, c.reason, c.name, c.field)
			}
		})
	}
}

func TestOfABrokenCluster(t *testing.T) {
	for title, err := range map[string]error{
		"no error":            nil,
		"401":                 apierrors.NewUnauthorized("Unauthorized"),
		"429":                 apierrors.NewTooManyRequests("Too many requests, please try again later.", 1),
		"503":                 apierrors.NewServiceUnavailable("the server is currently unable to handle the request"),
		"an unknown 500":      apierrors.NewInternalError(errors.New("something broke")),
		"a network error":     &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("no route to host")},
		"an outage as text":   errors.New("etcdserver: request timed out"),
		"a cancelled request": fmt.Errorf("cannot apply: %w", context.Canceled),
	} {
		if got, refused := refusal.Of(err); refused {
			t.Errorf("%s is taken for a refusal: %+v", title, got)
		}
	}
}

func TestFromTextInEachInstallersWrapping(t *testing.T) {
	wrappings := map[string]string{
		"none":                "",
		"Helm":                "server-side apply failed for object shop/c /v1, Kind=ConfigMap: ",
		"Helm, at a conflict": "conflict occurred while applying object shop/c /v1, Kind=ConfigMap: ",
		"kubectl":             `Error from server: error when creating "STDIN": `,
		"Argo CD":             `error when patching "/dev/shm/1234": `,
	}

	for words, want := range map[string]refusal.Reason{
		`namespaces "shop" not found`:                                       refusal.MissingNamespace,
		`configmaps "c" is forbidden: exceeded quota: small`:                refusal.OverQuota,
		`ConfigMap "c" is invalid: data: Forbidden: field is immutable`:     refusal.Immutable,
		`Apply failed with 1 conflict: conflict with "helm": .data.mode`:    refusal.Conflict,
		`ConfigMap "c" is invalid: metadata.annotations: Too long: may not`: refusal.AnnotationsTooLarge,
		".dta: field not declared in schema":                                refusal.UnknownField,
		webhookDown:                                                         refusal.WebhookDown,
		"words that nothing knows":                                          refusal.Other,
	} {
		for installer, wrapping := range wrappings {
			if got := refusal.FromText(wrapping + words); got.Reason != want || got.Message != words {
				t.Errorf("%s: got %q in %q, want %q in %q", installer, got.Reason, got.Message, want, words)
			}
		}
	}
}
