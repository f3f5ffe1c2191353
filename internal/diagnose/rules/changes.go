package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What a delivery changed although its input did not. In an upgrade that is only what is generated.

// change is an object that a later delivery changed, and the inputs that made it so. It has no paths if the object
// is new.
type change struct {
	ref     object.Ref
	paths   []object.Path
	factors []manifest.Factor
	// ofPath has the factors of each path.
	ofPath [][]manifest.Factor
}

// split parts a change by the factors of each path.
func (c change) split(belongs func([]manifest.Factor) bool) (those, others change) {
	those.ref = c.ref
	others.ref = c.ref

	for i, path := range c.paths {
		if belongs(c.ofPath[i]) {
			those.add(path, c.ofPath[i])
		} else {
			others.add(path, c.ofPath[i])
		}
	}
	return those, others
}

func (c *change) add(path object.Path, factors []manifest.Factor) {
	c.ofPath = append(c.ofPath, factors)
	c.paths = append(c.paths, path)
	c.factors = addFactors(c.factors, factors...)
}

// factorsAt are the factors of the changes in some fields.
func (c change) factorsAt(fields []object.Path) (factors []manifest.Factor) {
	for i, path := range c.paths {
		if slices.ContainsFunc(fields, path.Overlaps) {
			factors = addFactors(factors, c.ofPath[i]...)
		}
	}
	return factors
}

func (c change) isOfCredential() bool {
	return c.ref.Key().IsSecret() && len(c.paths) > 0 && isRandom(c.factors)
}

func (c change) restartsPods() bool {
	template, makesPods := workload.TemplatePath(c.ref.Key().GroupKind())
	return makesPods && c.ref.Kind != "CronJob" && slices.ContainsFunc(c.paths, template.Overlaps)
}

// follows reports whether a change has the same cause as that of a Secret: a checksum of the Secret restarts its pods,
// and a new certificate goes into the objects that trust it.
func (c change) follows(secret change) bool {
	if !c.restartsPods() {
		return isCertificate(secret.factors) && isCertificate(c.factors)
	}

	return slices.ContainsFunc(c.factors, func(factor manifest.Factor) bool {
		return factor.Name != manifest.Lookup && hasFactor(secret.factors, factor.Name)
	})
}

// changes are all of one delivery.
type changes struct {
	credentials []rotation
	others      []change
}

// rotation is the change of a generated Secret, and the changes that follow from it.
type rotation struct {
	change
	effects []change
}

func (v View) changes() *changes {
	if v.cache.changes != nil {
		return v.cache.changes
	}

	all := &changes{}
	v.cache.changes = all
	if v.Previous == nil {
		return all
	}

	var secrets, others []change
	for _, key := range v.Keys(delivery.Ordinary) {
		switch c, changed := v.changeOf(key); {
		case changed && c.isOfCredential():
			generated, rest := c.split(isRandom)
			secrets = append(secrets, generated)
			if len(rest.paths) > 0 && v.Phase != delivery.Upgrade {
				others = append(others, rest)
			}
		case changed && v.Phase != delivery.Upgrade:
			others = append(others, c)
		}
	}

	for _, secret := range slices.Concat(secrets, rotatingHookSecrets(v)) {
		// A certificate must not hide a password in the same Secret.
		harmful, mild := secret.split(locksOut)
		for _, part := range []change{harmful, mild} {
			if len(part.paths) > 0 {
				all.credentials = append(all.credentials, rotation{change: part})
			}
		}
	}

	for _, c := range others {
		i := slices.IndexFunc(all.credentials, func(r rotation) bool { return c.follows(r.change) })
		if i >= 0 {
			all.credentials[i].effects = append(all.credentials[i].effects, c)
		} else {
			all.others = append(all.others, c)
		}
	}
	return all
}

func (v View) changeOf(key object.Key) (_ change, changed bool) {
	item, _ := v.Item(key)
	earlier, wasRendered := v.Previous.Item(key)
	before := v.Before.Get(key)
	after := v.Now.Get(key)

	c := change{ref: item.Ref()}
	switch {
	case after == nil || (before == nil && wasRendered):
		return c, false
	case !wasRendered:
		c.factors = v.factors(key, nil)
		return c, before == nil
	}

	differences, _ := compare.Meaningful(before, after, item.Object, earlier.Object)
	for _, d := range differences {
		// On a real cluster webhooks and operators write fields too.
		byOthers := v.Cluster.RunsContainers && compare.Unasked(d.Path, item.Object, earlier.Object)
		if v.isScaled(key, d.Path) || byOthers {
			continue
		}

		factors := v.factors(key, d.Path)
		isGeneratedAnew := d.A != nil && d.B != nil && isRandom(factors)
		if v.Phase != delivery.Upgrade || isGeneratedAnew {
			c.add(d.Path, factors)
		}
	}
	return c, len(c.paths) > 0
}

