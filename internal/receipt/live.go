package receipt

import "github.com/rehearse/rehearse/internal/model/finding"

// The kinds of the reports that the commands for a live cluster print.
const (
	StatusKind = "StatusReport"
	ApplyKind  = "ApplyReport"
)

// Status is what `rehearse status` found on a live cluster.
type Status struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   Metadata   `json:"metadata"`
	Spec       StatusSpec `json:"spec"`
}

// StatusSpec holds the Applications of one kubeconfig context.
type StatusSpec struct {
	Result       finding.Result    `json:"result"`
	Context      string            `json:"context"`
	Applications []Application     `json:"applications"`
	Findings     []finding.Finding `json:"findings"`
	NotCovered   []string          `json:"notCovered"`
}

// Apply is what came of `rehearse apply`.
type Apply struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Metadata   Metadata  `json:"metadata"`
	Spec       ApplySpec `json:"spec"`
}

// ApplySpec is the outcome of applying one render to one kubeconfig context.
type ApplySpec struct {
	Result       finding.Result `json:"result"`
	Context      string         `json:"context"`
	Source       string         `json:"source"`
	RenderSHA256 string         `json:"renderSHA256"`
	DryRun       bool           `json:"dryRun"`
	// Applied is false if nothing was written to the cluster.
	Applied     bool              `json:"applied"`
	ObjectCount int               `json:"objectCount"`
	Findings    []finding.Finding `json:"findings"`
	NotCovered  []string          `json:"notCovered"`
}
