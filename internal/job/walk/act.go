package walk

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// act is one phase of a whole set.
type act struct {
	phase delivery.Phase
	plan  *plan
	// base is true for the install that only prepares an upgrade.
	base    bool
	entries []*entry
	// before and after are the clusters at its start and its end. after is nil if it did not end.
	before, after map[*destination]*snapshot.Snapshot
	assumptions   []delivery.Assumption
	checks        []delivery.Check
	// epoch rises whenever something has got further, and steps counts the groups that have started.
	epoch, steps int
	// awaits reports whether the wave after an Application's waits for it.
	awaits func(*app) bool
	found  []finding.Finding
}

// entry is one Application in one act.
type entry struct {
	*app
	// member is nil until it has started, and for good if it is not rehearsed.
	member  *argocd.Member
	record  *delivery.Record
	origins map[object.Key]int
	// interim is the record at the end of its wave, and shown its status before the walk went on past its sync.
	interim *delivery.Record
	shown   *delivery.Reconciler

	step, epoch, furthest int
	removed               bool
}

func (a *act) halted() *entry {
	if i := slices.IndexFunc(a.entries, func(e *entry) bool { return e.record != nil && e.record.Halted() }); i >= 0 {
		return a.entries[i]
	}
	return nil
}

func (a *act) entryOf(app *app) *entry {
	if i := slices.IndexFunc(a.entries, func(e *entry) bool { return e.app == app }); i >= 0 {
		return a.entries[i]
	}
	return nil
}

// install plays a plan on a world that nothing has touched.
func (w *world) install(ctx context.Context, p *plan) (*act, error) {
	if err := w.expect(ctx, p); err != nil {
		return nil, err
	}
	return w.play(ctx, delivery.Install, p, false)
}

// play brings the world to a plan. When an Application is stuck it goes on, so that every cause shows.
func (w *world) play(ctx context.Context, phase delivery.Phase, p *plan, base bool) (_ *act, err error) {
	a := &act{phase: phase, plan: p, base: base, awaits: w.awaits}
	w.acts = append(w.acts, a)
	if err := w.open(ctx, a); err != nil {
		return nil, err
	}

	line := string(phase)
	if base {
		line = "base"
	}

	for next := w.held(a); len(next) > 0; next = w.held(a) {
		if err := w.board.Do(line, w.title(a, next), func() error {
			if err := w.checkpoint(ctx, a, nil); err != nil {
				return err
			}
			if err := w.startAll(ctx, a, next); err != nil {
				return err
			}
			return w.finish(ctx, a, false)
		}); err != nil {
			return nil, err
		}
	}

	if err := w.removeDropped(ctx, a, line); err != nil {
		return nil, err
	}
	if err := w.finish(ctx, a, true); err != nil {
		return nil, err
	}
	if err := w.check(ctx, a); err != nil {
		return nil, err
	}

	return a, w.close(ctx, a)
}

// check runs what the user has asked for, once on each cluster.
func (w *world) check(ctx context.Context, a *act) error {
	for _, server := range slices.Sorted(maps.Keys(w.destinations)) {
		d := w.destinations[server]
		var records []*delivery.Record
		for _, e := range a.entries {
			if e.at == d && e.record != nil && !e.removed {
				records = append(records, e.record)
			}
		}

		if len(records) == 0 {
			continue
		}

		checks, err := d.stage.Check(ctx, records...)
		if err != nil {
			return err
		}

		for i := 0; i < len(checks) && !a.base; i++ {
			checks[i].Destination = d.Name
			a.checks = append(a.checks, checks[i])
		}
	}
	return nil
}

func (w *world) open(ctx context.Context, a *act) (err error) {
	for _, app := range a.plan.apps {
		there := w.there[app.ID()]
		if a.phase != delivery.Resync || (there != nil && !there.record.Halted()) {
			a.entries = append(a.entries, &entry{app: app})
		}
	}

	if a.before, err = w.snapshots(ctx); err != nil {
		return err
	}

	for d, now := range a.before {
		d.stage.Begin(a.phase, w.Checks.In(a.phase, a.base), "")
		if err := d.stage.ExpireJobs(ctx, now); err != nil {
			return err
		}
	}

	if a.phase != delivery.Resync && a.phase != delivery.Uninstall {
		_, err = argo.ProjectsCall.Do(ctx, w.hub.Process, w.projectsInHub(a.plan))
	}
	return err
}

func (w *world) close(ctx context.Context, a *act) error {
	after, err := w.snapshots(ctx)
	if err != nil {
		return err
	}

	for _, e := range a.entries {
		if e.record != nil {
			e.record.After = after[e.at]
			e.origins = e.member.Origins
		}
	}

	for d, now := range after {
		a.assumptions = append(a.assumptions, d.stage.Assumptions(now)...)
	}

	a.after = after
	return nil
}

