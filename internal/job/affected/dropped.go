package affected

import (
	"context"
	"reflect"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/object"
)

// dropUndelivered takes out of the head each Application that a parent delivered at the base, and that now is only a
// file. Its parent prunes it, whether or not somebody could apply it by hand.
func (s *Surveyor) dropUndelivered(ctx context.Context, pair Pair) error {
	// The children of one that is dropped become such files in turn.
	for {
		var dropped []object.Key
		for _, n := range pair.Head.Nodes {
			if n.Parent == nil && pair.isDropped(n) {
				dropped = append(dropped, n.Holder)
			}
		}

		if !pair.Head.Version.Drop(dropped) {
			return nil
		}
		if err := s.renderUntilStable(ctx, pair.Head); err != nil {
			return err
		}
	}
}

// isDropped reports whether a root's Application is one that an ancestor has stopped delivering.
func (p Pair) isDropped(n *apps.Node) bool {
	before := p.Base.Apps[n.ID()]
	if n.Root.Named || before == nil {
		return false
	}

	// A file that is both moved and edited is meant for something.
	if !p.Base.locate(n.Root.At).Exists() && !reflect.DeepEqual(before.Spec, n.Spec) {
		return false
	}

	// If no ancestor is left, the root may only have moved out of the repository.
	for ancestor := before.Parent; ancestor != nil && !p.Head.hasGap(ancestor.Holder); ancestor = ancestor.Parent {
		if now := p.Head.Apps[ancestor.ID()]; now != nil {
			return now.isRendered() && !n.Above(now.Node)
		}
	}
	return false
}

func (v *Survey) hasGap(key object.Key) bool {
	return slices.ContainsFunc(v.Gaps, func(gap apps.Gap) bool { return gap.Object == key })
}

// cannotRead reports whether an Application may be in a document of its file that has lost its name or its kind.
func (v *Survey) cannotRead(app *App) bool {
	return slices.ContainsFunc(v.Gaps, func(gap apps.Gap) bool {
		return gap.File == app.File && (gap.Object.Name == "" || gap.Object.Name == app.Name)
	})
}
