package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// stall is how long a server may stay silent, before an answer or in the middle of one.
const stall = 30 * time.Second

var errStalled = fmt.Errorf("the server has sent nothing for %s", stall)

// Transport never waits for ever. security may be nil.
func Transport(security *tls.Config) http.RoundTripper {
	return impatient{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, TLSHandshakeTimeout: stall, DialContext: (&net.Dialer{Timeout: stall}).DialContext}}
}

// impatient ends a request in which no byte has moved either way for a while. Its error asks for no retry.
type impatient struct{ next http.RoundTripper }

func (t impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	silence := time.AfterFunc(stall, func() { cancel(errStalled) })
	end := func() { silence.Stop(); cancel(nil) }
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = watchedBody{request.Body, silence, func() {}}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		end()
		return nil, err
	}
	response.Body = watchedBody{response.Body, silence, end}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	end     func()
}

func (b watchedBody) Read(into []byte) (int, error) {
	b.silence.Reset(stall)
	return b.ReadCloser.Read(into)
}

func (b watchedBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}

// wholeReferrers follows the pages of a list of referrers, of which the client reads only the first.
type wholeReferrers struct{ next http.RoundTripper }

var nextPage = regexp.MustCompile(`<([^>]+)>[^,]*rel="?next`)

func (t wholeReferrers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || request.Method != http.MethodGet || response.StatusCode != http.StatusOK || !strings.Contains(request.URL.Path, "/referrers/sha256:") ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), string(types.OCIImageIndex)) {
		return response, err
	}
	whole := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{}}
	for pages := 0; ; pages++ {
		page, err := v1.ParseIndexManifest(io.LimitReader(response.Body, MaxUnpacked))
		if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK || pages > 1000 {
			return nil, errors.Join(fmt.Errorf("page %d of the referrers cannot be read (%s)", pages+1, response.Status), err)
		}
		whole.Manifests = append(whole.Manifests, page.Manifests...)
		link := nextPage.FindStringSubmatch(response.Header.Get("Link"))
		if link == nil {
			break
		}
		next := request.Clone(request.Context())
		if next.URL, err = request.URL.Parse(link[1]); err != nil || next.URL.Host != request.URL.Host {
			return nil, errors.New("the next page of the referrers is not in this registry")
		}
		if response, err = t.next.RoundTrip(next); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(whole)
	response.Header.Set("Content-Type", string(types.OCIImageIndex))
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(text)), int64(len(text))
	return response, err
}
