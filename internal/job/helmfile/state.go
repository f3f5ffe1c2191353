package helmfile

import "go.yaml.in/yaml/v3"

// state is one helmfile, as `helmfile build` prints it: with its templates rendered for one environment.
type state struct {
	FilePath string `yaml:"filepath"`
	// KubeContext, Namespace and Chart replace those of every release.
	KubeContext string `yaml:"kubeContext"`
	Namespace   string `yaml:"namespace"`
	Chart       string `yaml:"chart"`

	Defaults     settings     `yaml:"helmDefaults"`
	Repositories []repository `yaml:"repositories"`
	Releases     []spec       `yaml:"releases"`
	Hooks        []hook       `yaml:"hooks"`
	// Values are the environment's, which a release's condition asks.
	Values yaml.Node `yaml:"renderedvalues"`

	// path is where the helmfile is, as seen from the working directory.
	path string
}

// settings are the keys that a release shares with helmDefaults. A nil one is not set.
type settings struct {
	KubeContext          string `yaml:"kubeContext"`
	CreateNamespace      *bool  `yaml:"createNamespace"`
	Wait                 *bool  `yaml:"wait"`
	Atomic               *bool  `yaml:"atomic"`
	RollbackOnFailure    *bool  `yaml:"rollbackOnFailure"`
	Devel                *bool  `yaml:"devel"`
	SkipSchemaValidation *bool  `yaml:"skipSchemaValidation"`

	SkipCRDs      *bool    `yaml:"skipCRDs"`
	TakeOwnership *bool    `yaml:"takeOwnership"`
	PostRenderer  *string  `yaml:"postRenderer"`
	Args          []string `yaml:"args"`
	SyncArgs      []string `yaml:"syncArgs"`
}

type repository struct {
	Name     string `yaml:"name"`
	URL      string `yaml:"url"`
	OCI      bool   `yaml:"oci"`
	Password string `yaml:"password"`
}

// spec is a release as it is written.
type spec struct {
	Settings settings `yaml:",inline"`

	Name      string   `yaml:"name"`
	Namespace string   `yaml:"namespace"`
	Chart     string   `yaml:"chart"`
	Directory string   `yaml:"directory"`
	Version   string   `yaml:"version"`
	Installed *bool    `yaml:"installed"`
	Condition string   `yaml:"condition"`
	Needs     []string `yaml:"needs"`

	// Each of Values is a file's name, or with --embed-values its content.
	Values    []yaml.Node  `yaml:"values"`
	Set       []assignment `yaml:"set"`
	SetString []assignment `yaml:"setString"`

	// The rest is not played. It is read only to say so.
	Hooks                 []hook      `yaml:"hooks"`
	Secrets               []yaml.Node `yaml:"secrets"`
	Env                   []yaml.Node `yaml:"env"`
	ValuesTemplate        []yaml.Node `yaml:"valuesTemplate"`
	SetTemplate           []yaml.Node `yaml:"setTemplate"`
	Dependencies          []yaml.Node `yaml:"dependencies"`
	JSONPatches           []yaml.Node `yaml:"jsonPatches"`
	StrategicMergePatches []yaml.Node `yaml:"strategicMergePatches"`
	Transformers          []yaml.Node `yaml:"transformers"`
	Adopt                 []string    `yaml:"adopt"`
	ForceNamespace        string      `yaml:"forceNamespace"`
}

// assignment is an entry of set or setString.
type assignment struct {
	Name   string   `yaml:"name"`
	Value  string   `yaml:"value"`
	File   string   `yaml:"file"`
	Values []string `yaml:"values"`
}

// hook is a program that helmfile runs.
type hook struct {
	Events []string `yaml:"events"`
}
