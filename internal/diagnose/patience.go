package diagnose

import (
	"cmp"
	"math"
	"regexp"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// A real cluster is never quiet, and containers take their time. So a cause counts there only once it has held.
const (
	// Briefly is for what only someone else could mend.
	Briefly = 15 * time.Second
	// AWhile is for what a starting release, a cloud or an autoscaler often mends.
	AWhile = 90 * time.Second
	// Endlessly is for what may only be slow. The time-out ends it.
	Endlessly = time.Duration(math.MaxInt64 / 2)
)

var patience = map[finding.RuleID]time.Duration{
	finding.CrashLoop.ID:        AWhile,
	finding.OutOfMemory.ID:      AWhile,
	finding.NoMetrics.ID:        AWhile,
	finding.NoLoadBalancer.ID:   AWhile,
	finding.NoIngressAddress.ID: AWhile,
	finding.Unschedulable.ID:    AWhile,
	finding.UnboundClaim.ID:     AWhile,
	finding.WebhookNotReady.ID:  AWhile,
	finding.ProbeFails.ID:       Endlessly,
	finding.Unhealthy.ID:        Endlessly,
	finding.NoCause.ID:          Endlessly,
}

var noSuchImage = regexp.MustCompile(
	`(?i)not found|unknown|denied|unauthorized|forbidden|no match for platform|ErrImageNeverPull`,
)

// Patience is how long a finding's cause must hold on a real cluster, as that is now.
func Patience(f finding.Finding, now *snapshot.Snapshot) time.Duration {
	switch {
	case f.Object != nil && now.Has(f.Object.Key()) && snapshot.Failed(now.Get(f.Object.Key())):
		return 0
	case f.Rule == finding.ImagePull.ID && !noSuchImage.MatchString(f.Message):
		return AWhile * 2 // a kubelet says "back-off" all through the next pull
	case f.Needs.Name == "":
		return cmp.Or(patience[f.Rule], Briefly)
	case f.Rule != finding.NoIngressAddress.ID && newScene(f.Record, now, nil).comes(f.Needs) && !f.Record.Brings(f.Needs):
		return AWhile
	}
	return Briefly
}

// Wait is one reason to go on waiting on a real cluster.
type Wait struct {
	Object   object.Key
	Cause    string
	Patience time.Duration
	// Blocks is true if the cause, once it has held, decides the result.
	Blocks bool
}

// Waits lists why the delivered objects are not ready, and the hooks that still run.
func Waits(record *delivery.Record, now *snapshot.Snapshot) (all []Wait) {
	s := newScene(record, now, NoLab{})
	for _, key := range record.Keys(delivery.Ordinary, delivery.Hook, delivery.HookAsObject) {
		o := now.Get(key)
		if o == nil || now.Others[key] || o.GetDeletionTimestamp() != nil {
			continue
		}

		item, _ := record.Item(key)
		runs := item.Role == delivery.Hook && key.Is("", "Pod") && object.String(o, "status", "phase") == "Running" &&
			object.String(o, "spec", "restartPolicy") != "Always"
		// Helm asks more of a custom resource than Argo CD, which has no check for most.
		runs = runs ||
			(record.Leg == delivery.Helm && now.Kinds[key.GroupKind()].Custom && !object.Has(o, "metadata", "annotations", assume.HealthyMark) && snapshot.HelmWaitsFor(o) != "")
		s.findings = nil
		if !s.explain(key) || (runs && len(s.findings) == 0) {
			s.report(finding.NoCause, "", item.Ref(), nil, "", "")
		}

		for _, f := range s.findings {
			all = append(
				all,
				Wait{
					Object:   key,
					Cause:    string(f.Rule) + f.Cause,
					Patience: Patience(f, now),
					Blocks:   f.Severity == finding.Blocked,
				},
			)
		}
	}
	return all
}
