// Command rehearse plays a Helm chart's delivery on a throwaway Kubernetes control plane.
//
// The one binary is also each of its own children: a cluster, Argo CD, and the helm and kustomize that Argo CD runs.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/argocd"
	"github.com/rehearse/rehearse/internal/argoserver"
	"github.com/rehearse/rehearse/internal/child"
	"github.com/rehearse/rehearse/internal/cli"
	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/controlplane"
	"github.com/rehearse/rehearse/internal/generate"
	"github.com/rehearse/rehearse/internal/serve"
)

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

func run(name string, args []string) int {
	switch name {
	case "helm":
		return generate.HelmMain(args)
	case "kustomize":
		return generate.KustomizeMain(args)
	case serve.AskPassName:
		return serve.AskPassMain(args)
	}
	roles := map[string]func(context.Context) error{cluster.Role: controlplane.RunCluster, argocd.Role: argoserver.Run, generate.Role: generate.Run}
	if len(args) == 2 && args[0] == child.Marker && roles[args[1]] != nil {
		defer child.Profile(args[1])()
		fmt.Fprintln(os.Stderr, roles[args[1]](context.Background()))
		return 2
	}
	defer child.Profile("rehearse")()
	return cli.Main(args)
}
