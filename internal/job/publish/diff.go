package publish

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// Difference is how two renders differ.
type Difference struct {
	From    string                 `json:"from"`
	To      string                 `json:"to"`
	Objects []compare.ObjectChange `json:"objects"`
	// Note says what had to be assumed.
	Note string `json:"note,omitempty"`
}

var bareRevision = regexp.MustCompile(`^r?[1-9]\d*$`)

// diffSide is one of the two renders that are compared.
type diffSide struct {
	// place is a render's folder or a ref. version is a revision of the ref, or empty for the ref's own.
	place, version string

	name   string
	render *bundle.Bundle
}

// Diff compares two renders. The arguments are either a ref and up to two of its revisions, or two places that are
// each a folder or a ref. A ref alone is compared with its previous revision.
func Diff(ctx context.Context, args []string, plainHTTP bool) (*Difference, error) {
	from, to := parseSides(args)
	note := ""
	for _, side := range []*diffSide{from, to} {
		if bundle.IsFolder(side.place) {
			if len(args) != 2 {
				return nil, fmt.Errorf("%s is a render's folder, which has no revisions. "+
					"Give one other folder or reference to compare it with", side.place)
			}
			if err := side.readFolder(); err != nil {
				return nil, err
			}
			continue
		}

		r, err := Open(ctx, side.place, plainHTTP)
		if err != nil {
			return nil, err
		}
		if len(args) == 1 && side == from {
			if side.version, note, err = r.Previous(); err != nil {
				return nil, err
			}
		}
		if err := side.pull(r); err != nil {
			return nil, err
		}
	}

	return &Difference{From: from.name, To: to.name, Objects: diffRenders(from.render, to.render), Note: note}, nil
}

func parseSides(args []string) (from, to *diffSide) {
	if len(args) == 2 {
		secondIsRevision := bareRevision.MatchString(args[1]) && !bundle.IsFolder(args[0])
		if !secondIsRevision {
			return &diffSide{place: args[0]}, &diffSide{place: args[1]}
		}
	}

	from = &diffSide{place: args[0]}
	to = &diffSide{place: args[0]}
	if len(args) > 1 {
		from.version = args[1]
	}
	if len(args) > 2 {
		to.version = args[2]
	}
	return from, to
}

func (s *diffSide) readFolder() (err error) {
	s.name = s.place
	s.render, err = bundle.ReadWhole(s.place)
	return err
}

func (s *diffSide) pull(r *Repository) (err error) {
	s.name = r.Ref.At(cmp.Or(s.version, r.Ref.Version)).String()
	s.render, err = r.Pull(s.version)
	return err
}

// diffRenders compares two renders, with their secrets masked.
func diffRenders(from, to *bundle.Bundle) []compare.ObjectChange {
	secrets := redact.New()
	from.AddSecretsTo(secrets)
	to.AddSecretsTo(secrets)

	// If either side's Secrets were withheld, only the Secrets' keys can be compared.
	if len(from.Withheld())+len(to.Withheld()) > 0 {
		isSecret := func(m manifest.Manifest) bool { return m.Key().IsSecret() }
		from.Manifests = slices.DeleteFunc(from.Manifests, isSecret)
		to.Manifests = slices.DeleteFunc(to.Manifests, isSecret)
	}

	changes := compare.Renders(from.Whole(), to.Whole(), secrets)
	maskExposed(changes, slices.Concat(from.Exposed, to.Exposed))
	return changes
}

// maskExposed masks every string in the changes of an object that is known to hold a credential, because it may no
// longer be known which string is the credential.
func maskExposed(changes []compare.ObjectChange, exposed []bundle.Exposure) {
	mask := func(value any) any {
		return object.MapStrings(value, func(object.Path, string) string { return redact.Mask })
	}

	for _, change := range changes {
		isInObject := func(e bundle.Exposure) bool { return e.In.Key() == change.Object.Key() }
		if !slices.ContainsFunc(exposed, isInObject) {
			continue
		}

		for i := range change.Fields {
			field := &change.Fields[i]
			field.From = mask(field.From)
			field.To = mask(field.To)
		}
	}
}
