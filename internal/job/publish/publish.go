package publish

import (
	"bytes"
	"cmp"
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
	// Note says what was repaired, or taken on trust.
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
		return nil, fmt.Errorf(
			"%s, and would take it into the registry. Have it read a Secret, or add --allow-exposed-secrets",
			exposed[0],
		)
	}

	attachment, err := attachmentFor(request.Receipt, b)
	if err = cmp.Or(err, r.checkTag()); err != nil {
		return nil, err
	}

	var apps *applications
	if request.Applications != "" {
		if apps, err = r.planApplications(b, request.Applications); err != nil {
			return nil, err
		}
	}

	outcome, err := r.publish(b)
	if err == nil && attachment != nil {
		attachment.Subject = outcome.manifest
		outcome.Receipt, err = r.attach(*attachment)
	}

	if err == nil && apps != nil {
		outcome.Applications, err = r.deliverBy(apps)
	}

	return outcome, err
}

func (r *Repository) checkTag() error {
	if isReserved(r.Ref.Version) {
		return fmt.Errorf(
			"%s names a revision, which never changes. Leave it out, or name a tag such as %s",
			r.Ref,
			DefaultTag,
		)
	}
	return nil
}

func (r *Repository) publish(b *bundle.Bundle) (*Outcome, error) {
	artifact, err := b.Artifact()
	if err != nil {
		return nil, err
	}

	current, err := r.Store.Manifest(r.Ref.Version)
	if oci.IsRefusal(err) {
		current, err = r.create(artifact)
	}

	if err == nil && current != nil {
		var there *bundle.Bundle
		there, err = bundle.Pull(r.Store, r.Ref.String(), current)
		if err == nil && there.SameContent(&b.Index) {
			return r.release(current, &there.Index)
		}
		if err != nil && !isDamage(err) {
			err = fmt.Errorf("%w. Publish under another name or tag", err)
		}
	}

	damage := err
	if err != nil && !isDamage(err) {
		return nil, err
	}

	if err := r.store(artifact, ""); err != nil {
		return nil, err
	}

	outcome, err := r.release(artifact.Manifest, &b.Index)
	if err != nil || damage == nil {
		return outcome, err
	}

	if _, err := r.Pull(""); err != nil {
		return nil, fmt.Errorf(
			"%w. The registry takes no new copy of what it thinks it has. Delete that there, and publish again",
			err,
		)
	}

	outcome.Note = "What the tag had was damaged, and this takes its place: " + damage.Error()
	return outcome, nil
}

// create is for a registry that refuses to be asked about a repository until a push has created it. The push
// sets no tag, so nothing changes if the repository did exist. It returns what the ref's tag has.
func (r *Repository) create(artifact *oci.Artifact) (current []byte, err error) {
	if err := r.Store.Push(artifact); err != nil {
		return nil, err
	}
	if r.Store, err = r.reopen(); err != nil {
		return nil, err
	}
	return r.Store.Manifest(r.Ref.Version)
}

// release makes a stored manifest a revision and moves the ref's tag to it, as far as that is not done.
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

	if bytes.Equal(l.at, manifest) && l.current > 0 {
		outcome.Revision = l.current
		return outcome, nil
	}

	// A publish that was cut off, or one to another tag, may have made the revision already.
	outcome.Changed = true
	outcome.Revision = l.newest()
	newest, err := r.intactManifest(tagOf(outcome.Revision))
	if err == nil && !bytes.Equal(newest, manifest) {
		outcome.Revision, err = r.addRevision(manifest)
	}
	if err != nil {
		return nil, err
	}

	return outcome, l.moveTo(outcome.Revision, manifest)
}

// Rollback publishes an earlier revision of the ref's tag again, as the next one. Without a version it takes the one
// before. With anyRevision, the tag need not have had it.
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
	if err == nil && !anyRevision {
		err = l.checkHad(ref.Version, manifest)
	}
	if err != nil {
		return nil, err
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
