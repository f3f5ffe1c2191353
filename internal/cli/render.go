package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/apply"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newRender() *cobra.Command {
	var dir string
	var canonical bool
	flags := &chartFlags{}
	command := &cobra.Command{
		Use:   "render CHART|PACKAGE --out DIR",
		Short: "Write a chart's objects to a folder, one a file",
		Long: `Write the render that the apply and oci legs deliver: one object a file in manifests/, Secrets apart in
secrets/, and an index with digests. Rendering again removes the files of the last render, and no others.`,
		Example: `  rehearse render ./mychart -n shop -f prod.yaml --out rendered
  rehearse render ./mypackage --base prod --canonicalize --out rendered`,
		Args: exactly("a chart or a package", "./mychart --out rendered", 1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if dir == "" {
				return errors.New("render needs a folder to write to. Add --out DIR")
			}

			flags.Timeout = 10 * time.Minute
			request, err := flags.request(command, args[0])
			if err != nil {
				return err
			}

			return withSupply(command, func(supply *run.Supply) error {
				board := newBoard(command)
				rendered, err := run.Render(command.Context(), supply, request, canonical, board)
				board.Close()
				if err != nil {
					return err
				}

				removed, err := rendered.Write(dir)
				if err != nil {
					return err
				}
				return flags.print(
					command,
					&rendered.Index,
					func(style report.Style) string { return report.Render(&rendered.Index, dir, removed, style) },
				)
			})
		},
	}

	flags.renderFlags(command)
	command.Flags().StringVar(&dir, "out", "", "the `DIR` to write to")
	command.Flags().
		BoolVar(&canonical, "canonicalize", false, "write in the server's defaults that would keep Argo CD OutOfSync; this starts a cluster")
	flags.formatFlag(command)
	return command
}

// exactly refuses another number of arguments with what the command takes.
func exactly(what, example string, least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf(
				"%s takes %s, and got %d arguments. Try `%s %s`",
				command.Name(),
				what,
				len(args),
				command.CommandPath(),
				example,
			)
		}
		return nil
	}
}

func plainHTTPFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "plain-http", false, "talk to registries without TLS; one on loopback needs no flag")
}

func newApply() *cobra.Command {
	request := apply.Request{Generated: apply.Refuse}
	var results output
	command := &cobra.Command{
		Use:   "apply DIR|REF --context NAME",
		Short: "Put a render on a live cluster, once its digests and prerequisites hold",
		Long: `Check a render's digests, and check on the cluster that it has what the render needs. Only then apply
Namespaces, CRDs and the rest, server-side; wait; and name the cause of what does not become ready.`,
		Example: `  rehearse apply rendered --context prod --dry-run
  rehearse apply oci://registry.example/team/shop:r7 --secrets rendered --context prod`,
		Args: exactly("a render's folder or its reference", "rendered --context prod", 1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkTimeout(request.Timeout); err != nil {
				return err
			}

			request.Source = args[0]
			board := newBoard(command)
			done, err := apply.Apply(command.Context(), request, board)
			board.Close()
			if err != nil {
				return err
			}
			return results.conclude(
				command,
				done.Spec.Result,
				done,
				func(style report.Style) string { return report.Apply(done, style) },
			)
		},
	}

	flags := command.Flags()
	contextFlags(command, &request.Context)
	flags.BoolVar(&request.DryRun, "dry-run", false, "check, and change nothing")
	flags.StringVar(&request.Secrets, "secrets", "", "for a REF, the `DIR` of the same render, which has its Secrets")
	oneOf(
		command,
		&request.Generated,
		"generated-secrets",
		"",
		"what to do where a live credential differs from a newly generated one",
		apply.Refuse,
		apply.Keep,
		apply.Replace,
	)
	flags.BoolVar(&request.Force, "force-conflicts", false, "take over the fields that another manager owns")
	flags.DurationVar(&request.Timeout, "timeout", 5*time.Minute, "how long to wait for what may yet become ready")
	plainHTTPFlag(command, &request.PlainHTTP)
	results.verdictFlags(command)
	return command
}
