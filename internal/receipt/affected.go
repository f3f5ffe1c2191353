package receipt

import (
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// Affected is what `rehearse affected` prints.
type Affected struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Result is blocked if the change keeps an Application from rendering: one that rendered at the base, or a new one.
	// Otherwise it is watch if anything is among NotRendered.
	Result       finding.Result        `json:"result"`
	Base         string                `json:"base"`
	Head         string                `json:"head"`
	Applications []AffectedApplication `json:"applications"`
	NotRendered  []NotRendered         `json:"notRendered,omitempty"`
	// Rendered counts the sources that had to be rendered, because they were not in the cache.
	Rendered int      `json:"rendered"`
	Notes    []string `json:"notes,omitempty"`
}

// NotRendered is an Application whose objects at the head are not known, or something that would give Applications.
type NotRendered struct {
	// Name is that of an Application, an ApplicationSet or a file.
	Name   string `json:"name"`
	ArgoCD string `json:"argocd,omitempty"`
	Reason string `json:"reason"`
	// Reached is true if the change may reach it.
	Reached bool `json:"reached"`
	// Result is blocked if the change has broken it, and else empty.
	Result finding.Result `json:"result,omitempty"`
}

// InArgoCD names something together with its Argo CD, where a repository has several.
func InArgoCD(name, argoCD string) string {
	if argoCD == "" {
		return name
	}
	return name + " (" + argoCD + ")"
}

// Change is what happened to an Application between the base and the head.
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
	// Kind and Cluster are set for Flux's Kustomizations and HelmReleases.
	Kind    string `json:"kind,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// ArgoCD names its Argo CD, if the repository has several.
	ArgoCD   string `json:"argocd,omitempty"`
	Affected bool   `json:"affected"`
	Change   Change `json:"change"`
	Reason   string `json:"reason"`
	// Files are the changed files that the Application reads.
	Files []string `json:"files,omitempty"`
	// Error is why the Application does not render at the head.
	Error string                 `json:"error,omitempty"`
	Diff  []compare.ObjectChange `json:"diff,omitempty"`
}

// Label tells it from every other.
func (a AffectedApplication) Label() string { return onCluster(InArgoCD(a.Name, a.ArgoCD), a.Cluster) }

func onCluster(name, cluster string) string {
	if cluster == "" || cluster == "in-cluster" {
		return name
	}
	return name + " on " + cluster
}

// Paths is what `rehearse paths` prints.
type Paths struct {
	APIVersion   string             `json:"apiVersion"`
	Kind         string             `json:"kind"`
	Result       finding.Result     `json:"result"`
	Applications []PathsApplication `json:"applications"`
	Notes        []string           `json:"notes,omitempty"`
}

// Fit says how well a manifest-generate-paths annotation matches the files that its Application reads.
type Fit string

// The fits.
const (
	Fits      Fit = "fits"
	Missing   Fit = "missing"
	TooNarrow Fit = "too-narrow"
	TooWide   Fit = "too-wide"
	// Unknown means that the annotation cannot be judged. Needless means that there is no annotation, and that none can
	// be derived.
	Unknown  Fit = "unknown"
	Needless Fit = "none"
)

// PathsApplication is one Application's manifest-generate-paths.
type PathsApplication struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	ArgoCD    string `json:"argocd,omitempty"`
	File      string `json:"file"`
	Fit       Fit    `json:"fit"`
	Present   string `json:"present"`
	Derived   string `json:"derived"`
	Reason    string `json:"reason,omitempty"`
	// Files are the files that the annotation misses or, if it misses none, those that it matches needlessly.
	Files   []string `json:"files,omitempty"`
	Written bool     `json:"written,omitempty"`
}
