package oci

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// wholeReferrers is a transport that joins all pages of a list of referrers, because the client reads only the first.
type wholeReferrers struct{ next http.RoundTripper }

var nextPage = regexp.MustCompile(`<([^>]+)>[^,]*rel="?next`)

func (t wholeReferrers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || !listsReferrers(request, response) {
		return response, err
	}

	whole := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{}}
	for pages := 0; ; pages++ {
		page, err := v1.ParseIndexManifest(io.LimitReader(response.Body, MaxUnpacked))
		err = errors.Join(err, response.Body.Close())
		if err != nil || response.StatusCode != http.StatusOK || pages > 1000 {
			unreadable := fmt.Errorf("page %d of the referrers cannot be read (%s)", pages+1, response.Status)
			return nil, errors.Join(unreadable, err)
		}

		whole.Manifests = append(whole.Manifests, page.Manifests...)
		link := nextPage.FindStringSubmatch(response.Header.Get("Link"))
		if link == nil {
			break
		}

		next := request.Clone(request.Context())
		next.URL, err = request.URL.Parse(link[1])
		if err != nil || next.URL.Host != request.URL.Host {
			return nil, errors.New("the next page of the referrers is not in this registry")
		}

		response, err = t.next.RoundTrip(next)
		if err != nil {
			return nil, err
		}
	}

	text, err := json.Marshal(whole)
	response.Header.Set("Content-Type", string(types.OCIImageIndex))
	response.Body = io.NopCloser(bytes.NewReader(text))
	response.ContentLength = int64(len(text))
	return response, err
}

// listsReferrers reports whether a response is a successful answer of the referrers API.
func listsReferrers(request *http.Request, response *http.Response) bool {
	asksForReferrers := request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/referrers/sha256:")
	isIndex := strings.HasPrefix(response.Header.Get("Content-Type"), string(types.OCIImageIndex))
	return asksForReferrers && response.StatusCode == http.StatusOK && isIndex
}
