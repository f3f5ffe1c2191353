package run

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// canonicalize has Argo CD sync a render, server-side and then client-side, and takes over from the cluster each
// field for which it stays OutOfSync. It syncs again after each change, so that the result is known to hold.
func (r *run) canonicalize(
	ctx context.Context,
	rendered []manifest.Manifest,
) (_ []manifest.Manifest, all []bundle.Change, err error) {
	s := r.in.chart
	rendered = manifest.PlaceOffline(rendered, s.Release.Namespace)
	s.Artifact = nil
	for _, s.ClientSide = range []bool{false, true} {
		for round := 0; ; round++ {
			s.Fix(rendered)
			r.tracks = plan(r.request, r.in)
			if err := r.playAll(ctx); err != nil {
				return nil, nil, err
			}

			record := r.tracks[0].steps[0].record
			if record == nil {
				return nil, nil, ErrTimedOut
			}

			Learn(r.secrets, record)
			found := diagnose.Delivery(record, diagnose.NoLab{})
			if record.Halted() && !s.ClientSide {
				cause := diagnose.Conclude(found)[0]
				return nil, nil, fmt.Errorf(
					"--canonicalize needs a sync that finishes, and this one does not: %s %s",
					cause.Message,
					cause.Fix,
				)
			}

			var changes []bundle.Change
			for _, f := range found {
				if f.Rule == finding.NeverInSync.ID && !f.Object.Key().IsSecret() && round < 3 {
					changes = append(
						changes,
						r.adopt(
							&rendered[record.Position(f.Object.Key())],
							record.After.Get(f.Object.Key()),
							f.Paths,
						)...)
				}
			}

			all = append(all, changes...)
			if len(changes) == 0 {
				break
			}
		}
	}

	return rendered, all, nil
}

// adopt gives fields of a manifest the values that a live object has. It never drops a value that says anything.
func (r *run) adopt(m *manifest.Manifest, live *object.Object, paths []object.Path) (changes []bundle.Change) {
	m.Object = m.Object.DeepCopy()
	for _, path := range paths {
		// A default may bring the map around it.
		for len(path) > 1 && path[:len(path)-1].Get(m.Object.Object) == nil {
			path = path[:len(path)-1]
		}

		asked := path.Get(m.Object.Object)
		stored := path.Get(live.Object)
		fields, inMap := path[:len(path)-1].Get(m.Object.Object).(map[string]any)
		_, written := fields[path.Last()]
		switch {
		case !inMap || (reflect.DeepEqual(asked, stored) && (stored != nil || !written)):
			continue
		case stored != nil:
			fields[path.Last()] = runtime.DeepCopyJSONValue(stored)
		case slices.Contains([]string{"<nil>", "", "0", "false", "[]", "map[]"}, fmt.Sprint(asked)):
			delete(fields, path.Last())
		default:
			continue
		}

		changes = append(changes, bundle.Change{Object: m.Ref(), Field: path.String(), Value: r.secrets.Value(stored)})
	}
	return changes
}
