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

// All that a repository remembers is in its tags, as a registry's garbage collection keeps only what has one.
var (
	revisionTag = regexp.MustCompile(`^r([1-9]\d{0,8})$`)
	claimTag    = regexp.MustCompile(`^claim-r([1-9]\d{0,8})-([0-9a-f]{16})$`)
	moveTag     = regexp.MustCompile(`^had-r([1-9]\d{0,8})-([1-9]\d{0,8})-(.+)$`)
	trackedTag  = regexp.MustCompile(`^tracked-from-r([1-9]\d{0,8})$`)
	receiptTag  = regexp.MustCompile(`^receipt-([0-9a-f]{16})-[0-9a-f]{16}$`)
	// helperTag matches a child Application's tag, and those that tools make from a digest, as for signatures.
	helperTag = regexp.MustCompile(`-application$|^sha256-[0-9a-f]{64}`)
)

func tagOf(revision int) string { return fmt.Sprint("r", revision) }

func isReserved(tag string) bool {
	patterns := []*regexp.Regexp{revisionTag, claimTag, moveTag, trackedTag, receiptTag}
	return strings.HasPrefix(tag, "sha256:") ||
		slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(tag) })
}

// short is the start of a digest, for use in a tag.
func short(digest string) string { return strings.TrimPrefix(digest, "sha256:")[:16] }

// move says that a followed tag had a revision. step counts that tag's moves.
type move struct{ step, revision int }

// tagFor names the move of a followed tag.
func (m move) tagFor(followed string) string {
	return fmt.Sprintf("had-r%d-%d-%s", m.revision, m.step, fitted(followed))
}

// fitted shortens a tag so that it fits into another, which may have 128 characters.
func fitted(tag string) string {
	if len(tag) <= 100 {
		return tag
	}
	return fmt.Sprintf("%s-%.8x", tag[:80], sha256.Sum256([]byte(tag)))
}

// listing is what a repository's tags say.
type listing struct {
	// revisions are in order.
	revisions []int
	// claims holds the start of each digest for which a number is claimed.
	claims map[int][]string
	// moves holds each followed tag's, oldest first.
	moves map[string][]move
	// trackedFrom is the first revision since which moves are noted, or 0. Older releases noted none.
	trackedFrom int
	followed    []string
	// receipts holds the tags of the receipts, by the start of their render's digest.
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

func (l *listing) add(tag string) {
	var match []string
	is := func(pattern *regexp.Regexp) bool {
		match = pattern.FindStringSubmatch(tag)
		return match != nil
	}
	number := func(group int) int {
		n, _ := strconv.Atoi(match[group]) // it is at most nine digits
		return n
	}

	switch {
	case is(revisionTag):
		l.revisions = append(l.revisions, number(1))
	case is(claimTag):
		l.claims[number(1)] = append(l.claims[number(1)], match[2])
	case is(moveTag):
		l.moves[match[3]] = append(l.moves[match[3]], move{step: number(2), revision: number(1)})
	case is(trackedTag):
		l.trackedFrom = min(cmp.Or(l.trackedFrom, number(1)), number(1))
	case is(receiptTag):
		l.receipts[match[1]] = append(l.receipts[match[1]], tag)
	case !is(helperTag):
		l.followed = append(l.followed, tag)
	}
}

func (l *listing) newest() int { return slices.Max(append([]int{0}, l.revisions...)) }

// isTracked reports whether each tag that had a revision has noted that.
func (l *listing) isTracked(revision int) bool { return l.trackedFrom > 0 && revision >= l.trackedFrom }

// hadBy lists the followed tags that are known to have had a revision.
func (l *listing) hadBy(revision int) (tags []string) {
	for tag, moves := range l.moves {
		if slices.ContainsFunc(moves, func(m move) bool { return m.revision == revision }) {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return tags
}
