// Package receipt is the record of a run: its types, its digests, and the folder that stores it. It does not know how a
// run is played or shown. Every later release must read what an earlier one wrote, so fields are added here and never
// renamed or removed.
package receipt

import (
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// ChartKind is the kind of the receipt of `rehearse chart`.
const ChartKind = "ChartReceipt"

// Chart is the receipt of one chart's rehearsal.
type Chart struct {
	APIVersion string    `json:"apiVersion" jsonschema:"const=rehearse/v1"`
	Kind       string    `json:"kind" jsonschema:"const=ChartReceipt"`
	Metadata   Metadata  `json:"metadata"`
	Spec       ChartSpec `json:"spec"`
}

// Metadata names a run.
type Metadata struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt"`
	// SpecSHA256 is the digest of the spec. It reveals damage anywhere in the spec.
	SpecSHA256 string `json:"specSHA256,omitempty"`
}

// Command is the command line of a run, with secret values masked.
type Command struct {
	Args []string `json:"args"`
	// Dir is the run's working directory, relative to the folder that the receipt was written to.
	Dir string `json:"dir,omitempty"`
}

// PackageInput is a package, with the base, components and inputs that were chosen.
type PackageInput struct {
	Path       string            `json:"path,omitempty"`
	Name       string            `json:"name,omitempty"`
	Version    string            `json:"version,omitempty"`
	SHA256     string            `json:"sha256,omitempty"`
	Base       string            `json:"base"`
	Components []string          `json:"components,omitempty"`
	Inputs     map[string]string `json:"inputs,omitempty"`
	// Recipe and Revision are the files that ConfigHub's helm-expt keeps for the base. They are set if a Variant or the
	// package refers to them.
	Recipe   string `json:"recipe,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// ChartSpec is what was rehearsed, and what came of it.
type ChartSpec struct {
	Result finding.Result `json:"result" jsonschema:"enum=pass,enum=watch,enum=blocked"`
	// Cluster is the sort of cluster that the legs ran on.
	Cluster clusters.Name `json:"cluster"`
	// Context is the kubeconfig context, if the legs ran on an existing cluster.
	Context  string                  `json:"context,omitempty"`
	Versions Versions                `json:"versions"`
	Inputs   Inputs                  `json:"inputs"`
	Command  *Command                `json:"command,omitempty"`
	Legs     map[legs.Name]LegResult `json:"legs"`
	Findings []finding.Finding       `json:"findings"`
	// ReusedBase is set if the findings of the base revision were taken from the cache.
	ReusedBase *Reused `json:"reusedBase,omitempty"`
	// Containers is the part of a run with --containers that has had them.
	Containers *Containers `json:"containers,omitempty"`
	// Paste is those of all findings that count, merged. FixCheck is what --verify-fix has found with it.
	Paste    *finding.Paste `json:"paste,omitempty"`
	FixCheck *FixCheck      `json:"fixCheck,omitempty"`
	// Upgrade is what the upgrade does, if one was rendered.
	Upgrade     *compare.Upgraded     `json:"upgrade,omitempty"`
	Checks      []delivery.Check      `json:"checks,omitempty"`
	Assumptions []delivery.Assumption `json:"assumptions"`
	NotCovered  []string              `json:"notCovered"`
	// SemanticComparison has an entry for each pair of legs, such as "helm-vs-apply", and after an
	// upgrade another, such as "helm-vs-apply-upgrade".
	SemanticComparison map[string]Comparison `json:"semanticComparison"`
	OperationTimings   []Timing              `json:"operationTimings"`
	Seconds            float64               `json:"seconds"`
	Artifacts          []Artifact            `json:"artifacts,omitempty"`
	// HeaderSHA256 is the digest of everything outside the spec, such as the name and the date. Older receipts lack it.
	HeaderSHA256 string `json:"headerSHA256,omitempty"`
}

// Reused names an earlier run that had the same inputs and the same binary.
type Reused struct {
	// Commit is the one at which that run found the inputs.
	Commit string `json:"commit"`
	// InputsSHA256 is the digest under which its result is cached.
	InputsSHA256 string    `json:"inputsSHA256"`
	PlayedAt     time.Time `json:"playedAt"`
}

// Containers says which legs were played once more, on a cluster where containers run.
type Containers struct {
	Cluster clusters.Name           `json:"cluster"`
	Legs    map[legs.Name]LegResult `json:"legs"`
	// StandsFor has, for each of those legs, the others that hold the same objects.
	StandsFor map[legs.Name][]legs.Name `json:"standsFor"`
}

// FixCheck is the outcome of a second run, with the first one's paste.
type FixCheck struct {
	Result finding.Result `json:"result" jsonschema:"enum=pass,enum=watch,enum=blocked,enum=error"`
	// Left are the findings that count in it. Error says why it has no result, if so.
	Left  []finding.Finding `json:"left"`
	Error string            `json:"error,omitempty"`
}

// Versions are the versions of the programs that took part.
type Versions struct {
	Rehearse   string `json:"rehearse"`
	Kubernetes string `json:"kubernetes"`
	Helm       string `json:"helm"`
	ArgoCD     string `json:"argocd"`
	// FluxLibraries is the version of those with which Flux's work was done, if any was. Its controllers never run.
	FluxLibraries string `json:"fluxLibraries,omitempty"`
	// These are the user's own programs, each if it has run. HelmProgram is that of --helm.
	HelmProgram string `json:"helmProgram,omitempty"`
	Kyverno     string `json:"kyverno,omitempty"`
	Gator       string `json:"gator,omitempty"`
}

// Inputs are everything that the result depends on.
type Inputs struct {
	Chart     ChartInput    `json:"chart"`
	Release   string        `json:"release"`
	Namespace string        `json:"namespace"`
	Package   *PackageInput `json:"package,omitempty"`
	// RenderSHA256 is the digest of the render that the apply and oci legs delivered, as the render's index gives it.
	RenderSHA256 string `json:"renderSHA256,omitempty"`
	// Canonicalized is what --canonicalize has changed in a rendered folder.
	Canonicalized []bundle.Change `json:"canonicalized,omitempty"`
	// ValuesSHA256 is the digest of the merged values, with secret values masked.
	ValuesSHA256 string           `json:"valuesSHA256"`
	ValuesFiles  []File           `json:"valuesFiles,omitempty"`
	From         *ChartInput      `json:"from,omitempty"`
	FromValues   []File           `json:"fromValues,omitempty"`
	Facts        []File           `json:"facts"`
	FactsCharts  []ChartInput     `json:"factsCharts,omitempty"`
	Phases       []delivery.Phase `json:"phases"`
	Hooks        string           `json:"hooks"`
	APIVersions  []string         `json:"apiVersions,omitempty"`
	ServerSide   bool             `json:"serverSide"`
	SyncOptions  []string         `json:"syncOptions,omitempty"`
	Application  *File            `json:"application,omitempty"`
	HelmRelease  *File            `json:"helmRelease,omitempty"`
	Waivers      *File            `json:"waivers,omitempty"`
	Helm         *File            `json:"helm,omitempty"`
}

// ChartInput identifies a chart and the digest of its content.
type ChartInput struct {
	Ref     string `json:"ref"`
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// File identifies an input file. The digest is of the file's meaning, so saving it in another layout changes nothing.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// LegResult is one leg's outcome. All fields except Result and Phases describe the install.
type LegResult struct {
	Result finding.Result `json:"result" jsonschema:"enum=pass,enum=watch,enum=blocked"`
	// ObjectCount counts the release's objects without hooks.
	ObjectCount int `json:"objectCount"`
	// ManifestSHA256 is the digest of those objects as rendered, with the values of Secrets masked.
	ManifestSHA256 string        `json:"manifestSHA256"`
	Sync           string        `json:"sync,omitempty"`
	Health         string        `json:"health,omitempty"`
	Operation      string        `json:"operation,omitempty"`
	OCIRevision    string        `json:"ociRevision,omitempty"`
	Phases         []PhaseResult `json:"phases"`
}

// PhaseResult is one phase of one leg.
type PhaseResult struct {
	Phase delivery.Phase `json:"phase"`
	// Result is left out for a phase that was not played, and Skipped then says why.
	Result  finding.Result `json:"result,omitempty"`
	Skipped string         `json:"skipped,omitempty"`
	Sync    string         `json:"sync,omitempty"`
	Health  string         `json:"health,omitempty"`
}

// Comparison is how the clusters of two legs differ.
type Comparison struct {
	Legs  []legs.Name    `json:"legs"`
	Phase delivery.Phase `json:"phase"`
	Agree bool           `json:"agree"`
	// Compared counts the objects that both clusters hold. Missing objects are only in the first leg's cluster, and
	// Extra objects only in the second's.
	Compared       int                     `json:"compared"`
	Missing        []object.Ref            `json:"missing"`
	Extra          []object.Ref            `json:"extra"`
	Differing      []Difference            `json:"differing"`
	Normalizations []compare.Normalization `json:"normalizations"`
}

// Difference is one field, with its value in each of the two legs.
type Difference struct {
	Object object.Ref        `json:"object"`
	Field  string            `json:"field"`
	Values map[legs.Name]any `json:"values"`
}

// Timing is one step of a run.
type Timing struct {
	Name string    `json:"name"`
	Leg  legs.Name `json:"leg,omitempty"`
	// Phase takes the place of Leg in a walk.
	Phase delivery.Phase `json:"phase,omitempty"`
	// Start is in seconds from the start of the run.
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
}

// Artifact is a file beside the receipt.
type Artifact struct {
	Path   string         `json:"path"`
	SHA256 string         `json:"sha256"`
	Kind   string         `json:"kind" jsonschema:"enum=objects,enum=events,enum=argocd-status,enum=argocd-tree,enum=argocd-root,enum=staged,enum=flux-status"`
	Leg    legs.Name      `json:"leg"`
	Phase  delivery.Phase `json:"phase"`
	// Cluster is set for those of the second cluster of a run with --containers.
	Cluster clusters.Name `json:"cluster,omitempty"`
	// In a walk, objects and events belong to a Destination, and the other kinds of artifact to an Application.
	Destination string `json:"destination,omitempty"`
	Application string `json:"application,omitempty"`
	// Content is written to Path.
	Content []byte `json:"-"`
}
