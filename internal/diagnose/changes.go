package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// change is an object that a later delivery changed, and the inputs that made it so.
type change struct {
	ref     object.Ref
	paths   []object.Path
	factors []manifest.Factor
}

// changes finds what a delivery changed although its input did not. In an upgrade that is only what is generated.
func (s *scene) changes() {
	if s.Previous == nil {
		return
	}

	var secrets, others []change
	for _, key := range s.Keys(delivery.Ordinary) {
		c, changed := s.changeOf(key)
		switch {
		case !changed:
		case key.IsSecret() && len(c.paths) > 0 && generates(c.factors):
			secrets = append(secrets, c)
		case s.Phase != delivery.Upgrade:
			others = append(others, c)
		}
	}

	for _, secret := range append(secrets, s.hookSecrets()...) {
		f := s.credential(secret, "")
		// A checksum of the Secret restarts its pods: the same cause, not another.
		others = slices.DeleteFunc(others, func(c change) bool {
			same := restarts(c) && slices.ContainsFunc(c.factors, func(a manifest.Factor) bool {
				return a.Name != manifest.Lookup &&
					slices.ContainsFunc(secret.factors, func(b manifest.Factor) bool { return a.Name == b.Name })
			})
			if same {
				f.Message += fmt.Sprintf(" The pods of %s restart.", c.ref)
			} else if same = !restarts(c) && isCertificate(secret.factors) && isCertificate(c.factors); same {
				f.Affected = append(f.Affected, c.ref)
			}
			return same
		})
	}

	for _, c := range others {
		s.changedAgain(c)
	}

	if s.Phase != delivery.Upgrade {
		s.vanished(others)
	}
}

// hookSecrets finds the generated Secrets that are hooks and outlast their phase. Helm makes one only at its
// events; kubectl and Argo CD make it at every delivery.
func (s *scene) hookSecrets() (found []change) {
	for _, key := range s.Keys(delivery.Hook, delivery.HookAsObject) {
		item, _ := s.Item(key)
		if !key.IsSecret() || !s.Before.Has(key) || strings.Contains(deletePolicy(item), "hook-succeeded") ||
			s.onlyHooksRead(key) {
			continue
		}

		c := change{ref: item.Ref()}
		for _, name := range slices.Sorted(maps.Keys(object.Entries(item.Object))) {
			path := object.Fields("data", name)
			// Argo CD runs hooks only in a full sync, and the same input starts none.
			rotates := s.Leg == delivery.ArgoCD ||
				(s.now.Has(key) && path.Get(s.now.Get(key).Object) != path.Get(s.Before.Get(key).Object))
			if factors := s.factors(key, path); rotates && generates(factors) {
				c.paths = append(c.paths, path)
				c.factors = addFactors(c.factors, factors...)
			}
		}

		if len(c.paths) > 0 {
			found = append(found, c)
		}
	}
	return found
}

func (s *scene) onlyHooksRead(key object.Key) bool {
	read := false
	for _, item := range s.Items {
		if template := workload.TemplateOf(
			item.Object,
		); template != nil &&
			slices.ContainsFunc(template.Needs(), func(need workload.Need) bool { return need.Object == key }) {
			read = true
			if item.Role == delivery.Ordinary {
				return false
			}
		}
	}
	return read
}

// vanished finds the objects that a render of the same input no longer holds, and that were deleted for it.
func (s *scene) vanished(changed []change) {
	for _, key := range s.Previous.Keys(delivery.Ordinary) {
		_, rendered := s.Item(key)
		renamed := slices.ContainsFunc(
			changed,
			func(c change) bool { return len(c.paths) == 0 && c.ref.Kind == key.Kind },
		)
		if rendered || renamed || !s.gone(key) || !s.Before.Has(key) {
			continue
		}

		item, _ := s.Previous.Item(key)
		f := s.report(
			finding.ChangesAgain,
			key.String(),
			item.Ref(),
			nil,
			fmt.Sprintf(
				"%s is deleted %s.%s",
				key,
				s.occasion(),
				because(
					s.lab.Differs(s.Conditions, s.Previous.Conditions, key, nil),
				),
			),
			"Render it every time, or mark it helm.sh/resource-policy: keep.",
		)
		if precious(key) {
			f.Severity = finding.Blocked
		}
	}
}

