package suite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/model/clusters"
)

// This file spells a job as a command line. Each flag and its value are one argument, as the masking of secrets in a
// receipt expects.

type arguments []string

// add appends the flag once for each value that is not empty.
func (a *arguments) add(flag string, values ...string) {
	for _, value := range values {
		if value != "" {
			*a = append(*a, "--"+flag+"="+value)
		}
	}
}

func (a *arguments) addSwitch(flag string, value *bool) {
	if value != nil {
		a.add(flag, strconv.FormatBool(*value))
	}
}

// addRenderOptions appends the options that `rehearse render` takes.
func (a *arguments) addRenderOptions(o waiver.ChartOptions) {
	a.add("release", o.Release)
	a.add("values", o.Values...)
	a.add("set", o.Set...)
	a.add("set-string", o.SetString...)
	a.add("set-file", o.SetFile...)
	a.add("set-json", o.SetJSON...)
	a.add("set-literal", o.SetLiteral...)
	a.addSwitch("skip-schema-validation", o.SkipSchemaValidation)
	a.add("hooks", string(o.Hooks))
	a.add("api-versions", o.APIVersions...)
}

func (a *arguments) addOptions(o waiver.ChartOptions) {
	a.addRenderOptions(o)
	a.addSwitch("server-side", o.ServerSide)
	a.add("sync-option", o.SyncOptions...)
	a.add("application", o.Application)
	a.add("helm-release", o.HelmRelease)
}

// chartArgs returns the arguments of the `rehearse chart` command that repeats a job.
func (r *suiteRun) chartArgs(job Job, q *chartjob.Request, options waiver.ChartOptions) []string {
	args := arguments{"chart"}
	args.add("namespace", q.Namespace)
	args.addOptions(options)
	args.add("facts", q.Facts...)
	args.add("base", job.Base)
	args.add("legs", commaSeparated(q.Legs))
	args.add("phases", commaSeparated(q.Phases))
	args.add("config", q.Config)
	return slices.Concat(args, r.targetFlags(), arguments{job.Path})
}

// suiteArgs returns the arguments of the suite that repeats a job, where no `rehearse chart` does. since may be empty.
func (r *suiteRun) suiteArgs(path, since string) []string {
	args := arguments{"suite"}
	args.add("changed-since", since)
	args.add("namespace", r.Namespace)
	args.addOptions(r.Options)
	args.add("config", r.Config)
	return append(args, path)
}

// trialArgs returns the arguments of the `rehearse render` command that renders a job into the folder out.
func trialArgs(job Job, p prepared, out string) []string {
	args := arguments{"render"}
	args.add("out", out)
	args.add("namespace", p.Namespace)
	args.addRenderOptions(p.options)
	args.add("base", job.Base)
	return append(args, "--", p.Chart.Ref)
}

func commaSeparated[T any](values []T) string {
	spaced := strings.Trim(fmt.Sprint(values), "[]")
	return strings.ReplaceAll(spaced, " ", ",")
}

// targetFlags returns the flags that describe the target cluster, except for --facts.
func (r *suiteRun) targetFlags() (flags []string) {
	add := func(given bool, name string, value any) {
		if given {
			flags = append(flags, fmt.Sprintf("--%s=%v", name, value))
		}
	}

	if r.Live != nil {
		add(true, "facts-from", r.Live.Context)
	}
	for _, location := range r.Schemas.Locations {
		add(true, "schemas", location)
	}

	add(!r.HasOwnVersion() && r.KubeVersion != "", "kube-version", r.KubeVersion)
	add(!r.Helm.IsBuiltin(), "helm", r.Helm.Name)
	add(r.ForContainers().ClusterName() != clusters.Default, "cluster", r.ForContainers().Cluster)
	add(r.Context.Name != "", "context", r.Context.Name)
	add(r.Containers != "", "containers", true)
	add(r.NodeImages.Node != "", "node-image", r.NodeImages.Node)
	for _, image := range r.NodeImages.Load {
		add(true, "load-image", image)
	}
	add(r.CheckImages, "check-images", true)
	add(r.Checks.Exec != "", "exec", r.Checks.Exec)
	add(r.Checks.HelmTest, "helm-test", true)
	add(r.Checks.Soak > 0, "soak", r.Checks.Soak)
	return flags
}
