package publish

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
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
	// Tags are those that are known to have had it.
	Tags []string `json:"tags,omitempty"`
	// Changed names the objects that differ from what its tag had before. SameAs is the first revision with this
	// content, if that is another.
	Changed []string `json:"changed"`
	SameAs  int      `json:"sameAs,omitempty"`
	// Receipts are the results of those that are attached.
	Receipts []finding.Result `json:"receipts,omitempty"`
	// LostReceipts counts those that the registry has removed.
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

		if i := slices.IndexFunc(
			history.Revisions,
			func(earlier Revision) bool { return earlier.Digest == revision.Digest },
		); i >= 0 {
			revision.SameAs = history.Revisions[i].Revision
		}

		revision.Changed = changed(history.before(revision, r.Ref.Version), revision.index)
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

	revision := Revision{Revision: number, Digest: oci.Digest(manifest), Current: number == l.current,
		Origin: index.Origin, Objects: len(index.Objects), Tags: l.hadBy(number), index: index}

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

// before is the index of the last revision so far that had the same tag: own, if the new one had that.
func (h *History) before(next Revision, own string) *bundle.Index {
	if len(next.Tags) > 0 && !slices.Contains(next.Tags, own) {
		own = next.Tags[0]
	}

	found := &bundle.Index{}
	for _, earlier := range h.Revisions {
		if len(next.Tags) == 0 || slices.Contains(earlier.Tags, own) {
			found = earlier.index
		}
	}
	return found
}

func changed(from, to *bundle.Index) []string {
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

// Difference is how two renders differ.
type Difference struct {
	From    string                 `json:"from"`
	To      string                 `json:"to"`
	Objects []compare.ObjectChange `json:"objects"`
	// Note says what was taken on trust.
	Note string `json:"note,omitempty"`
}

var bareRevision = regexp.MustCompile(`^r?[1-9]\d*$`)

// Diff compares two renders. The arguments are a ref and up to two of its revisions, or two of folders and refs.
func Diff(ctx context.Context, args []string, plainHTTP bool) (*Difference, error) {
	var sides [2]*bundle.Bundle
	var names [2]string
	var note string
	places := []string{args[0], args[len(args)-1]}
	versions := []string{"", ""}
	if len(args) != 2 || (bareRevision.MatchString(args[1]) && !bundle.IsFolder(args[0])) {
		places[1] = args[0]
		copy(versions, args[1:])
	}

	for i, place := range places {
		names[i] = place
		if bundle.IsFolder(place) {
			if len(args) != 2 {
				return nil, fmt.Errorf(
					"%s is a render's folder, which has no revisions. Give one other folder or reference to compare it with",
					place,
				)
			}
			var err error
			if sides[i], err = bundle.ReadWhole(place); err != nil {
				return nil, err
			}
			continue
		}

		r, err := Open(ctx, place, plainHTTP)
		if err == nil && len(args) == 1 && i == 0 {
			versions[0], note, err = r.Previous()
		}
		if err == nil {
			sides[i], err = r.Pull(versions[i])
		}
		if err != nil {
			return nil, err
		}

		names[i] = r.Ref.At(cmp.Or(versions[i], r.Ref.Version)).String()
	}

	secrets := redact.New()
	for _, side := range sides {
		side.Teach(secrets)
	}

	// Where one side has no Secrets, only their keys can be compared.
	if len(sides[0].Withheld())+len(sides[1].Withheld()) > 0 {
		for _, side := range sides {
			side.Manifests = slices.DeleteFunc(
				side.Manifests,
				func(m manifest.Manifest) bool { return m.Key().IsSecret() },
			)
		}
	}

	changes := compare.Renders(sides[0].Whole(), sides[1].Whole(), secrets)
	maskExposed(changes, slices.Concat(sides[0].Exposed, sides[1].Exposed))
	return &Difference{From: names[0], To: names[1], Objects: changes, Note: note}, nil
}

// maskExposed hides every text in an object that is known to hold a credential. Which one that is may not be known any
// more.
func maskExposed(changes []compare.ObjectChange, exposed []bundle.Exposure) {
	mask := func(value any) any {
		return object.MapStrings(value, func(object.Path, string) string { return redact.Mask })
	}
	for _, change := range changes {
		for i := 0; i < len(change.Fields) && slices.ContainsFunc(exposed, func(e bundle.Exposure) bool { return e.In.Key() == change.Object.Key() }); i++ {
			change.Fields[i].From, change.Fields[i].To = mask(change.Fields[i].From), mask(change.Fields[i].To)
		}
	}
}
