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
		"old value is locked out. `lookup` protects it only under Helm. It is `watch` for a generated certificate.",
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

	if refused == "" && (isCertificate(c.factors) || isOnlySalted(c.factors)) {
		f.Severity = finding.Watch
	}

	var values, flags []string
	for _, path := range c.paths {
		value := v.Lab.Supplies(v.Conditions, key, path)
		if value == "" {
			f.Paste = ignoring(key, c.paths...)
			return f
		}

		if !slices.Contains(values, value) {
			values = append(values, value)
			flags = append(flags, "--set-string", value+"=CHANGE-ME")
		}
	}

	f.Fix = fmt.Sprintf("Give %s in the values, or the name of an existing Secret.", list(values))
	f.Paste = withFlags(flags...)
	f.Source = &finding.Source{Value: values[0]}
	return f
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
