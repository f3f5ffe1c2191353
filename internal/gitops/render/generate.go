// Package render renders an Application's sources from copies on disk, by the repo-server's own code.
// That runs helm and kustomize from the PATH and writes into the copies, so it belongs in a child.
package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	apppath "github.com/argoproj/argo-cd/v3/util/app/path"
	"github.com/argoproj/argo-cd/v3/util/git"
	argoio "github.com/argoproj/argo-cd/v3/util/io"
	"github.com/argoproj/argo-cd/v3/util/kustomize"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Renderer remembers what it has learnt of each copy. Its zero value is ready, and it is safe for concurrent use.
type Renderer struct {
	roots, charts sync.Map
}

// running bounds the renders under way, each of which may be a process.
var running = make(chan struct{}, runtime.GOMAXPROCS(0)+1)

// root is one copy, which renders share unless one edits it.
type root struct {
	sync.RWMutex
	check func() error
}

func (r *Renderer) root(dir string) *root {
	known, _ := r.roots.LoadOrStore(dir, &root{check: sync.OnceValue(func() error {
		err := apppath.CheckOutOfBoundsSymlinks(dir)
		if link, is := errors.AsType[*apppath.OutOfBoundsSymlinkError](err); is {
			return fmt.Errorf("repository contains out-of-bounds symlinks. file: %s", link.File)
		}
		return err
	})})
	return known.(*root)
}

// Manifests renders the source that the request names. own is its copy, and all are those of its Application.
func (r *Renderer) Manifests(
	ctx context.Context,
	request *apiclient.ManifestRequest,
	own argo.Local,
	all []argo.Local,
) (*apiclient.ManifestResponse, error) {
	q := *request
	wanted := request.ApplicationSource.DeepCopy()
	q.ApplicationSource = wanted
	if q.HasMultipleSources && wanted.Path == "" && wanted.Chart == "" {
		return &apiclient.ManifestResponse{Revision: own.Revision}, nil
	}
	if own.Broken != "" {
		return nil, errors.New(own.Broken)
	}

	dir, err := apppath.Path(own.Root, own.Path)
	if err != nil {
		return nil, err
	}

	refs := argoio.NewRandomizedTempPaths("")
	for _, local := range all {
		if err := r.root(local.Root).check(); err != nil {
			return nil, err
		}
		if local.Source.Ref != "" {
			refs.Add(git.NormalizeGitURL(local.Source.RepoURL), local.Root)
		}
	}

	r.adjust(ctx, &q, own, dir)
	if err := HideParameters(wanted); err != nil {
		return nil, err
	}
	defer r.hold(own.Root, dir, wanted)()
	running <- struct{}{}
	defer func() { <-running }()
	response, err := repository.GenerateManifests(
		ctx,
		dir,
		own.Root,
		own.Revision,
		&q,
		false,
		git.NoopCredsStore{},
		*resource.NewQuantity(1<<30, resource.BinarySI),
		refs,
	)
	if err != nil {
		return nil, errors.New(
			strings.NewReplacer(own.Root+"/", "", own.Root, ".").
				Replace(literals.ReplaceAllString(helmCommand.ReplaceAllString(err.Error(), "`helm template`"), "a generator's literal is not KEY=VALUE")),
		)
	}

	response.Revision = own.Revision
	return response, nil
}

// helmCommand matches the command line that Argo CD quotes, with the values in it.
var helmCommand = regexp.MustCompile("(?s)`helm template .*?--include-crds[^`]*`|`helm template [^`]*`")

// literals matches the error in which Kustomize quotes all of a Secret's values.
var literals = regexp.MustCompile(`(?s)literal sources \[.*`)

// adjust keeps a render from the network, and fits the request to the copy.
func (r *Renderer) adjust(ctx context.Context, q *apiclient.ManifestRequest, own argo.Local, dir string) {
	q.KustomizeOptions = ownKustomize(q.KustomizeOptions)
	if offline() {
		q.HelmOptions = &v1alpha1.HelmOptions{}
	}

	wanted := q.ApplicationSource
	if own.Plain {
		wanted.Helm = nil
	}

	kind, _ := wanted.ExplicitType()
	mayBeHelm := kind == nil || *kind == v1alpha1.ApplicationSourceTypeHelm
	if own.Release != "" && mayBeHelm && r.chart(ctx, dir) != nil {
		wanted.Helm = cmp.Or(wanted.Helm, &v1alpha1.ApplicationSourceHelm{})
		wanted.Helm.ReleaseName = cmp.Or(wanted.Helm.ReleaseName, own.Release)
	}
}

// chart is the chart in dir, or nil.
func (r *Renderer) chart(ctx context.Context, dir string) *chart.Chart {
	known, _ := r.charts.LoadOrStore(dir, sync.OnceValue(func() *chart.Chart {
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err != nil {
			return nil
		}
		loaded, _ := chart.Load(
			ctx,
			chart.Source{Ref: dir, AnyChart: true},
			"",
		) // the render says what is wrong with it
		return loaded
	}))
	return known.(func() *chart.Chart)()
}

// hold takes a copy for one render. Argo CD applies an Application's Kustomize settings by editing the
// kustomization, which others may use as a base, so such a render is alone and its edit is undone.
func (r *Renderer) hold(top, dir string, wanted *v1alpha1.ApplicationSource) (release func()) {
	copied := r.root(top)
	overrides, _ := fs.Glob(os.DirFS(dir), ".argocd-source*")
	for _, name := range kustomize.KustomizationNames {
		file := filepath.Join(dir, name)
		// Inflating a chart writes into the copy too.
		if text, err := os.ReadFile(
			file,
		); err != nil ||
			(wanted.Kustomize == nil && len(overrides) == 0 && !bytes.Contains(text, []byte("helmChart"))) {
			continue
		}

		copied.Lock()
		original, _ := os.ReadFile(file)
		return func() {
			defer copied.Unlock()
			if now, _ := os.ReadFile(file); original != nil && !bytes.Equal(now, original) {
				_ = os.WriteFile(file, original, 0o600) // if this fails, so did the edit
			}
		}
	}

	copied.RLock()
	return copied.RUnlock
}

// Sees lists those of a cluster's API versions that could change a source's render.
func (r *Renderer) Sees(ctx context.Context, q *apiclient.ManifestRequest, own argo.Local) []string {
	if r.root(own.Root).check() != nil {
		return nil
	}

	if loaded := r.chart(ctx, filepath.Join(own.Root, own.Path)); loaded != nil {
		helm := cmp.Or(q.ApplicationSource.Helm, &v1alpha1.ApplicationSourceHelm{})
		if len(helm.ValueFiles)+len(helm.FileParameters) > 0 {
			return q.ApiVersions // they may hold templates
		}
		return loaded.MaySee(q.ApiVersions, fmt.Sprint(helm.ValuesString(), helm.Parameters))
	}

	if q.KustomizeOptions != nil && strings.Contains(q.KustomizeOptions.BuildOptions, "--enable-helm") {
		return q.ApiVersions
	}
	return nil
}
