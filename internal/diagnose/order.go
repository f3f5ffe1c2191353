package diagnose

import (
	"math"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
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

// standing is how what one Application brings is ordered against another that needs it.
type standing int

const (
	earlier standing = iota
	// unawaited is in an earlier wave, for which nothing waits.
	unawaited
	racing
	later
)

// order compares two objects by the first level at which their Applications' ranks part.
func order(giver *Member, given delivery.Item, taker *Member, taken delivery.Item) (_ standing, gives, takes Rank) {
	path := func(m *Member, item delivery.Item) []Rank {
		own := Rank{Among: m.Name, Awaited: true}
		if item.Object != nil {
			own.Wave = item.Wave()
		} else {
			own.Wave = math.MinInt // the namespace that the sync creates first
		}
		return append(slices.Clip(m.Ranks), own)
	}

	a := path(giver, given)
	b := path(taker, taken)
	i := 0
	for i < min(len(a), len(b))-1 && a[i].Name == b[i].Name {
		i++
	}

	gives = a[i]
	takes = b[i]
	switch {
	case gives.Wave > takes.Wave && takes.Awaited:
		return later, gives, takes
	case gives.Wave < takes.Wave && gives.Awaited, gives.Wave == takes.Wave && gives.Name == "":
		return earlier, gives, takes
	case gives.Wave < takes.Wave && gives.CouldBe:
		return unawaited, gives, takes
	}

	return racing, gives, takes
}
