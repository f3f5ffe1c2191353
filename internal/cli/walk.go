package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/helmfile"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

func newWalk() *cobra.Command {
	request := walk.Request{Order: walk.Waves, Phases: []delivery.Phase{delivery.Install, delivery.Resync}}
	var results output
	var by installer

	command := &cobra.Command{
		Use:   "walk [PATH...]",
		Short: "Play a set of Argo CD Applications or a Flux repository in order, and name every cause",
		Long: "Have the real Argo CD sync a set of Applications, wave by wave, " +
			`on an untouched cluster for each destination.

PATH is a file, a folder, a kustomization or a chart with Applications, or - for standard input.
Without one they are looked for in the whole repository.
A source in the repository at hand comes from the working tree.
PATH may be a cluster's folder in a Flux repository. Flux's libraries then apply what it leads to.
PATH may also be what "helmfile build --embed-values" prints. Helm then installs its releases.`,
		Example: `  rehearse walk apps/ --facts prod-facts.yaml
  rehearse walk root.yaml --argocd-cm argocd-cm.yaml --clusters clusters.yaml --destination prod
  rehearse walk apps/ --offline --sources sources.yaml --suggest-facts needed.yaml
  rehearse walk clusters/staging
  rehearse walk apps/ --from origin/main --phases uninstall
  rehearse walk apps/ --changed-since origin/main`,
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			request.Artifacts = results.out != ""
			if err := applySettings(command, &request.Config, &request.Input, &request.Target); err != nil {
				return err
			}
			fetchSchemasAlike(&request.Target, request.Input, request.Cache)

			built := findHelmfile(args)
			if err := checkWalkFlags(command, built, &request); err != nil {
				return err
			}

			return withPool(command, func(pool *run.Pool) error {
				return runWalk(command, &request.Target, &results, func() (*receipt.Walk, error) {
					return playWalk(command, pool, built, by, request, &results)
				})
			})
		},
	}

	walkFlags(command, &request)
	oneOf(command, &by, "installer", "", "whose objects to walk, where there are both (default: Argo CD's)",
		byArgoCD, byFlux)
	results.receiptFlags(command)
	return command
}

func walkFlags(command *cobra.Command, request *walk.Request) {
	flags := command.Flags()
	flags.SortFlags = false
	targetFlags(command, &request.Target)
	takeVersionList(command)
	applicationSourceFlags(command, &request.Input)

	flags.StringSliceVar(&request.Destinations, "destination", nil,
		"walk only the cluster of this `NAME` or server; repeatable")
	oneOf(command, &request.Order, "order", "",
		"hold each wave until the one before is healthy, or apply all at once", walk.Waves, walk.Together)
	someOf(command, &request.Phases, "phases", "what to play; install always is", walk.Phases)

	flags.StringVar(&request.From, "from", "",
		"the older set, as a `PATH` or a git revision; adds upgrade and rollback")
	flags.StringVar(&request.ChangedSince, "changed-since", "",
		"upgrade from this git `REV`ision, only what differs from it; only new findings count")

	cacheFlags(command, &request.Cache)
	configFlag(command, &request.Config)
	clusterFlags(command, &request.Target, 30*time.Minute)
}

// completeWalk adds the phases that other flags imply, and refuses flags that do not go together.
func completeWalk(r *walk.Request) error {
	if err := checkOffline(r.Input, r.Target); err != nil {
		return err
	}

	phases := append(r.Phases, delivery.Install)
	wants := func(phase delivery.Phase) bool { return slices.Contains(phases, phase) }
	switch {
	case r.ChangedSince != "":
		if r.From != "" || wants(delivery.Rollback) || wants(delivery.Uninstall) {
			return errors.New("--changed-since plays only the upgrade from its revision, the resync and the install. " +
				"Leave out --from, rollback and uninstall")
		}
		phases = append(phases, delivery.Upgrade)
	case r.From != "":
		phases = append(phases, delivery.Upgrade, delivery.Rollback)
	case wants(delivery.Upgrade) || wants(delivery.Rollback):
		return errors.New("an upgrade needs the set to start from. Add --from PATH, or --from with a git revision")
	}

	r.Phases = inOrder(walk.Phases, phases)
	return nil
}

// checkWalkFlags completes the request too. built is nil unless the path is helmfile's output.
func checkWalkFlags(command *cobra.Command, built *helmfile.Output, request *walk.Request) error {
	if built != nil {
		if err := checkHelmfileFlags(command, built, request); err != nil {
			return err
		}
	}
	return completeWalk(request)
}

// runWalk plays at each Kubernetes version of the target, and prints the results.
func runWalk(command *cobra.Command, target *run.Target, results *output, play func() (*receipt.Walk, error)) error {
	if isVersionList(*target) {
		return compareVersions(command, target, &results.out, results, func() ([]receipt.Run, error) {
			made, err := play()
			return []receipt.Run{{Walk: made}}, err
		})
	}

	made, err := play()
	if err != nil {
		return err
	}
	return results.conclude(command, made.Spec.Result, made, func(style report.Style) string {
		return report.Walk(made, style)
	})
}

// playWalk walks once, and stores the results.
func playWalk(
	command *cobra.Command, pool *run.Pool, built *helmfile.Output, by installer, request walk.Request,
	results *output,
) (_ *receipt.Walk, err error) {
	request.Command = results.recordedCommand(command, request.Paths)
	if err := results.prepare(request.Facts); err != nil {
		return nil, err
	}

	board := newBoard(command)
	outcome, err := walkWith(command, pool, built, by, &request, board)
	board.Close()
	if err != nil {
		return nil, err
	}
	return outcome.Walk, results.store(outcome.Walk, outcome.Spec.Artifacts, outcome.Lacks...)
}

// walkWith hands the walk to the job of its installer.
func walkWith(
	command *cobra.Command, pool *run.Pool, built *helmfile.Output, by installer, request *walk.Request,
	board *progress.Board,
) (*walk.Outcome, error) {
	ctx := command.Context()
	if built != nil {
		return walkHelmfile(ctx, pool, built, request, board)
	}

	flux, err := findFlux(command, pool, request, by)
	if err != nil {
		return nil, err
	}
	if flux == nil {
		return walk.Walk(ctx, pool, request, board)
	}

	outcome, err := flux.Walk(ctx, board)
	return (*walk.Outcome)(outcome), err
}
