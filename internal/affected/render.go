package affected

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/argocd"
	"github.com/rehearse/rehearse/internal/generate"
	"github.com/rehearse/rehearse/internal/gitrepo"
	"github.com/rehearse/rehearse/internal/inputs"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/limit"
	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/platform"
	"github.com/rehearse/rehearse/internal/redact"
	"github.com/rehearse/rehearse/internal/source"
)

// App is an Application at one revision.
type App struct {
	*platform.Node
	Sources []*Source
}

// Source is one of its sources: what that reads, and what it renders.
type Source struct {
	*inputs.Trace
	*render
	Spec v1alpha1.ApplicationSource
	// Origins are as inputs.Of takes them.
	Origins map[string]inputs.Origin
	// key is that of the render, and local the same without the cluster's API versions.
	key, local  string
	apiVersions []string
}

// render is the outcome for one key. The cache holds those that succeeded.
type render struct {
	Manifests []string
	// Credentials are those in its values files.
	Credentials []redact.Credential `json:",omitempty"`
	// failure is why Argo CD cannot render it, and unfetched why it could not be tried.
	failure, unfetched string
	// structure is the objects that bear on other Applications: Argo CD's own, and CRDs.
	structure []*object.Object
}

func (a *App) structural() (all []*object.Object) {
	for _, s := range a.Sources {
		all = append(all, s.structure...)
	}
	return all
}

func (a *App) seesCluster() bool {
	return slices.ContainsFunc(a.Sources, func(s *Source) bool { return s.SeesCluster })
}

// Manifests is the render, as far as there is one.
func (a *App) Manifests() (all []manifest.Manifest) {
	for _, s := range a.Sources {
		all = append(all, leg.Rendered(argocd.Render{Manifests: s.Manifests})...)
	}
	return all
}

// origin says where a source's files are in this revision.
func (v *Survey) origin(ctx context.Context, address source.Address) (inputs.Origin, error) {
	return once(&v.origins, fmt.Sprintf("%q", []string{address.RepoURL, address.Chart, address.TargetRevision}), func() (inputs.Origin, error) {
		fetcher := v.Version.Fetcher
		if replacement := fetcher.ReplacementOf(address); replacement != nil {
			if inside, is := fetcher.Repo.Rel(replacement.Path); is && address.Chart == "" {
				if _, e, _ := v.files.Resolve(inside, nil); e.Kind == gitrepo.Folder {
					return inputs.Origin{Tree: v.files.Under(e)}, nil
				}
			}
			copied, err := fetcher.Fetch(ctx, address)
			if err != nil {
				return inputs.Origin{}, err
			}
			return inputs.Origin{Pin: replacement.Use + " with the digest " + copied.SHA256}, nil
		}
		if atHand, _ := fetcher.AtHand(address); atHand {
			commit, err := fetcher.Pinned(ctx, address.TargetRevision)
			if commit == "" || err != nil {
				return inputs.Origin{Tree: v.files}, err
			}
			tree, err := v.objects.Tree(commit)
			return inputs.Origin{Tree: tree}, err
		}
		if revision := address.TargetRevision; git.IsCommitSHA(revision) || strings.HasPrefix(revision, "sha256:") || inputs.IsVersion(revision) {
			return inputs.Origin{Pin: address.String()}, nil
		}
		return inputs.Origin{}, nil
	})
}

// AtHand reports whether a tree is the revision itself, and not a pinned commit or a replacement.
func (v *Survey) AtHand(origin inputs.Origin) bool {
	return origin.Tree != nil && origin.Tree.Top == v.files.Top
}

