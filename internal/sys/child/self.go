package child

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

// Self is a child's view of itself. Its working directory is its private folder.
type Self struct {
	Listener    net.Listener
	Credentials Credentials
}

// Attach reads the parent's start message into config, and makes this process exit when the parent dies.
func Attach(config any) (*Self, error) {
	var message startMessage
	if err := json.NewDecoder(os.Stdin).Decode(&message); err != nil {
		return nil, fmt.Errorf("this mode is for rehearse's own child processes: %w", err)
	}

	go func() {
		// Only the parent holds the other end of the pipe, and it kills a child before it closes that end. So the
		// end of input means that the parent was killed and cannot clean up.
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = removeAll(message.Workspace)
		os.Exit(1)
	}()

	if err := json.Unmarshal(message.Config, config); err != nil {
		return nil, err
	}

	port := os.NewFile(3, "port") // the first of the parent's ExtraFiles
	defer port.Close()

	listener, err := net.FileListener(port)
	if err != nil {
		return nil, err
	}
	return &Self{Listener: listener, Credentials: message.Credentials}, nil
}

// Answer serves the parent's calls, in a child that has no API server to authenticate them.
func (s *Self) Answer(calls *http.ServeMux) error {
	pair, err := tls.X509KeyPair(s.Credentials.Cert, s.Credentials.Key)
	if err != nil {
		return err
	}

	server := &http.Server{
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !HasBearerToken(r, s.Credentials.ObserverToken) {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			calls.ServeHTTP(w, r)
		}),
	}
	return server.ServeTLS(s.Listener, "", "")
}
