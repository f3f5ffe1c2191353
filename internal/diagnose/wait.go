package diagnose

import (
	"regexp"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

func awaitedKeys(record *delivery.Record) []object.Key {
	return record.Keys(delivery.Ordinary, delivery.Hook, delivery.HookAsObject)
}

// Unexplained lists the delivered objects that are not ready although no cause is known. While there are any, a
// cluster that goes quiet is worth waiting for.
func Unexplained(record *delivery.Record, now *snapshot.Snapshot) (keys []object.Key) {
	v := rules.NewView(record, now, rules.NoLab{})

	for _, key := range awaitedKeys(record) {
		if !now.Has(key) {
			continue
		}
		if _, known := rules.Explain(v, key); !known {
			keys = append(keys, key)
		}
	}
	return keys
}

// Wait is one reason to go on waiting on a real cluster, where a cause counts only once it has lasted.
type Wait struct {
	Object   object.Key
	Cause    string
	Patience time.Duration
	// Blocks is true if the cause, once it has lasted, decides the result.
	Blocks bool
}

// Waits lists why the delivered objects are not ready, and the hooks that still run.
func Waits(record *delivery.Record, now *snapshot.Snapshot) (all []Wait) {
	v := rules.NewView(record, now, rules.NoLab{})

	for _, key := range awaitedKeys(record) {
		o := now.Get(key)
		if o == nil || now.Others[key] || o.GetDeletionTimestamp() != nil {
			continue
		}

		item, _ := record.Item(key)
		causes, known := rules.Explain(v, key)
		if !known || (len(causes) == 0 && installerWaitsFor(v, item, o)) {
			causes = append(causes, rules.NoCause.In(record, finding.Finding{Object: new(item.Ref())}))
		}

		for _, f := range causes {
			wait := WaitFor(f, now)
			wait.Object = key
			all = append(all, wait)
		}
	}
	return all
}

// installerWaitsFor reports whether the installer waits for an object that is ready by our measure.
func installerWaitsFor(v rules.View, item delivery.Item, live *object.Object) bool {
	if key := item.Key(); key.Is("", "Pod") && item.Role == delivery.Hook {
		willEnd := object.String(live, "spec", "restartPolicy") != "Always"
		return willEnd && object.String(live, "status", "phase") == "Running"
	}

	// Helm asks more of a custom resource than Argo CD, which has no check for most.
	isCustom := v.Now.Kinds[item.Key().GroupKind()].Custom
	isAssumed := object.Has(live, "metadata", "annotations", assume.HealthyMark)
	return v.Leg.KeepsRelease() && isCustom && !isAssumed && snapshot.HelmWaitsFor(live) != ""
}

// WaitFor is the wait for a finding's cause to last, on a real cluster as it is now.
func WaitFor(f finding.Finding, now *snapshot.Snapshot) Wait {
	return Wait{Cause: string(f.Rule) + f.Cause, Patience: patience(f, now), Blocks: f.Severity == finding.Blocked}
}

var noSuchImage = regexp.MustCompile(
	`(?i)not found|unknown|denied|unauthorized|forbidden|no match for platform|ErrImageNeverPull`)

func patience(f finding.Finding, now *snapshot.Snapshot) time.Duration {
	hasFailed := f.Object != nil && now.Has(f.Object.Key()) && snapshot.Failed(now.Get(f.Object.Key()))

	switch {
	case hasFailed:
		return 0
	case f.Patience > 0:
		return f.Patience
	case rules.ImagePull.Made(f) && !noSuchImage.MatchString(f.Message):
		return 2 * rules.AWhile // a kubelet says "back-off" all through the next pull
	case f.Needs.Name == "":
		if rule, err := rules.Lookup(string(f.Rule)); err == nil && rule.Patience > 0 {
			return rule.Patience
		}
	case !rules.NoIngressAddress.Made(f) && isAboutToBeMade(f, now):
		return rules.AWhile
	}
	return rules.Briefly
}

// isAboutToBeMade reports whether a pod or an operator is known to make the object that a finding misses.
func isAboutToBeMade(f finding.Finding, now *snapshot.Snapshot) bool {
	return !f.Record.Brings(f.Needs) && rules.NewView(f.Record, now, rules.NoLab{}).Comes(f.Needs)
}
