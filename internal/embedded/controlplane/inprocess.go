package controlplane

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
)

// inProcess carries the control plane's own requests to the API server's handler, through all its filters
// but through no socket. So a request or watch event on its way always shows as a runnable goroutine.
type inProcess struct {
	// serving is closed once handler is set.
	serving chan struct{}
	handler http.Handler
}

func (t *inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-t.serving:
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}

	// The caller may itself be serving a request, whose user and audit record must not pass to this one.
	ctx, cancel := context.WithCancel(context.Background())
	unlink := context.AfterFunc(request.Context(), cancel)
	end := func() {
		unlink()
		cancel()
	}

	served := request.Clone(ctx)
	served.RequestURI = request.URL.RequestURI()
	served.RemoteAddr = "127.0.0.1:0"
	if served.Body == nil {
		served.Body = http.NoBody
	}

	writer := &responseWriter{header: http.Header{}, started: make(chan struct{})}

	if request.URL.Query().Get("watch") != "true" {
		defer end()
		var body bytes.Buffer
		writer.body = &body
		t.serve(writer, served)
		return writer.response(request, io.NopCloser(&body)), nil
	}

	// A watch streams its events, so it is served in the background and the response returns with the headers.
	events, sink := io.Pipe()
	writer.body = sink
	context.AfterFunc(ctx, func() { _ = sink.Close() })
	go func() {
		defer end()
		t.serve(writer, served)
	}()

	<-writer.started
	return writer.response(request, watchBody{events, end}), nil
}

func (t *inProcess) serve(writer *responseWriter, request *http.Request) {
	defer func() {
		// A panic ends only this request, as in net/http. The API server's own filter has logged it.
		if recover() != nil {
			writer.WriteHeader(http.StatusInternalServerError)
		}
		writer.WriteHeader(http.StatusOK) // only the first status counts
	}()

	t.handler.ServeHTTP(writer, request)
}

// watchBody is the body of a watch's response. Closing it ends the watch.
type watchBody struct {
	io.Reader
	end func()
}

func (s watchBody) Close() error {
	s.end()
	return nil
}

type responseWriter struct {
	header, sent http.Header
	body         io.Writer
	status       int
	once         sync.Once
	started      chan struct{}
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) {
	w.once.Do(func() {
		w.status = status
		w.sent = w.header.Clone()
		close(w.started)
	})
}

func (w *responseWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(data)
}

func (w *responseWriter) Flush() { w.WriteHeader(http.StatusOK) }

// CloseNotify never fires. The API server streams only to writers that have the method.
func (w *responseWriter) CloseNotify() <-chan bool { return nil }

func (w *responseWriter) response(request *http.Request, body io.ReadCloser) *http.Response {
	return &http.Response{
		StatusCode:    w.status,
		Header:        w.sent,
		Body:          body,
		ContentLength: -1,
		Request:       request,
		ProtoMajor:    1,
		ProtoMinor:    1,
	}
}
