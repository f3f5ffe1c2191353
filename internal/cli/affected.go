package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/paths"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/serve"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newAffected() *cobra.Command {
	var request affected.Request
	var results output
	var base, head string
	var withDiff bool
	command := &cobra.Command{
		Use:   "affected [PATH...] --base REV",
		Short: "List the Applications that a range of commits changes, and how",
		Long: `List the Applications that differ between two revisions, and through which files. Without a PATH, they are
looked for in the whole repository. Exit code 1 means that the change keeps one from rendering.`,
		Example: "  rehearse affected --base origin/main\n  rehearse affected apps/ --base HEAD~1 --head HEAD --diff -o markdown",
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			if base == "" {
				return errors.New(
					"affected needs the revision to compare with. Add --base REV, such as --base origin/main",
				)
			}

			return withSupply(command, func(supply *run.Supply) error {
				outcome, err := affected.Between(command.Context(), supply, request, base, head, withDiff)
				if err != nil {
					return err
				}

				return results.conclude(command, outcome.Result, outcome, func(style report.Style) string {
					if results.format == "markdown" {
						return report.AffectedMarkdown(outcome)
					}
					return report.Affected(outcome, style)
				})
			})
		},
	}

	command.Flags().StringVar(&base, "base", "", "the git `REV`ision before the change")
	command.Flags().
		StringVar(&base, "changed-since", "", "the same `REV`ision, under the name that walk and suite give it")
	command.Flags().StringVar(&head, "head", "", "the git `REV`ision after it (default: the working tree)")
	command.Flags().BoolVar(&withDiff, "diff", false, "also show how each changes, by object and field")
	surveyFlags(command, &request)
	results.formatFlag(command, "markdown")
	return command
}

func surveyFlags(command *cobra.Command, request *affected.Request) {
	command.Flags().SortFlags = false
	setFlags(command, &request.Input)
	targetFlags(command, &request.Target)
	cacheFlags(command, &request.Cache)
}

func newPaths() *cobra.Command {
	var request affected.Request
	var results output
	var write bool
	command := &cobra.Command{
		Use:   "paths [PATH...]",
		Short: "Derive and audit each Application's manifest-generate-paths",
		Long: `Derive each Application's ` + paths.Annotation + ` from what it reads, and audit
the present ones by Argo CD's own matching. Exit code 1 means that one is too narrow, and so serves stale manifests.`,
		Example: "  rehearse paths\n  rehearse paths apps/ --write",
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			return withSupply(command, func(supply *run.Supply) error {
				outcome, err := paths.Audit(command.Context(), supply, request, write)
				if err != nil {
					return err
				}
				return results.conclude(
					command,
					outcome.Result,
					outcome,
					func(style report.Style) string { return report.Paths(outcome, style) },
				)
			})
		},
	}

	command.Flags().
		BoolVar(&write, "write", false, "set the derived annotations in the files, keeping comments and layout")
	surveyFlags(command, &request)
	results.verdictFlags(command)
	return command
}

func newServe() *cobra.Command {
	var options serve.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Be an Argo CD repo-server that reuses renders across commits",
		Long: `Run Argo CD's real repo-server behind a cache that keys each render by what it reads. Point repo.server at it.

The HTTP address has /healthz, /metrics and /api/webhook. Secrets come from the variables
` + serve.GitHubVariable + `, ` + serve.GitLabVariable + ` and ` + serve.RedisVariable + `.`,
		Example: "  rehearse serve\n  rehearse serve --listen :8081 --http :8084 --redis argocd-redis:6379",
		Args:    exactly("only flags", "--help", 0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return withSupply(command, func(supply *run.Supply) error {
				return serve.Serve(
					command.Context(),
					options,
					supply.Dir(),
					slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil)),
				)
			})
		},
	}

	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8081", "the `ADDRESS` for Argo CD's gRPC calls")
	flags.StringVar(&options.HTTP, "http", "127.0.0.1:8084", "the `ADDRESS` for health, metrics and webhooks")
	flags.StringVar(&options.Cert, "tls-cert", "", "the certificate's `FILE` (default: a self-signed one)")
	flags.StringVar(&options.Key, "tls-key", "", "its key's `FILE`")
	flags.StringVar(
		&options.ClientCA,
		"client-ca",
		"",
		"admit only clients with a certificate from the authority in this `FILE`",
	)
	flags.BoolVar(&options.Plaintext, "plaintext", false, "serve gRPC without TLS")
	flags.StringVar(&options.Redis, "redis", "", "share the cache through Redis at this `ADDRESS` or URL")
	cacheFlags(command, &options.Cache)
	return command
}

func cacheFlags(command *cobra.Command, options *cache.Options) {
	options.Size = 1 << 30
	command.Flags().
		StringVar(&options.Dir, "cache-dir", "", "the `DIR` for cached renders (default: rehearse in the user's cache folder)")
	command.Flags().Var((*byteSize)(&options.Size), "cache-size", "the most that it holds; 0 keeps nothing")
}

// byteSize is a flag that takes a size as Kubernetes writes it.
type byteSize int64

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}
func (*byteSize) Type() string { return "SIZE" }

func (b *byteSize) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Sign() < 0 {
		return errors.New("give a size such as 500Mi")
	}
	*b = byteSize(size.Value())
	return nil
}
