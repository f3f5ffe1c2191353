package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

var MissingSecret = define(Rule{
	ID:       "missing-secret",
	Severity: finding.Blocked,
	Topic:    missing,
	Meaning: "A pod or a custom resource needs a Secret that nothing declares and nothing is known to create. It " +
		"is `watch` if a running pod has the permission to create it, or if only an Ingress names it.",
	Remedy: "Render the Secret, correct the name, or list it under `secrets` in the facts.",
})

var MissingConfigMap = define(Rule{
	ID:       "missing-config-map",
	Severity: finding.Blocked,
	Topic:    missing,
	Meaning: "A pod needs a ConfigMap that nothing declares and nothing is known to create. It is `watch` if a " +
		"running pod has the permission to create it.",
	Remedy: "Render the ConfigMap, correct the name, or add it to the facts' `manifests`.",
})

var MissingServiceAccount = define(Rule{
	ID:       "missing-service-account",
	Severity: finding.Blocked,
	Topic:    missing,
	Meaning: "A workload runs as a ServiceAccount that does not exist in its namespace, so the API server admits " +
		"none of its pods.",
	Remedy: "Render the account in the workload's namespace, or name one that exists.",
})

var MissingClaim = define(Rule{
	ID:       "missing-claim",
	Severity: finding.Blocked,
	Topic:    missing,
	Meaning:  "A pod mounts a PersistentVolumeClaim that does not exist, so it is never scheduled.",
	Remedy:   "Render the claim, or add it to the facts' `manifests`.",
})

// unmet explains a need that the cluster does not meet, and returns false if it does.
func (t *tracer) unmet(by object.Ref, need workload.Need) bool {
	o := t.Now.Get(need.Object)
	switch {
	case need.Optional || t.Now.Unread[need.Object.GroupKind()]:
		return false
	case o == nil:
		return t.absent(by, need)
	case need.Object.Kind == "PersistentVolumeClaim":
		return t.Now.Unready(need.Object) != "" && t.claim(o, object.RefOf(o), nil)
	}
	return t.missingKeys(by, need, o)
}

func (t *tracer) missingKeys(by object.Ref, need workload.Need, holder *object.Object) bool {
	isVariable := need.Container != "" && len(need.Keys) == 1
	if isVariable && object.Has(holder, "binaryData", need.Keys[0]) {
		t.report(MissingKey, Finding{
			Cause:  need.Object.String() + need.Keys[0],
			Object: &by,
			Path:   need.Path[:len(need.Path)-1],
			Message: fmt.Sprintf("%s cannot start: %s has the key %s in binaryData, which no variable can read.",
				by, need.Object, need.Keys[0]),
			Fix: "Move it to data, or mount it.",
		})
		return true
	}

	lacking := assume.MissingKeys(holder, need.Keys)
	if len(lacking) == 0 {
		return false
	}
	if t.Refused(need.Object) || t.isRenderedTwice(need.Object) {
		return true // that is the cause
	}

	have := slices.Sorted(maps.Keys(object.Entries(holder)))
	for _, key := range lacking {
		f := Finding{
			Cause:   need.Object.String() + key,
			Object:  new(by),
			Path:    need.Path[:len(need.Path)-1],
			Message: fmt.Sprintf("%s cannot start: %s has no key %s.", by, need.Object, key),
		}

		if nearest, near := userfile.Nearest(key, have); near {
			f.Fix = fmt.Sprintf("It has the key %s. %s", nearest, MissingKey.Remedy)
		}
		if !t.Brings(need.Object) && !assume.IsStandIn(holder) {
			f.Lacks = factsWithSecret(need)
		}
		t.report(MissingKey, f)
	}
	return true
}

