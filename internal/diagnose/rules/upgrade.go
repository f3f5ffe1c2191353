package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What an upgrade or a takeover leaves otherwise than the chart says.

var HelmStillOwns = define(Rule{
	ID:       "helm-still-owns",
	Severity: finding.Note,
	Topic:    dayTwo,
	Meaning: "After a takeover Helm's release record and field ownership remain. `helm uninstall` would delete " +
		"everything, and a field dropped from the chart stays on the object.",
	Remedy: "Delete the `sh.helm.release.v1.*` Secrets.",
	Check:  helmStillOwns,
})

func helmStillOwns(v View) []Finding {
	if v.Phase != delivery.Takeover || v.Halted() || v.Leg.KeepsRelease() {
		return nil
	}

	return []Finding{{
		Message: "After the takeover Helm's release record and field ownership remain: " +
			"`helm uninstall` would still delete everything.",
	}}
}

var StaleCRD = define(Rule{
	ID:       "stale-crd",
	Severity: finding.Blocked,
	Topic:    dayTwo,
	Meaning: "Helm installs `crds/` once and skips it at an upgrade, so its cluster keeps the old schema. Flux only " +
		"adds new CRDs, unless the HelmRelease has `upgrade.crds: CreateReplace`.",
	Remedy: "Apply the CRDs before `helm upgrade`, or move them to templates or a chart of their own.",
	Check:  eachItemAt(delivery.Upgrade, staleCRD),
})

func staleCRD(v View, item delivery.Item) []Finding {
	isNeverApplied := v.Leg.TakesHelmRelease() && !item.Key().IsCRD()
	if !item.FromCRDs() || item.Role != delivery.Ignored || isNeverApplied {
		return nil
	}

	f := Finding{Object: new(item.Ref())}
	saying := func(what string) []Finding {
		f.Message = fmt.Sprintf("%s %s: Helm skips crds/ at an upgrade.", item.Ref(), what)
		if v.Leg.TakesHelmRelease() {
			f.Message = fmt.Sprintf("%s %s: by its upgrade.crds, the HelmRelease leaves it alone.", item.Ref(), what)
			f.Fix = cmp.Or(f.Fix, "Set spec.upgrade.crds: CreateReplace in the HelmRelease.")
		}
		return []Finding{f}
	}

	earlier, wasRendered := v.Previous.Item(item.Key())
	if !wasRendered {
		if v.Now.Has(item.Key()) {
			return nil
		}
		return saying("is new in this version, and never installed")
	}

	changes := compare.Diff(earlier.Object, item.Object)
	if len(changes) == 0 {
		return nil
	}

	if i := slices.IndexFunc(changes, changesSchema); i >= 0 {
		f.Path = changes[i].Path
		return saying("keeps its old schema, without the change to " + describedField(f.Path))
	}

	// The note takes the place of a difference between legs.
	f.Severity = finding.Note
	f.Cause = "prose"
	f.Fix = "Nothing."
	return saying("keeps its old labels and descriptions")
}

func changesSchema(c compare.Change) bool {
	_, isText := c.Either().(string)
	isProse := isText && c.Path.Last() == "description"
	return c.Path.Under("spec") && !isProse
}

// describedField names the field that a place in a CRD's schema describes.
func describedField(path object.Path) string {
	var fields []string
	for i, step := range path {
		if i > 0 && path[i-1].Field == "properties" {
			fields = append(fields, step.Field)
		}
	}

	if len(fields) == 0 {
		return path.String()
	}
	return strings.Join(fields, ".")
}

// versionsNoLongerServed finds an object whose CRD has changed under it, so that the next sync will fail.
var versionsNoLongerServed = eachItemAt(delivery.Upgrade, func(v View, item delivery.Item) []Finding {
	if item.Role != delivery.Ordinary || v.Halted() || v.servesVersionOf(item) {
		return nil
	}

	t := newTracer(v)
	t.missingKind(item.Ref())
	return t.findings
})

var MergedWrongly = define(Rule{
	ID:       "merged-wrongly",
	Severity: finding.Blocked,
	Topic:    dayTwo,
	Meaning: "After an upgrade a list differs from what the chart says. Client-side apply merges ports by number " +
		"alone, so it confuses TCP and UDP on one port.",
	Remedy: "Sync with `ServerSideApply=true`.",
	Check:  eachItemAt(delivery.Upgrade, mergedPorts),
})

func mergedPorts(v View, item delivery.Item) (found []Finding) {
	key := item.Key()
	live := v.Now.Get(key)
	if item.Role != delivery.Ordinary || live == nil || v.Halted() || key.IsCRD() || v.isCustom(key) {
		return nil
	}

	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		if _, isList := value.([]any); !isList || path.Last() != "ports" {
			return true
		}

		asked := portsIn(value)
		held := portsIn(path.Get(live.Object))
		if slices.Equal(asked, held) {
			return false
		}

		f := Finding{
			Cause:  key.String(),
			Object: new(item.Ref()),
			Path:   path,
			Message: fmt.Sprintf("After the upgrade %s has the ports %s, but the chart asks for %s. "+
				"Client-side apply merges ports by number alone.", item.Ref(), list(held), list(asked)),
			Fix: "Apply server-side.",
		}
		if v.Leg.TakesSyncOptions() {
			f.Paste = withServerSideApply()
		}

		found = append(found, f)
		return false
	})
	return found
}

// portsIn lists a Service's or a container's ports, such as 53/UDP.
func portsIn(value any) (ports []string) {
	items, _ := value.([]any)
	for _, item := range items {
		number := cmp.Or(object.Fields("port").Get(item), object.Fields("containerPort").Get(item))
		protocol, _ := object.Fields("protocol").Get(item).(string)
		ports = append(ports, fmt.Sprintf("%v/%s", number, cmp.Or(protocol, "TCP")))
	}

	slices.Sort(ports)
	return slices.Compact(ports)
}
