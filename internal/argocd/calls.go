package argocd

import (
	"encoding/json"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/child"
	"github.com/rehearse/rehearse/internal/object"
)

const (
	// Role is the role of the child that is Argo CD.
	Role = "argocd"
	// Namespace holds Argo CD's objects in its own API server.
	Namespace = "argocd"
)

// Destination is a cluster to register.
type Destination struct {
	Name, Server, Token string
	CA                  []byte
}

// Repository is an OCI repository without TLS to register.
type Repository struct {
	URL, Username, Password string
}

// Refresh asks for one comparison of an Application with its cluster.
type Refresh struct {
	Name string
	// Hard renders anew instead of using the cache.
	Hard bool
}

// State is an Application, and its objects as Argo CD last compared them.
type State struct {
	App       *v1alpha1.Application
	Resources []Resource
}

// Resource is one compared object.
type Resource struct {
	Key object.Key
	// ResourceVersion is that of the live object in Argo CD's cache, which may lag behind the cluster.
	ResourceVersion string
	// Live and Wanted are the two sides of Argo CD's diff, if they differ. It masks Secret values in both.
	Live, Wanted json.RawMessage `json:",omitempty"`
}

// Render is what the repo-server last made for an Application.
type Render struct {
	Manifests   []string
	APIVersions []string
	Error       string
}

// The calls that Argo CD's child answers. It works on an Application only while a call asks it to.
const (
	ReadyCall       child.Call[child.None, child.None]           = "ready"
	DestinationCall child.Call[Destination, child.None]          = "destination"
	ForgetCall      child.Call[string, child.None]               = "forget"
	RepositoryCall  child.Call[Repository, child.None]           = "repository"
	AssumeCall      child.Call[[]schema.GroupKind, child.None]   = "assume"
	RefreshCall     child.Call[Refresh, State]                   = "refresh"
	StepCall        child.Call[string, State]                    = "step"
	ReleaseCall     child.Call[string, child.None]               = "release"
	RenderCall      child.Call[string, Render]                   = "render"
	TreeCall        child.Call[string, v1alpha1.ApplicationTree] = "tree"
)
