package publish

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/bundle"
	"github.com/rehearse/rehearse/internal/registry"
)

// Outcome is what a publish or a rollback did.
type Outcome struct {
	Ref      string `json:"ref"`
	Revision int    `json:"revision"`
	Digest   string `json:"digest"`
	// Changed is false if the ref had that content already.
	Changed bool `json:"changed"`
	Objects int  `json:"objects"`
	// Withheld names the Secrets that were kept out, and that someone must stage.
	Withheld []string `json:"withheld,omitempty"`
	// Receipt is the digest of the attached receipt, and Applications are the files that were written.
	Receipt      string   `json:"receipt,omitempty"`
	Applications []string `json:"applications,omitempty"`

	manifest []byte
}

// Request is what `rehearse publish` was asked to do.
type Request struct {
	Dir string
	// Receipt is a receipt's file or folder, and Applications a folder to write into.
	Receipt, Applications string
	AllowExposed          bool
}

// Publish makes a render the next revision, unless the ref has that content already.
func (r *Repository) Publish(request Request) (*Outcome, error) {
	b, err := bundle.ReadIntact(request.Dir)
	if err != nil {
		return nil, err
	}
	if exposed := b.Exposed; len(exposed) > 0 && !request.AllowExposed {
		return nil, fmt.Errorf("%s, and would take it into the registry. Have it read a Secret, or add --allow-exposed-secrets", exposed[0])
	}
	attachment, err := attachmentFor(request.Receipt, b)
	if err = cmp.Or(err, r.checkTag()); err == nil && request.Applications != "" && r.Ref.Layout {
		err = fmt.Errorf("Argo CD cannot read the layout %s. Publish to a registry, or leave --applications out", r.Ref.Repository) //nolint:staticcheck // a name
	}
	if err != nil {
		return nil, err
	}
	outcome, err := r.publish(b)
	if err == nil && attachment != nil {
		attachment.Subject = outcome.manifest
		outcome.Receipt, err = r.attach(*attachment)
	}
	if err == nil && request.Applications != "" {
		outcome.Applications, err = r.deliverBy(b, request.Applications)
	}
	return outcome, err
}

func (r *Repository) checkTag() error {
	if tag := r.Ref.Version; revisionTag.MatchString(tag) || claimTag.MatchString(tag) || strings.HasPrefix(tag, "sha256:") {
		return fmt.Errorf("%s names a revision, which never changes. Leave it out, or name a tag such as %s", r.Ref, DefaultTag)
	}
	return nil
}

func (r *Repository) publish(b *bundle.Bundle) (*Outcome, error) {
	current, err := r.Store.Manifest(r.Ref.Version)
	if err != nil {
		return nil, err
	}
	if current != nil {
		there, err := bundle.IndexOf(r.Store, r.Ref.String(), current)
		if _, damaged := errors.AsType[registry.Damage](err); err != nil && !damaged {
			return nil, fmt.Errorf("%w. Publish under another name or tag", err)
		}
		if err == nil && there.SameContent(&b.Index) {
			return r.release(current, there)
		}
	}
	artifact, err := b.Artifact()
	if err == nil {
		err = r.Store.Push(artifact)
	}
	if err != nil {
		return nil, err
	}
	return r.release(artifact.Manifest, &b.Index)
}

// release makes a stored manifest a revision and moves the ref's tag to it, as far as that is not done.
func (r *Repository) release(manifest []byte, index *bundle.Index) (_ *Outcome, err error) {
	outcome := &Outcome{Ref: r.Ref.String(), Digest: registry.Digest(manifest), Objects: len(index.Objects), manifest: manifest}
	for _, secret := range index.Secrets {
		outcome.Withheld = append(outcome.Withheld, secret.Namespace+"/"+secret.Name)
	}
	current, err := r.Store.Manifest(r.Ref.Version)
	if err == nil && bytes.Equal(current, manifest) {
		outcome.Revision, _, err = r.Around()
	}
	if err != nil || outcome.Revision > 0 {
		return outcome, err
	}
	revisions, _, err := r.numbers()
	if err != nil {
		return nil, err
	}
	// A publish that was cut off, or one to another tag, may have made the revision already.
	outcome.Revision, outcome.Changed = slices.Max(append(revisions, 0)), true
	if newest, err := r.Store.Manifest(tagOf(outcome.Revision)); err != nil {
		return nil, err
	} else if !bytes.Equal(newest, manifest) {
		if outcome.Revision, err = r.addRevision(manifest); err != nil {
			return nil, err
		}
	}
	return outcome, r.Store.Tag(manifest, r.Ref.Version)
}

// Rollback publishes an earlier revision again, as the next one. Without a version it takes the one before.
func (r *Repository) Rollback(version string) (_ *Outcome, err error) {
	if err = r.checkTag(); err == nil && version == "" {
		version, err = r.Previous()
	}
	if err != nil {
		return nil, err
	}
	ref, manifest, err := r.Resolve(version)
	if err != nil {
		return nil, err
	}
	b, err := bundle.Pull(r.Store, ref.String(), manifest)
	if err != nil {
		return nil, err
	}
	return r.release(manifest, &b.Index)
}
