package leg

import (
	"context"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Member is one of several Applications that share a stage.
type Member struct {
	synced
	// Record is the phase at hand.
	Record *delivery.Record
	// Origins says which of its sources rendered each object.
	Origins map[object.Key]int
	// Namespaced knows the kinds that other members define. Capable is true if a new API can change its render.
	Namespaced func(schema.GroupKind) (is, known bool)
	Capable    bool

	state           argo.State
	outcome         *v1alpha1.OperationState
	seen            *snapshot.Snapshot
	attempts, heals int
}

// mostHeals ends the self-heals of one phase. Two Applications that own one object would go on for ever.
const mostHeals = 2

// NewMember joins a stage. name is the Application's in Argo CD.
func NewMember(stage *Stage, hub *argo.Hub, name string) *Member {
	return &Member{synced: synced{GitOps: GitOps{Hub: hub}, stage: stage, name: name}}
}

// Begin starts the record of a phase.
func (m *Member) Begin(ctx context.Context, phase delivery.Phase, namespace string) (err error) {
	record := &delivery.Record{Setting: m.stage.setting, Phase: phase, Previous: m.Record}
	record.Leg = delivery.ArgoCD
	record.Namespace = namespace
	record.Before, err = m.stage.Now(ctx)
	if m.Record == nil && phase != delivery.Install {
		record.Previous = &delivery.Record{} // it is new in this version
	}

	m.Record = record
	m.outcome = nil
	m.attempts = 0
	m.heals = 0
	return err
}

// Point creates the Application, or gives one that exists its new version, with its sources on disk.
func (m *Member) Point(ctx context.Context, to argo.Pointing, app *v1alpha1.Application, exists bool) error {
	if exists {
		if err := m.terminate(ctx); err != nil {
			return err
		}
	}

	if _, err := argo.PointCall.Do(ctx, m.Hub.Process, to); err != nil {
		return err
	}

	if !exists {
		_, err := m.Hub.Applications.Create(ctx, app, metav1.CreateOptions{})
		return err
	}

	return m.Hub.Change(ctx, m.name, func(there *v1alpha1.Application) {
		there.UnSetCascadedDeletion()
		there.Labels = app.Labels
		there.Annotations = app.Annotations
		there.Spec = app.Spec
		there.Finalizers = append(there.Finalizers, app.Finalizers...)
	})
}

// Progress is a measure of how far it has got: the objects that exist, those that are ready, and an end to the sync.
func (m *Member) Progress() int {
	far := 1
	for _, key := range m.Record.Keys(delivery.Ordinary) {
		if m.seen.Has(key) {
			far++
		}
		if m.seen.Unready(key) == "" {
			far++
		}
	}

	if !m.Record.Halted() {
		far++
	}
	return far
}

// Attempt has Argo CD compare, and then do what it would: sync, go on with a sync that waits, retry one that
// failed, or heal. Where the Application leaves the sync to a person, it acts as that person.
func (m *Member) Attempt(ctx context.Context) (err error) {
	record := m.Record
	first := m.attempts == 0
	halted := m.Record.Halted()
	m.attempts++
	if m.state, err = argo.RefreshCall.Do(
		ctx,
		m.Hub.Process,
		argo.Refresh{Name: m.name, Hard: first && record.Phase == delivery.Resync},
	); err != nil {
		return err
	}
	if err := m.readRender(ctx); err != nil {
		return err
	}

	app := m.state.App
	now := record.Before
	var only []v1alpha1.SyncOperationResource
	due := app.Operation != nil
	switch {
	case record.RenderError != "" || app.Status.Sync.Status == v1alpha1.SyncStatusCodeUnknown || wouldWipeOut(app):
		due = false
	case due:
	case halted || (m.outcome == nil && record.Phase != delivery.Resync && app.Status.Sync.Status == v1alpha1.SyncStatusCodeOutOfSync):
		due = true
		err = m.Hub.Sync(ctx, m.name, nil)
	case app.Spec.SyncPolicy.Automated.GetSelfHeal() && m.heals < mostHeals && len(outOfSync(app)) > 0:
		only = outOfSync(app)
		m.heals = m.heals + 1
		due = true
		err = m.Hub.Sync(ctx, m.name, only)
	}

	// All have compared before any writes.
	if err == nil {
		now, err = m.stage.await(ctx, record)
	}

	if err == nil && due {
		record.Refusals = nil
		record.Stalls = nil
		record.Argo = nil
		m.outcome, err = m.operateWithRetries(ctx, record, only)
	}

	if err != nil {
		return err
	}
	if due || m.lags(now) {
		return m.look(ctx)
	}

	m.seen = now
	return m.recordStatus(ctx, record, m.state, m.outcome)
}

// wouldWipeOut reports whether Argo CD has declined to prune all that an Application has.
func wouldWipeOut(app *v1alpha1.Application) bool {
	return slices.ContainsFunc(
		app.Status.Conditions,
		func(c v1alpha1.ApplicationCondition) bool { return strings.Contains(c.Message, delivery.WipesOut) },
	)
}

func (m *Member) look(ctx context.Context) (err error) {
	m.state, m.seen, err = m.catchUp(ctx, m.Record)
	if err == nil && m.Capable {
		err = m.readRender(ctx)
	}
	if err != nil {
		return err
	}
	return m.recordStatus(ctx, m.Record, m.state, m.outcome)
}

// GoOn gives up a sync that has failed or waits for ever, and syncs what it never got to.
func (m *Member) GoOn(ctx context.Context) error {
	if m.outcome == nil {
		return nil
	}
	if err := m.goOn(ctx, m.Record); err != nil {
		return err
	}
	return m.look(ctx)
}

// Remove deletes the Application. Without cascade it leaves the objects, as it does without Argo CD's finalizer.
func (m *Member) Remove(ctx context.Context, cascade bool) error {
	if err := m.terminate(ctx); err != nil {
		return err
	}

	if err := m.Hub.Change(ctx, m.name, func(app *v1alpha1.Application) {
		if cascade && !app.CascadedDeletion() {
			app.SetCascadedDeletion(v1alpha1.ResourcesFinalizerName)
		}
	}); err != nil {
		return err
	}
	return m.remove(ctx, m.Record, m.name)
}

func (m *Member) readRender(ctx context.Context) error {
	render, err := argo.RenderCall.Do(ctx, m.Hub.Process, m.name)
	if err != nil {
		return err
	}

	record := m.Record
	record.Conditions = chart.Offline(render.APIVersions)
	record.RenderError, err = renderError(render)
	if err != nil || record.RenderError != "" {
		return err
	}

	manifests := manifest.Place(Rendered(render), record.Namespace, func(kind schema.GroupKind) (bool, bool) {
		if is, known := record.Before.Kinds.Namespaced(kind); known {
			return is, true
		}
		return m.Namespaced(kind)
	})

	items := make([]delivery.Item, len(manifests))
	m.Origins = map[object.Key]int{}
	for i, each := range manifests {
		items[i] = delivery.Item{Manifest: each, Role: argoRole(each)}
		m.Origins[each.Key()] = render.Sources[i]
	}

	record.SetItems(items)
	markExcluded(record, m.state.App)
	return nil
}

func (m *Member) lags(now *snapshot.Snapshot) bool {
	return m.Record.RenderError == "" &&
		slices.ContainsFunc(m.state.Resources, func(r argo.Resource) bool { return lags(r, now, m.Record) })
}

// MayMove reports whether what others have done since the last attempt could make another end otherwise.
func (m *Member) MayMove(now *snapshot.Snapshot) bool {
	record := m.Record
	switch {
	case m.attempts == 0 || (m.Capable && (len(now.Kinds) != len(m.seen.Kinds) || (!record.Halted() && m.heals == 0 && len(outOfSync(m.state.App)) > 0))):
		return true
	case now == m.seen:
		return false
	case !record.Halted():
		return m.lags(now)
	}

	for _, refusal := range record.Refusals {
		kind := refusal.Object.Key().GroupKind()
		namespace := object.Core("Namespace", "", refusal.Object.Namespace)
		if _, served := now.Kinds[kind]; !refusal.Passing && served &&
			(mayPass.MatchString(refusal.Message) || (strings.Contains(refusal.Message, "not found") && now.Has(namespace))) {
			return true
		}
	}

	return slices.ContainsFunc(record.Stalls, func(stall delivery.Stall) bool {
		return len(stall.Waiting) == 0 ||
			slices.ContainsFunc(
				stall.Waiting,
				func(key object.Key) bool { return m.waitMayEnd(key, stall.Snapshot, now) },
			)
	}) || (len(record.Refusals)+len(record.Stalls) == 0 && record.RenderError == "")
}

func (m *Member) waitMayEnd(key object.Key, then, now *snapshot.Snapshot) bool {
	item, rendered := m.Record.Item(key)
	if item.Role != delivery.Hook || now.Has(key) || !rendered {
		return now.Has(key) != then.Has(key) ||
			(now.Has(key) && now.Get(key).GetResourceVersion() != then.Get(key).GetResourceVersion())
	}

	// The hook went with the sync that was given up.
	template := workload.TemplateOf(item.Object)
	return template == nil || then.PodRefusals[key] != "" ||
		slices.ContainsFunc(template.Needs(), func(need workload.Need) bool {
			_, declared := assume.Declared(now, need.Object)
			return then.Unready(need.Object) != "" && (now.Has(need.Object) || declared)
		})
}
