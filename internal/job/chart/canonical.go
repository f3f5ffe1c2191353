package chart

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// mostRounds is how often a render is changed for one way of syncing.
const mostRounds = 3

// canonicalize has Argo CD sync a render, server-side and then client-side, and takes over from the cluster each field
// for which it stays OutOfSync. It syncs again after each change, so that the result is known to hold.
func (r *rehearsal) canonicalize(
	ctx context.Context, rendered []manifest.Manifest,
) (_ []manifest.Manifest, all []bundle.Change, _ error) {
	s := r.in.chart
	s.Artifact = nil
	rendered = manifest.PlaceOffline(rendered, s.release().Namespace)

	for _, clientSide := range []bool{false, true} {
		s.ClientSide = clientSide

		for round := 0; ; round++ {
			record, found, err := r.syncOnce(ctx, rendered)
			if err != nil {
				return nil, nil, err
			}
			if round == mostRounds {
				break
			}

			changes := r.adoptDrift(rendered, record, found)
			if len(changes) == 0 {
				break
			}
			all = append(all, changes...)
		}
	}
	return rendered, all, nil
}

func (r *rehearsal) syncOnce(
	ctx context.Context, rendered []manifest.Manifest,
) (*delivery.Record, []finding.Finding, error) {
	r.in.chart.UseObjects(rendered)
	r.tracks = plan(r.request, r.in)
	if err := r.playAll(ctx); err != nil {
		return nil, nil, err
	}

	record := r.tracks[0].steps[0].record
	if record == nil {
		return nil, nil, run.ErrTimedOut
	}
	run.Learn(r.secrets, record)

	found := rules.Check(record, rules.NoLab{})
	if record.Halted() && !r.in.chart.ClientSide {
		cause := diagnose.Causes(found)[0]
		return nil, nil, fmt.Errorf(
			"--canonicalize needs a sync that finishes, and this one does not: %s %s", cause.Message, cause.Fix)
	}
	return record, found, nil
}

// adoptDrift changes the render wherever it stays OutOfSync. A Secret is never changed.
func (r *rehearsal) adoptDrift(
	rendered []manifest.Manifest, record *delivery.Record, found []finding.Finding,
) (changes []bundle.Change) {
	for _, f := range found {
		if !rules.NeverInSync.Made(f) || f.Object.Key().IsSecret() {
			continue
		}

		key := f.Object.Key()
		m := &rendered[record.Position(key)]
		m.Object = m.Object.DeepCopy()

		for _, path := range f.Paths {
			if path, stored, changed := adopt(m.Object, record.After.Get(key), path); changed {
				changes = append(
					changes,
					bundle.Change{Object: m.Ref(), Field: path.String(), Value: r.secrets.Value(stored)},
				)
			}
		}
	}
	return changes
}

// emptyValues are those that say nothing, as Go prints them.
var emptyValues = []string{"<nil>", "", "0", "false", "[]", "map[]"}

// adopt gives a field the value that a live object has, and returns the field that it has changed for that. It never
// drops a value that says anything.
func adopt(rendered, live *object.Object, path object.Path) (_ object.Path, stored any, changed bool) {
	// A default may bring the map around it.
	for len(path) > 1 && path[:len(path)-1].Get(rendered.Object) == nil {
		path = path[:len(path)-1]
	}

	fields, isInMap := path[:len(path)-1].Get(rendered.Object).(map[string]any)
	asked, isWritten := fields[path.Last()]
	stored = path.Get(live.Object)
	isSame := reflect.DeepEqual(asked, stored) && (stored != nil || !isWritten)

	switch {
	case !isInMap || isSame:
		return path, stored, false
	case stored != nil:
		fields[path.Last()] = runtime.DeepCopyJSONValue(stored)
	case slices.Contains(emptyValues, fmt.Sprint(asked)):
		delete(fields, path.Last())
	default:
		return path, stored, false
	}
	return path, stored, true
}
