// Package confighub converts between a chart's receipt and the LiveHelmConfigHubParityReceipt, or parity receipt, of
// ConfigHub's helm-expt harness. It knows only that file format, and never talks to a ConfigHub server.
package confighub

import (
	"encoding/json"
	"time"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// Kind is the kind of a parity receipt.
const Kind = "LiveHelmConfigHubParityReceipt"

// Parity is the part of a parity receipt that has a counterpart in a chart's receipt.
type Parity struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec Spec `json:"spec"`
}

// Spec is the spec of a parity receipt. NotCovered is rehearse's addition to the format.
type Spec struct {
	Chart              string                     `json:"chart"`
	Version            string                     `json:"version"`
	Base               string                     `json:"base"`
	Result             finding.Result             `json:"result"`
	ObservedAt         time.Time                  `json:"observedAt"`
	Package            *place                     `json:"package,omitempty"`
	Recipe             *place                     `json:"recipe,omitempty"`
	VariantRevision    string                     `json:"variantRevision,omitempty"`
	Run                run                        `json:"run"`
	Legs               map[string]legResult       `json:"legs"`
	SemanticComparison map[string]json.RawMessage `json:"semanticComparison"`
	OperationTimings   []timing                   `json:"operationTimings,omitempty"`
	Checks             []check                    `json:"checks"`
	NotCovered         []string                   `json:"notCovered,omitempty"`

	TargetProfile    written[targetProfile]              `json:"targetProfile,omitzero"`
	TargetFacts      written[map[string]targetFacts]     `json:"targetFacts,omitzero"`
	OperatingPolicy  written[map[string]operatingPolicy] `json:"operatingPolicy,omitzero"`
	Canonicalization written[canonicalization]           `json:"gitOpsCanonicalizationProfile,omitzero"`
}

// written is a part that we write and never read. Its shape differs between the releases of the harness.
type written[T any] struct{ value *T }

func (w written[T]) MarshalJSON() ([]byte, error) { return json.Marshal(w.value) }
func (*written[T]) UnmarshalJSON([]byte) error    { return nil }

type place struct {
	Path string `json:"path"`
}

// run says where the delivery ran. Tool, Cluster, KubernetesVersion and ContainersRan are rehearse's additions.
type run struct {
	Tool              string `json:"tool,omitempty"`
	Cluster           string `json:"cluster,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	ContainersRan     *bool  `json:"containersRan,omitempty"`
	Rig               string `json:"rig"`
	Namespace         string `json:"namespace"`
	NamespaceMode     string `json:"namespaceMode,omitempty"`
	ClusterLifecycle  string `json:"clusterLifecycle"`
}

type legResult struct {
	Result         finding.Result `json:"result"`
	ObjectCount    int            `json:"objectCount"`
	ManifestSHA256 string         `json:"manifestSHA256,omitempty"`
	Sync           string         `json:"sync,omitempty"`
	Health         string         `json:"health,omitempty"`
	OCIRevision    string         `json:"ociRevision,omitempty"`

	Runtime          written[runtime]    `json:"runtime,omitzero"`
	ArgoStatus       written[argoStatus] `json:"argoStatus,omitzero"`
	RootArgoStatus   written[argoStatus] `json:"rootArgoStatus,omitzero"`
	SeparatedSecrets written[[]string]   `json:"separatedSecrets,omitzero"`
}

type comparison struct {
	Result               finding.Result `json:"result"`
	HelmObjectCount      int            `json:"helmObjectCount"`
	ConfigHubObjectCount int            `json:"configHubObjectCount"`
	Missing              []string       `json:"missingFromConfigHub"`
	Extra                []string       `json:"extraInConfigHub"`
	Diffs                []any          `json:"semanticDiffs"`
	Normalizations       []string       `json:"semanticNormalizations"`
	SHA256               string         `json:"comparisonSHA256"`
}

type timing struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"elapsedSeconds"`
}

type check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// legNames gives the harness's names for each leg, for its check, and for its comparison with Helm.
var legNames = []struct {
	leg                    legs.Name
	key, check, comparison string
}{
	{legs.Helm, "regularHelm", "regular-helm-live", ""},
	{legs.Apply, "configHubKubectlApply", "confighub-kubectl-apply-live", "helmVsConfigHubKubectlApply"},
	{legs.OCI, "configHubOciArgo", "confighub-oci-argo-live", "helmVsConfigHubOciArgo"},
	{legs.ArgoCD, "argoCDRendersChart", "argocd-renders-chart", "helmVsArgoCDRendersChart"},
}
