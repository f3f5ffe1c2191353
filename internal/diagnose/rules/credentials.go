package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

var CredentialChanges = define(Rule{
	ID:       "credential-changes",
	Severity: finding.Blocked,
	Topic:    renders,
	Meaning: "A Secret's value is generated in the template and replaced at each new render, so whatever knows the " +
		"old value is locked out. `lookup` protects it only under Helm. Each key is judged apart, and it is `watch` " +
		"for those of a generated certificate.",
	Remedy: "Give the value, or the name of an existing Secret, in the values.",
	Check:  rotatedCredentials,
})

func rotatedCredentials(v View) (found []Finding) {
	for _, rotation := range v.changes().credentials {
		f := credential(v, rotation.change, "")

		for _, effect := range rotation.effects {
			if effect.restartsPods() {
				f.Message += fmt.Sprintf(" The pods of %s restart.", effect.ref)
			} else {
				f.Affected = append(f.Affected, effect.ref)
			}
		}
		found = append(found, f)
	}
	return found
}

// credential is about a generated Secret. refused is a sentence that says why the change was refused, if it was.
func credential(v View, c change, refused string) Finding {
	key := c.ref.Key()
	f := Finding{
		Cause:  key.String(),
		Object: &c.ref,
		Path:   c.paths[0],
		Paths:  c.paths,
		Message: fmt.Sprintf(
			"%s gets a new %s %s.%s%s",
			c.ref,
			list(c.paths),
			v.occasion(),
			because(c.factors),
			refused,
		),
	}

	if refused == "" && !locksOut(c.factors) {
		f.Severity = finding.Watch
		f.Cause += " certificates"
	}

	f.Paste = ignoring(key, c.paths...)
	return withSuppliedValues(v, v.Conditions, c, f)
}

// withSuppliedValues makes it a finding's fix to give the values of a Secret's generated keys, if each has one.
func withSuppliedValues(v View, conditions manifest.Conditions, secret change, f Finding) Finding {
	var values, flags []string
	for _, path := range secret.paths {
		value := v.Lab.Supplies(conditions, secret.ref.Key(), path)
		if value == "" {
			return f
		}

		if !slices.Contains(values, value) {
			values = append(values, value)
			flags = append(flags, "--set-string", value+"="+placeholder)
		}
	}

	f.Fix = fmt.Sprintf("Give %s in the values.", list(values))
	f.Paste = withFlags(flags...)
	f.Source = &finding.Source{Value: values[0]}
	return f
}

// ofGeneratedSecret rewords the finding about a checksum that changes once, when lookup first finds the Secret whose
// generated text it covered at the install.
func ofGeneratedSecret(v View, c change, f Finding) Finding {
	if !c.restartsPods() || !hasFactor(c.factors, manifest.Lookup) || isRandom(c.factors) {
		return f
	}

	atInstall := v.Previous.Conditions
	functions := v.Lab.Generated(atInstall, c.ref.Key(), c.paths[0])

	secret, found := v.secretGeneratedBy(atInstall, functions, c.ref.Key())
	if !found {
		return f
	}

	f.Cause = secret.ref.String()
	f.Follows = secret.ref.Key()
	f.Message = fmt.Sprintf("The pods of %s restart at the first upgrade. Their %s covers %s of %s, "+
		"which the install generates twice: once for the Secret, and once for the checksum.",
		c.ref, c.paths[0].Last(), list(secret.paths), secret.ref)
	f.Fix = "Generate the value once, in a helper that keeps it for both."
	return withSuppliedValues(v, atInstall, secret, f)
}

// secretGeneratedBy finds a Secret of which one of some functions makes keys. It prefers one that a workload reads.
func (v View) secretGeneratedBy(
	conditions manifest.Conditions,
	functions []string,
	reader object.Key,
) (best change, found bool) {
	item, _ := v.Item(reader)
	isAmong := func(function string) bool { return slices.Contains(functions, function) }

	for _, key := range v.Keys(delivery.Ordinary) {
		if !key.IsSecret() || len(functions) == 0 {
			continue
		}

		secret, _ := v.Item(key)
		generated := change{ref: secret.Ref()}
		for _, name := range slices.Sorted(maps.Keys(object.Entries(secret.Object))) {
			if path := object.Fields(
				"data",
				name,
			); slices.ContainsFunc(
				v.Lab.Generated(conditions, key, path),
				isAmong,
			) {
				generated.add(path, nil)
			}
		}

		if len(generated.paths) > 0 && (!found || needs(v.templateOf(item.Object), key)) {
			best = generated
			found = true
		}
	}
	return best, found
}

// locksOut reports whether a key that is made anew by some factors locks out whoever knows the old one.
func locksOut(factors []manifest.Factor) bool {
	return !isCertificate(factors) && !isOnlySalted(factors)
}

// isOnlySalted reports whether the password stays the same. Another salt on it locks nobody out.
func isOnlySalted(factors []manifest.Factor) bool {
	harmless := []string{"htpasswd", "bcrypt", "encryptAES", "now", manifest.Lookup}
	return !slices.ContainsFunc(factors, func(f manifest.Factor) bool { return !slices.Contains(harmless, f.Name) })
}

// rotatingHookSecrets finds the generated Secrets that are hooks and outlast their phase. Helm makes one only at its
// events; kubectl and Argo CD make it at every delivery.
func rotatingHookSecrets(v View) (found []change) {
	for _, key := range v.Keys(delivery.Hook, delivery.HookAsObject) {
		item, _ := v.Item(key)
		if !key.IsSecret() || !v.Before.Has(key) || isDeletedOnSuccess(item) || v.onlyHooksRead(key) {
			continue
		}

		c := change{ref: item.Ref()}
		for _, name := range slices.Sorted(maps.Keys(object.Entries(item.Object))) {
			path := object.Fields("data", name)
			hasChanged := v.Now.Has(key) && path.Get(v.Now.Get(key).Object) != path.Get(v.Before.Get(key).Object)

			// A reconciler runs hooks only in a full sync, and the same input starts none. The next will change it.
			rotates := hasChanged || v.Leg.Renders() == legs.InReconciler
			if factors := v.factors(key, path); rotates && isRandom(factors) {
				c.add(path, factors)
			}
		}

		if len(c.paths) > 0 {
			found = append(found, c)
		}
	}
	return found
}

func (v View) onlyHooksRead(key object.Key) (isRead bool) {
	for _, item := range v.Items {
		template := v.templateOf(item.Object)
		if template == nil || !needs(template, key) {
			continue
		}

		if item.Role == delivery.Ordinary {
			return false
		}
		isRead = true
	}
	return isRead
}
