package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rehearse/rehearse/test/stock"
)

const (
	// nodeImage is what image.sh has built, and network what network.sh makes.
	nodeImage = "rehearse-test-node:latest"
	network   = "rehearse-test"
)

// startEngine takes this machine's Docker if that can start kind's nodes, and else starts the guest's.
func startEngine(ctx context.Context, plane *stock.Plane) ([]string, error) {
	environment := []string{"REHEARSE_TEST_NODE_IMAGE=" + nodeImage, "KIND_EXPERIMENTAL_DOCKER_NETWORK=" + network}

	refusal, err := exec.CommandContext(
		ctx,
		"docker",
		"run",
		"--rm",
		"--privileged",
		"--network=none",
		"--pull=never",
		"--entrypoint=true",
		nodeImage,
	).CombinedOutput()
	if err == nil {
		return environment, closeNetwork(ctx)
	}
	fmt.Fprintf(
		os.Stderr,
		"This machine's Docker starts no privileged container, so kind runs in a guest, and slowly:\n%s",
		refusal,
	)

	proxy := stock.FreePort()
	port := stock.FreePort()

	// By a true clock, an emulated API server misses time-outs that kubeadm lets nobody set.
	engine := machine{
		target:    "engine.target",
		slowClock: true,
		forwards:  []string{toGuest(proxy, proxyPort), toGuest(port, "2375")},
	}
	if err := engine.boot(plane); err != nil {
		return nil, err
	}

	host := "tcp://127.0.0.1:" + port
	docker := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, "docker", append([]string{"--host=" + host}, args...)...)
	}

	// The network comes last, once nothing is forwarded from it.
	if err := await(ctx, "Docker", func() *exec.Cmd { return docker("network", "inspect", network) }); err != nil {
		return nil, err
	}

	patient, err := filepath.Abs("test/guest/patient")
	if err != nil {
		return nil, err
	}
	return append(environment, "DOCKER_HOST="+host, "PATH="+patient+":"+os.Getenv("PATH")), publishPorts(docker, proxy)
}

func closeNetwork(ctx context.Context) error {
	args := []string{"test/guest/network.sh", network}
	if os.Geteuid() != 0 {
		args = append([]string{"sudo"}, args...)
	}

	if output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// publishPorts repeats on this machine's loopback each API server's port that a container publishes on the guest's.
func publishPorts(docker func(...string) *exec.Cmd, proxy string) error {
	events := docker("events", "--filter=event=start", "--format={{.ID}}")
	started, err := events.StdoutPipe()
	if err != nil {
		return err
	}

	go func() {
		for containers := bufio.NewScanner(started); containers.Scan(); {
			published, err := docker("port", containers.Text(), "6443").Output()
			if err != nil {
				continue // it is no control plane
			}

			address := strings.TrimSpace(string(published))
			if err := relay(
				"tcp4",
				address,
				func() (net.Conn, error) { return dialInGuest(address, proxy) },
			); err != nil {
				fmt.Fprintln(os.Stderr, "guest:", err)
			}
		}
	}()
	return events.Start()
}
