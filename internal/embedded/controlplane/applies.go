package controlplane

import (
	"bytes"
	"encoding/json/jsontext"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// largestRequest is the API server's own limit.
const largestRequest = 3 << 20

// shortenApplies is a filter that spares the API server the work on an installer's apply whose outcome is known.
func (c *cluster) shortenApplies(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, _ := request.UserFrom(r.Context())
		isApply := r.Method == http.MethodPatch && r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType)
		if !isApply || who.GetName() != installerUser || r.ContentLength < 0 || r.ContentLength > largestRequest {
			api.ServeHTTP(w, r)
			return
		}

		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}

		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))

		// A policy may read the request's options.
		if !c.dryRuns.mayMeetPolicy() {
			parseOnce(r, body)
		}

		if r.URL.Query().Has("dryRun") && !c.live {
			c.dryRuns.serve(w, r, body, api)
			return
		}
		api.ServeHTTP(w, r)
	})
}

// parseOnce turns off field validation for a body in which it can find nothing. For an apply, all that it does is to
// parse the body as YAML a second time, in search of duplicate keys. Unknown fields are refused either way.
func parseOnce(r *http.Request, body []byte) {
	hasNoDuplicates := jsontext.Value(body).IsValid()
	if hasNoDuplicates {
		query := r.URL.Query()
		query.Set("fieldValidation", metav1.FieldValidationIgnore)
		r.URL.RawQuery = query.Encode()
	}
}