// heir finds the running pod to which a chart hands fields over: the install sets them to get started,
// an upgrade leaves them out, and the pod may write them.
func (s *scene) heir(c change) (object.Ref, bool) {
	item, _ := s.Item(c.ref.Key())
	if len(c.factors) != 1 || c.factors[0].Name != manifest.IsUpgrade || c.ref.Key().IsSecret() || restarts(c) ||
		slices.ContainsFunc(c.paths, func(path object.Path) bool { return path.Get(item.Object.Object) != nil }) {
		return object.Ref{}, false
	}

	for _, actor := range s.now.Actors {
		if actor.Running && actor.May(s.now.Access(c.ref.Key()), "update", "patch") {
			return actor.Owner, true
		}
	}
	return object.Ref{}, false
}

func (s *scene) changeOf(key object.Key) (change, bool) {
	item, _ := s.Item(key)
	earlier, known := s.Previous.Item(key)
	before := s.Before.Get(key)
	after := s.now.Get(key)
	c := change{ref: item.Ref()}
	switch {
	case after == nil || (before == nil && known):
		return c, false
	case !known:
		c.factors = s.factors(key, nil)
		return c, before == nil
	}

	changes, _ := compare.Meaningful(before, after, item.Object, earlier.Object)
	for _, each := range changes {
		if (each.Path.Overlaps(replicas) && s.autoscalerOf(key) != nil) ||
			(s.Live && compare.Unasked(each.Path, item.Object, earlier.Object)) {
			continue
		}
		if factors := s.factors(
			key,
			each.Path,
		); s.Phase != delivery.Upgrade ||
			(each.A != nil && each.B != nil && generates(factors)) {
			c.paths = append(c.paths, each.Path)
			c.factors = addFactors(c.factors, factors...)
		}
	}
	return c, len(c.paths) > 0
}

// factors asks the lab why a field of this render is not what the last one made it.
func (s *scene) factors(key object.Key, path object.Path) []manifest.Factor {
	var factors []manifest.Factor
	for _, name := range s.lab.Generated(s.Conditions, key, path) {
		factors = append(factors, manifest.Factor{Name: name})
	}

	if len(factors) > 0 {
		// Would lookup have kept it, had it worked here?
		withCluster := s.Conditions
		withCluster.Cluster = s.Before
		return addFactors(factors, s.lab.Differs(s.Conditions, withCluster, key, path)...)
	}

	if s.Phase == delivery.Upgrade {
		return nil
	}
	return s.lab.Differs(s.Conditions, s.Previous.Conditions, key, path)
}

func addFactors(factors []manifest.Factor, more ...manifest.Factor) []manifest.Factor {
	for _, factor := range more {
		if !slices.ContainsFunc(factors, func(have manifest.Factor) bool { return have.Name == factor.Name }) {
			factors = append(factors, factor)
		}
	}
	return factors
}

// generates reports whether a random function is among the factors.
func generates(factors []manifest.Factor) bool {
	return slices.ContainsFunc(factors, func(f manifest.Factor) bool {
		return !strings.HasPrefix(f.Name, ".") &&
			!slices.Contains([]string{manifest.Lookup, "now", "keys", "values"}, f.Name)
	})
}

func isCertificate(factors []manifest.Factor) bool {
	return slices.ContainsFunc(factors, func(f manifest.Factor) bool {
		return strings.Contains(f.Name, "Cert") || strings.HasPrefix(f.Name, "genCA")
	})
}

func restarts(c change) bool {
	template, makesPods := workload.TemplatePath(c.ref.Key().GroupKind())
	return makesPods && c.ref.Kind != "CronJob" && slices.ContainsFunc(c.paths, template.Overlaps)
}

