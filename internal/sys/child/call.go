package child

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// CallPrefix starts the path of every call, to set it apart from the Kubernetes API on the same port.
const CallPrefix = "/rehearse/"

// Call is a typed request from a parent to a child.
type Call[In, Out any] string

// None is the argument or result of a call that has none.
type None struct{}

// Serve answers the call in a child. The API server in front of mux authenticates it.
func (c Call[In, Out]) Serve(mux *http.ServeMux, answer func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST "+CallPrefix+string(c), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}

		out, err := answer(r.Context(), in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}

		_ = json.NewEncoder(w).Encode(out) // the parent fails to decode a truncated answer
	})
}

// Do makes the call from the parent.
func (c Call[In, Out]) Do(ctx context.Context, p *Process, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+CallPrefix+string(c), bytes.NewReader(body))
	if err != nil {
		return out, err
	}

	request.Header.Set("Authorization", "Bearer "+p.Credentials.ObserverToken)
	response, err := p.client.Do(request)
	if err != nil {
		return out, p.Explain(ctx, err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return out, fmt.Errorf("the embedded %s: %s", p.role, bytes.TrimSpace(message))
	}

	err = json.NewDecoder(response.Body).Decode(&out)
	return out, p.Explain(ctx, err)
}

// Explain replaces the error of a broken connection by its real cause, if that is the end of ctx or the child's exit.
func (p *Process) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	select {
	case <-p.exited:
		return p.ExitError()
	case <-time.After(time.Second):
		return err
	}
}

// When returns a handler for Serve that answers once ready is closed.
func When(ready <-chan struct{}) func(context.Context, None) (None, error) {
	return func(ctx context.Context, _ None) (None, error) {
		select {
		case <-ready:
		case <-ctx.Done():
		}
		return None{}, ctx.Err()
	}
}
