package publish

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const applicationMark = "# Written by rehearse publish, which may replace it.\n"

// applications are two Argo CD Applications: the child syncs a ref, and the root creates the child. The child is
// published beside the render, where the root reads it. So a cluster only needs the root to be applied once.
type applications struct {
	root, child oci.File
	// tag is the tag that the child is published under.
	tag string
}

// planApplications prepares the two files without writing them. It fails if one would replace a user's own file.
func (r *Repository) planApplications(b *bundle.Bundle, dir string) (*applications, error) {
	if r.Ref.Layout {
		//nolint:staticcheck // The message starts with a name.
		return nil, fmt.Errorf("Argo CD cannot read the layout %s. Publish to a registry, or leave --applications out",
			r.Ref.Repository)
	}

	source := func(version string) *v1alpha1.ApplicationSource {
		return &v1alpha1.ApplicationSource{RepoURL: r.Ref.At("").String(), TargetRevision: version, Path: "."}
	}
	tag := r.Ref.Version + "-application"
	server := v1alpha1.KubernetesInternalAPIServerAddr
	childApp := argocd.Child(b.Release, source(r.Ref.Version), server, b.Namespace, argo.DefaultAppOptions())
	child, childErr := argocd.Portable(childApp)
	root, rootErr := argocd.Portable(argocd.Root(b.Release+"-root", source(tag)))

	a := &applications{
		root:  oci.File{Name: filepath.Join(dir, b.Release+"-root.yaml"), Data: root},
		child: oci.File{Name: filepath.Join(dir, b.Release+".yaml"), Data: child},
		tag:   tag,
	}
	return a, errors.Join(childErr, rootErr, checkReplaceable(a.root), checkReplaceable(a.child))
}

// checkReplaceable accepts a file with the mark. It also accepts the same content without the mark, which is how
// older releases wrote it.
func checkReplaceable(file oci.File) error {
	return userfile.CheckReplaceable(file.Name, func(text []byte) bool {
		return bytes.HasPrefix(text, []byte(applicationMark)) || bytes.Equal(text, file.Data)
	})
}

// publishApplications publishes the child, and writes the files of both Applications.
func (r *Repository) publishApplications(a *applications) (written []string, err error) {
	artifact, err := oci.Content{Files: []oci.File{{Name: "application.yaml", Data: a.child.Data}}}.Pack()
	if err != nil {
		return nil, err
	}
	if err := r.store(artifact, a.tag); err != nil {
		return nil, err
	}

	for _, file := range []oci.File{a.root, a.child} {
		if err := os.MkdirAll(filepath.Dir(file.Name), 0o755); err != nil {
			return nil, err
		}
		if err := userfile.WriteAtomic(file.Name, append([]byte(applicationMark), file.Data...), 0o644); err != nil {
			return nil, err
		}
		written = append(written, file.Name)
	}
	return written, nil
}
