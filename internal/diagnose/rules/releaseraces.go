package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// releaseRaces lists what a release needs of another in its own wave, and the webhooks that nothing has waited for.
func (s *releaseSet) releaseRaces(r *Release) (found []race) {
	webhooks := s.webhooksOfOthers(&r.Member)

	for _, key := range r.Record.Keys(delivery.Ordinary, delivery.Hook) {
		item, _ := r.Record.Item(key)

		for _, d := range slices.Concat(s.dependencies(&r.Member, item, webhooks), s.ownNamespace(r, item)) {
			giver := s.releases[d.Member]
			isWebhook := d.item.Object != nil && slices.Contains(webhookKinds, d.item.Key().Kind)
			isUnawaited := isWebhook && giver.wave() < r.wave() && !giver.endsWhenReady()
			isKnown := slices.ContainsFunc(found, func(known race) bool { return known.Needs == d.what })
			if isKnown || (giver.wave() != r.wave() && !isUnawaited) {
				continue
			}

			found = append(found, race{record: r.Record, Race: finding.Race{
				Application: r.Name, Needs: d.what, From: giver.Name, Object: item.Ref(), SyncFails: d.failsSync,
			}})
		}
	}
	return found
}

// ownNamespace is the need for the namespace in which Helm stores the release, whatever its objects are.
func (s *releaseSet) ownNamespace(r *Release, item delivery.Item) []dependency {
	name := r.Record.Namespace
	key := object.Core("Namespace", "", name)

	if p, found := s.earliestProvider(&r.Member, item, key); found {
		return []dependency{{p, key, "the namespace " + name, true}}
	}
	return nil
}

// endsWhenReady reports whether the install waits for the release's pods. A Job after the install is taken to do so,
// as cert-manager's does.
func (r *Release) endsWhenReady() bool {
	isCheck := func(item delivery.Item) bool { return item.Key().Kind == "Job" && item.RunsAt("post-install") }
	return r.Waits || slices.ContainsFunc(r.Record.Items, isCheck)
}

// releaseRaceFindings makes one finding for each release with which another races.
func (s *releaseSet) releaseRaceFindings(r *Release, races []race) (found []Finding) {
	for _, group := range groupRaces(races, race.pair) {
		i := slices.IndexFunc(s.members, func(m *Member) bool { return m.Name == group[0].From })
		giver := s.releases[s.members[i]]

		f := Finding{
			Cause:        group[0].pair(),
			Applications: []string{r.Name},
			Object:       &group[0].Object,
			Message:      describeRaces(group) + ", and helmfile installs the two side by side.",
			Fix:          fmt.Sprintf("Add %s to the needs of %s.", giver.ID, r.Name),
		}
		if giver.wave() < r.wave() {
			f.Message = describeRaces(group) + ", whose pods helmfile does not wait for."
			f.Fix = fmt.Sprintf("Give %s wait: true.", giver.Name)
		}

		if slices.ContainsFunc(group, func(each race) bool { return each.SyncFails }) {
			f.Message += " An install that comes too early fails, and is not tried again."
		} else {
			f.Severity = finding.Note
			f.Message += " A pod that comes too early only starts late."
		}
		found = append(found, ApplicationRace.In(r.Record, f))
	}
	return found
}
