package publish

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/sys/oci"
)

// lineage is the history of the ref's own tag. The revision numbers alone do not tell that history: they are shared
// by all tags of a repository, and a publish may be interrupted before it moves its tag.
type lineage struct {
	*listing
	repository *Repository
	// ownMoves are the recorded moves of the ref's tag, oldest first.
	ownMoves []move
	// manifest is the one that the tag points to, or nil. current is that manifest's revision, or 0.
	manifest []byte
	current  int
}

func (r *Repository) lineage() (*lineage, error) {
	manifest, err := r.intactManifest(r.Ref.Version)
	if err != nil {
		return nil, err
	}

	listed, err := r.list()
	if err != nil {
		return nil, err
	}

	l := &lineage{listing: listed, repository: r, ownMoves: listed.moves[shortenTag(r.Ref.Version)], manifest: manifest}
	if manifest == nil {
		return l, nil
	}

	// The last recorded move is tried first, and then every revision. The tag's latest move is not recorded if its
	// publish was interrupted just then, or if another tool made it.
	candidates := slices.Clone(l.revisions)
	if len(l.ownMoves) > 0 {
		candidates = append(candidates, l.ownMoves[len(l.ownMoves)-1].revision)
	}

	l.current, err = l.findLast(candidates, func(other []byte) bool { return bytes.Equal(other, manifest) })
	return l, err
}

// intactManifest returns a version's manifest, or nil if it is missing or damaged.
func (r *Repository) intactManifest(version string) ([]byte, error) {
	manifest, err := r.Store.Manifest(version)
	if isDamage(err) {
		return nil, nil
	}
	return manifest, err
}

func isDamage(err error) bool {
	_, ok := errors.AsType[oci.Damage](err)
	return ok
}

// findLast returns the last of some revisions whose manifest matches, or 0. A lost revision's manifest is nil.
func (l *lineage) findLast(revisions []int, matches func(manifest []byte) bool) (int, error) {
	for _, number := range slices.Backward(revisions) {
		manifest, err := l.repository.intactManifest(tagOf(number))
		if err != nil {
			return 0, err
		}
		if matches(manifest) {
			return number, nil
		}
	}
	return 0, nil
}

// ownRevisions lists the revisions that the tag is known to have had, oldest first.
func (l *lineage) ownRevisions() (revisions []int) {
	for _, m := range l.ownMoves {
		revisions = append(revisions, m.revision)
	}

	if l.currentIsUnrecorded() {
		revisions = append(revisions, l.current)
	}
	return revisions
}

// currentIsUnrecorded reports whether the tag points to a revision that is not that of its last recorded move.
func (l *lineage) currentIsUnrecorded() bool {
	if l.current <= 0 {
		return false
	}
	return len(l.ownMoves) == 0 || l.ownMoves[len(l.ownMoves)-1].revision != l.current
}

// previous returns the tag's last revision whose content differs from the current one.
// If that revision is only a likely guess, note says so.
func (l *lineage) previous() (version, note string, err error) {
	ref := l.repository.Ref
	own := l.ownRevisions()
	differs := func(manifest []byte) bool { return !bytes.Equal(manifest, l.manifest) }

	number, err := l.findLast(own, differs)
	if err != nil || number > 0 {
		return tagOf(number), "", err
	}

	// The tag may have had an older revision from before moves were recorded. A ref that names a revision has no tag
	// to go by, so for such a ref every older revision counts.
	isRevision := isReserved(ref.Version)
	var older []int
	for _, n := range l.revisions {
		isOlder := len(own) > 0 && n < own[0]
		if isOlder && (isRevision || !l.isTracked(n)) {
			older = append(older, n)
		}
	}

	number, err = l.findLast(older, differs)
	switch {
	case err != nil:
		return "", "", err
	case number == 0:
		return "", "", fmt.Errorf("%s has no earlier revision. `rehearse history %[1]s` lists them", ref)
	case isRevision:
		return tagOf(number), "", nil
	case len(l.followed) > 1:
		return "", "", fmt.Errorf(
			"%s: an older release of rehearse published the earlier revisions, and did not note which tag had each. "+
				"Name the revision that you mean; `rehearse history %[1]s` lists them", ref)
	}

	note = fmt.Sprintf("Revision %d is from an older release of rehearse, which did not note whether the tag had it. "+
		"It was taken as the repository has no other tag.", number)
	return tagOf(number), note, nil
}

// checkTagHad refuses content that the tag is known never to have had.
func (l *lineage) checkTagHad(version string, manifest []byte) error {
	untracked := slices.DeleteFunc(slices.Clone(l.revisions), l.isTracked)
	candidates := slices.Concat(untracked, l.ownRevisions())
	number, err := l.findLast(candidates, func(other []byte) bool { return bytes.Equal(other, manifest) })
	if err != nil {
		return err
	}

	if number == 0 {
		return fmt.Errorf("%s never had %s. `rehearse history %[1]s` shows which tag had each revision. "+
			"If you mean it, add --any-revision", l.repository.Ref, version)
	}
	return nil
}

// moveTo points the tag to a revision. A move is recorded only after it is made, so the previous move may have no
// record yet. In that case the previous move is recorded first.
func (l *lineage) moveTo(revision int, manifest []byte) error {
	if l.currentIsUnrecorded() {
		if err := l.recordMove(l.current, l.manifest); err != nil {
			return err
		}
	}

	if err := l.repository.Store.Tag(manifest, l.repository.Ref.Version); err != nil {
		return err
	}
	if err := l.recordMove(revision, manifest); err != nil {
		return fmt.Errorf("%s is now revision %d, but: %w", l.repository.Ref, revision, err)
	}
	return nil
}

func (l *lineage) recordMove(revision int, manifest []byte) error {
	next := move{step: 1, revision: revision}
	if len(l.ownMoves) > 0 {
		next.step += l.ownMoves[len(l.ownMoves)-1].step
	}

	l.ownMoves = append(l.ownMoves, next)
	return l.repository.Store.Tag(manifest, next.tagFor(l.repository.Ref.Version))
}

// Previous names the revision that the ref's tag had before the current one.
func (r *Repository) Previous() (version, note string, err error) {
	l, err := r.lineage()
	if err != nil {
		return "", "", err
	}
	return l.previous()
}
