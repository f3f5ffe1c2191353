// Command rehearse plays a Helm chart's delivery on a throwaway Kubernetes control plane.
//
// The one binary is also each of its own children: a cluster, Argo CD, and the helm and kustomize that Argo CD runs.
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
)

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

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
	if len(args) == 2 && args[0] == child.Marker && roles[args[1]] != nil {
		defer child.Profile(args[1])()
		fmt.Fprintln(os.Stderr, roles[args[1]](context.Background()))
		return 2
	}
	defer child.Profile("rehearse")()
	return cli.Main(args)
}
