package publish

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// All state of a repository is in its tags, because a registry's garbage collection keeps only what is tagged.
var (
	revisionTag = regexp.MustCompile(`^r([1-9]\d{0,8})$`)
	claimTag    = regexp.MustCompile(`^claim-r([1-9]\d{0,8})-([0-9a-f]{16})$`)
	moveTag     = regexp.MustCompile(`^had-r([1-9]\d{0,8})-([1-9]\d{0,8})-(.+)$`)
	trackedTag  = regexp.MustCompile(`^tracked-from-r([1-9]\d{0,8})$`)
	receiptTag  = regexp.MustCompile(`^receipt-([0-9a-f]{16})-[0-9a-f]{16}$`)
	// helperTag matches a child Application's tag, and the tags that signing tools derive from a digest.
	helperTag = regexp.MustCompile(`-application$|^sha256-[0-9a-f]{64}`)
)

func tagOf(revision int) string { return fmt.Sprint("r", revision) }

// isReserved reports whether a version is a digest or one of the tags that hold the repository's state.
func isReserved(tag string) bool {
	patterns := []*regexp.Regexp{revisionTag, claimTag, moveTag, trackedTag, receiptTag}
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(tag) }
	return strings.HasPrefix(tag, "sha256:") || slices.ContainsFunc(patterns, matches)
}

// short is the start of a digest, for use in a tag.
func short(digest string) string { return strings.TrimPrefix(digest, "sha256:")[:16] }

// move records that a followed tag, such as latest, was pointed to a revision. step counts that tag's moves.
type move struct{ step, revision int }

// tagFor returns the tag that records this move of a followed tag.
func (m move) tagFor(followed string) string {
	return fmt.Sprintf("had-r%d-%d-%s", m.revision, m.step, shortenTag(followed))
}

// shortenTag shortens a tag so that it fits inside another tag, which may have at most 128 characters.
func shortenTag(tag string) string {
	if len(tag) <= 100 {
		return tag
	}
	return fmt.Sprintf("%s-%.8x", tag[:80], sha256.Sum256([]byte(tag)))
}

// listing is what a repository's tags say.
type listing struct {
	// revisions is sorted.
	revisions []int
	// claims holds, for each revision number, the short digests of the manifests that claim it.
	claims map[int][]string
	// moves holds the moves of each followed tag, oldest first.
	moves map[string][]move
	// trackedFrom is the first revision from which moves are recorded, or 0. Older releases recorded none.
	trackedFrom int
	// followed lists the tags that consumers may follow: all that are neither reserved nor helper tags.
	followed []string
	// receipts holds the tags of the receipts, by the short digest of their render.
	receipts map[string][]string
}

func (r *Repository) list() (*listing, error) {
	tags, err := r.Store.Tags()
	if err != nil {
		return nil, err
	}

	l := &listing{claims: map[int][]string{}, moves: map[string][]move{}, receipts: map[string][]string{}}
	for _, tag := range tags {
		l.add(tag)
	}

	slices.Sort(l.revisions)
	for _, moves := range l.moves {
		slices.SortFunc(moves, func(a, b move) int { return cmp.Or(a.step-b.step, a.revision-b.revision) })
	}
	return l, nil
}

// add puts what one tag says into the listing.
func (l *listing) add(tag string) {
	if match := revisionTag.FindStringSubmatch(tag); match != nil {
		l.revisions = append(l.revisions, numberIn(match[1]))
		return
	}
	if match := claimTag.FindStringSubmatch(tag); match != nil {
		revision := numberIn(match[1])
		l.claims[revision] = append(l.claims[revision], match[2])
		return
	}
	if match := moveTag.FindStringSubmatch(tag); match != nil {
		followed := match[3]
		l.moves[followed] = append(l.moves[followed], move{revision: numberIn(match[1]), step: numberIn(match[2])})
		return
	}
	if match := trackedTag.FindStringSubmatch(tag); match != nil {
		if revision := numberIn(match[1]); l.trackedFrom == 0 || revision < l.trackedFrom {
			l.trackedFrom = revision
		}
		return
	}
	if match := receiptTag.FindStringSubmatch(tag); match != nil {
		render := match[1]
		l.receipts[render] = append(l.receipts[render], tag)
		return
	}

	if !helperTag.MatchString(tag) {
		l.followed = append(l.followed, tag)
	}
}

// numberIn parses a number in a tag. That cannot fail, because the patterns allow at most nine digits.
func numberIn(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// newest returns the highest revision, or 0.
func (l *listing) newest() int {
	if len(l.revisions) == 0 {
		return 0
	}
	return slices.Max(l.revisions)
}

// isTracked reports whether every move of a tag to a revision has been recorded.
func (l *listing) isTracked(revision int) bool { return l.trackedFrom > 0 && revision >= l.trackedFrom }

// tagsThatHad lists the followed tags that are known to have pointed to a revision.
func (l *listing) tagsThatHad(revision int) (tags []string) {
	for tag, moves := range l.moves {
		if slices.ContainsFunc(moves, func(m move) bool { return m.revision == revision }) {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return tags
}
