package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// targetFlags describe a cluster.
func targetFlags(command *cobra.Command, target *run.Target) {
	newest := buildinfo.KubeMinors[len(buildinfo.KubeMinors)-1]
	command.Flags().StringArrayVar(&target.Facts, "facts", nil,
		"what the cluster has: a `FILE`, or "+strings.Join(facts.BuiltinNames, ", ")+
			"; repeatable, each laid over the last")
	command.Flags().
		StringVar(&target.KubeVersion, "kube-version", newest, "the Kubernetes `version` of the cluster and of every render, "+buildinfo.KubeMinors[0]+" to "+newest)
	complete(command, "facts", facts.BuiltinNames, cobra.ShellCompDirectiveDefault)
	complete(command, "kube-version", buildinfo.KubeMinors, cobra.ShellCompDirectiveNoFileComp)
}

// playFlags say where a delivery is played, and what is checked there.
func playFlags(command *cobra.Command, target *run.Target, timeout time.Duration) {
	flags := command.Flags()
	target.Cluster = run.Embedded
	oneOf(
		command,
		&target.Cluster,
		"cluster",
		"",
		"where to deliver; containers run on kind and on an existing cluster",
		run.Embedded,
		run.Kind,
		run.Existing,
	)
	kubeconfigFlags(command, &target.Context)
	flags.BoolVar(
		&target.CheckImages,
		"check-images",
		false,
		"ask each image's registry whether it has the image for the nodes' platform",
	)
	flags.StringVar(
		&target.Checks.Exec,
		"exec",
		"",
		"run this shell `COMMAND` once the objects are delivered, with KUBECONFIG set",
	)
	if command.Name() != "walk" {
		flags.BoolVar(
			&target.Checks.HelmTest,
			"helm-test",
			false,
			"on a real cluster, run the chart's tests in the helm leg",
		)
	}

	flags.DurationVar(
		&target.Checks.Soak,
		"soak",
		0,
		"on a real cluster, watch for restarts for this long after readiness",
	)
	flags.DurationVar(
		&target.Timeout,
		"timeout",
		timeout,
		"the last resort, for a run, or on a real cluster for each phase; both end by themselves once all is ready or a cause is known",
	)
	command.PreRunE = func(command *cobra.Command, _ []string) error { return checkPlay(command, target) }
}

func checkPlay(command *cobra.Command, t *run.Target) error {
	existing := t.Cluster == run.Existing
	switch {
	case existing && t.Context.Name == "":
		return noContext("--cluster existing")
	case !existing && t.Context != (read.Context{}):
		return errors.New(
			"--context and --kubeconfig name an existing cluster. Add --cluster existing, or leave them out",
		)
	case existing && command.Flags().Changed("kube-version"):
		return errors.New("an existing cluster has its own version. Leave --kube-version out")
	case !t.IsReal() && (t.Checks.HelmTest || t.Checks.Soak != 0):
		return errors.New(
			"--helm-test and --soak need containers, and none runs on the embedded cluster. Add --cluster kind, or --cluster existing",
		)
	case t.Checks.Soak < 0:
		return fmt.Errorf("--soak %s is negative. Give a duration such as 2m", t.Checks.Soak)
	case command.Flags().Changed("exec") && strings.TrimSpace(t.Checks.Exec) == "":
		return errors.New("--exec has no command. Give one, or leave the flag out")
	}
	return checkTimeout(t.Timeout)
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return fmt.Errorf("--timeout %s leaves no time. Give a duration such as 5m", timeout)
	}
	return nil
}

func kubeconfigFlags(command *cobra.Command, c *read.Context) {
	command.Flags().StringVar(&c.Name, "context", "", "the `NAME` of the kubeconfig's context; there is no default")
	command.Flags().
		StringVar(&c.Kubeconfig, "kubeconfig", "", "the kubeconfig's `FILE` (default: KUBECONFIG, else ~/.kube/config)")
}

// contextFlags are for a command that needs a live cluster.
func contextFlags(command *cobra.Command, c *read.Context) {
	kubeconfigFlags(command, c)
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if c.Name == "" {
			return noContext(command.Name())
		}
		return nil
	}
}

func noContext(what string) error {
	return fmt.Errorf(
		"%s needs --context NAME: it never guesses a cluster. `kubectl config get-contexts` lists them",
		what,
	)
}
