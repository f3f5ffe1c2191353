// Package diagnose turns the records of deliveries into findings. It is pure: it reads snapshots, and asks
// for experiments through an interface. It knows no installer's code and reaches no cluster.
package diagnose

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Lab renders a chart again with one input changed. An empty path asks about the object as a whole.
type Lab interface {
	// Generated names the template functions that make a field anew at each render.
	Generated(manifest.Conditions, object.Key, object.Path) []string
	// Differs names the inputs that make a field differ between two conditions.
	Differs(from, to manifest.Conditions, key object.Key, path object.Path) []manifest.Factor
	// Supplies names the value that, once given, takes the place of a generated field.
	Supplies(manifest.Conditions, object.Key, object.Path) string
	// Spells reports whether a number in an object stands as someone has written it.
	Spells(_ manifest.Conditions, _ object.Key, number string) bool
}

// scene is one delivery at one moment, and the findings made there so far.
type scene struct {
	*delivery.Record
	now *snapshot.Snapshot
	lab Lab
	// stalled is true while the installer waits, so that what it has not yet delivered will never come.
	stalled  bool
	findings []finding.Finding
	tracing  map[object.Key]bool
	// templates caches the pod templates of the snapshot templatesOf, by namespace.
	templates   map[string][]*workload.Template
	templatesOf *snapshot.Snapshot
	// checkedText is the last YAML document whose keys were checked.
	checkedText string
	// autoscalers caches the autoscalers by their targets.
	autoscalers map[object.Key]*object.Object
}

func newScene(record *delivery.Record, now *snapshot.Snapshot, lab Lab) *scene {
	return &scene{Record: record, now: now, lab: lab, tracing: map[object.Key]bool{}}
}

// Delivery lists every cause that one leg shows in one phase.
func Delivery(record *delivery.Record, lab Lab) []finding.Finding {
	s := newScene(record, record.After, lab)
	if record.RenderError != "" {
		s.renderFailure()
		return s.findings
	}

	if s.Argo != nil && s.Argo.Invalid() {
		s.argoErrors()
		return s.findings
	}

	s.refusals()
	for _, stall := range record.Stalls {
		s.now = stall.Snapshot
		s.stalled = true
		s.stall(stall)
	}

	s.now = record.After
	s.stalled = false
	checks := []func(){
		s.topology,
		s.emptiness,
		s.readiness,
		s.references,
		s.customReferences,
		s.text,
		s.hookNotes,
		s.drift,
		s.changes,
		s.upgrade,
		s.removal,
	}
	switch record.Phase {
	case delivery.Uninstall:
		checks = []func(){s.removal}
	case delivery.Rollback:
		checks = []func(){s.readiness} // the old chart's own faults are not this one's
	}

	for _, check := range append(checks, s.checks, s.lastResort, s.givenUp) {
		check()
	}

	return s.findings
}

// Unexplained lists the delivered objects that are not ready although no cause is known. While there are
// any, the cluster is worth waiting for.
func Unexplained(record *delivery.Record, now *snapshot.Snapshot) []object.Key {
	s := newScene(record, now, nil)
	var keys []object.Key
	for _, key := range record.Keys(delivery.Ordinary, delivery.Hook, delivery.HookAsObject) {
		if now.Has(key) && !s.explain(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *scene) readiness() {
	for _, key := range s.Keys(delivery.Ordinary, delivery.HookAsObject) {
		if !s.explain(key) {
			s.noCause(key, s.now.Unready(key))
		}
	}

	// What a hook needs depends on when it runs, but its node does not.
	for _, key := range s.Keys(delivery.Hook) {
		if item, _ := s.Item(key); s.Halted() && key.Is("batch", "Job") && !s.now.Has(key) {
			template := workload.TemplateOf(item.Object)
			s.noNodeMatches(template.Owner, template.Path.Field("spec"), &template.Spec)
		}
	}
}

func (s *scene) stall(stall delivery.Stall) {
	for _, key := range slices.SortedFunc(slices.Values(stall.Waiting), func(a, b object.Key) int { return s.Position(a) - s.Position(b) }) {
		if _, rendered := s.Item(key); !rendered && key.IsNamespace() {
			continue // Argo CD lists the one that it has created until the whole wave is healthy
		}
		if why := s.now.Unready(key); why == "" {
			s.waitsForReady(key)
		} else if !s.explain(key) && !s.heldByFinalizer(key) {
			s.noCause(key, why)
		}
	}
}

func (s *scene) noCause(key object.Key, why string) {
	if s.Live && s.now.Has(key) {
		s.hearsay(key)
		return
	}
	s.report(finding.NoCause, key.String(), s.ref(key), nil,
		fmt.Sprintf("%s is not ready although the cluster has gone quiet: %s.", key, why), finding.NoCause.Remedy)
}

// lastResort keeps an installer that did not finish from passing for want of a rule.
func (s *scene) lastResort() {
	if !s.Halted() || finding.Verdict(s.findings) != finding.Pass {
		return
	}

	message := "The installer did not finish."
	if s.Argo != nil {
		message = fmt.Sprintf("Argo CD's sync is %s: %s", s.Argo.Operation, sentence(s.Argo.Message))
	}

	f := s.report(finding.NoCause, string(s.Leg), object.Ref{}, nil, message, finding.NoCause.Remedy)
	if s.Argo != nil && s.Argo.Failed {
		f.Severity = finding.Blocked
	}
}

// givenUp keeps a leg from passing that went on before the cluster had caught up.
func (s *scene) givenUp() {
	for _, what := range slices.Concat(s.now.GaveUp, s.GaveUp) {
		s.report(
			finding.GaveUp,
			what,
			object.Ref{},
			nil,
			fmt.Sprintf(
				"rehearse gave up waiting for %s and went on, so it may have missed a fault.",
				what,
			),
			finding.GaveUp.Remedy,
		)
	}
}

// report adds a finding, and returns it for the caller to refine at once.
func (s *scene) report(
	rule *finding.Rule,
	cause string,
	about object.Ref,
	path object.Path,
	message, fix string,
) *finding.Finding {
	f := rule.At(s.Record, about, message)
	f.Cause = cause
	f.Path = path
	f.Fix = fix
	s.findings = append(s.findings, f)
	return &s.findings[len(s.findings)-1]
}

// ref names an object as the render does, or else as the cluster does.
func (s *scene) ref(key object.Key) object.Ref {
	if item, ok := s.Item(key); ok {
		return item.Ref()
	}
	if o := s.now.Get(key); o != nil {
		return object.RefOf(o)
	}
	return object.Ref{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

// delivered returns the live objects that this delivery sent.
func (s *scene) delivered() []*object.Object {
	var live []*object.Object
	for _, key := range s.Keys(delivery.Ordinary, delivery.HookAsObject) {
		if o := s.now.Get(key); o != nil && !s.now.Others[key] {
			live = append(live, o)
		}
	}
	return live
}
