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

// review holds the fields that we need of an AdmissionReview or a ConversionReview. Every version has them.
type review struct {
	metav1.TypeMeta
	Request  *reviewRequest  `json:"request,omitempty"`
	Response *reviewResponse `json:"response,omitempty"`
}

type reviewRequest struct {
	UID               string           `json:"uid"`
	DesiredAPIVersion string           `json:"desiredAPIVersion"`
	Objects           []*object.Object `json:"objects"`
}

type reviewResponse struct {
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

	received := review{Request: &reviewRequest{}}
	if err := json.NewDecoder(request.Body).Decode(&received); err != nil {
		return nil, err
	}

	reply := &reviewResponse{UID: received.Request.UID, Allowed: true}
	if received.Kind == "ConversionReview" {
		for _, o := range received.Request.Objects {
			o.SetAPIVersion(received.Request.DesiredAPIVersion)
		}
		reply = &reviewResponse{
			UID:              received.Request.UID,
			ConvertedObjects: received.Request.Objects,
			Result:           &metav1.Status{Status: metav1.StatusSuccess},
		}
	}

	body, err := json.Marshal(review{TypeMeta: received.TypeMeta, Response: reply})
	if err != nil {
		return nil, err
	}

	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
		Request:    request,
	}, nil
}
