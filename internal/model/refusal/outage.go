package refusal

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The proxy in front of a real cluster starts its own answers with these words. By them an answer is known again
// after an installer has turned it into text.
const (
	UnavailableWords = "the cluster takes no requests just now"
	NotOursWords     = "rehearse touches only what it has created"
)

// isDenial matches a no from a policy or a webhook, which may come with any status code.
var isDenial = regexp.MustCompile(`denied (the )?request`)

var outageCodes = []int{
	http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// IsOutageAnswer reports whether the API server says that it takes no requests just now, or none from this identity.
// That says nothing of the object.
func IsOutageAnswer(code int, message string) bool {
	return slices.Contains(outageCodes, code) && !isDenial.MatchString(message)
}

// IsOutage is IsOutageAnswer for a client's error.
func IsOutage(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && (apierrors.IsServerTimeout(err) || IsOutageAnswer(int(answer.ErrStatus.Code), err.Error()))
}

// IsDeniedRead reports whether the API server has considered a request to read, and said no.
func IsDeniedRead(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && !IsOutage(err)
}

var outageSymptoms = []string{
	"etcdserver:", "no space left on device", "too many open files", "signal: killed",
	"connection refused", "connection reset", "unexpected EOF", "client connection lost",
	"context deadline exceeded", "context canceled", "Timeout: request did not complete",
	"unable to resolve parseableType", UnavailableWords,
}

// IsOutageText is IsOutage for an error that another program has turned into text.
func IsOutageText(message string) bool {
	// These two quote an outage's words, and are the chart's fault all the same.
	if strings.Contains(message, "failed calling webhook") || strings.Contains(message, "request is too large") {
		return false
	}

	return slices.ContainsFunc(outageSymptoms, func(symptom string) bool { return strings.Contains(message, symptom) })
}