// occasion says when a change happens.
func (v View) occasion() string {
	switch v.Phase {
	case delivery.Takeover:
		return "when " + v.Leg.Installer() + " takes the release over from Helm"
	case delivery.Upgrade:
		return "at the upgrade"
	}
	return "when the same input is delivered again"
}

var ChangesAgain = define(Rule{
	ID:       "changes-on-resync",
	Severity: finding.Watch,
	Topic:    renders,
	Meaning: "Delivering the same input again changes an object or restarts pods, because of a random value, the " +
		"time, `.Release.Revision`, `.Release.IsUpgrade` or `lookup`. It is `blocked` if a Secret, a claim or a " +
		"namespace is deleted, and a `note` if an upgrade only leaves a field to a running pod that may write it.",
	Remedy: "Derive the field from values or from a checksum.",
	Check:  changesAgain,
})

func changesAgain(v View) (found []Finding) {
	if v.Previous == nil || v.Phase == delivery.Upgrade {
		return nil
	}

	others := v.changes().others
	for _, c := range others {
		found = append(found, changedAgain(v, c))
	}
	return append(found, vanished(v, others)...)
}

func changedAgain(v View, c change) Finding {
	if len(c.paths) == 0 {
		return renamed(v, c)
	}

	f := Finding{Cause: c.ref.String(), Object: &c.ref, Path: c.paths[0]}
	if pod, isLeft := leftToPod(v, c); isLeft {
		f.Severity = finding.Note
		f.Message = fmt.Sprintf("%s has %s only at the install. A Helm upgrade leaves that to %s, which may write it.",
			c.ref, list(c.paths), pod)
		f.Fix = "Nothing under Helm. " +
			"Argo CD always renders an install, so it needs ignoreDifferences if the pod changes the field."
		return f
	}

	effect := ""
	if c.restartsPods() {
		effect = ", and its pods restart"
	}
	f.Message = fmt.Sprintf("%s changes in %s %s%s.%s", c.ref, list(c.paths), v.occasion(), effect, because(c.factors))
	f.Paths = c.paths

	if v.Leg.Renders() == legs.WithCluster && isOnlyFactor(c.factors, manifest.Lookup) {
		f.Cause = manifest.Lookup + c.paths[0].String()
		f.Message += " At the install it found nothing, so this happens at the first upgrade."
	}

	f.Paste = ignoring(c.ref.Key(), c.paths...)
	if paste := withAPIVersions(c.factors); paste != nil && v.Leg.RendersInPipeline() {
		f.Paste = paste
	}
	return ofGeneratedSecret(v, c, f)
}

// renamed is about an object whose name is what changes. Only the name's stem tells that two legs mean one object.
func renamed(v View, c change) Finding {
	name := c.ref.Name
	stem := strings.TrimRight(name[:strings.LastIndexAny(name, "-.")+1], "-.")

	return Finding{
		Cause:   c.ref.Kind + stem,
		Object:  &c.ref,
		Path:    object.Fields("metadata", "name"),
		Message: fmt.Sprintf("%s appears as a new object %s.%s", c.ref, v.occasion(), because(c.factors)),
		Fix:     "Derive its name from values or from a checksum, or make it a hook.",
	}
}

// leftToPod finds the running pod to which a chart hands fields over: the install sets them to get started, an upgrade
// leaves them out, and the pod may write them.
func leftToPod(v View, c change) (object.Ref, bool) {
	key := c.ref.Key()
	item, _ := v.Item(key)

	isStillSet := func(path object.Path) bool { return path.Get(item.Object.Object) != nil }
	isLeftOut := isOnlyFactor(c.factors, manifest.IsUpgrade) && !slices.ContainsFunc(c.paths, isStillSet)
	if !isLeftOut || key.IsSecret() || c.restartsPods() {
		return object.Ref{}, false
	}

	for _, actor := range v.Now.Actors {
		if actor.Running && actor.May(v.Now.Access(key), "update", "patch") {
			return actor.Owner, true
		}
	}
	return object.Ref{}, false
}

// vanished finds the objects that a render of the same input no longer holds, and that were deleted for it.
func vanished(v View, changed []change) (found []Finding) {
	for _, key := range v.Previous.Keys(delivery.Ordinary) {
		isItsNewName := func(c change) bool { return len(c.paths) == 0 && c.ref.Kind == key.Kind }
		if v.Brings(key) || !v.Before.Has(key) || !v.isGone(key) || slices.ContainsFunc(changed, isItsNewName) {
			continue
		}

		item, _ := v.Previous.Item(key)
		factors := v.Lab.Differs(v.Conditions, v.Previous.Conditions, key, nil)
		f := Finding{
			Cause:   key.String(),
			Object:  new(item.Ref()),
			Message: fmt.Sprintf("%s is deleted %s.%s", key, v.occasion(), because(factors)),
			Fix:     "Render it every time, or mark it helm.sh/resource-policy: keep.",
		}

		if isPrecious(key) {
			f.Severity = finding.Blocked
		}
		found = append(found, f)
	}
	return found
}
