package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// The Kustomizations and HelmReleases on one cluster, in one phase.

// FluxUnit is one of them. Its Interim is the record as Flux would have left it, if it was not ready then.
type FluxUnit struct {
	Member
	Unit *toolkit.Unit
	// Found is what is known without its record.
	Found []Finding
	// Inputs are the sources, ConfigMaps and Secrets for which it waits.
	Inputs []object.Key
	// Stuck says why Flux would never call it ready. It is empty if Flux would, or if that is only for another unit.
	Stuck string
	// MadeUp are the values that stand in for secret ones. LacksValues is true if some are not known at all.
	MadeUp      []string
	LacksValues bool
}

type fluxSet struct {
	appSet
	set   toolkit.Set
	units map[*Member]*FluxUnit
	pasts map[*toolkit.Unit]toolkit.Past
}

// CheckFlux lists every fault that Flux's units on one cluster show, and what raced. removed are those that the phase
// has deleted.
func CheckFlux(units, removed []*FluxUnit) (found []Finding, raced []finding.Race) {
	s := &fluxSet{units: map[*Member]*FluxUnit{}, pasts: map[*toolkit.Unit]toolkit.Past{}}
	s.appSet = appSet{providers: map[object.Key][]provider{}, word: wordForFlux}

	for _, u := range units {
		s.set = append(s.set, u.Unit)
		s.members = append(s.members, &u.Member)
		s.units[&u.Member] = u
		if u.Record != nil {
			s.addProvider(&u.Member)
		}
	}

	s.shared = s.sharedObjects()
	for _, u := range units {
		u.findings = s.checkUnit(u)
	}

	for _, u := range units {
		races := s.unitRaces(u)
		for _, r := range races {
			raced = append(raced, r.Race)
		}
		found = slices.Concat(found, s.unitCauses(u), s.unitDeadlocks(u), s.missingDependencies(u, races))
	}

	for _, u := range removed {
		found = append(found, s.checkMember(&u.Member, u.Record)...)
	}

	for _, f := range s.shared {
		f.Message = fluxWords.Replace(f.Message)
		found = append(found, f)
	}

	if finding.Verdict(found) == finding.Pass {
		found = append(found, s.stuckUnits(units)...)
	}
	return found, raced
}

var fluxWords = strings.NewReplacer(
	"the chart does not create it", "nothing creates it",
	"the Applications ", "",
	"install with -n ", "set targetNamespace to ",
	"Install with -n ", "Set targetNamespace to ",
	onlyArgoWaits, " Flux does not wait for one.",
	"so one is always OutOfSync, and deleting either deletes it", "so deleting either may delete it",
	"is OutOfSync right after a sync", "drifts right after Flux has applied it",
	"Helm and kubectl meet a conflict and Argo CD scales it back", "Flux scales it back whenever it applies it",
	"Look at `argocd app diff`, and sync", "Run `flux reconcile`",
	"Argo CD's own log", "`flux logs`",
)

// wordForFlux words a finding for someone who edits Flux's objects, and has neither flags nor an Application.
func wordForFlux(f *Finding, record *delivery.Record) {
	f.Message = fluxWords.Replace(f.Message)
	f.Fix = fluxWords.Replace(f.Fix)

	if MissingNamespace.Made(*f) {
		f.Fix = "Add the Namespace to a Kustomization that comes before, or list it in the facts. A HelmRelease " +
			"creates its targetNamespace only with install.createNamespace."
	}
	if f.Paste != nil && (len(f.Paste.Flags) > 0 || f.Paste.Application != "") {
		f.Paste = nil
	}

	if MissingKind.Made(*f) && isServedSince(record, *f.Object) {
		f.Needs = kindKey(f.Object.Key().GroupKind())
	}
}

func (s *fluxSet) checkUnit(u *FluxUnit) []Finding {
	found := slices.Clone(u.Found)
	for i := range found {
		found[i].Applications = []string{u.Name}
	}
	if u.Record == nil {
		return found
	}

	for _, f := range s.checkRecord(u, u.Record) {
		if f.Object == nil {
			f.Cause = u.Name + " " + f.Cause
		}
		found = append(found, u.weighed(u.worded(f)))
	}
	return append(found, s.absentHealthChecks(u)...)
}

// checkRecord leaves out what is no fault among Flux's own.
func (s *fluxSet) checkRecord(u *FluxUnit, record *delivery.Record) []Finding {
	return slices.DeleteFunc(s.checkMember(&u.Member, record), func(f Finding) bool {
		switch f.Rule {
		case NotRehearsed.ID:
			return s.set.Find(f.Object.Key()) != nil
		case StaleCRD.ID:
			return len(s.otherProviders(&u.Member, f.Object.Key())) > 0
		case MissingSecret.ID:
			return toolkit.IsOfFlux(f.Object.Key()) // logins and keys are put on a cluster by hand
		}
		return false
	})
}

