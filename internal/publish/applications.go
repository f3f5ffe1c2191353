package publish

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/bundle"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/registry"
	"github.com/rehearse/rehearse/internal/userfile"
)

// deliverBy writes the child Application that syncs the ref, and the root that creates the child. The child is
// published beside the render for the root to read, so that applying the root once is all that a cluster needs.
func (r *Repository) deliverBy(b *bundle.Bundle, dir string) (written []string, err error) {
	url, tag := r.Ref.At("").String(), r.Ref.Version+"-application"
	source := func(version string) *v1alpha1.ApplicationSource {
		return &v1alpha1.ApplicationSource{RepoURL: url, TargetRevision: version, Path: "."}
	}
	child, noChild := leg.Portable(leg.Child(b.Release, source(r.Ref.Version), v1alpha1.KubernetesInternalAPIServerAddr, b.Namespace, leg.DefaultApplication()))
	root, noRoot := leg.Portable(leg.Root(b.Release+"-root", source(tag)))
	artifact, err := registry.Content{Files: []registry.File{{Name: "application.yaml", Data: child}}}.Pack()
	if err := errors.Join(noChild, noRoot, err, os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	there, err := r.Store.Manifest(tag)
	if err == nil && !bytes.Equal(there, artifact.Manifest) {
		if err = r.Store.Push(artifact); err == nil {
			err = r.Store.Tag(artifact.Manifest, tag)
		}
	}
	if err != nil {
		return nil, err
	}
	written = []string{filepath.Join(dir, b.Release+"-root.yaml"), filepath.Join(dir, b.Release+".yaml")}
	return written, errors.Join(userfile.WriteWhole(written[0], root, 0o644), userfile.WriteWhole(written[1], child, 0o644))
}
