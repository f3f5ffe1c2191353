package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// What Flux's own objects show, without a cluster.

var MissingSource = define(Rule{
	ID:       "missing-source",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "A Kustomization or a HelmRelease names a source that nothing applies. A reference without a namespace " +
		"means the object's own, and `--no-cross-namespace-refs` allows no other. In `status` it is also a source " +
		"that Flux cannot fetch.",
	Remedy: "Correct the reference's kind, name or namespace, or add the source.",
})

// LacksSource is the finding of MissingSource. others are the sources that exist.
func LacksSource(unit object.Key, source toolkit.Reference, others []object.Key) Finding {
	return Finding{
		Cause:   source.Key.String(),
		Path:    source.Path,
		Needs:   source.Key,
		Message: fmt.Sprintf("%s is never applied: its source, %s, does not exist.", unit, source.Key),
		Fix:     didYouMean(source.Key, others) + MissingSource.Remedy,
	}
}

// didYouMean points at an object with the same name, or else with nearly the same. It ends in a space, or is empty.
func didYouMean(missing object.Key, others []object.Key) string {
	others = slices.SortedFunc(slices.Values(others), object.Key.Compare)

	var names []string
	for _, other := range others {
		names = append(names, other.Name)
	}

	name := missing.Name
	if !slices.Contains(names, name) {
		name, _ = userfile.Nearest(name, names)
	}

	if i := slices.Index(names, name); i >= 0 {
		return fmt.Sprintf("Did you mean %s? ", others[i])
	}
	return ""
}

var NotDecrypted = define(Rule{
	ID:       "not-decrypted",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "A Kustomization without `decryption` has an object that SOPS has encrypted. It applies the ciphertext, " +
		"or nothing at all if that is not valid. It is `watch` for a custom resource and for an object that is " +
		"generated from an encrypted file, because something on the cluster may decrypt those.",
	Remedy: "Add `decryption: {provider: sops, secretRef: {name: NAME}}` to the Kustomization. It inherits none.",
})

// Undecrypted is the finding of NotDecrypted. isRefused is true if the Kustomization then fails.
func Undecrypted(unit object.Key, encrypted *object.Object, isGenerated bool) (f Finding, isRefused bool) {
	key := object.KeyOf(encrypted)
	f = Finding{Cause: unit.String(), Object: new(object.RefOf(encrypted))}
	f.Message = fmt.Sprintf("%s gets the ciphertext of an encrypted file, because %s has no decryption.", key, unit)

	// Ciphertext is not base64.
	isText := key.Is("", "ConfigMap") || (key.IsSecret() && !object.Has(encrypted, "data"))
	isCustom := key.LooksCustom() && !toolkit.IsOfFlux(key)

	switch {
	case isGenerated || isCustom:
		f.Severity = finding.Watch
	case !isText:
		f.Message = fmt.Sprintf("%s is never applied: %s is encrypted with SOPS, "+
			"and the Kustomization has no decryption.", unit, key)
		return f, true
	}
	return f, false
}

var UnknownDependency = define(Rule{
	ID:       "unknown-dependency",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "`dependsOn` or `healthChecks` names an object that does not exist, so Flux waits for ever. A " +
		"Kustomization can depend only on Kustomizations, and a HelmRelease only on HelmReleases.",
	Remedy: "Correct the name or the namespace, or drop the entry.",
})

var DependencyCycle = define(Rule{
	ID:       "dependency-cycle",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "Kustomizations or HelmReleases wait for each other: through `dependsOn` and health checks, or because " +
		"one needs what another brings only after it. The usual case is a custom resource beside the HelmRelease " +
		"that brings its CRD.",
	Remedy: "Drop one of the waits, or move what comes too early to a Kustomization of its own that depends on the rest.",
})

// Dependencies finds the dependsOn of a cluster's units that can never be met. isGiven reports whether a unit that is
// not in the set exists all the same.
func Dependencies(set toolkit.Set, isGiven func(object.Key) bool) (found []Finding) {
	var keys []object.Key
	for _, u := range set {
		keys = append(keys, u.Key())
	}

	for _, u := range set {
		for _, on := range u.DependsOn() {
			if set.Find(on.Key) != nil || isGiven(on.Key) {
				continue
			}

			others := slices.DeleteFunc(slices.Clone(keys), func(key object.Key) bool { return key == u.Key() })
			found = append(found, UnknownDependency.Complete(about(u, Finding{
				Cause:   on.Key.String(),
				Path:    on.Path,
				Needs:   on.Key,
				Message: fmt.Sprintf("%s is never applied: it depends on %s, which does not exist.", u.Key(), on.Key),
				Fix:     otherKindOrName(on.Key, others),
			})))
		}

		if past := set.Before(u); past.Has(toolkit.Event{Unit: u}) && len(u.DependsOn()) > 0 {
			found = append(found, DependencyCycle.Complete(about(u, cycle(past.Chain(u, toolkit.Event{Unit: u})))))
		}
	}
	return found
}

func otherKindOrName(missing object.Key, others []object.Key) string {
	isOfKind := func(other object.Key) bool { return other.Kind == missing.Kind }
	isNamesake := func(other object.Key) bool { return other.Name == missing.Name }

	namesakes := slices.DeleteFunc(slices.Clone(others), func(other object.Key) bool { return !isNamesake(other) })
	if len(namesakes) > 0 && !slices.ContainsFunc(namesakes, isOfKind) {
		return fmt.Sprintf("There is %s, but a %s can depend only on its own kind. Let Kustomizations order the two.",
			namesakes[0], missing.Kind)
	}

	ofKind := slices.DeleteFunc(slices.Clone(others), func(other object.Key) bool { return !isOfKind(other) })
	return didYouMean(missing, ofKind) + UnknownDependency.Remedy
}

// about makes a finding one of a unit and its object.
func about(u *toolkit.Unit, f Finding) Finding {
	f.Object = new(u.Ref())
	f.Applications = []string{u.Label}
	return f
}

func cycle(chain []toolkit.Link) Finding {
	return Finding{
		Cause: strings.Join(slices.Sorted(slices.Values(clauses(chain))), ""),
		Path:  object.Fields("spec", "dependsOn"),
		Message: fmt.Sprintf(
			"%s is never applied: %s.",
			chain[0].Waiting.Unit.Key(),
			strings.Join(clauses(chain), "; "),
		),
		Fix: "Drop one of these waits.",
	}
}

func clauses(chain []toolkit.Link) (all []string) {
	for _, link := range chain {
		if clause := link.String(); clause != "" {
			all = append(all, clause)
		}
	}
	return all
}

// unplayedByFlux finds what is only handed to Flux, in a run that does not follow it there.
func unplayedByFlux(v View) (found []Finding) {
	if v.Phase != delivery.Install && v.Phase != delivery.Upgrade {
		return nil
	}

	for _, o := range v.Delivered() {
		key := object.KeyOf(o)
		if !toolkit.Delivers(key) {
			continue
		}

		f := Finding{
			Cause:   key.Kind,
			Object:  new(object.RefOf(o)),
			Message: fmt.Sprintf("%s is applied, but what Flux makes of it is not rehearsed.", key),
			Fix:     "Give it to `rehearse walk` with its source, or waive this finding.",
		}
		if !toolkit.IsUnit(key) {
			f.Fix = "The Flux Operator's templates are not supported. Check it in another way, and waive this finding."
		}
		found = append(found, NotRehearsed.In(v.Record, f))
	}
	return found
}
