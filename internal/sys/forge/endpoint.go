package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// platform is what messages must know of GitHub or GitLab.
type platform struct {
	name                       string
	urlVariable, tokenVariable string
	// tokenRemedy says where a token comes from, and permissionRemedy what it needs.
	tokenRemedy, permissionRemedy string
}

// endpoint is the API that a job's environment names.
type endpoint struct {
	platform
	url, token string
}

func (p platform) endpoint(getenv func(string) string) (endpoint, error) {
	address := getenv(p.urlVariable)
	parsed, err := url.Parse(address)
	isHTTP := err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isHTTP {
		return endpoint{}, fmt.Errorf("cannot comment: %s holds no URL. Set it to %s's API", p.urlVariable, p.name)
	}

	token := strings.TrimSpace(getenv(p.tokenVariable))
	if token == "" {
		return endpoint{}, fmt.Errorf("cannot comment: %s is not set. %s", p.tokenVariable, p.tokenRemedy)
	}
	return endpoint{platform: p, url: address, token: token}, nil
}

// httpClient follows no redirect, which would take the token to a host that the environment does not name.
func httpClient() *http.Client {
	return &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// refusal is an answer of the API that is no success.
type refusal struct {
	status int
	// rateLimited is needed because GitHub also answers 403 for that.
	rateLimited bool
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
}

// refusalIn keeps only the status of an answer that is no success. Its body may be a proxy's page, or echo the token.
func refusalIn(response *http.Response, err error) error {
	if err == nil || response == nil || response.StatusCode < http.StatusMultipleChoices {
		return err
	}

	asksToWait := response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0"
	return refusal{
		status: response.StatusCode,
		rateLimited: response.StatusCode == http.StatusTooManyRequests ||
			(response.StatusCode == http.StatusForbidden && asksToWait),
	}
}

// explain makes one line, with the remedy, of a request's error.
func (e endpoint) explain(err error) error {
	if refused, isRefusal := errors.AsType[refusal](err); isRefusal {
		return fmt.Errorf("cannot comment: %s answers %w. %s", e.name, refused, e.remedy(refused))
	}

	cause := strings.ReplaceAll(err.Error(), e.token, "***")
	cause = strings.Join(strings.Fields(cause), " ")
	return fmt.Errorf("cannot comment: %s. Check that the job can reach %s's API at %s", cause, e.name, e.urlVariable)
}

func (e endpoint) remedy(r refusal) string {
	switch {
	case r.rateLimited:
		return "The token's rate limit is used up. Run the job again later"
	case r.status == http.StatusUnauthorized:
		return e.tokenVariable + " is wrong or has expired. " + e.tokenRemedy
	case r.status == http.StatusForbidden || r.status == http.StatusNotFound:
		return e.permissionRemedy
	case r.status < http.StatusBadRequest:
		return "Redirects are not followed. Set " + e.urlVariable + " to the API's own address"
	case r.status < http.StatusInternalServerError:
		return "Check that the discussion is not locked, and that " + e.urlVariable + " is right"
	}
	return "Run the job again later"
}