// worded fits a finding about a chart to the unit.
func (u *FluxUnit) worded(f Finding) Finding {
	if !u.Unit.IsRelease() {
		f.Message = ofSource.Replace(f.Message)
		f.Fix = ofSource.Replace(f.Fix)
	}

	if RenderFails.Made(f) && f.Fix == RenderFails.Remedy {
		f.Fix = "Correct the values or the template that the message names."
	}
	return f
}

var ofSource = strings.NewReplacer("the chart", "the source", "The chart", "The source")

// weighed makes a fault a doubt if it may come of a value that we do not know.
func (u *FluxUnit) weighed(f Finding) Finding {
	isQuoted := func(value string) bool { return value != "" && strings.Contains(f.Message, value) }
	mayComeOfMadeUp := len(u.MadeUp) > 0 && (RenderFails.Made(f) || slices.ContainsFunc(u.MadeUp, isQuoted))

	if f.Severity == finding.Blocked && (u.LacksValues || mayComeOfMadeUp) {
		f.Severity = finding.Watch
		f.Message += " That may come of a secret value, which is not known here."
	}
	return f
}

// absentHealthChecks finds the objects for whose health a Kustomization waits, and that never come.
func (s *fluxSet) absentHealthChecks(u *FluxUnit) (found []Finding) {
	v := NewView(u.Record, u.Record.After, NoLab{})

	for _, check := range u.Unit.HealthChecks() {
		key := v.Now.Kinds.Scoped(check.Key)
		if v.Now.Has(key) || len(s.providers[key]) > 0 {
			continue
		}

		var others []object.Key
		for _, o := range v.Now.List(key.Group, key.Kind) {
			others = append(others, object.KeyOf(o))
		}

		f := about(u.Unit, Finding{
			Cause: key.String(),
			Path:  check.Path,
			Needs: key,
			Message: fmt.Sprintf(
				"%s is never ready: it checks the health of %s, which does not exist.",
				u.Unit.Key(),
				key,
			),
			Fix: didYouMean(key, others) + UnknownDependency.Remedy,
		})

		if maker, may := v.mayCreate(key); may && !toolkit.IsOfFlux(key) {
			f.Severity = finding.Watch
			f.Message += fmt.Sprintf(" %s may create it.", maker)
		}
		found = append(found, UnknownDependency.In(u.Record, f))
	}
	return found
}

// unitCauses returns a unit's findings. One that comes of another unit, or of the order, says so.
func (s *fluxSet) unitCauses(u *FluxUnit) (found []Finding) {
	for _, f := range u.findings {
		if root, follows := s.rootOf(&u.Member, f); follows && s.isFreeToCome(u, f.Needs) {
			root.Applications = append(slices.Clone(root.Applications), u.Name)
			found = append(found, root)
			continue
		}

		if deadlock, is := s.deadlock(u, f); is {
			f = deadlock
		} else if other := s.mayBring(u, f); other != nil {
			f.Severity = finding.Watch
			f.Message += fmt.Sprintf(" %s, which was not rendered, may bring it.", other.Name)
		}
		found = append(found, f)
	}
	return found
}

// isFreeToCome reports whether some unit that brings an object does not wait for this one.
func (s *fluxSet) isFreeToCome(u *FluxUnit, key object.Key) bool {
	isFree := func(p provider) bool { return s.comesAfter(p, u) == nil }
	return slices.ContainsFunc(s.otherProviders(&u.Member, key), isFree)
}

// mayBring finds another unit whose objects are not known, and among which may be what a finding misses.
func (s *fluxSet) mayBring(u *FluxUnit, f Finding) *Member {
	if f.Needs.Kind == "" || f.Severity != finding.Blocked {
		return nil
	}

	for _, m := range s.members {
		other := s.units[m]
		isUnknown := other != u && (m.Record == nil || m.Record.RenderError != "")
		lacksItToo := slices.ContainsFunc(m.findings, func(own Finding) bool { return own.Needs == f.Needs })
		isUnlikely := other.Unit.IsRelease() && toolkit.IsOfFlux(f.Needs)

		if isUnknown && !lacksItToo && !isUnlikely {
			return m
		}
	}
	return nil
}

// stuckUnits keeps a unit that Flux would never call ready from passing, whatever the cause.
func (s *fluxSet) stuckUnits(units []*FluxUnit) (found []Finding) {
	for _, u := range units {
		if u.Interim != nil {
			isNote := func(f Finding) bool { return !f.IsSerious() }
			found = append(found, slices.DeleteFunc(s.checkRecord(u, u.Interim), isNote)...)
		}
	}
	if len(found) > 0 {
		return found
	}

	for _, u := range units {
		if u.Stuck != "" {
			message := fmt.Sprintf("%s is never ready: %s.", u.Unit.Key(), u.Stuck)
			found = append(found, NoCause.Complete(about(u.Unit, Finding{Cause: u.Name, Message: message})))
		}
	}
	return found
}
