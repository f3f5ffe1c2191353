// Package render renders an Application's sources from copies on disk, with the code of Argo CD's repo-server.
// That code runs helm and kustomize from the PATH and writes into the copies, so it belongs in a child process.
// The package also provides those two commands. It does not know where the copies come from.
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
	checkouts, charts sync.Map
}

// renderSlots bounds the renders under way, each of which may be a process.
var renderSlots = make(chan struct{}, runtime.GOMAXPROCS(0)+1)

// checkout is one copy on disk. Renders share it, except for a render that edits it.
type checkout struct {
	sync.RWMutex
	checkSymlinks func() error
}

func (r *Renderer) checkout(dir string) *checkout {
	checkSymlinks := sync.OnceValue(func() error {
		err := apppath.CheckOutOfBoundsSymlinks(dir)
		if link, is := errors.AsType[*apppath.OutOfBoundsSymlinkError](err); is {
			return fmt.Errorf("repository contains out-of-bounds symlinks. file: %s", link.File)
		}
		return err
	})

	known, _ := r.checkouts.LoadOrStore(dir, &checkout{checkSymlinks: checkSymlinks})
	return known.(*checkout)
}

// Manifests renders the source that the request names. own is the copy of that source, and all are the copies
// of every source of the Application.
func (r *Renderer) Manifests(
	ctx context.Context,
	request *apiclient.ManifestRequest,
	own argo.Local,
	all []argo.Local,
) (*apiclient.ManifestResponse, error) {
	q := *request
	source := request.ApplicationSource.DeepCopy()
	q.ApplicationSource = source

	isOnlyRef := q.HasMultipleSources && source.Path == "" && source.Chart == ""
	if isOnlyRef {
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
		if err := r.checkout(local.Root).checkSymlinks(); err != nil {
			return nil, err
		}
		if local.Source.Ref != "" {
			refs.Add(git.NormalizeGitURL(local.Source.RepoURL), local.Root)
		}
	}

	r.adjust(ctx, &q, own, dir)
	if err := HideParameters(source); err != nil {
		return nil, err
	}

	unlock := r.lock(own.Root, dir, source)
	defer unlock()

	renderSlots <- struct{}{}
	defer func() { <-renderSlots }()

	maxSize := *resource.NewQuantity(1<<30, resource.BinarySI)
	response, err := repository.GenerateManifests(
		ctx, dir, own.Root, own.Revision, &q, false, git.NoopCredsStore{}, maxSize, refs,
	)
	if err != nil {
		return nil, reworded(err, own.Root)
	}

	response.Revision = own.Revision
	return response, nil
}

// adjust keeps an offline render from the network, and fits the request to the copy.
func (r *Renderer) adjust(ctx context.Context, q *apiclient.ManifestRequest, own argo.Local, dir string) {
	q.KustomizeOptions = kustomizeOptions(q, own)
	if offline() {
		q.HelmOptions = &v1alpha1.HelmOptions{}
	}

	source := q.ApplicationSource
	if own.Plain {
		source.Helm = nil
	}

	kind, _ := source.ExplicitType()
	mayBeHelm := kind == nil || *kind == v1alpha1.ApplicationSourceTypeHelm
	if own.Release != "" && mayBeHelm && r.chart(ctx, dir) != nil {
		source.Helm = cmp.Or(source.Helm, &v1alpha1.ApplicationSourceHelm{})
		source.Helm.ReleaseName = cmp.Or(source.Helm.ReleaseName, own.Release)
	}
}

// chart is the chart in dir, or nil.
func (r *Renderer) chart(ctx context.Context, dir string) *chart.Chart {
	known, _ := r.charts.LoadOrStore(dir, sync.OnceValue(func() *chart.Chart {
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err != nil {
			return nil
		}

		// If the chart does not load, the render says what is wrong with it.
		loaded, _ := chart.Load(ctx, chart.Source{Ref: dir, AnyChart: true}, "")
		return loaded
	}))
	return known.(func() *chart.Chart)()
}

// lock locks a copy for one render. Argo CD applies an Application's Kustomize settings by editing the
// kustomization, which other sources may use as a base. So such a render gets an exclusive lock, and its edit is
// undone afterwards. Every other render gets a shared lock.
func (r *Renderer) lock(top, dir string, source *v1alpha1.ApplicationSource) (unlock func()) {
	copied := r.checkout(top)
	overrides, _ := fs.Glob(os.DirFS(dir), ".argocd-source*")
	for _, name := range kustomize.KustomizationNames {
		file := filepath.Join(dir, name)
		text, err := os.ReadFile(file)
		if err != nil {
			continue
		}

		editsKustomization := source.Kustomize != nil || len(overrides) > 0
		inflatesChart := bytes.Contains(text, []byte("helmChart")) // this writes into the copy too
		if !editsKustomization && !inflatesChart {
			continue
		}

		copied.Lock()
		original, _ := os.ReadFile(file)
		return func() {
			defer copied.Unlock()

			now, _ := os.ReadFile(file)
			if original != nil && !bytes.Equal(now, original) {
				_ = os.WriteFile(file, original, 0o600) // if this fails, so did the edit
			}
		}
	}

	copied.RLock()
	return copied.RUnlock
}

// Sees lists those of a cluster's API versions that could change a source's render.
func (r *Renderer) Sees(ctx context.Context, q *apiclient.ManifestRequest, own argo.Local) []string {
	if r.checkout(own.Root).checkSymlinks() != nil {
		return nil
	}

	if loaded := r.chart(ctx, filepath.Join(own.Root, own.Path)); loaded != nil {
		helm := cmp.Or(q.ApplicationSource.Helm, &v1alpha1.ApplicationSourceHelm{})
		if len(helm.ValueFiles)+len(helm.FileParameters) > 0 {
			return q.ApiVersions // those files may hold templates
		}
		return loaded.RelevantAPIVersions(q.ApiVersions, fmt.Sprint(helm.ValuesString(), helm.Parameters))
	}

	if options := kustomizeOptions(q, own); options != nil && strings.Contains(options.BuildOptions, "--enable-helm") {
		return q.ApiVersions
	}
	return nil
}
