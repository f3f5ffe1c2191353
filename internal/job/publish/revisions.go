// Package publish keeps numbered revisions of a render in an OCI repository, and lists, compares, verifies and rolls
// back those revisions. Revision N is the tag rN, which is written once. After that the tag that consumers follow is
// moved, and a further tag records the move. The package keeps no state outside the repository.
package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// DefaultTag is the tag that consumers follow unless the ref names another.
const DefaultTag = "latest"

// Repository is the revisions under one ref.
type Repository struct {
	Ref   oci.Ref
	Store oci.Store
	// reopen returns a new Store, which logs in again.
	reopen func() (oci.Store, error)
}

// Open returns the repository that a ref names. It reads nothing from the repository yet.
func Open(ctx context.Context, text string, plainHTTP bool) (*Repository, error) {
	ref, err := oci.ParseRef(text)
	if err != nil {
		return nil, err
	}

	ref.Version = cmp.Or(ref.Version, DefaultTag)

	access := oci.Access{HelmLogins: chart.Logins(), PlainHTTP: plainHTTP}
	r := &Repository{Ref: ref, reopen: func() (oci.Store, error) { return access.Open(ctx, ref) }}
	r.Store, err = r.reopen()
	return r, err
}

// addRevision gives a stored manifest the next revision number. A registry has no atomic way to create a tag only if
// it is new. So a publisher first claims the number with a tag of its own, and takes the number only if it then sees
// no other claim. Of two publishers that race, at least one sees the other's claim and tries a higher number.
func (r *Repository) addRevision(manifest []byte) (int, error) {
	own := short(oci.Digest(manifest))
	isContested := func(listed *listing, number int) bool {
		return slices.ContainsFunc(listed.claims[number], func(other string) bool { return other != own })
	}

	for attempt := range 20 {
		listed, err := r.list()
		if err != nil {
			return 0, err
		}

		number := listed.newest() + 1
		for isContested(listed, number) {
			number++
		}

		if err := r.Store.Tag(manifest, fmt.Sprintf("claim-r%d-%s", number, own)); err != nil {
			return 0, err
		}

		if listed, err = r.list(); err != nil {
			return 0, err
		}
		if slices.Contains(listed.claims[number], own) && !isContested(listed, number) {
			return number, r.takeNumber(listed, number, manifest)
		}

		time.Sleep(rand.N(time.Duration(attempt+1) * 50 * time.Millisecond))
	}

	return 0, fmt.Errorf("%s: no revision number could be claimed. "+
		"Others publish at the same time, or the registry is slow to list its tags. Try again", r.Ref)
}

// takeNumber writes a revision's tag. Before that, it marks the first revision from which moves are recorded.
func (r *Repository) takeNumber(listed *listing, number int, manifest []byte) error {
	if !listed.isTracked(number) {
		if err := r.Store.Tag(manifest, "tracked-from-"+tagOf(number)); err != nil {
			return err
		}
	}
	return r.Store.Tag(manifest, tagOf(number))
}

// store makes sure that the repository has an intact copy of an artifact, and tags it unless tag is empty.
func (r *Repository) store(artifact *oci.Artifact, tag string) error {
	if tag != "" {
		tagged, err := r.intactManifest(tag)
		if err != nil {
			return err
		}
		alreadyStored := bytes.Equal(tagged, artifact.Manifest) && r.checkBlobs(tagged) == nil
		if alreadyStored {
			return nil
		}
	}

	if err := r.Store.Push(artifact); err != nil {
		return err
	}
	if err := r.checkBlobs(artifact.Manifest); err != nil {
		return fmt.Errorf("%s: %w. The registry takes no new copy of what it thinks it has. "+
			"Delete that there, and publish again", r.Ref, err)
	}

	if tag == "" {
		return nil
	}
	return r.Store.Tag(artifact.Manifest, tag)
}

// checkBlobs reads every blob of a stored artifact, and fails if one is missing or damaged.
func (r *Repository) checkBlobs(manifest []byte) error {
	described, err := oci.Describe(manifest)
	if err != nil {
		return err
	}

	for _, blob := range append(described.Layers, described.Config) {
		if _, err := r.Store.Blob(blob.Digest.String()); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the manifest of a revision, a tag or a digest. An empty version means the ref's own.
func (r *Repository) Resolve(version string) (oci.Ref, []byte, error) {
	if _, err := strconv.Atoi(version); err == nil {
		version = "r" + version
	}
	ref := r.Ref.At(cmp.Or(version, r.Ref.Version))

	manifest, err := r.Store.Manifest(ref.Version)
	if err == nil && manifest == nil {
		err = fmt.Errorf("%s does not exist. Check the name; `rehearse history %s` lists the revisions",
			ref, ref.At(""))
	}
	return ref, manifest, err
}

// Pull returns a revision's render, with every digest checked.
func (r *Repository) Pull(version string) (*bundle.Bundle, error) {
	ref, manifest, err := r.Resolve(version)
	if err != nil {
		return nil, err
	}
	return bundle.Pull(r.Store, ref.String(), manifest)
}
