package main

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// relay joins each connection to an address with one that dial makes, for as long as this process lives.
func relay(network, address string, dial func() (net.Conn, error)) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}

	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go join(client, dial)
		}
	}()
	return nil
}

func join(client net.Conn, dial func() (net.Conn, error)) {
	defer client.Close()

	server, err := dial()
	if err != nil {
		return
	}

	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// dialInGuest has the agent, which is behind a port of ours, connect to an address of the guest's.
func dialInGuest(address, port string) (net.Conn, error) {
	agent, err := net.Dial("tcp4", "127.0.0.1:"+port)
	if err != nil {
		return nil, err
	}

	const connected = "HTTP/1.1 200 OK\r\n\r\n"
	fmt.Fprintf(agent, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)

	answer := make([]byte, len(connected))
	if _, err := io.ReadFull(agent, answer); err != nil || string(answer) != connected {
		return nil, errors.Join(errors.New("the agent cannot connect to "+address), agent.Close())
	}
	return agent, nil
}