// absent explains why an object that a workload or a custom resource needs is not there.
func (t *tracer) absent(by object.Ref, need workload.Need) bool {
	key := need.Object

	// Where only the outcome is seen, no item waits for its turn.
	if item, how, found := t.wouldBring(by, key); found && !t.Observed {
		t.notDelivered(by, need, item, how)
		return true
	}

	given := t.Given(key.Name)
	wouldCreate := func(actor workload.Actor) bool { return assume.WouldCreate(actor, t.Now.Access(key)) }
	if !given && t.awaitsPod(wouldCreate) {
		return true
	}

	cannot := "cannot start"
	if key.Kind == "ServiceAccount" {
		cannot = "cannot create pods"
	}

	f := Finding{
		Cause:   key.String(),
		Object:  &by,
		Path:    need.Path,
		Message: fmt.Sprintf("%s %s: %s does not exist.", by, cannot, key),
		Lacks:   factsWithSecret(need),
		Needs:   key,
	}
	pointAtLikelyMeant(t.View, &f, key)

	creator, mayBeCreated := t.mayCreate(key)
	holdsData := key.Kind == "Secret" || key.Kind == "ConfigMap"
	switch {
	case given:
		f.Message += " Your values name it, so it was meant to be there."
	case mayBeCreated && holdsData && !t.Cluster.RunsContainers:
		f.Severity = finding.Watch
		f.Message += fmt.Sprintf(" %s may create it, but nothing shows that it would.", creator)
	}

	t.report(ruleForAbsent(key.Kind), f)
	return true
}

func ruleForAbsent(kind string) *Rule {
	switch kind {
	case "Secret":
		return MissingSecret
	case "ConfigMap":
		return MissingConfigMap
	case "ServiceAccount":
		return MissingServiceAccount
	}
	return MissingClaim
}

// wouldBring finds the rendered item that would bring an object, were it on the cluster. how is empty if the item is
// that object.
func (v View) wouldBring(by object.Ref, key object.Key) (_ delivery.Item, how string, found bool) {
	if item, rendered := v.Item(key); rendered {
		return item, "", true
	}

	for _, item := range v.Items {
		if v.Now.Has(item.Key()) {
			continue
		}

		if _, declares := assume.Declares(item.Object, key); declares {
			return item, "declares it", true
		}

		template := v.templateOf(item.Object)
		if template != nil && item.Key() != by.Key() && assume.WouldCreate(v.ifStarted(template), v.Now.Access(key)) {
			return item, "would create it", true
		}
	}
	return delivery.Item{}, "", false
}

// pointAtLikelyMeant adds to a finding that the missing object exists in another namespace, or under a similar name.
func pointAtLikelyMeant(v View, f *Finding, key object.Key) {
	var names []string
	for _, item := range v.Items {
		other := item.Key()
		switch {
		case other.Kind != key.Kind:
		case other.Namespace == key.Namespace:
			names = append(names, other.Name)
		case other.Name == key.Name:
			pointAtNamespace(v, f, key, other.Namespace)
			return
		}
	}

	for _, o := range v.Now.List(key.Group, key.Kind) {
		if o.GetNamespace() == key.Namespace {
			names = append(names, o.GetName())
		}
	}

	for _, declared := range assume.AllDeclared(v.Now) {
		other := declared.Object
		if other.Kind == key.Kind && other.Namespace == key.Namespace && other.Name != key.Name {
			names = append(names, other.Name)
		}
	}

	if nearest, near := userfile.Nearest(key.Name, names); near {
		f.Message += fmt.Sprintf(" There is one called %s.", nearest)
	}
}

func pointAtNamespace(v View, f *Finding, key object.Key, namespace string) {
	f.Message += fmt.Sprintf(" The chart puts it in %s.", namespace)

	if key.Namespace == v.Namespace {
		f.Fix = fmt.Sprintf("Install with -n %s, or render both in one namespace.", namespace)
		f.Paste = withFlags("-n", namespace)
		f.Lacks = nil
	}
}

// factsWithSecret are the facts that would meet a need, if that is for a Secret.
func factsWithSecret(need workload.Need) *facts.Facts {
	if !need.Object.IsSecret() {
		return nil
	}

	secret := facts.Secret{Namespace: need.Object.Namespace, Name: need.Object.Name, Keys: need.Keys}
	return &facts.Facts{Secrets: []facts.Secret{secret}}
}
