package finding

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Repeats reports whether a finding of an earlier revision has the same cause, in at least these fields.
// The caller compares what the two hit.
func (f Finding) Repeats(old Finding) bool {
	switch f.Rule {
	case TimedOut.ID, ExecFails.ID, NotClean.ID:
		return false // these are about today's run
	case AlreadyExists.ID:
		if f.Record != nil && f.Record.Live {
			return false // it is about today's cluster
		}
	case UnknownField.ID, WrongType.ID, Refused.ID:
		if f.Message != old.Message {
			return false // only that tells of further fields
		}
	}
	return f.Rule == old.Rule && f.Severity == old.Severity && f.Cause == old.Cause &&
		!slices.ContainsFunc(f.fields(), func(path object.Path) bool { return !old.isAbout(path) })
}

func (f Finding) fields() []object.Path { return append(slices.Clip(f.Paths), f.Path) }

func (f Finding) isAbout(path object.Path) bool {
	return slices.ContainsFunc(f.fields(), func(own object.Path) bool { return own.String() == path.String() })
}
