package argo

import (
	"encoding/json"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/child"
)

const (
	// Role is the role of the child that is Argo CD.
	Role = "argocd"
	// Namespace holds Argo CD's objects in its own API server.
	Namespace = "argocd"
	// MaxApplications is the most Applications that one run may have.
	MaxApplications = 2000
)

// Destination is a cluster to register.
type Destination struct {
	Name string
	child.Access
	// APIVersions are told to each render for the cluster, beside those that it serves.
	APIVersions []string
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
	// SameCluster says that the last comparison has seen the cluster as it is now.
	SameCluster bool
	// PureCRDs says that no webhook or policy of the cluster has a say on CRDs. The diff of one then depends on
	// nothing but its two sides.
	PureCRDs bool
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
	// Live and Wanted are the two sides of Argo CD's diff, if they differ. Argo CD masks Secret values in both.
	Live, Wanted json.RawMessage `json:",omitempty"`
}

// Render is what the repo-server last made for an Application.
type Render struct {
	Manifests   []string
	APIVersions []string
	Error       string
	// Sources holds the index of the source that made each manifest. It is set only for local sources.
	Sources []int
	// Key tells renders apart that had different inputs. It is set only for local sources.
	Key string
}

// Local is one source of an Application, and its copy on disk.
type Local struct {
	Source v1alpha1.ApplicationSource
	// Path is the source's folder under Root.
	Root, Path, Revision string
	// Plain ignores the source's Helm settings, for a replacement that is not a chart.
	Plain bool
	// Release is Helm's name for the release, where the Application had to get another name.
	Release string
	// Broken is why the source cannot be rendered, if that is known already.
	Broken string
	// MayExec lets Kustomize run plugins, if Argo CD's settings do.
	MayExec bool
	// MadeUp are the encrypted files that the render reads, which now hold made-up values. They are relative to the top
	// of their copy.
	MadeUp []string
}

// ByHand, as a source's version of Kustomize, builds it as a person or a plugin would and not by Argo CD's settings:
// with Helm, and with files from anywhere in the repository.
const ByHand = "by-hand"

// LocalSources makes the Application called Name read its sources from disk. Plan identifies this version of the
// Application within the run.
type LocalSources struct {
	Name, Plan string
	Sources    []Local
	// Omit are children to leave out of its render. Their keys have no namespace.
	Omit []object.Key
}

// Preview asks how an Application would render on its untouched cluster, if that also served APIVersions.
type Preview struct {
	LocalSources
	App         *v1alpha1.Application
	APIVersions []string
}

// The calls that Argo CD's child answers. It works on an Application only while a call asks it to.
const (
	ReadyCall       child.Call[child.None, child.None]             = "ready"
	DestinationCall child.Call[Destination, child.None]            = "destination"
	ForgetCall      child.Call[string, child.None]                 = "forget"
	RepositoryCall  child.Call[Repository, child.None]             = "repository"
	AssumeCall      child.Call[[]schema.GroupKind, child.None]     = "assume"
	PreviewCall     child.Call[Preview, Render]                    = "preview"
	UseLocalCall    child.Call[LocalSources, child.None]           = "point"
	ProjectsCall    child.Call[[]*v1alpha1.AppProject, child.None] = "projects"
	HealthCall      child.Call[child.None, HealthChecks]           = "health"
	RefreshCall     child.Call[Refresh, State]                     = "refresh"
	StepCall        child.Call[string, State]                      = "step"
	ReleaseCall     child.Call[string, child.None]                 = "release"
	RenderCall      child.Call[string, Render]                     = "render"
	TreeCall        child.Call[string, v1alpha1.ApplicationTree]   = "tree"
)
