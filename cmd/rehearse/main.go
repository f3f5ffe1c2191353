// Command rehearse plays a Helm chart's delivery on a throwaway Kubernetes control plane.
//
// The same binary also runs as each of its child processes: a cluster, Argo CD, and the helm and kustomize that
// Argo CD calls. This package only picks which of those a process is.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/cli"
	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/embedded/argocd"
	"github.com/rehearse/rehearse/internal/embedded/controlplane"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/job/serve"
	"github.com/rehearse/rehearse/internal/sys/child"
	_ "github.com/rehearse/rehearse/internal/sys/heap"
)

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

// run picks the program by the name that the binary was called under, or else by the child role in its arguments.
func run(name string, args []string) int {
	switch name {
	case "helm":
		return render.HelmMain(args)
	case "kustomize":
		return render.KustomizeMain(args)
	case serve.AskPassName:
		return serve.AskPassMain(args)
	}

	roles := map[string]func(context.Context) error{
		embedded.Role: controlplane.RunCluster,
		argo.Role:     argocd.Run,
		render.Role:   render.Run,
	}
	isChild := len(args) == 2 && args[0] == child.Marker
	if isChild && roles[args[1]] != nil {
		role := args[1]
		defer child.Profile(role)()

		err := roles[role](context.Background())
		fmt.Fprintln(os.Stderr, err)
		return 2
	}

	defer child.Profile("rehearse")()
	return cli.Main(args)
}
