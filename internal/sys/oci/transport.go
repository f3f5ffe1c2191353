package oci

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// stallTimeout is how long a server may stay silent, before an answer or in the middle of one.
const stallTimeout = 30 * time.Second

var errStalled = fmt.Errorf("the server has sent nothing for %s", stallTimeout)

// Transport returns an HTTP transport that gives up on a silent server. security may be nil.
func Transport(security *tls.Config) http.RoundTripper {
	return stallTransport{
		&http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     security,
			TLSHandshakeTimeout: stallTimeout,
			DialContext:         (&net.Dialer{Timeout: stallTimeout}).DialContext,
		},
	}
}

// stallTransport cancels a request in which no byte has moved either way for stallTimeout. Its error is not one that
// makes a client retry.
type stallTransport struct{ next http.RoundTripper }

func (t stallTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	silence := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	end := func() {
		silence.Stop()
		cancel(nil)
	}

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

// watchedBody restarts the stall timer at each read, and calls end when it is closed.
type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	end     func()
}

func (b watchedBody) Read(into []byte) (int, error) {
	b.silence.Reset(stallTimeout)
	return b.ReadCloser.Read(into)
}

func (b watchedBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
