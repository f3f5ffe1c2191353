package receipt

import (
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// Affected is what `rehearse affected` prints.
type Affected struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Result is blocked if an Application does not render, and did or did not exist at the base.
	Result       finding.Result        `json:"result"`
	Base         string                `json:"base"`
	Head         string                `json:"head"`
	Applications []AffectedApplication `json:"applications"`
	// Rendered counts the sources that were rendered, as the cache lacked them.
	Rendered int      `json:"rendered"`
	Notes    []string `json:"notes,omitempty"`
}

// Change is what became of an Application.
type Change string

// The changes.
const (
	Added     Change = "added"
	Removed   Change = "removed"
	Changed   Change = "changed"
	Unchanged Change = "unchanged"
)

// AffectedApplication is one Application of either revision.
type AffectedApplication struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Affected  bool   `json:"affected"`
	Change    Change `json:"change"`
	Reason    string `json:"reason"`
	// Files are those that it reads and that differ.
	Files []string `json:"files,omitempty"`
	// Error is why it does not render at the head.
	Error string                 `json:"error,omitempty"`
	Diff  []compare.ObjectChange `json:"diff,omitempty"`
}

// Paths is what `rehearse paths` prints.
type Paths struct {
	APIVersion   string             `json:"apiVersion"`
	Kind         string             `json:"kind"`
	Result       finding.Result     `json:"result"`
	Applications []PathsApplication `json:"applications"`
	Notes        []string           `json:"notes,omitempty"`
}

// Fit says how an annotation fits what its Application reads.
type Fit string

// The fits.
const (
	Fits      Fit = "fits"
	Missing   Fit = "missing"
	TooNarrow Fit = "too-narrow"
	TooWide   Fit = "too-wide"
	// Unknown is an annotation that cannot be judged, and Needless the absence of one that cannot be derived.
	Unknown  Fit = "unknown"
	Needless Fit = "none"
)

// PathsApplication is one Application's manifest-generate-paths.
type PathsApplication struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	File      string `json:"file"`
	Fit       Fit    `json:"fit"`
	Present   string `json:"present"`
	Derived   string `json:"derived"`
	Reason    string `json:"reason,omitempty"`
	// Files are those that the annotation misses, or else those that it matches in vain.
	Files   []string `json:"files,omitempty"`
	Written bool     `json:"written,omitempty"`
}
