// Package run runs a whole job: it reads the inputs, plays each leg on a cluster of its own,
// has the records judged, and makes the receipt. It prints nothing.
package run

import (
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/packagefile"
)

// Request is what `rehearse chart` was asked to do.
type Request struct {
	Target
	Chart  chart.Source
	Values chart.ValueFlags
	// Chart may also name a package, with this choice, or a render's folder. With is the chart of an installer's
	// package.
	packagefile.Choice
	With string
	// From is the chart that an upgrade starts from. FromValues are its values, if they are not Values.
	From       chart.Source
	FromValues []string

	// Release, Namespace, Legs and Hooks may be left to a package, a folder or the defaults.
	Release, Namespace   string
	SkipSchemaValidation bool
	ServerSide           bool

	Legs        []delivery.Leg
	Phases      []delivery.Phase
	Hooks       manifest.HookPolicy
	APIVersions []string
	SyncOptions []string
	// Application and Config are files. Without a Config, one beside the chart or in the working directory is used.
	Application, Config string

	// Known are the findings of the revision KnownAt, which do not count. With KnownAt, no fault ends a leg early.
	Known   []finding.Finding
	KnownAt string

	// Artifacts asks for each leg's objects and events beside the receipt.
	Artifacts bool
	// Command is the command line, for the receipt.
	Command *receipt.Command
}
