// Command guest runs a command beside real containers, which live in a virtual machine of our own. The machine is
// emulated in software and has no way out, so it needs no privilege and can upset nothing.
//
//	guest node COMMAND...    REHEARSE_TEST_CLUSTER is the kubeconfig of a cluster whose one node is the machine
//	guest engine COMMAND...  docker and kind use an engine that can start kind's nodes
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/rehearse/rehearse/test/stock"
)

// built is where image.sh has put the machine's files.
const built = "bin/guest"

// role starts what a command needs, in a folder of its own. It returns the command's further environment.
type role func(ctx context.Context, plane *stock.Plane) (environment []string, _ error)

func main() {
	roles := map[string]role{"node": startNode, "engine": startEngine}
	if len(os.Args) < 3 || roles[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: guest node|engine COMMAND...")
		os.Exit(2)
	}

	if err := run(roles[os.Args[1]], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(1)
	}
}

func run(start role, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	plane, err := stock.New("bin/stock/bin")
	if err != nil {
		return err
	}
	defer plane.Stop()

	environment, err := start(ctx, plane)
	if err != nil {
		return errors.Join(err, console(plane))
	}

	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Env = append(os.Environ(), environment...)
	command.Stdin = os.Stdin
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	return command.Run()
}
