package experiment

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// A switch that clears a finding by taking away the release, its data or something that its pods need is no fix.

func (s *switchSearch) breaksNothing(tried *outcome) bool {
	if s.base.err != nil {
		return true
	}

	for key, m := range s.base.objects() {
		if _, stays := tried.objects()[key]; !stays && !s.mayGo(m.Object, tried) {
			return false
		}
	}

	for key := range tried.objects() {
		isCustom := key.LooksCustom()
		if _, wasThere := s.base.objects()[key]; !wasThere && isCustom {
			return false // the cluster may not serve it
		}
	}

	_, allMet := s.newNeeds(tried)
	return allMet
}

func (s *switchSearch) mayGo(o *object.Object, tried *outcome) bool {
	key := object.KeyOf(o)
	template := workload.TemplateOf(o)

	switch {
	case key.IsCRD() || key.IsNamespace() || strings.HasPrefix(key.Kind, "PersistentVolume") || key.Is("", "Service"):
		return false
	case template == nil:
		return true
	case !slices.Contains([]string{"Job", "CronJob", "Pod"}, key.Kind):
		return false
	}

	// A Job that names what other pods wait for is there to make it.
	told := workload.NewActor(template, func(object.Key) (map[string]string, bool) { return nil, false }).Told
	return !slices.ContainsFunc(s.unrendered(tried), func(need workload.Need) bool {
		return workload.Mentions(told, need.Object.Name)
	})
}

// unrendered lists what the pods of a render need, and it does not hold.
func (s *switchSearch) unrendered(o *outcome) (needs []workload.Need) {
	for _, key := range slices.SortedFunc(maps.Keys(o.objects()), object.Key.Compare) {
		template := workload.TemplateOf(o.objects()[key].Object)
		if template == nil {
			continue
		}

		template.Namespace = cmp.Or(template.Namespace, s.lab.release.Namespace)
		account := workload.Need{Object: object.Core("ServiceAccount", template.Namespace, template.ServiceAccount())}

		for _, need := range append(template.Needs(), account) {
			if _, rendered := s.lab.find(o, need.Object); !rendered && !need.Optional && need.Object.Name != "default" {
				needs = append(needs, need)
			}
		}
	}
	return needs
}

// newNeeds returns the Secrets that a render with switches takes to exist. allMet is false if it needs anything else
// that the plain render did not.
func (s *switchSearch) newNeeds(tried *outcome) (secrets []facts.Secret, allMet bool) {
	before := s.unrendered(s.base)

	for _, need := range s.unrendered(tried) {
		if slices.ContainsFunc(before, func(old workload.Need) bool { return old.Object == need.Object }) {
			continue
		}

		generated := need.Object
		name, isExisting := strings.CutSuffix(generated.Name, existingSuffix)
		if !isExisting || !generated.IsSecret() {
			return nil, false
		}

		generated.Name = name
		keys := need.Keys
		if m, rendered := s.lab.find(s.base, generated); rendered && len(keys) == 0 {
			keys = slices.Sorted(maps.Keys(object.Entries(m.Object)))
		}
		secrets = append(secrets, facts.Secret{Namespace: need.Object.Namespace, Name: need.Object.Name, Keys: keys})
	}
	return secrets, true
}
