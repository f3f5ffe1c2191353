package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// The releases of helmfiles on one cluster. helmfile installs a wave's releases side by side, and retries none.

// Release is one of a helmfile's. Its one rank gives its wave.
type Release struct {
	Member
	// ID is how another release's needs name it.
	ID string
	// Waits is true if Helm waits for its pods.
	Waits bool
	// LacksPreparation is true if something that helmfile does before it was not rehearsed.
	LacksPreparation bool
	// Found is what others have found in its record.
	Found []Finding
}

func (r *Release) wave() int { return r.Ranks[0].Wave }

type releaseSet struct {
	appSet
	releases map[*Member]*Release
}

// CheckReleases lists every fault that the releases on one cluster show, and what raced.
func CheckReleases(releases []*Release) (found []Finding, raced []finding.Race) {
	s := &releaseSet{appSet{providers: map[object.Key][]provider{}}, map[*Member]*Release{}}
	for _, r := range releases {
		s.members = append(s.members, &r.Member)
		s.releases[&r.Member] = r
	}

	rehearsed := slices.DeleteFunc(slices.Clone(releases), func(r *Release) bool { return r.Record == nil })
	for _, r := range rehearsed {
		s.addProvider(&r.Member)
	}
	for _, r := range rehearsed {
		r.findings = s.checkRelease(r)
	}

	for _, r := range rehearsed {
		races := s.releaseRaces(r)
		for _, race := range races {
			raced = append(raced, race.Race)
		}

		found = slices.Concat(found, s.releaseCauses(r, races), s.releaseRaceFindings(r, races))
	}
	return found, raced
}

// releaseWords rewords a fix for someone who edits a helmfile, and has no flags to add.
var releaseWords = strings.NewReplacer(
	"install with -n ", "set the release's namespace to ",
	"Install with -n ", "Set the release's namespace to ",
)

func (s *releaseSet) checkRelease(r *Release) []Finding {
	alone := *r.Record
	alone.Foreign = func(key object.Key) bool { return s.isForeign(&r.Member, r.Record, key) }

	found := slices.Concat(uncreatedNamespace(r), Check(&alone, r.Lab), r.Found)
	for i := range found {
		f := &found[i]
		f.Cause = r.Name + " " + f.Cause
		f.Applications = []string{r.Name}
		f.Record = r.Record
		f.Fix = releaseWords.Replace(f.Fix)

		if f.Paste != nil && len(f.Paste.Flags) > 0 {
			f.Paste = nil
		}
		if MissingKind.Made(*f) && isServedSince(r.Record, *f.Object) {
			f.Needs = kindKey(f.Object.Key().GroupKind())
			f.Fix = MissingKind.Remedy
		}
	}
	return found
}

// isServedSince reports whether the cluster serves by now the kind and the version of an object that it has refused.
func isServedSince(record *delivery.Record, ref object.Ref) bool {
	return slices.Contains(record.After.Kinds[ref.Key().GroupKind()].Versions, path.Base(ref.APIVersion))
}

// uncreatedNamespace finds that Helm has nowhere to store the release. The helm leg has created the namespace all the
// same, so that the run shows the other causes too.
func uncreatedNamespace(r *Release) []Finding {
	name := r.Record.Namespace
	namespace := object.Core("Namespace", "", name)
	if r.CreatesNamespace || r.Record.Before.Has(namespace) {
		return nil
	}

	return []Finding{MissingNamespace.In(r.Record, Finding{
		Cause:   name,
		Message: fmt.Sprintf("The namespace %s does not exist, and %s has createNamespace: false.", name, r.Name),
		Fix:     "Let helmfile create it, or list it under namespaces in the facts.",
		Lacks:   &facts.Facts{Namespaces: []string{name}},
		Needs:   namespace,
	})}
}

// releaseCauses returns a release's findings. One that comes of the order or of another release says so.
func (s *releaseSet) releaseCauses(r *Release, races []race) (found []Finding) {
	for _, f := range r.findings {
		if !f.IsSerious() || f.Needs.Kind == "" {
			found = append(found, f)
			continue
		}

		if root, follows := s.rootOf(&r.Member, f); follows {
			root.Applications = append(slices.Clone(root.Applications), r.Name)
			found = append(found, root)
			continue
		}

		giver := s.firstGiver(r, f.Needs)
		lostRace := func(lost race) bool { return lost.From == giver.Name }
		switch {
		case giver == nil:
			found = append(found, s.ifNobodyBringsIt(r, f))
		case giver.wave() > r.wave():
			found = append(found, s.comesTooLate(r, giver, f))
		case giver.wave() == r.wave() && isThereNow(r.Record, f.Needs) && slices.ContainsFunc(races, lostRace):
			// It was only first in its wave, which is reported as a race.
		default:
			found = append(found, f)
		}
	}
	return found
}

// firstGiver is the earliest other release that brings something, or nil.
func (s *releaseSet) firstGiver(r *Release, key object.Key) *Release {
	if others := s.otherProviders(&r.Member, key); len(others) > 0 {
		return s.releases[others[0].Member]
	}
	return nil
}

// isThereNow reports whether an object, or without a name a kind, has come since the delivery began.
func isThereNow(record *delivery.Record, key object.Key) bool {
	if key.Name != "" {
		return record.After.Has(key) && !record.Before.Has(key)
	}

	_, isServed := record.After.Kinds[key.GroupKind()]
	return isServed
}

// ifNobodyBringsIt makes a missing thing a doubt where something that was not rehearsed may bring it.
func (s *releaseSet) ifNobodyBringsIt(r *Release, f Finding) Finding {
	if f.Severity != finding.Blocked {
		return f
	}

	unrendered := slices.IndexFunc(s.members, func(other *Member) bool {
		return other.Record == nil || other.Record.RenderError != ""
	})

	switch {
	case unrendered >= 0:
		f.Severity = finding.Watch
		f.Message += fmt.Sprintf(" The release %s, which was not rendered, may bring it.", s.members[unrendered].Name)
	case r.LacksPreparation:
		f.Severity = finding.Watch
		f.Message += " A need or a hook that was not rehearsed may bring it."
	}
	return f
}

func (s *releaseSet) comesTooLate(r, giver *Release, f Finding) Finding {
	f.Cause = string(f.Rule) + f.Cause
	f.Rule = WaveOrder.ID
	f.Message += fmt.Sprintf(" The release %s brings it in wave %d, after %s in wave %d.",
		giver.Name, giver.wave(), r.Name, r.wave())
	f.Fix = fmt.Sprintf("Add %s to the needs of %s, or put its helmfile first.", giver.ID, r.Name)
	f.Lacks = nil
	f.Paste = nil
	return f
}
