package publish

import (
	"bytes"
	"fmt"

	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/oci"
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
	// Note says what was repaired, or what had to be assumed.
	Note string `json:"note,omitempty"`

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
		return nil, fmt.Errorf("%s, and would take it into the registry. "+
			"Have it read a Secret, or add --allow-exposed-secrets", exposed[0])
	}

	attachment, err := attachmentFor(request.Receipt, b)
	if err != nil {
		return nil, err
	}
	if err := r.checkTag(); err != nil {
		return nil, err
	}

	var apps *applications
	if request.Applications != "" {
		if apps, err = r.planApplications(b, request.Applications); err != nil {
			return nil, err
		}
	}

	outcome, err := r.publishRender(b)
	if err != nil {
		return outcome, err
	}

	if attachment != nil {
		attachment.Subject = outcome.manifest
		if outcome.Receipt, err = r.attach(*attachment); err != nil {
			return outcome, err
		}
	}
	if apps != nil {
		outcome.Applications, err = r.publishApplications(apps)
	}
	return outcome, err
}

// checkTag refuses a ref that names a revision, a digest or one of the package's own tags.
func (r *Repository) checkTag() error {
	if isReserved(r.Ref.Version) {
		return fmt.Errorf("%s names a revision, which never changes. Leave it out, or name a tag such as %s",
			r.Ref, DefaultTag)
	}
	return nil
}

// publishRender stores a render and releases it. If the tag has the same content already, it stores nothing.
func (r *Repository) publishRender(b *bundle.Bundle) (*Outcome, error) {
	artifact, err := b.Artifact()
	if err != nil {
		return nil, err
	}

	current, err := r.Store.Manifest(r.Ref.Version)
	if oci.IsRefusal(err) {
		current, err = r.create(artifact)
	}
	if err != nil && !isDamage(err) {
		return nil, err
	}

	// Damage to what the tag has now is no obstacle, because the new render replaces it.
	damage := err
	if damage == nil && current != nil {
		published, err := bundle.Pull(r.Store, r.Ref.String(), current)
		switch {
		case isDamage(err):
			damage = err
		case err != nil:
			return nil, fmt.Errorf("%w. Publish under another name or tag", err)
		case published.SameContent(&b.Index):
			return r.release(current, &published.Index)
		}
	}

	if err := r.store(artifact, ""); err != nil {
		return nil, err
	}
	outcome, err := r.release(artifact.Manifest, &b.Index)
	if err != nil || damage == nil {
		return outcome, err
	}

	// The registry may have kept its damaged copy, so the repair is checked.
	if _, err := r.Pull(""); err != nil {
		return nil, fmt.Errorf("%w. The registry takes no new copy of what it thinks it has. "+
			"Delete that there, and publish again", err)
	}
	outcome.Note = "What the tag had was damaged, and this takes its place: " + damage.Error()
	return outcome, nil
}

// create pushes an artifact to a registry that refuses requests about a repository until a push has created it.
// The push sets no tag, so it changes nothing if the repository did exist. create returns the ref's manifest.
func (r *Repository) create(artifact *oci.Artifact) (current []byte, err error) {
	if err := r.Store.Push(artifact); err != nil {
		return nil, err
	}
	if r.Store, err = r.reopen(); err != nil {
		return nil, err
	}
	return r.Store.Manifest(r.Ref.Version)
}

// release makes a stored manifest a revision, and moves the ref's tag to it. It skips the steps that are done already.
func (r *Repository) release(manifest []byte, index *bundle.Index) (*Outcome, error) {
	outcome := &Outcome{
		Ref:      r.Ref.String(),
		Digest:   oci.Digest(manifest),
		Objects:  len(index.Objects),
		manifest: manifest,
	}
	for _, secret := range index.Secrets {
		outcome.Withheld = append(outcome.Withheld, secret.Namespace+"/"+secret.Name)
	}

	l, err := r.lineage()
	if err != nil {
		return nil, err
	}

	if bytes.Equal(l.manifest, manifest) && l.current > 0 {
		outcome.Revision = l.current
		return outcome, nil
	}

	outcome.Changed = true
	outcome.Revision = l.newest()
	newest, err := r.intactManifest(tagOf(outcome.Revision))
	if err != nil {
		return nil, err
	}

	// An interrupted publish, or a publish to another tag, may have made the revision already.
	if !bytes.Equal(newest, manifest) {
		if outcome.Revision, err = r.addRevision(manifest); err != nil {
			return nil, err
		}
	}

	return outcome, l.moveTo(outcome.Revision, manifest)
}

// Rollback publishes an earlier revision of the ref's tag again, as the next revision. Without a version it takes the
// tag's previous revision. With anyRevision, it also accepts a revision that the tag never had.
func (r *Repository) Rollback(version string, anyRevision bool) (*Outcome, error) {
	if err := r.checkTag(); err != nil {
		return nil, err
	}

	l, err := r.lineage()
	if err != nil {
		return nil, err
	}

	note := ""
	if version == "" {
		if version, note, err = l.previous(); err != nil {
			return nil, err
		}
	}

	ref, manifest, err := r.Resolve(version)
	if err != nil {
		return nil, err
	}
	if !anyRevision {
		if err := l.checkTagHad(ref.Version, manifest); err != nil {
			return nil, err
		}
	}

	b, err := bundle.Pull(r.Store, ref.String(), manifest)
	if err != nil {
		return nil, err
	}

	outcome, err := r.release(manifest, &b.Index)
	if err != nil {
		return nil, err
	}

	outcome.Note = note
	return outcome, nil
}
