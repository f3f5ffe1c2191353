package helmfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

const (
	renderIt = "Render it with `helmfile template --output-dir DIR`, and give that to `rehearse chart`."
	standIn  = "Give it made-up values in an environment for rehearsals, or waive this finding."
)

// valsReference matches a value that helmfile reads from a store only when it syncs.
var valsReference = regexp.MustCompile(`ref\+[a-zA-Z0-9_-]+://`)

// obstacle is something that makes helmfile install a release otherwise than Helm does here.
type obstacle struct {
	applies  bool
	why, fix string
}

func (r *release) obstacles() []obstacle {
	s := r.spec
	defaults := r.state.Defaults
	_, knowsCondition := r.condition()

	patches := len(s.JSONPatches) + len(s.StrategicMergePatches) + len(s.Transformers)
	chartified := patches+len(s.Dependencies)+len(s.Adopt) > 0 || s.ForceNamespace != ""
	postRenderer := *cmp.Or(s.Settings.PostRenderer, defaults.PostRenderer, new(""))
	setsValues := r.hasArgument("-f", "--values", "--set", "--set-string", "--set-file", "--set-json", "--set-literal")

	return []obstacle{
		{!knowsCondition, "the environment's values do not decide its condition " + s.Condition,
			"Give that value in the environment."},
		{slices.ContainsFunc(s.Values, isFileName), "its values are still the names of files",
			"Add --embed-values to `helmfile build`."},
		{len(s.ValuesTemplate)+len(s.SetTemplate) > 0, "its valuesTemplate or setTemplate is not rendered",
			"Use values and set."},
		{len(s.Secrets) > 0, "it has secrets, which are not decrypted here", standIn},
		{r.hasValsReference(), "a value is a ref+ reference, which is not looked up here", standIn},
		{len(s.Env) > 0, "it takes values from the variables under env", "Use set with requiredEnv."},
		{setsValues, "the args of helmDefaults give it values", "Move them to the release's values."},
		{slices.ContainsFunc(s.Hooks, hook.runsAtInstall), "it has helmfile hooks, which do not run here",
			"Leave them out in an environment for rehearsals, and give what they create as facts."},
		{chartified, "helmfile changes its chart with chartify", renderIt},
		{postRenderer != "" || r.hasArgument("--post-renderer"), "it has a post-renderer", renderIt},
		{flag(s.Settings.SkipCRDs, defaults.SkipCRDs, false) || r.hasArgument("--skip-crds", "--no-hooks"),
			"Helm is told to skip its CRDs or its hooks", renderIt},
		{flag(s.Settings.TakeOwnership, defaults.TakeOwnership, false) || r.hasArgument("--take-ownership"),
			"Helm is told to take ownership of what exists", renderIt},
	}
}

// screen leaves out the releases that cannot be played as helmfile would.
func screen(releases []*release) {
	seen := map[id]bool{}

	for _, r := range releases {
		repeated := obstacle{seen[r.id], "an earlier release has the same name, namespace and kubeContext",
			"Rename one of them."}
		seen[r.id] = true

		obstacles := append(r.obstacles(), repeated)
		if i := slices.IndexFunc(obstacles, func(o obstacle) bool { return o.applies }); i >= 0 {
			r.leaveOut(obstacles[i].why, obstacles[i].fix)
		}
	}
}

func (r *release) leaveOut(why, fix string) {
	r.leftOut = true
	r.report(rules.NotRehearsed, finding.Finding{
		Message: fmt.Sprintf("The release %s is not rehearsed: %s.", r.label, strings.TrimSuffix(why, ".")),
		Fix:     fix,
	})
}

// report adds a finding that no record shows.
func (r *release) report(rule *rules.Rule, f finding.Finding) {
	f.Cause = cmp.Or(f.Cause, f.Message)
	f.Applications = []string{r.label}
	f.Destination = r.context
	r.found = append(r.found, ofInstall(rule, f))
}

func ofInstall(rule *rules.Rule, f finding.Finding) finding.Finding {
	f.Phase = delivery.Install
	f.Legs = []legs.Name{legs.Helm}
	return rule.Complete(f)
}

// unrunHooks finds the helmfiles that have hooks of their own. Their releases are played without them.
func unrunHooks(states []*state) (found []finding.Finding) {
	for _, s := range states {
		if !s.hasHooks() {
			continue
		}

		found = append(found, ofInstall(rules.NotRehearsed, finding.Finding{
			Cause:   "hooks of " + s.path,
			Message: fmt.Sprintf("The hooks of %s do not run here. Its releases are rehearsed without them.", s.path),
			Fix:     "Give what they create as facts, and waive this finding.",
		}))
	}
	return found
}

func (s *state) hasHooks() bool { return slices.ContainsFunc(s.Hooks, hook.runsAtInstall) }

// runsAtInstall is false for a hook that only tidies up, or that belongs to an uninstall.
func (h hook) runsAtInstall() bool {
	return slices.ContainsFunc(h.Events, func(event string) bool {
		return event != "cleanup" && event != "preuninstall" && event != "postuninstall"
	})
}

func isFileName(values yaml.Node) bool {
	return values.Kind == yaml.ScalarNode && values.Tag != "!!null"
}

func (r *release) hasValsReference() bool {
	for _, a := range slices.Concat(r.spec.Set, r.spec.SetString) {
		if valsReference.MatchString(a.Value) || slices.ContainsFunc(a.Values, valsReference.MatchString) {
			return true
		}
	}
	return slices.ContainsFunc(r.spec.Values, func(values yaml.Node) bool { return holdsValsReference(&values) })
}

func holdsValsReference(node *yaml.Node) bool {
	return valsReference.MatchString(node.Value) || slices.ContainsFunc(node.Content, holdsValsReference)
}
