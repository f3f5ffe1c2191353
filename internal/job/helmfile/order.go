package helmfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// order puts the releases into waves, and sorts them by those. A helmfile's waves follow those of the one before it.
func order(releases, off []*release) {
	for _, r := range releases {
		r.link(releases, off)
	}

	placed := 0
	for i, r := range releases {
		if i > 0 && r.state != releases[i-1].state {
			placed = slices.MaxFunc(releases[:i], byWave).wave
		}
		r.place(placed, nil)
	}

	slices.SortStableFunc(releases, byWave)
}

func byWave(a, b *release) int { return cmp.Compare(a.wave, b.wave) }

// link finds the releases that r needs. As in helmfile, a need that is switched off is no fault.
func (r *release) link(releases, off []*release) {
	for _, need := range r.spec.Needs {
		wanted := r.idOf(need)
		isWanted := func(other *release) bool { return other.state == r.state && other.id == wanted }

		if i := slices.IndexFunc(releases, isWanted); i >= 0 {
			r.needs = append(r.needs, releases[i])
			continue
		}
		if slices.ContainsFunc(off, isWanted) {
			continue
		}

		// It may be a misspelling, at which helmfile stops. But `helmfile build` also leaves out what is not selected.
		r.report(rules.NotRehearsed, finding.Finding{
			Message: fmt.Sprintf("The release %s needs %s, which is not among the releases of %s. "+
				"It is rehearsed without that.", r.label, need, r.state.path),
			Fix: "Write the need as NAMESPACE/NAME of a release in the same helmfile. " +
				"If a selector or a condition has left that release out, build with it, or waive this finding.",
		})
	}
}

// idOf reads a need: NAME, NAMESPACE/NAME or CONTEXT/NAMESPACE/NAME. A context may hold slashes, as an ARN does.
func (r *release) idOf(need string) id {
	parts := strings.Split(need, "/")
	last := len(parts) - 1

	wanted := r.id
	wanted.name = parts[last]
	if last >= 1 {
		wanted.namespace = cmp.Or(r.state.Namespace, parts[last-1], "default")
	}
	if last >= 2 {
		wanted.context = cmp.Or(r.state.KubeContext, strings.Join(parts[:last-1], "/"), r.context)
	}
	return wanted
}

// place gives the release the first wave that follows both a given one and those of its needs. waiting are the
// releases that have led to it.
func (r *release) place(after int, waiting []*release) {
	if r.wave > 0 {
		return
	}
	if i := slices.Index(waiting, r); i >= 0 {
		reportCircle(waiting[i:])
		return
	}

	latest := after
	for _, need := range r.needs {
		need.place(after, append(waiting, r))
		latest = max(latest, need.wave)
	}
	r.wave = latest + 1
}

func reportCircle(circle []*release) {
	var labels []string
	for _, r := range circle {
		labels = append(labels, r.label)
	}
	chain := strings.Join(append(labels, labels[0]), " needs ")

	for _, r := range circle {
		r.leftOut = true
		r.report(rules.WaveOrder, finding.Finding{
			Message: fmt.Sprintf("The needs form a circle: %s. helmfile refuses to sync that.", chain),
			Fix:     "Take one of these needs out.",
		})
	}
}
