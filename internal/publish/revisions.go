// Package publish keeps numbered revisions of a render in an OCI repository. Revision N is the tag rN, which
// is written once; the tag that consumers follow moves last.
package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/bundle"
	"github.com/rehearse/rehearse/internal/chart"
	"github.com/rehearse/rehearse/internal/registry"
)

// DefaultTag is the tag that consumers follow unless the ref names another.
const DefaultTag = "latest"

// Repository is the revisions under one ref.
type Repository struct {
	Ref   registry.Ref
	Store registry.Store
}

// Open reads nothing yet.
func Open(ctx context.Context, text string, plainHTTP bool) (*Repository, error) {
	ref, err := registry.ParseRef(text)
	if err != nil {
		return nil, err
	}
	ref.Version = cmp.Or(ref.Version, DefaultTag)
	store, err := registry.Access{HelmLogins: chart.Logins(), PlainHTTP: plainHTTP}.Open(ctx, ref)
	return &Repository{Ref: ref, Store: store}, err
}

var (
	revisionTag = regexp.MustCompile(`^r([1-9]\d{0,8})$`)
	claimTag    = regexp.MustCompile(`^claim-r([1-9]\d{0,8})-([0-9a-f]{16})$`)
)

func tagOf(revision int) string { return fmt.Sprint("r", revision) }

// numbers lists the revisions in order, and the claims on each number.
func (r *Repository) numbers() (revisions []int, claims map[int][]string, err error) {
	tags, err := r.Store.Tags()
	claims = map[int][]string{}
	for _, tag := range tags {
		if match := revisionTag.FindStringSubmatch(tag); match != nil {
			number, _ := strconv.Atoi(match[1])
			revisions = append(revisions, number)
		} else if match := claimTag.FindStringSubmatch(tag); match != nil {
			number, _ := strconv.Atoi(match[1])
			claims[number] = append(claims[number], match[2])
		}
	}
	slices.Sort(revisions)
	return revisions, claims, err
}

// addRevision gives a stored manifest the next number. A registry cannot create a tag only if it is new, so a
// publisher first claims the number under a tag of its own, and takes it only if it then sees no other claim.
// Of two that race, at least one sees the other and tries a higher number.
func (r *Repository) addRevision(manifest []byte) (int, error) {
	own := strings.TrimPrefix(registry.Digest(manifest), "sha256:")[:16]
	for attempt := range 20 {
		revisions, claims, err := r.numbers()
		if err != nil {
			return 0, err
		}
		number := 1 + slices.Max(append(revisions, 0))
		contested := func() bool {
			return slices.ContainsFunc(claims[number], func(other string) bool { return other != own })
		}
		for contested() {
			number++
		}
		if err := r.Store.Tag(manifest, fmt.Sprintf("claim-r%d-%s", number, own)); err != nil {
			return 0, err
		}
		if _, claims, err = r.numbers(); err != nil {
			return 0, err
		}
		if slices.Contains(claims[number], own) && !contested() {
			return number, r.Store.Tag(manifest, tagOf(number))
		}
		time.Sleep(rand.N(time.Duration(attempt+1) * 50 * time.Millisecond))
	}
	return 0, fmt.Errorf("%s: no revision number could be claimed. Others publish at the same time, or the registry is slow to list its tags. Try again", r.Ref)
}

// Resolve returns the manifest of a revision, a tag or a digest; without one, that of the ref.
func (r *Repository) Resolve(version string) (registry.Ref, []byte, error) {
	if _, err := strconv.Atoi(version); err == nil {
		version = "r" + version
	}
	ref := r.Ref.At(cmp.Or(version, r.Ref.Version))
	manifest, err := r.Store.Manifest(ref.Version)
	if err == nil && manifest == nil {
		err = fmt.Errorf("%s does not exist. Check the name; `rehearse history %s` lists the revisions", ref, ref.At(""))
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

// Around returns the revision that the ref's tag is at, and the one before that which differs. Either may be 0.
func (r *Repository) Around() (current, previous int, err error) {
	at, err := r.Store.Manifest(r.Ref.Version)
	if err != nil || at == nil {
		return 0, 0, err
	}
	revisions, _, err := r.numbers()
	for _, number := range slices.Backward(revisions) {
		manifest, err := r.Store.Manifest(tagOf(number))
		switch same := bytes.Equal(manifest, at); {
		case err != nil:
			return 0, 0, err
		case same && current == 0:
			current = number
		case !same && current != 0:
			return current, number, nil
		}
	}
	return current, 0, err
}

// Previous names the revision before the current one.
func (r *Repository) Previous() (string, error) {
	_, previous, err := r.Around()
	if err == nil && previous == 0 {
		err = fmt.Errorf("%s has no earlier revision. `rehearse history` lists them", r.Ref)
	}
	return tagOf(previous), err
}
