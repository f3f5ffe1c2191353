package publish

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Revision is one line of a history.
type Revision struct {
	Revision int           `json:"revision"`
	Digest   string        `json:"digest"`
	Current  bool          `json:"current"`
	Origin   bundle.Origin `json:"origin"`
	Objects  int           `json:"objects"`
	// Tags lists the tags that are known to have pointed to the revision.
	Tags []string `json:"tags,omitempty"`
	// Changed names the objects that differ from the previous revision of the same tag. SameAs is the first revision
	// with the same content, if that is an earlier one.
	Changed []string `json:"changed"`
	SameAs  int      `json:"sameAs,omitempty"`
	// Receipts holds the result of each attached receipt.
	Receipts []finding.Result `json:"receipts,omitempty"`
	// LostReceipts counts the attached receipts that the registry has removed.
	LostReceipts int `json:"lostReceipts,omitempty"`

	index *bundle.Index
}

// History is the revisions of a ref, oldest first.
type History struct {
	Ref       string     `json:"ref"`
	Revisions []Revision `json:"revisions"`
}

// History reads every revision's index.
func (r *Repository) History() (*History, error) {
	l, err := r.lineage()
	if err != nil {
		return nil, err
	}
	if len(l.revisions) == 0 {
		return nil, fmt.Errorf("%s has no revisions. Check the name, or publish a render there", r.Ref.At(""))
	}

	history := &History{Ref: r.Ref.String()}
	for _, number := range l.revisions {
		revision, err := r.describe(l, number)
		if err != nil {
			return nil, err
		}

		sameContent := func(earlier Revision) bool { return earlier.Digest == revision.Digest }
		if i := slices.IndexFunc(history.Revisions, sameContent); i >= 0 {
			revision.SameAs = history.Revisions[i].Revision
		}

		revision.Changed = changedObjects(history.previousIndex(revision, r.Ref.Version), revision.index)
		history.Revisions = append(history.Revisions, revision)
	}
	return history, nil
}

func (r *Repository) describe(l *lineage, number int) (Revision, error) {
	ref, manifest, err := r.Resolve(tagOf(number))
	if err != nil {
		return Revision{}, err
	}

	index, err := bundle.IndexOf(r.Store, ref.String(), manifest)
	if err != nil {
		return Revision{}, err
	}

	revision := Revision{
		Revision: number,
		Digest:   oci.Digest(manifest),
		Current:  number == l.current,
		Origin:   index.Origin,
		Objects:  len(index.Objects),
		Tags:     l.tagsThatHad(number),
		index:    index,
	}

	attached, err := r.attached(l.listing, manifest)
	for _, a := range attached {
		if a.Lost {
			revision.LostReceipts++
		} else {
			revision.Receipts = append(revision.Receipts, a.Result)
		}
	}
	return revision, err
}

// previousIndex returns the index of the last revision so far that shares a tag with next. It goes by the given tag
// if next had it, and else by next's first tag. If next has no known tag, any revision counts.
func (h *History) previousIndex(next Revision, tag string) *bundle.Index {
	if len(next.Tags) > 0 && !slices.Contains(next.Tags, tag) {
		tag = next.Tags[0]
	}

	for _, earlier := range slices.Backward(h.Revisions) {
		if len(next.Tags) == 0 || slices.Contains(earlier.Tags, tag) {
			return earlier.index
		}
	}
	return &bundle.Index{}
}

func changedObjects(from, to *bundle.Index) []string {
	before := contentsOf(from)
	now := contentsOf(to)

	names := []string{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now)) {
		if before[key] != now[key] {
			names = append(names, key.String())
		}
	}

	slices.Sort(names)
	return slices.Compact(names)
}

// contentsOf maps each object to its digest, and each Secret to its type and keys.
func contentsOf(index *bundle.Index) map[object.Key]string {
	contents := map[object.Key]string{}
	for _, entry := range index.Objects {
		contents[entry.Key()] = entry.SHA256
	}
	for _, secret := range index.Secrets {
		contents[secret.Key()] = fmt.Sprint(secret.Type, secret.Keys)
	}
	return contents
}
