package publish

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/sys/oci"
)

// lineage is the history of the ref's own tag. Revisions are numbered across all tags of a repository, and a publish
// may be cut off before its tag moves, so the numbers alone say nothing of what a tag had.
type lineage struct {
	*listing
	repository *Repository
	own        []move
	// at is the manifest that the tag points to, or nil. current is its revision, or 0.
	at      []byte
	current int
}

func (r *Repository) lineage() (*lineage, error) {
	at, err := r.intactManifest(r.Ref.Version)
	if err != nil {
		return nil, err
	}

	listed, err := r.list()
	if err != nil {
		return nil, err
	}

	l := &lineage{listing: listed, repository: r, own: listed.moves[fitted(r.Ref.Version)], at: at}
	if at == nil {
		return l, nil
	}

	// The last move may not be noted: its publish was cut off just then, or another tool made it.
	candidates := slices.Clone(l.revisions)
	if len(l.own) > 0 {
		candidates = append(candidates, l.own[len(l.own)-1].revision)
	}

	l.current, err = l.last(candidates, func(manifest []byte) bool { return bytes.Equal(manifest, at) })
	return l, err
}

// intactManifest is nil for one that is missing or damaged.
func (r *Repository) intactManifest(version string) ([]byte, error) {
	manifest, err := r.Store.Manifest(version)
	if isDamage(err) {
		return nil, nil
	}
	return manifest, err
}

func isDamage(err error) bool {
	_, is := errors.AsType[oci.Damage](err)
	return is
}

// last returns the last of some revisions whose manifest fits, or 0. That of a lost revision is nil.
func (l *lineage) last(revisions []int, fits func(manifest []byte) bool) (int, error) {
	for _, number := range slices.Backward(revisions) {
		manifest, err := l.repository.intactManifest(tagOf(number))
		if err != nil {
			return 0, err
		}
		if fits(manifest) {
			return number, nil
		}
	}
	return 0, nil
}

// had lists the revisions that the tag is known to have had, oldest first.
func (l *lineage) had() (revisions []int) {
	for _, m := range l.own {
		revisions = append(revisions, m.revision)
	}
	if l.current > 0 && (len(revisions) == 0 || revisions[len(revisions)-1] != l.current) {
		revisions = append(revisions, l.current)
	}
	return revisions
}

// previous is the last other content that the tag had. note is not empty if that is only likely.
func (l *lineage) previous() (version, note string, err error) {
	ref := l.repository.Ref
	had := l.had()
	differs := func(manifest []byte) bool { return !bytes.Equal(manifest, l.at) }

	number, err := l.last(had, differs)
	if err != nil || number > 0 {
		return tagOf(number), "", err
	}

	// A ref that names a revision has no tag to go by.
	isRevision := isReserved(ref.Version)
	older := slices.DeleteFunc(slices.Clone(l.revisions), func(n int) bool {
		return len(had) == 0 || n >= had[0] || (l.isTracked(n) && !isRevision)
	})
	number, err = l.last(older, differs)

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
				"Name the revision that you mean; `rehearse history %[1]s` lists them",
			ref,
		)
	}

	return tagOf(
			number,
		), fmt.Sprintf(
			"Revision %d is from an older release of rehearse, which did not note whether the tag had it. "+
				"It was taken as the repository has no other tag.",
			number,
		), nil
}

// checkHad refuses content that the tag is known never to have had.
func (l *lineage) checkHad(version string, manifest []byte) error {
	untracked := slices.DeleteFunc(slices.Clone(l.revisions), l.isTracked)
	number, err := l.last(
		append(untracked, l.had()...),
		func(other []byte) bool { return bytes.Equal(other, manifest) },
	)
	if err == nil && number == 0 {
		err = fmt.Errorf(
			"%s never had %s. `rehearse history %[1]s` shows which tag had each revision. If you mean it, add --any-revision",
			l.repository.Ref,
			version,
		)
	}
	return err
}

// moveTo points the tag to a revision. A move is noted only once it is made, so first the one before is, if it was not.
func (l *lineage) moveTo(revision int, manifest []byte) error {
	if len(l.had()) > len(l.own) {
		if err := l.note(l.current, l.at); err != nil {
			return err
		}
	}

	if err := l.repository.Store.Tag(manifest, l.repository.Ref.Version); err != nil {
		return err
	}
	if err := l.note(revision, manifest); err != nil {
		return fmt.Errorf("%s is now revision %d, but: %w", l.repository.Ref, revision, err)
	}
	return nil
}

func (l *lineage) note(revision int, manifest []byte) error {
	next := move{step: 1, revision: revision}
	if len(l.own) > 0 {
		next.step += l.own[len(l.own)-1].step
	}

	l.own = append(l.own, next)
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