func (s *Surveyor) app(ctx context.Context, v *Survey, n *platform.Node, brought []string) (*App, error) {
	app, sources := &App{Node: n}, n.Spec.GetSources()
	if n.Spec.SourceHydrator != nil {
		app.Sources = []*Source{{Trace: &inputs.Trace{Unknown: "it is rendered by " + n.Foreign(), Incomplete: true}, render: &render{}}}
		return app, nil
	}
	s.learning.Lock()
	platform.LearnValues(s.Secrets, sources)
	s.learning.Unlock()
	at, err := s.target(n.Cluster)
	if err != nil {
		return nil, err
	}
	refs, invalid := generate.Refs(ctx, sources)
	for i, spec := range sources {
		q := *s.settings
		q.AppName, q.Namespace, q.ProjectName, q.HasMultipleSources = n.InstanceName(v.home), n.Spec.Destination.Namespace, n.Spec.GetProject(), n.Spec.HasMultipleSources()
		q.ApplicationSource, q.Repo, q.RefSources, q.KubeVersion = &sources[i], &v1alpha1.Repository{Repo: spec.RepoURL}, refs, at.kubeVersion
		one := &Source{Spec: spec, Origins: map[string]inputs.Origin{}, render: &render{}}
		for j, other := range sources {
			origin, err := v.origin(ctx, platform.AddressOf(other))
			if err != nil {
				return nil, err
			}
			if one.Origins["$"+other.Ref] = origin; i == j {
				one.Origins[""] = origin
			}
		}
		// The name that Argo CD uses depends on its own namespace, which is a guess.
		if one.Trace = inputs.Of(&q, one.Origins); n.Namespace != argocd.Namespace {
			otherwise := q
			name := n.InstanceName(argocd.Namespace)
			if q.AppName != n.Name {
				name = n.Name
			}
			otherwise.AppName = name
			one.Inputs = append(one.Inputs, inputs.Of(&otherwise, one.Origins).Inputs...)
		}
		if one.local = one.Key(&q, "affected"); one.SeesCluster {
			served, err := at.apiVersions()
			if err != nil {
				return nil, err
			}
			one.apiVersions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(served, brought))))
			q.ApiVersions = one.apiVersions
			one.key = one.Key(&q, "affected")
		} else {
			one.key = one.local
		}
		if app.Sources = append(app.Sources, one); invalid != nil {
			one.failure = invalid.Error()
		} else if spec.Plugin == nil && (spec.Path != "" || spec.Chart != "" || !q.HasMultipleSources) {
			if one.render, err = s.render(ctx, v, n, i, &q, one.key); err != nil {
				return nil, err
			}
		}
	}
	return app, nil
}

// render takes a render from this run, from the cache, or from Argo CD's code.
func (s *Surveyor) render(ctx context.Context, v *Survey, n *platform.Node, own int, q *apiclient.ManifestRequest, key string) (*render, error) {
	inRun := key
	if key == "" {
		inRun = fmt.Sprintf("%p %s %d %v %v", v, n.ID(), own, n.Spec.GetSources(), q.ApiVersions)
	}
	return once(&s.once, inRun, func() (r *render, err error) {
		if r = (&render{}); key == "" || !s.cache.Get(ctx, key, r) {
			if r, err = s.renderAnew(ctx, v, n, own, q); err != nil {
				return nil, err
			}
			if key != "" && r.failure+r.unfetched == "" {
				s.cache.Put(ctx, key, r)
			}
		}
		s.learning.Lock()
		s.Secrets.LearnCredentials(r.Credentials)
		s.learning.Unlock()
		for _, text := range r.Manifests {
			if strings.Contains(text, `"CustomResourceDefinition"`) || strings.Contains(text, platform.APIVersion) || strings.Contains(text, "argocd.argoproj.io/secret-type") {
				r.structure = append(r.structure, leg.Rendered(argocd.Render{Manifests: []string{text}})[0].Object)
			}
		}
		return r, nil
	})
}

func (s *Surveyor) renderAnew(ctx context.Context, v *Survey, n *platform.Node, own int, q *apiclient.ManifestRequest) (*render, error) {
	locals, err := v.Version.Locals(ctx, n.Application)
	if err != nil {
		return &render{unfetched: err.Error()}, ctx.Err()
	}
	renderer, err := s.renderer()
	if err != nil {
		return nil, err
	}
	s.rendered.Add(1)
	made, err := generate.RenderCall.Do(ctx, renderer, generate.Job{Request: q, Sources: locals, Own: own})
	if strings.Contains(made.Error, limit.Words) {
		return nil, fmt.Errorf("Application %s: %s", n.Application.Name, made.Error) //nolint:staticcheck // a kind's name
	}
	return &render{Manifests: made.Manifests, Credentials: platform.CredentialsOnDisk(locals), failure: made.Error}, err
}
