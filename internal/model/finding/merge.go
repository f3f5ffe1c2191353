package finding

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Merge makes one finding of all that share a rule and a cause, and puts the worst first.
func Merge(findings []Finding) []Finding {
	type identity struct {
		rule               RuleID
		cause, destination string
	}

	var merged []Finding
	positions := map[identity]int{}
	for _, f := range findings {
		id := identity{f.Rule, f.Cause, f.Destination}
		if i, seen := positions[id]; seen {
			merged[i].absorb(f)
			continue
		}

		positions[id] = len(merged)
		merged = append(merged, f.detached())
	}

	for i := range merged {
		f := &merged[i]
		slices.SortFunc(f.Legs, legs.Compare)
		f.Legs = slices.Compact(f.Legs)
		f.Applications = slices.Compact(slices.Sorted(slices.Values(f.Applications)))
		f.Field = f.Path.String()
	}

	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return merged
}

// detached is a copy to whose lists one may append.
func (f Finding) detached() Finding {
	f.Legs = slices.Clone(f.Legs)
	f.Affected = slices.Clone(f.Affected)
	return f
}

// absorb adds what another finding of the same cause hits. The worse of the two gives the words, or else the one
// that names the other's fields and more.
func (f *Finding) absorb(other Finding) {
	isUnnamed := func(path object.Path) bool { return !other.IsAbout(path) }
	namesMore := len(f.Paths) > 0 && len(other.Paths) > len(f.Paths) && !slices.ContainsFunc(f.Paths, isUnnamed)

	if other.Severity.rank() < f.Severity.rank() || (other.Severity == f.Severity && namesMore) {
		*f, other = other.detached(), *f
	}

	f.Legs = append(f.Legs, other.Legs...)
	f.Applications = slices.Concat(f.Applications, other.Applications)

	for _, path := range other.Paths {
		if !f.IsAbout(path) {
			f.Paths = append(slices.Clip(f.Paths), path)
		}
	}

	if f.Lacks != nil && other.Lacks != nil {
		f.Lacks = new(new(facts.Facts).Adding(*f.Lacks, *other.Lacks))
	}

	for _, ref := range other.Objects() {
		if !f.Hits(ref.Key()) {
			f.Affected = append(f.Affected, ref)
		}
	}
}

// Objects lists all that the cause hits.
func (f Finding) Objects() []object.Ref {
	if f.Object == nil {
		return f.Affected
	}
	return append([]object.Ref{*f.Object}, f.Affected...)
}

// Hits reports whether the cause hits an object.
func (f Finding) Hits(key object.Key) bool {
	isIt := func(ref object.Ref) bool { return ref.Key() == key }
	return (f.Object != nil && isIt(*f.Object)) || slices.ContainsFunc(f.Affected, isIt)
}

// Fields lists all that the finding is about.
func (f Finding) Fields() []object.Path { return append(slices.Clip(f.Paths), f.Path) }

// IsAbout reports whether a field is among those of the finding.
func (f Finding) IsAbout(path object.Path) bool {
	return slices.ContainsFunc(f.Fields(), func(own object.Path) bool { return own.String() == path.String() })
}
