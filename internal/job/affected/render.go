package affected

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	argogit "github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/limit"
)

// App is an Application at one revision.
type App struct {
	*apps.Node
	Sources []*Source
}

// Source is one of its sources: what that reads, and what it renders.
type Source struct {
	*renderkey.Trace
	*sourceRender
	Spec v1alpha1.ApplicationSource
	// Origins are as inputs.Of takes them.
	Origins map[string]renderkey.Origin
	// key is that of the render, and local the same without the cluster's API versions.
	key, local  string
	apiVersions []string
}

// sourceRender is the outcome for one key. The cache holds those that succeeded.
type sourceRender struct {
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
		all = append(all, leg.Rendered(argo.Render{Manifests: s.Manifests})...)
	}
	return all
}

// origin says where a source's files are in this revision.
func (v *Survey) origin(ctx context.Context, address fetch.Address) (renderkey.Origin, error) {
	return once(
		&v.origins,
		fmt.Sprintf("%q", []string{address.RepoURL, address.Chart, address.TargetRevision}),
		func() (renderkey.Origin, error) {
			fetcher := v.Version.Fetcher
			if replacement := fetcher.ReplacementOf(address); replacement != nil {
				if inside, is := fetcher.Repo.Rel(replacement.Path); is && address.Chart == "" {
					if _, e, _ := v.files.Resolve(inside, nil); e.Kind == git.Folder {
						return renderkey.Origin{Tree: v.files.Under(e)}, nil
					}
				}

				copied, err := fetcher.Fetch(ctx, address)
				if err != nil {
					return renderkey.Origin{}, err
				}
				return renderkey.Origin{Pin: replacement.Use + " with the digest " + copied.SHA256}, nil
			}

			if atHand, _ := fetcher.AtHand(address); atHand {
				commit, err := fetcher.Pinned(ctx, address.TargetRevision)
				if commit == "" || err != nil {
					return renderkey.Origin{Tree: v.files}, err
				}
				tree, err := v.objects.Tree(commit)
				return renderkey.Origin{Tree: tree}, err
			}

			if revision := address.TargetRevision; argogit.IsCommitSHA(revision) ||
				strings.HasPrefix(revision, "sha256:") ||
				renderkey.IsVersion(revision) {
				return renderkey.Origin{Pin: address.String()}, nil
			}

			return renderkey.Origin{}, nil
		},
	)
}

// AtHand reports whether a tree is the revision itself, and not a pinned commit or a replacement.
func (v *Survey) AtHand(origin renderkey.Origin) bool {
	return origin.Tree != nil && origin.Tree.Top == v.files.Top
}

func (s *Surveyor) app(ctx context.Context, v *Survey, n *apps.Node, brought []string) (*App, error) {
	app := &App{Node: n}
	sources := n.Spec.GetSources()
	if n.Spec.SourceHydrator != nil {
		app.Sources = []*Source{
			{
				Trace:        &renderkey.Trace{Unknown: "it is rendered by " + n.Foreign(), Incomplete: true},
				sourceRender: &sourceRender{},
			},
		}
		return app, nil
	}

	s.learning.Lock()
	apps.LearnValues(s.Secrets, sources)
	s.learning.Unlock()
	at, err := s.target(n.Cluster)
	if err != nil {
		return nil, err
	}

	refs, invalid := render.Refs(ctx, sources)
	for i, spec := range sources {
		q := *s.settings
		q.AppName = n.InstanceName(v.home)
		q.Namespace = n.Spec.Destination.Namespace
		q.ProjectName = n.Spec.GetProject()
		q.HasMultipleSources = n.Spec.HasMultipleSources()
		q.ApplicationSource = &sources[i]
		q.Repo = &v1alpha1.Repository{Repo: spec.RepoURL}
		q.RefSources = refs
		q.KubeVersion = at.kubeVersion
		one := &Source{Spec: spec, Origins: map[string]renderkey.Origin{}, sourceRender: &sourceRender{}}
		for j, other := range sources {
			origin, err := v.origin(ctx, apps.AddressOf(other))
			if err != nil {
				return nil, err
			}
			one.Origins["$"+other.Ref] = origin
			if i == j {
				one.Origins[""] = origin
			}
		}

		// The name that Argo CD uses depends on its own namespace, which is a guess.
		one.Trace = renderkey.Of(&q, one.Origins)
		if n.Namespace != argo.Namespace {
			otherwise := q
			name := n.InstanceName(argo.Namespace)
			if q.AppName != n.Name {
				name = n.Name
			}
			otherwise.AppName = name
			one.Inputs = append(one.Inputs, renderkey.Of(&otherwise, one.Origins).Inputs...)
		}

		one.local = one.Key(&q, "affected")
		if one.SeesCluster {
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

		app.Sources = append(app.Sources, one)
		if invalid != nil {
			one.failure = invalid.Error()
		} else if spec.Plugin == nil && (spec.Path != "" || spec.Chart != "" || !q.HasMultipleSources) {
			if one.sourceRender, err = s.render(ctx, v, n, i, &q, one.key); err != nil {
				return nil, err
			}
		}
	}

	return app, nil
}

// render takes a render from this run, from the cache, or from Argo CD's code.
func (s *Surveyor) render(
	ctx context.Context,
	v *Survey,
	n *apps.Node,
	own int,
	q *apiclient.ManifestRequest,
	key string,
) (*sourceRender, error) {
	inRun := key
	if key == "" {
		inRun = fmt.Sprintf("%p %s %d %v %v", v, n.ID(), own, n.Spec.GetSources(), q.ApiVersions)
	}

	return once(&s.once, inRun, func() (r *sourceRender, err error) {
		r = (&sourceRender{})
		if key == "" || !s.cache.Get(ctx, key, r) {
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
			if strings.Contains(text, `"CustomResourceDefinition"`) || strings.Contains(text, apps.APIVersion) ||
				strings.Contains(text, "argocd.argoproj.io/secret-type") {
				r.structure = append(r.structure, leg.Rendered(argo.Render{Manifests: []string{text}})[0].Object)
			}
		}
		return r, nil
	})
}

func (s *Surveyor) renderAnew(
	ctx context.Context,
	v *Survey,
	n *apps.Node,
	own int,
	q *apiclient.ManifestRequest,
) (*sourceRender, error) {
	locals, err := v.Version.Locals(ctx, n.Application)
	if err != nil {
		return &sourceRender{unfetched: err.Error()}, ctx.Err()
	}

	renderer, err := s.renderer()
	if err != nil {
		return nil, err
	}

	s.rendered.Add(1)
	made, err := render.RenderCall.Do(ctx, renderer, render.Job{Request: q, Sources: locals, Own: own})
	if strings.Contains(made.Error, limit.Words) {
		return nil, fmt.Errorf(
			"Application %s: %s",
			n.Application.Name,
			made.Error,
		) //nolint:staticcheck // a kind's name
	}
	return &sourceRender{
		Manifests:   made.Manifests,
		Credentials: apps.CredentialsOnDisk(locals),
		failure:     made.Error,
	}, err
}
