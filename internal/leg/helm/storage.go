package helm

import (
	"errors"

	"helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// storage learns the render from the release record that Helm stores, and lets Helm go on if that is refused.
type storage struct {
	driver.Driver
	namespace         string
	record            *delivery.Record
	role              func(manifest.Manifest) delivery.Role
	rendered, refused bool
}

func (s *storage) Create(key string, stored release.Releaser) error {
	manifests, err := chart.Manifests(stored.(*releasev1.Release))
	if err != nil {
		return err
	}

	s.rendered = true
	s.record.Place(manifests, s.role)

	err = s.Driver.Create(key, stored)
	no, refused := refusal.Of(err)
	if !refused || errors.Is(err, driver.ErrReleaseExists) {
		return err
	}

	s.refused = true
	s.record.Refuse(object.Ref{APIVersion: "v1", Kind: "Secret", Namespace: s.namespace, Name: key}, no)
	return nil
}

// Update passes over the records that Helm writes before each hook. They serve only a Helm that crashes, and
// compressing them is most of its work.
func (s *storage) Update(key string, stored release.Releaser) error {
	if s.refused || stored.(*releasev1.Release).Info.Status.IsPending() {
		return nil
	}
	return s.Driver.Update(key, stored)
}
