package argocd

import (
	"context"
	"fmt"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Member is one of several Applications that share a stage.
type Member struct {
	driver
	// Origins says which of its sources rendered each object.
	Origins map[object.Key]int
}

// NewMember joins a stage. name is the Application's in Argo CD.
func NewMember(s *stage.Stage, hub *argo.Hub, name string) *Member {
	return &Member{driver: driver{hub: hub, stage: s, name: name, inSet: true}}
}

// Version is what a walk knows of an Application before Argo CD renders it.
type Version struct {
	Namespace string
	// Scopes says which of the kinds that the set defines are namespaced.
	Scopes map[schema.GroupKind]bool
	// SeesCRDs is true if a new API can change its render.
	SeesCRDs bool
}

// Begin starts a phase, and returns its record.
func (m *Member) Begin(ctx context.Context, phase delivery.Phase, version Version) (*delivery.Record, error) {
	record := &delivery.Record{Setting: m.stage.Setting, Phase: phase, Previous: m.record}
	record.Leg = legs.ArgoCD
	record.Namespace = version.Namespace
	if m.record == nil && phase != delivery.Install {
		record.Previous = &delivery.Record{} // it is new in this version
	}

	m.begin(record, phase == delivery.Resync)
	m.rendersAgain = version.SeesCRDs
	m.place = func(render argo.Render) { m.placeAmong(version.Scopes, render) }

	var err error
	record.Before, err = m.stage.Now(ctx)
	return record, err
}

// placeAmong also knows the scope of a kind that another member has yet to define.
func (m *Member) placeAmong(scopes map[schema.GroupKind]bool, render argo.Render) {
	namespaced := func(kind schema.GroupKind) (is, known bool) {
		is, known = m.record.Before.Kinds.Namespaced(kind)
		if !known {
			is, known = scopes[kind]
		}
		return is, known
	}
	manifests := manifest.Place(Rendered(render), m.record.Namespace, namespaced)

	items := make([]delivery.Item, len(manifests))
	m.Origins = map[object.Key]int{}
	for i, rendered := range manifests {
		items[i] = delivery.Item{Manifest: rendered, Role: roleOf(rendered)}
		m.Origins[rendered.Key()] = render.Sources[i]
	}
	m.record.SetItems(items)
}

// Point creates the Application, or gives one that exists its new version, with its sources on disk.
func (m *Member) Point(ctx context.Context, to argo.LocalSources, app *v1alpha1.Application, exists bool) error {
	if exists {
		if err := m.terminate(ctx); err != nil {
			return err
		}
	}

	if _, err := argo.UseLocalCall.Do(ctx, m.hub.Process, to); err != nil {
		return err
	}

	if !exists {
		_, err := m.hub.Applications.Create(ctx, app, metav1.CreateOptions{})
		return err
	}

	return m.hub.Change(ctx, m.name, func(stored *v1alpha1.Application) {
		stored.UnSetCascadedDeletion()
		stored.Finalizers = append(stored.Finalizers, app.Finalizers...)
		stored.Labels = app.Labels
		stored.Annotations = app.Annotations
		stored.Spec = app.Spec
	})
}

// Together has members do one piece of work side by side, and returns when all have ended.
func Together(ctx context.Context, members []*Member, work func(*Member, context.Context) error) error {
	workers := make([]stage.Worker, len(members))
	for i, m := range members {
		workers[i] = stage.Worker{Stage: m.stage, Work: func(ctx context.Context) error {
			if err := work(m, ctx); err != nil {
				return fmt.Errorf("the Application %s: %w", m.name, m.stage.Explain(ctx, err))
			}
			return nil
		}}
	}
	return stage.Together(ctx, workers)
}

// Attempt has Argo CD compare, and then do what it would. Where the Application leaves the sync to a person, it acts
// as that person.
func (m *Member) Attempt(ctx context.Context) error { return m.attempt(ctx) }

// GoOn gives up a sync that has failed or waits for ever, and syncs what it never got to.
func (m *Member) GoOn(ctx context.Context) error {
	if m.outcome == nil {
		return nil
	}
	return m.goOn(ctx)
}

// Remove deletes the Application. Without cascade it leaves the objects, as it does without Argo CD's finalizer.
func (m *Member) Remove(ctx context.Context, cascade bool) error {
	if err := m.terminate(ctx); err != nil {
		return err
	}

	err := m.hub.Change(ctx, m.name, func(app *v1alpha1.Application) {
		if cascade && !app.CascadedDeletion() {
			app.SetCascadedDeletion(v1alpha1.ResourcesFinalizerName)
		}
	})
	if err != nil {
		return err
	}
	return m.remove(ctx, m.record, m.name)
}

// Progress is a measure of how far it has got. It counts the objects that exist, those that are ready, and an end to
// the sync.
func (m *Member) Progress() int {
	count := 1
	for _, key := range m.record.Keys(delivery.Ordinary) {
		if m.seen.Has(key) {
			count++
		}
		if m.seen.Unready(key) == "" {
			count++
		}
	}

	if !m.record.Halted() {
		count++
	}
	return count
}

// MayMove reports whether what others have done since the last attempt could make another attempt end otherwise.
func (m *Member) MayMove(now *snapshot.Snapshot) bool {
	record := m.record

	// A CRD may have come after the last sync was refused, but before that attempt last saw the cluster.
	kindHasCome := func(no delivery.Refusal) bool { return no.Reason == refusal.MissingKind && mayPassNow(no, now) }

	switch {
	case m.attempts == 0 || m.mayRenderOtherwise(now) || slices.ContainsFunc(record.Refusals, kindHasCome):
		return true
	case now == m.seen:
		return false
	case !record.Halted():
		return m.lagsBehind(now)
	case len(record.Refusals) == 0 && len(record.Stalls) == 0:
		return record.RenderError == ""
	}

	mayPass := func(no delivery.Refusal) bool { return mayPassNow(no, now) }
	mayEnd := func(stall delivery.Stall) bool { return m.stallMayEnd(stall, now) }
	return slices.ContainsFunc(record.Refusals, mayPass) || slices.ContainsFunc(record.Stalls, mayEnd)
}

// mayRenderOtherwise reports whether new kinds have come, or have already put the Application out of sync.
func (m *Member) mayRenderOtherwise(now *snapshot.Snapshot) bool {
	hasDrifted := !m.record.Halted() && m.heals == 0 && len(outOfSync(m.state.App)) > 0
	return m.rendersAgain && (len(now.Kinds) != len(m.seen.Kinds) || hasDrifted)
}

func mayPassNow(no delivery.Refusal, now *snapshot.Snapshot) bool {
	_, isServed := now.Kinds[no.Object.Key().GroupKind()]
	hasNamespace := now.Has(object.Core("Namespace", "", no.Object.Namespace))
	return !no.Passing && isServed && (no.MayPass() || (no.LacksSomething() && hasNamespace))
}

func (m *Member) stallMayEnd(stall delivery.Stall, now *snapshot.Snapshot) bool {
	mayEnd := func(key object.Key) bool { return m.waitMayEnd(key, stall.Snapshot, now) }
	return len(stall.Waiting) == 0 || slices.ContainsFunc(stall.Waiting, mayEnd)
}

func (m *Member) waitMayEnd(key object.Key, then, now *snapshot.Snapshot) bool {
	item, _ := m.record.Item(key)
	switch {
	case now.Has(key):
		return !then.Has(key) || now.Get(key).GetResourceVersion() != then.Get(key).GetResourceVersion()
	case item.Role != delivery.Hook:
		return then.Has(key)
	}

	// The hook went with the sync that was given up, so only what it needs can tell.
	template := workload.TemplateOf(item.Object)
	_, wasRefused := then.PodRefusals[key]
	hasCome := func(need workload.Need) bool {
		_, declared := assume.Declared(now, need.Object)
		return then.Unready(need.Object) != "" && (now.Has(need.Object) || declared)
	}
	return template == nil || wasRefused || slices.ContainsFunc(template.Needs(), hasCome)
}
