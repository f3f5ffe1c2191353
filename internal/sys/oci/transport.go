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

// stall is how long a server may stay silent, before an answer or in the middle of one.
const stall = 30 * time.Second

var errStalled = fmt.Errorf("the server has sent nothing for %s", stall)

// Transport never waits for ever. security may be nil.
func Transport(security *tls.Config) http.RoundTripper {
	return impatient{
		&http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     security,
			TLSHandshakeTimeout: stall,
			DialContext:         (&net.Dialer{Timeout: stall}).DialContext,
		},
	}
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
