package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// chartFlags holds the flags of `rehearse chart`. `rehearse render` uses a part of them.
type chartFlags struct {
	chartjob.Request
	output
	// inputs are the NAME=VALUE pairs of --input.
	inputs []string
}

func newChartFlags(command *cobra.Command) *chartFlags {
	f := &chartFlags{
		Request: chartjob.Request{Legs: legs.Default(), Phases: []delivery.Phase{delivery.Install, delivery.Resync}},
	}
	f.renderFlags(command)
	takeVersionList(command)

	flags := command.Flags()
	flags.StringVar(&f.With, "chart", "", "for an installer's package, the `CHART` of the helm and argocd legs")
	legsFlag(command, &f.Legs, "the ways to deliver")
	someOf(command, &f.Phases, "phases", "what to play; install always is", delivery.Phases)

	flags.StringVar(&f.From.Ref, "from", "", "the older `CHART` to upgrade from; adds the upgrade phase")
	flags.StringVar(&f.From.Version, "from-version", "",
		"the `version` of --from; alone, an older version of the same chart")
	flags.StringSliceVar(&f.FromValues, "from-values", nil,
		"values `FILE` of the older chart (default: the same values)")

	installerFlags(command, &f.Request)

	flags.StringVar(&f.Config, "config", "",
		"the `FILE` with waivers (default: .rehearse.yaml in the chart's folder, else in this one)")
	containersFlag(command)
	clusterFlags(command, &f.Target, 10*time.Minute)
	f.receiptFlags(command)
	flags.BoolVar(&f.VerifyFix, "verify-fix", false, "play the run again with the fix to paste, and say what is left")
	flags.BoolVar(&f.watching, "watch", false, "keep clusters warm, and rehearse again whenever an input is saved")
	return f
}

// renderFlags adds the flags that decide what is rendered.
func (f *chartFlags) renderFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	f.installFlags(command)
	targetFlags(command, &f.Target)
	pipelineFlags(command, &f.Request)

	flags.StringVar(&f.Base, "base", "", "the `NAME` of a package's base (default: its default one)")
	flags.StringSliceVar(&f.Components, "component", nil,
		"the `NAME` of an installer's component, or none; repeatable (default: its default ones)")
	flags.StringArrayVar(&f.inputs, "input", nil, "an installer's input, as `NAME=VALUE`; repeatable")
}

// installFlags adds the flags of `helm install`, under Helm's names.
func (f *chartFlags) installFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&f.Namespace, "namespace", "n", "default", "the release's namespace")
	valueFlags(command, &f.Request)

	source := &f.Chart
	flags.StringVar(&source.Version, "version", "", "the chart's version or version range (default: the latest)")
	flags.BoolVar(&source.Devel, "devel", false, "consider development versions too")
	flags.StringVar(&source.Repo, "repo", "", "the `URL` of the chart's repository")
	flags.StringVar(&source.Username, "username", "", "for the repository or registry")
	flags.StringVar(&source.Password, "password", "", "for the repository or registry")
	flags.BoolVar(&source.PassCredentials, "pass-credentials", false,
		"send the credentials to every host that the repository names")

	flags.StringVar(&source.CAFile, "ca-file", "", "trust the certificates in this `FILE`")
	flags.StringVar(&source.CertFile, "cert-file", "", "the client certificate's `FILE`")
	flags.StringVar(&source.KeyFile, "key-file", "", "the client key's `FILE`")
	flags.BoolVar(&source.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false,
		"do not check the server's certificate")
	flags.BoolVar(&source.PlainHTTP, "plain-http", false, "talk to the registry without TLS")
}

// request turns the parsed flags into a request for the chart at ref. It refuses flags that do not go together.
func (f *chartFlags) request(command *cobra.Command, ref string) (*chartjob.Request, error) {
	r := &f.Request
	r.Command = f.recordedCommand(command, []string{ref})
	r.Chart.Ref = ref
	r.Artifacts = f.out != ""

	r.Inputs = map[string]string{}
	for _, input := range f.inputs {
		name, value, _ := strings.Cut(input, "=")
		r.Inputs[name] = value
	}

	// A package or a rendered folder may supply these settings, so the flags' defaults must not override them.
	flags := command.Flags()
	if !flags.Changed("namespace") {
		r.Namespace = ""
	}
	if !flags.Changed("hooks") {
		r.Hooks = ""
	}
	if !flags.Changed("legs") {
		r.Legs = nil
	}

	if from := r.From; from.Ref != "" || from.Version != "" {
		// The older chart is fetched with the same credentials. It comes from the same repository too, unless
		// --from names another path or URL.
		r.From = r.Chart
		r.From.Version = from.Version
		if from.Ref != "" && from.Ref != ref {
			r.From.Ref = from.Ref
			r.From.Repo = ""
		}
		r.Phases = append(r.Phases, delivery.Upgrade)
	}
	r.Phases = inOrder(delivery.Phases, append(r.Phases, delivery.Install))

	wantsUpgrade := slices.Contains(r.Phases, delivery.Upgrade) || r.FromValues != nil
	if wantsUpgrade && r.From.Ref == "" {
		return nil, errors.New("an upgrade needs the chart to start from. Add --from CHART")
	}

	noneTakesOver := len(r.Legs) > 0 && !slices.ContainsFunc(r.Legs, legs.Name.TakesOver)
	if noneTakesOver && slices.Contains(r.Phases, delivery.Takeover) {
		return nil, errors.New("a takeover needs a leg that takes over from Helm. Add any other to --legs")
	}

	return r, nil
}
