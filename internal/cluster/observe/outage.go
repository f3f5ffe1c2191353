package observe

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsOutage reports whether an API server's answer says that it does not take requests just now, or not from this
// identity at all. That says nothing of the object.
func IsOutage(code int, message string) bool {
	// A policy or a webhook may deny with any code.
	if strings.Contains(message, "denied request") || strings.Contains(message, "denied the request") {
		return false
	}

	return slices.Contains([]int{
		http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, code)
}

// IsOutageError is IsOutage for a client's error.
func IsOutageError(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && (apierrors.IsServerTimeout(err) || IsOutage(int(answer.ErrStatus.Code), err.Error()))
}

// IsDenial reports whether the API server has considered a request, and said no.
func IsDenial(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && !IsOutageError(err)
}
