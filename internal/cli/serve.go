package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/serve"
)

func newServe() *cobra.Command {
	var options serve.Options

	command := &cobra.Command{
		Use:   "serve",
		Short: "Be an Argo CD repo-server that reuses renders across commits",
		Long: "Run Argo CD's real repo-server behind a cache that keys each render by what it reads. " +
			`Point repo.server at it.

The HTTP address has /healthz, /metrics and /api/webhook. Secrets come from the variables
` + serve.GitHubVariable + `, ` + serve.GitLabVariable + ` and ` + serve.RedisVariable + `.`,
		Example: "  rehearse serve\n  rehearse serve --listen :8081 --http :8084 --redis argocd-redis:6379",
		Args:    argsBetween(0, 0, "only flags", "--help"),
		RunE: func(command *cobra.Command, _ []string) error {
			return withPool(command, func(pool *run.Pool) error {
				logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
				return serve.Serve(command.Context(), options, pool.Dir(), logger)
			})
		},
	}

	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8081", "the `ADDRESS` for Argo CD's gRPC calls")
	flags.StringVar(&options.HTTP, "http", "127.0.0.1:8084", "the `ADDRESS` for health, metrics and webhooks")

	flags.StringVar(&options.Cert, "tls-cert", "", "the certificate's `FILE` (default: a self-signed one)")
	flags.StringVar(&options.Key, "tls-key", "", "its key's `FILE`")
	flags.StringVar(&options.ClientCA, "client-ca", "",
		"admit only clients with a certificate from the authority in this `FILE`")
	flags.BoolVar(&options.Plaintext, "plaintext", false, "serve gRPC without TLS")

	flags.StringVar(&options.Redis, "redis", "", "share the cache through Redis at this `ADDRESS` or URL")
	cacheFolderFlags(command, &options.Cache)
	helmFlag(command, &options.Helm)
	return command
}
