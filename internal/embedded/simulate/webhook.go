package simulate

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Webhook answers in place of an admission or conversion webhook. While Reach succeeds it admits
// everything unchanged, and converts by renaming the version.
type Webhook struct {
	Reach func() error
}

// review holds what both kinds of review have, in every version.
type review struct {
	metav1.TypeMeta
	Request  *question `json:"request,omitempty"`
	Response *answer   `json:"response,omitempty"`
}

type question struct {
	UID               string           `json:"uid"`
	DesiredAPIVersion string           `json:"desiredAPIVersion"`
	Objects           []*object.Object `json:"objects"`
}

type answer struct {
	UID              string           `json:"uid"`
	Allowed          bool             `json:"allowed,omitempty"`
	ConvertedObjects []*object.Object `json:"convertedObjects,omitempty"`
	Result           *metav1.Status   `json:"result,omitempty"`
}

// RoundTrip implements http.RoundTripper without a connection.
func (w Webhook) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	if err := w.Reach(); err != nil {
		return nil, err
	}

	asked := review{Request: &question{}}
	if err := json.NewDecoder(request.Body).Decode(&asked); err != nil {
		return nil, err
	}

	reply := &answer{UID: asked.Request.UID, Allowed: true}
	if asked.Kind == "ConversionReview" {
		for _, o := range asked.Request.Objects {
			o.SetAPIVersion(asked.Request.DesiredAPIVersion)
		}
		reply = &answer{
			UID:              asked.Request.UID,
			ConvertedObjects: asked.Request.Objects,
			Result:           &metav1.Status{Status: metav1.StatusSuccess},
		}
	}

	body, err := json.Marshal(review{TypeMeta: asked.TypeMeta, Response: reply})
	if err != nil {
		return nil, err
	}

	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), Request: request}, nil
}
