package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// Rank is an Application's place among those that one parent, or the user, delivers.
type Rank struct {
	Name string
	Wave int
	// Among names the parent, and is empty for the user.
	Among string
	// Awaited is true if the next wave waits until it is healthy, and CouldBe if a setting would make it so.
	Awaited, CouldBe bool
}

// timing is when a provider brings something, as seen by the member that needs it.
type timing int

const (
	inTime timing = iota
	// unawaited is in an earlier wave, for which nothing waits.
	unawaited
	racing
	tooLate
)

// sequence is the timing of a provider, and the two ranks that decide it.
type sequence struct {
	timing
	provider, consumer Rank
}

// sequenceOf compares a provider with a member's item, at the first level at which their ranks part.
func sequenceOf(p provider, m *Member, item delivery.Item) sequence {
	theirs := ranksOf(p.Member, p.item)
	ours := ranksOf(m, item)

	level := 0
	for level < min(len(theirs), len(ours))-1 && theirs[level].Name == ours[level].Name {
		level++
	}

	s := sequence{timing: racing, provider: theirs[level], consumer: ours[level]}
	isEarlier := s.provider.Wave < s.consumer.Wave
	isOwnObject := s.provider.Name == "" && s.provider.Wave == s.consumer.Wave

	switch {
	case s.provider.Wave > s.consumer.Wave && s.consumer.Awaited:
		s.timing = tooLate
	case (isEarlier && s.provider.Awaited) || isOwnObject:
		s.timing = inTime
	case isEarlier && s.provider.CouldBe:
		s.timing = unawaited
	}
	return s
}

// ranksOf leads from the top of the set to one item of a member.
func ranksOf(m *Member, item delivery.Item) []Rank {
	// Without an item it is the namespace, which the sync creates first.
	own := Rank{Among: m.Name, Awaited: true, Wave: math.MinInt}
	if item.Object != nil {
		own.Wave = item.Wave()
	}
	return append(slices.Clip(m.Ranks), own)
}

var WaveOrder = define(Rule{
	ID:       "wave-order",
	Severity: finding.Blocked,
	Topic:    sets,
	Meaning: "An Application needs a CRD, a namespace, a Secret, a webhook's pods or something else that a later " +
		"wave brings, and that wave waits for it.",
	Remedy: "Move what it needs to an earlier sync wave.",
})

func (m *Member) wasStuck() bool {
	return m.Interim != nil && (m.Interim.Halted() || !m.Interim.Reconciler.IsWell())
}

// deadlocks finds the causes that held a member up in its own wave, and that went away once a later wave had run.
func (s *appSet) deadlocks(m *Member) (found []Finding) {
	if m.Interim == nil {
		return nil
	}

	for _, f := range s.checkMember(m, m.Interim) {
		hasGone := !slices.ContainsFunc(m.findings, f.HasCauseOf)
		if !f.IsSerious() || !hasGone || !heldUpWave(m, f) {
			continue
		}

		if deadlock, is := s.deadlock(m, f); is {
			found = append(found, deadlock)
		}
	}
	return found
}

// heldUpWave reports whether a finding of the interim record keeps its wave from becoming healthy.
func heldUpWave(m *Member, f Finding) bool {
	blocked := f.Severity == finding.Blocked
	if f.Object == nil {
		return m.wasStuck() && blocked
	}

	key := f.Object.Key()
	then := m.Interim.After

	// Its operator would not have called it healthy.
	if live := then.Get(key); live != nil && isAssumedHealthy(live) && blocked {
		return true
	}
	return m.wasStuck() && (!m.Interim.Brings(key) || then.Unready(key) != "" || Unhealthy.Made(f))
}

// deadlock rewords a finding that held a wave up, if only later waves bring what mends it.
func (s *appSet) deadlock(m *Member, f Finding) (Finding, bool) {
	providers := s.otherProviders(m, f.Needs)
	hasRecovered := !m.Record.Halted() || (f.Object != nil && m.Record.After.Unready(f.Object.Key()) == "")
	if len(providers) == 0 && (!m.wasStuck() || !hasRecovered) {
		return f, false
	}

	var item delivery.Item
	if f.Object != nil {
		item, _ = m.Interim.Item(f.Object.Key())
	}

	why := " A later wave mends that, but no later wave starts before this one is healthy."
	f.Fix = WaveOrder.Remedy
	for _, p := range providers {
		order := sequenceOf(p, m, item)
		if order.timing != tooLate {
			return f, false
		}

		why = fmt.Sprintf(" The Application %s brings it in wave %d, which waits for %s in wave %d.",
			p.Name, order.provider.Wave, m.Name, order.consumer.Wave)
		f.Fix = fmt.Sprintf("Give %s a higher sync wave than %s.",
			cmp.Or(order.consumer.Name, "the object"), cmp.Or(order.provider.Name, "that object"))
	}

	f.Cause = m.Name + string(f.Rule) + f.Cause
	f.Rule = WaveOrder.ID
	f.Severity = WaveOrder.Severity
	f.Message += why
	f.Lacks = nil
	f.Paste = nil
	return f, true
}

// stuckWithoutCause keeps a wave that never ends from passing, whatever the cause.
func stuckWithoutCause(members []*Member) []Finding {
	for _, m := range members {
		if m.wasStuck() && len(m.Children) == 0 {
			return []Finding{WaveOrder.In(m.Record, Finding{
				Applications: []string{m.Name},
				Message: fmt.Sprintf(
					"The Application %s becomes healthy only after a later wave, which waits for it.", m.Name),
			})}
		}
	}
	return nil
}
