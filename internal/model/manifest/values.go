package manifest

import "github.com/rehearse/rehearse/internal/model/object"

// What experiments find out about a chart's values. Each key is as --set spells it.

// IdleValue is a value that no template reads.
type IdleValue struct {
	Key string
	// File is empty for a value from a flag. It is the chart's own values.yaml if InChart is true.
	File    string
	Line    int
	InChart bool
	// Packaged is true if the user has the chart only as its authors have published it.
	Packaged bool
	// Meant is the key that was likely meant. Without one, Beside has the nearest that are read at the same level.
	Meant  string
	Beside []string
	// LacksCondition is true for a dependency's `enabled`, which Chart.yaml does not name as its condition.
	LacksCondition bool
	// WasRead is true if the chart that an upgrade starts from reads it.
	WasRead bool
	// Unchecked is 0 for a value that is known to be idle. Otherwise it counts the values, with this one as the first,
	// that may be idle and that the check has given up on.
	Unchecked int
}

// UnsetValue is an empty or absent value that leaves a gap in a field.
type UnsetValue struct {
	Key   string
	Field object.Path
	// Beside has the keys at its level, if the values lack its own.
	Beside []string
}

// NameOrigin says what a name has to do with a release.
type NameOrigin struct {
	// Given is true if the user's values spell it out.
	Given bool
	// AfterRelease is true if it starts with the release's name.
	AfterRelease bool
	// OffDependency is a dependency that is switched off, and whose name is a part of it.
	OffDependency string
}