func (w *world) snapshots(ctx context.Context) (all map[*destination]*snapshot.Snapshot, err error) {
	all = map[*destination]*snapshot.Snapshot{}
	for _, d := range w.destinations {
		if all[d], err = d.stage.Now(ctx); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// held returns the next wave that has not started: of a parent that is stuck, or else of the user's.
func (w *world) held(a *act) []*entry {
	waiting := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool { return e.step > 0 })
	if a.phase == delivery.Resync || len(waiting) == 0 {
		return waiting
	}

	first := waiting[0]
	if i := slices.IndexFunc(
		waiting,
		func(e *entry) bool { return e.parent != nil && a.entryOf(e.parent).step > 0 },
	); i >= 0 {
		first = waiting[i]
	}

	inWaves := w.awaits(first.app)
	return slices.DeleteFunc(waiting, func(e *entry) bool {
		return e.parent != first.parent || (inWaves && e.StartWave() != first.StartWave())
	})
}

func (w *world) awaits(a *app) bool {
	if a.parent == nil {
		return w.Order == Waves
	}
	return w.awaitsChildren && a.SetName() == ""
}

func (w *world) title(a *act, next []*entry) string {
	if a.phase == delivery.Resync || !w.awaits(next[0].app) {
		return fmt.Sprintf("all %d", len(next))
	}
	return fmt.Sprintf("wave %d (%d)", next[0].StartWave(), len(next))
}

// checkpoint keeps the records of a wave that has ended: those under a parent, or all.
func (w *world) checkpoint(ctx context.Context, a *act, under *app) error {
	now, err := w.snapshots(ctx)
	for _, e := range a.entries {
		if err == nil && e.record != nil && e.interim == nil &&
			(under == nil || (under != e.app && under.Above(e.Node))) {
			e.interim = new(*e.record)
			e.interim.After, e.interim.Reconciler = now[e.at], e.status()
		}
	}
	return err
}

func (e *entry) status() *delivery.Reconciler { return cmp.Or(e.shown, e.record.Reconciler) }

// startAll creates Applications, or gives them their new version.
func (w *world) startAll(ctx context.Context, a *act, entries []*entry) error {
	a.steps = a.steps + 1
	a.epoch = a.epoch + 1
	for _, e := range entries {
		e.step = a.steps
		if e.at == nil {
			continue
		}

		there := w.there[e.ID()]
		e.member = argocd.NewMember(e.at.stage, w.hub, e.name)
		if there != nil && there.at == e.at {
			e.member = there.member
		}

		version := argocd.Version{Namespace: e.Spec.Destination.Namespace, Scopes: a.plan.scopes, SeesCRDs: e.capable}
		record, err := e.member.Begin(ctx, a.phase, version)
		if err != nil {
			return err
		}

		w.there[e.ID()] = e
		e.record = record
		e.record.Given = w.given(e.app)
		if a.phase != delivery.Resync {
			if err := e.member.Point(ctx, e.pointing, e.inHub(), there != nil); err != nil {
				return err
			}
		}
	}

	return nil
}

// finish lets Argo CD work until nothing can get further, and then goes past the syncs that are stuck.
// A parent's is left until the end, as its children may yet become healthy.
func (w *world) finish(ctx context.Context, a *act, parentsToo bool) error {
	for {
		if err := w.settle(ctx, a); err != nil {
			return err
		}

		stuck := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool {
			return e.record == nil || e.removed || !e.record.Halted() || e.shown != nil ||
				(len(e.Children) > 0 && !parentsToo)
		})
		if len(stuck) == 0 {
			return nil
		}

		for _, e := range stuck {
			e.shown = e.record.Reconciler
		}

		if err := w.together(ctx, a, stuck, (*argocd.Member).GoOn); err != nil {
			return err
		}
	}
}

func (w *world) settle(ctx context.Context, a *act) error {
	for {
		if err := w.bridge(ctx, a); err != nil {
			return err
		}

		now, err := w.snapshots(ctx)
		if err != nil {
			return err
		}

		due := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool {
			return e.member == nil || e.removed || e.epoch == a.epoch || !e.member.MayMove(now[e.at])
		})
		if len(due) == 0 {
			return nil
		}

		for _, e := range due {
			e.epoch = a.epoch
			e.shown = nil
		}

		if err := w.together(ctx, a, due, (*argocd.Member).Attempt); err != nil {
			return err
		}
	}
}

// together has Applications work side by side, and starts a new epoch if one has got further than ever in the act.
func (w *world) together(
	ctx context.Context,
	a *act,
	entries []*entry,
	work func(*argocd.Member, context.Context) error,
) error {
	members := make([]*argocd.Member, len(entries))
	for i, e := range entries {
		members[i] = e.member
	}

	if err := argocd.Together(ctx, members, work); err != nil {
		return err
	}

	for _, e := range entries {
		if far := e.member.Progress(); far > e.furthest {
			e.furthest = far
			a.epoch = a.epoch + 1
		}
	}
	return nil
}