func (s *scene) occasion() string {
	switch s.Phase {
	case delivery.Takeover:
		return "when " + installer(s.Leg) + " takes the release over from Helm"
	case delivery.Upgrade:
		return "at the upgrade"
	}
	return "when the same input is delivered again"
}

// credential reports a generated Secret. refusal is what the API server said to the change, if it refused.
func (s *scene) credential(c change, refusal string) *finding.Finding {
	key := c.ref.Key()
	f := s.report(
		finding.CredentialChanges,
		key.String(),
		c.ref,
		c.paths[0],
		fmt.Sprintf(
			"%s gets a new %s %s.%s%s",
			c.ref,
			list(c.paths),
			s.occasion(),
			because(c.factors),
			refusal,
		),
		finding.CredentialChanges.Remedy,
	)
	f.Paths = c.paths
	// Another salt on the same password locks nobody out.
	salted := !slices.ContainsFunc(c.factors, func(f manifest.Factor) bool {
		return !slices.Contains([]string{"htpasswd", "bcrypt", "encryptAES", "now", manifest.Lookup}, f.Name)
	})
	if refusal == "" && (isCertificate(c.factors) || salted) {
		f.Severity = finding.Watch
	}

	var flags, values []string
	for _, path := range c.paths {
		if value := s.lab.Supplies(s.Conditions, key, path); value == "" {
			f.Paste = ignoring(key, c.paths...)
			return f
		} else if !slices.Contains(values, value) {
			values = append(values, value)
			flags = append(flags, "--set-string", value+"=CHANGE-ME")
		}
	}

	f.Fix = fmt.Sprintf("Give %s in the values, or the name of an existing Secret.", list(values))
	f.Paste = &finding.Paste{Flags: flags}
	f.Source = &finding.Source{Value: values[0]}
	return f
}

func (s *scene) changedAgain(c change) {
	if len(c.paths) == 0 {
		// Its name is what changes, so only the template tells that two legs mean one object.
		item, _ := s.Item(c.ref.Key())
		stem := strings.TrimRight(c.ref.Name[:strings.LastIndexAny(c.ref.Name, "-.")+1], "-.")
		s.report(
			finding.ChangesAgain,
			c.ref.Kind+stem,
			item.Ref(),
			object.Fields("metadata", "name"),
			fmt.Sprintf(
				"%s appears as a new object %s.%s",
				c.ref,
				s.occasion(),
				because(c.factors),
			),
			"Derive its name from values or from a checksum, or make it a hook.",
		)
		return
	}

	if heir, handed := s.heir(c); handed {
		s.report(finding.ChangesAgain, c.ref.String(), c.ref, c.paths[0],
			fmt.Sprintf("%s has %s only at the install. A Helm upgrade leaves that to %s, which may write it.", c.ref, list(c.paths), heir),
			"Nothing under Helm. Argo CD always renders an install, so it needs ignoreDifferences if the pod changes the field.").Severity = finding.Note
		return
	}

	effect := ""
	if restarts(c) {
		effect = ", and its pods restart"
	}

	f := s.report(
		finding.ChangesAgain,
		c.ref.String(),
		c.ref,
		c.paths[0],
		fmt.Sprintf(
			"%s changes in %s %s%s.%s",
			c.ref,
			list(c.paths),
			s.occasion(),
			effect,
			because(c.factors),
		),
		finding.ChangesAgain.Remedy,
	)
	f.Paths = c.paths
	if s.Leg == delivery.Helm && len(c.factors) == 1 && c.factors[0].Name == manifest.Lookup {
		f.Cause = manifest.Lookup + c.paths[0].String()
		f.Message = f.Message + " At the install it found nothing, so this happens at the first upgrade."
	}

	f.Paste = ignoring(c.ref.Key(), c.paths...)
	if len(apiVersionFlags(c.factors)) > 0 && s.Leg != delivery.Helm && s.Leg != delivery.ArgoCD {
		f.Paste = &finding.Paste{Flags: apiVersionFlags(c.factors)}
	}
}
