package diagnose

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// attempted is the change that a refused object asked for.
func (s *scene) attempted(ref object.Ref) change {
	c := change{ref: ref}
	item, rendered := s.Item(ref.Key())
	if s.Previous == nil || !rendered {
		return c
	}

	if earlier, known := s.Previous.Item(ref.Key()); known {
		for _, each := range compare.Diff(object.AsStored(earlier.Object), object.AsStored(item.Object)) {
			if !each.Path.Under("metadata") {
				c.paths = append(c.paths, each.Path)
				c.factors = addFactors(c.factors, s.factors(ref.Key(), each.Path)...)
			}
		}
	}
	return c
}

var mutableInStatefulSet = []string{
	"replicas",
	"ordinals",
	"template",
	"updateStrategy",
	"revisionHistoryLimit",
	"persistentVolumeClaimRetentionPolicy",
	"minReadySeconds",
}

func (s *scene) immutable(r delivery.Refusal, _ []string) {
	c := s.attempted(r.Object)
	if r.Object.Key().IsSecret() && generates(c.factors) {
		s.credential(c, " The Secret is immutable, so the API server refuses the change.")
		return
	}

	named := s.fieldIn(r)
	c.paths = slices.DeleteFunc(c.paths, func(path object.Path) bool {
		return !path.Overlaps(named) ||
			(r.Object.Kind == "StatefulSet" && len(path) > 1 && slices.Contains(mutableInStatefulSet, path[1].Field))
	})
	message := fmt.Sprintf("%s is refused: %s", r.Object, sentence(r.Message))
	if template := object.Fields(
		"spec",
		"template",
	); r.Object.Kind == "Job" &&
		slices.ContainsFunc(c.paths, template.Overlaps) {
		c.paths = []object.Path{template}
	}

	if len(c.paths) > 0 {
		named = c.paths[0]
		message = fmt.Sprintf(
			"%s is refused: the %s changes %s, which is immutable.%s",
			r.Object,
			s.Phase,
			list(c.paths),
			because(c.factors),
		)
	}

	fix := finding.ImmutableField.Remedy
	if r.Object.Kind == "StatefulSet" {
		fix = "Keep the old value, or first delete the StatefulSet with --cascade=orphan, which keeps its pods and claims."
	}

	if item, _ := s.Item(r.Object.Key()); item.Role == delivery.HookAsObject {
		message = message + " It is a hook, which Helm would delete first and kubectl does not."
		fix = "Delete it before the apply, or give it a ttlSecondsAfterFinished."
	}

	s.report(finding.ImmutableField, r.Object.String(), r.Object, named, message, fix).Paths = c.paths
}

var conflictField = regexp.MustCompile(`[:-] (\.\S+)`)

func (s *scene) conflict(r delivery.Refusal, match []string) {
	var path object.Path
	if field := conflictField.FindStringSubmatch(match[1]); field != nil {
		path = s.resolve(r.Object, field[1])
	}

	if len(path) > 0 {
		if f := s.owned(r.Object, path); f != nil {
			f.Severity = finding.Blocked
			return
		}
	}

	c := s.attempted(r.Object)
	if r.Object.Key().IsSecret() && generates(c.factors) {
		s.credential(c, fmt.Sprintf(" The field belongs to %s, so server-side apply refuses the change.", match[2]))
		return
	}

	if s.renderedTwice(r.Object.Key()) {
		return
	}

	f := s.report(
		finding.FieldConflict,
		r.Object.String(),
		r.Object,
		path,
		fmt.Sprintf(
			"%s is refused: %s%s",
			r.Object,
			sentence(match[1]),
			because(c.factors),
		),
		finding.FieldConflict.Remedy,
	)
	if path.Under("stringData") {
		f.Message += " The API server never stores stringData, so even the same value counts as a change."
		f.Fix = "Write the Secret with data, or take it over once with --force-conflicts."
	}
}
