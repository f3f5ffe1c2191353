// Command agent carries connections between this machine and a guest that has no other way in or out.
//
// In the guest, `agent` is an HTTP proxy for CONNECT. Outside, qemu runs `agent ADDRESS` for each connection that the
// guest makes to the API server.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) == 1 {
		log.Fatal(http.ListenAndServe(":3128", http.HandlerFunc(connect)))
	}

	server, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		os.Exit(1)
	}
	join(server, os.Stdin, os.Stdout)
}

func connect(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("tcp", r.URL.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()

	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()

	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		join(server, buffered, client)
	}
}

// join copies both ways, until either side has ended.
func join(server net.Conn, from io.Reader, to io.Writer) {
	go func() {
		_, _ = io.Copy(server, from)
		_ = server.Close()
	}()
	_, _ = io.Copy(to, server)
}
