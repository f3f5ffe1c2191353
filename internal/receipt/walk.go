package receipt

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// WalkKind is the kind of the receipt of `rehearse walk`.
const WalkKind = "WalkReceipt"

// The installers of a walk, beside Argo CD.
const (
	// Helmfile is Helm, with a helmfile's releases.
	Helmfile = "helmfile"
	// Flux is Flux's libraries, with Kustomizations and HelmReleases.
	Flux = "flux"
)

// Walk is the receipt of a set of Applications.
type Walk struct {
	APIVersion string   `json:"apiVersion" jsonschema:"const=rehearse/v1"`
	Kind       string   `json:"kind" jsonschema:"const=WalkReceipt"`
	Metadata   Metadata `json:"metadata"`
	Spec       WalkSpec `json:"spec"`
}

// WalkSpec is what was walked, and what came of it.
type WalkSpec struct {
	Result   finding.Result `json:"result" jsonschema:"enum=pass,enum=watch,enum=blocked"`
	Cluster  clusters.Name  `json:"cluster"`
	Context  string         `json:"context,omitempty"`
	Versions Versions       `json:"versions"`
	Inputs   WalkInputs     `json:"inputs"`
	Command  *Command       `json:"command,omitempty"`
	// Installer is Helmfile if the Applications are a helmfile's releases, which have no project, sync or health.
	// It is Flux if they are Kustomizations and HelmReleases, and empty if Argo CD synced them.
	Installer string `json:"installer,omitempty" jsonschema:"enum=helmfile,enum=flux"`
	// WavesOrdered is false if Applications of different waves started without waiting for each other.
	WavesOrdered     bool                  `json:"wavesOrdered"`
	Races            []finding.Race        `json:"races"`
	Destinations     []Destination         `json:"destinations"`
	Applications     []Application         `json:"applications"`
	Findings         []finding.Finding     `json:"findings"`
	Checks           []delivery.Check      `json:"checks,omitempty"`
	Assumptions      []delivery.Assumption `json:"assumptions"`
	NotCovered       []string              `json:"notCovered"`
	OperationTimings []Timing              `json:"operationTimings"`
	Seconds          float64               `json:"seconds"`
	Artifacts        []Artifact            `json:"artifacts,omitempty"`
	// HeaderSHA256 is the digest of everything outside the spec, as in a chart's receipt.
	HeaderSHA256 string `json:"headerSHA256,omitempty"`
}

// WalkInputs are everything that a walk's result depends on, except each destination's facts.
type WalkInputs struct {
	Paths   []string      `json:"paths"`
	Files   []File        `json:"files"`
	Sources []SourceInput `json:"sources"`
	// From is the set of Applications that an upgrade starts from: a path or a commit.
	From string `json:"from,omitempty"`
	// ChangedSince is the revision of --changed-since, as the user gave it.
	ChangedSince   string           `json:"changedSince,omitempty"`
	FromFiles      []File           `json:"fromFiles,omitempty"`
	FromSources    []SourceInput    `json:"fromSources,omitempty"`
	Order          string           `json:"order"`
	Phases         []delivery.Phase `json:"phases"`
	Offline        bool             `json:"offline"`
	Clusters       *File            `json:"clusters,omitempty"`
	ArgoCDSettings *File            `json:"argocdSettings,omitempty"`
	Elements       *File            `json:"elements,omitempty"`
	Waivers        *File            `json:"waivers,omitempty"`
	Helm           *File            `json:"helm,omitempty"`
}

// SourceInput is an Application's source, and the copy of it that the walk used.
type SourceInput struct {
	RepoURL        string `json:"repoURL"`
	Chart          string `json:"chart,omitempty"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Origin         string `json:"origin" jsonschema:"enum=working-tree,enum=commit,enum=replaced,enum=fetched"`
	// Use is the replacement, as the Sources file gives it.
	Use      string `json:"use,omitempty"`
	Revision string `json:"revision"`
	SHA256   string `json:"sha256"`
}

// Destination is one cluster.
type Destination struct {
	Name        string       `json:"name"`
	ArgoCD      string       `json:"argocd,omitempty"`
	Server      string       `json:"server"`
	Facts       []File       `json:"facts"`
	FactsCharts []ChartInput `json:"factsCharts,omitempty"`
	// Kubernetes is given if its facts have another version than the walk's.
	Kubernetes string `json:"kubernetes,omitempty"`
}

// Application is one Application's outcome. In a walk, all fields except Result, Cause and Phases describe the install.
type Application struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Kind is set for Flux's Kustomizations and HelmReleases. Their names start with ks/ and hr/.
	Kind           string `json:"kind,omitempty"`
	Wave           int    `json:"wave"`
	Parent         string `json:"parent,omitempty"`
	ApplicationSet string `json:"applicationSet,omitempty"`
	Project        string `json:"project"`
	// ArgoCD names its Argo CD, if the repository has several.
	ArgoCD string `json:"argocd,omitempty"`
	// OnlyNeeded is true if it was put in place for the sake of a change to another Application.
	OnlyNeeded bool `json:"onlyNeeded,omitempty"`
	// Destination is the cluster's name.
	Destination          string              `json:"destination"`
	DestinationNamespace string              `json:"destinationNamespace,omitempty"`
	Sources              []ApplicationSource `json:"sources"`
	// Step numbers the groups in which Applications started. Applications with the same Step synced at the same time.
	Step        int            `json:"step,omitempty"`
	Sync        string         `json:"sync"`
	Health      string         `json:"health"`
	Operation   string         `json:"operation,omitempty"`
	ObjectCount int            `json:"objectCount"`
	Result      finding.Result `json:"result" jsonschema:"enum=pass,enum=watch,enum=blocked"`
	// Rule and Cause are the rule and the message of the Application's worst finding.
	Rule   finding.RuleID `json:"rule,omitempty"`
	Cause  string         `json:"cause,omitempty"`
	Phases []PhaseResult  `json:"phases,omitempty"`
}

// Own returns those of a receipt's findings that hit the Application.
func (a *Application) Own(findings []finding.Finding) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
		isNamed := slices.Contains(f.Applications, a.Name) || slices.Contains(f.Applications, a.Namespace+"/"+a.Name)
		isElsewhere := a.Kind != "" && f.Destination != a.Destination
		return !isNamed || isElsewhere || f.ArgoCD != a.ArgoCD
	})
}

// Label tells it from every other in a receipt.
func (a Application) Label() string {
	if a.Kind != "" {
		return onCluster(a.Name, a.Destination)
	}
	return InArgoCD(a.Name, a.ArgoCD)
}

// Judge sets the result and the cause from the findings that affect the Application.
func (a *Application) Judge(findings []finding.Finding) {
	a.Result = finding.Verdict(findings)

	decidesResult := func(f finding.Finding) bool { return string(f.Severity) == string(a.Result) && f.Waived == "" }
	if i := slices.IndexFunc(findings, decidesResult); i >= 0 {
		a.Rule = findings[i].Rule
		a.Cause = findings[i].Message
	}
}

// ApplicationSource is where an Application's objects come from.
type ApplicationSource struct {
	RepoURL        string `json:"repoURL"`
	Chart          string `json:"chart,omitempty"`
	Path           string `json:"path,omitempty"`
	TargetRevision string `json:"targetRevision,omitempty"`
	Revision       string `json:"revision,omitempty"`
}
