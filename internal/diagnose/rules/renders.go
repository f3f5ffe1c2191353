package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// Renders that differ between legs.

var RenderFails = define(Rule{
	ID:       "render-fails",
	Severity: finding.Blocked,
	Topic:    renders,
	Meaning: "The chart renders in some legs or phases and not in others, mostly because `lookup` finds nothing " +
		"without a cluster.",
	Remedy: "Let the template work without a cluster, or make the check a value that can be turned off.",
	Check:  renderFailure,
})

// renderFailure explains a render that failed here, by the conditions under which it succeeds.
func renderFailure(v View) []Finding {
	if v.RenderError == "" {
		return nil
	}

	other := manifest.Conditions{APIVersions: v.Before.Kinds.APIVersions(), Revision: 1}
	if v.Leg.Renders() != legs.WithCluster {
		other.Cluster = v.Before
	}
	factors := v.Lab.Differs(v.Conditions, other, object.Key{}, nil)

	f := Finding{
		Message: fmt.Sprintf("The chart does not render: %s%s", sentence(v.RenderError), because(factors)),
		Source:  templateNamedIn(v.RenderError),
	}
	if f.Source != nil {
		f.Cause = fmt.Sprint(f.Source.File, f.Source.Line)
	}

	if paste := withAPIVersions(factors); paste != nil && v.Leg.RendersInPipeline() {
		f.Fix = tellTheRender
		f.Paste = paste
	}
	if why, isOfPostRender := refusal.OfPostRender(v.RenderError); isOfPostRender {
		f.Message = fmt.Sprintf("%s cannot post-render the chart: %s", v.Leg.Installer(), sentence(why))
		f.Fix = "Correct the patch, or give the key or the object only once. Flux reads every render as Kustomize does."
	}
	if hasFactor(factors, manifest.HelmProgram) {
		f.Fix = "Change the template or the value so that both versions of Helm render it."
	}
	return []Finding{f}
}

var templatePlace = regexp.MustCompile(`[\w.-]+/((?:charts/[\w.-]+/)*templates/[^\s:()]+)(?::(\d+))?`)

// templateNamedIn finds the template that Helm's error names.
func templateNamedIn(message string) *finding.Source {
	match := templatePlace.FindStringSubmatch(message)
	if match == nil {
		return nil
	}

	line, _ := strconv.Atoi(match[2])
	return &finding.Source{File: match[1], Line: line}
}

var LegsDiffer = define(Rule{
	ID:       "legs-differ",
	Severity: finding.Blocked,
	Topic:    renders,
	Meaning:  "After the same delivery, two legs' clusters hold different objects or fields.",
	Remedy:   "Remove the input on which the renders differ, or give it to every leg.",
})

// Differences lists how two legs' clusters differ, where no refusal or stall has already said why.
func Differences(pair compare.Pair, lab Lab) (found []Finding) {
	all := slices.Concat(
		inOneLeg(pair.Missing, pair.A, pair.B),
		inOneLeg(pair.Extra, pair.B, pair.A),
		differingFields(NewView(pair.A, pair.A.After, lab), pair),
	)

	for _, f := range all {
		key := f.Object.Key()
		if pair.A.Refused(key) || pair.B.Refused(key) {
			continue
		}

		factors := lab.Differs(pair.A.Conditions, pair.B.Conditions, key, f.Path)
		f.Cause = key.String()
		f.Message += because(factors)
		if paste := withAPIVersions(factors); paste != nil && len(factors) == 1 {
			f.Fix = tellTheRender
			f.Paste = paste
		}

		f = LegsDiffer.In(pair.A, f)
		f.Legs = append(f.Legs, pair.B.Leg)
		if !pair.A.Brings(key) {
			f.Record = pair.B
		}
		found = append(found, f)
	}
	return found
}

func inOneLeg(refs []object.Ref, has, lacks *delivery.Record) (found []Finding) {
	for _, ref := range refs {
		item, rendered := lacks.Item(ref.Key())
		f := Finding{Object: &ref}

		switch {
		case rendered && item.Role == delivery.Ignored && lacks.Leg.Reconciles():
			f.Message = fmt.Sprintf(
				"%s exists after the %s leg, but Argo CD's resource.exclusions keep it from the %s leg.",
				ref, has.Leg, lacks.Leg)
		case rendered && item.Role == delivery.Ignored && lacks.Leg.TakesHelmRelease():
			f.Message = fmt.Sprintf("%s exists after the %s leg, but not after the %s leg, which takes only CRDs "+
				"from crds/.", ref, has.Leg, lacks.Leg)
			f.Fix = "Move it to templates/."
		case lacks.RenderError == "" && (!rendered || !lacks.Halted()):
			f.Message = fmt.Sprintf("%s exists after the %s leg, but not after the %s leg.", ref, has.Leg, lacks.Leg)
		default:
			continue
		}
		found = append(found, f)
	}
	return found
}

func differingFields(v View, pair compare.Pair) (found []Finding) {
	stopped := pair.A.Halted() || pair.B.Halted()

	for _, difference := range pair.Differing {
		key := difference.Object.Key()

		// Such a field may differ only because a leg stopped before it got there.
		isUnsettled := func(c compare.Change) bool {
			return stopped && (v.Phase != delivery.Install || v.isScaled(key, c.Path) || c.Path.Under("rules"))
		}

		changes := slices.DeleteFunc(slices.Clone(difference.Changes), isUnsettled)
		if len(changes) == 0 {
			continue
		}

		c := changes[0]
		paths := compare.Paths(changes)
		found = append(found, Finding{
			Object: &difference.Object,
			Path:   c.Path,
			Paths:  paths,
			Message: fmt.Sprintf("%s differs in %s: %s in the %s leg, %s in the %s leg.%s", key, c.Path,
				show(key, c.Path, c.A), pair.A.Leg, show(key, c.Path, c.B), pair.B.Leg, alsoIn(paths)),
		})
	}
	return found
}
