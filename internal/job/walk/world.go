package walk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// world is one Argo CD, and the clusters that it delivers to.
type world struct {
	*walker
	hub    *argo.Hub
	checks argo.HealthChecks
	// awaitsChildren is true if a parent waits for the health of each child.
	awaitsChildren bool

	mu           sync.Mutex
	destinations map[string]*destination
	// names are the Applications' names in the hub, which has one namespace, by their IDs.
	names map[string]string
	// there holds the Applications that exist in the hub, by their IDs.
	there map[string]*entry
}

// destination is one cluster, by its server.
type destination struct {
	apps.Cluster
	started func() error
	setup   *leg.Setup
	stage   *stage.Stage
}

func (r *walker) inWorld(ctx context.Context, play func(context.Context, *world) error) (err error) {
	w := &world{
		walker:       r,
		destinations: map[string]*destination{},
		names:        map[string]string{},
		there:        map[string]*entry{},
	}
	go func() { _ = r.pool.WarmClusters(ctx, r.Target, r.setup.KubeVersion, 1) }() // whoever takes it gets the error
	defer func(ctx context.Context) { err = errors.Join(err, w.leave(ctx)) }(ctx)
	if err := r.board.Do("", "start Argo CD", func() (err error) {
		if w.hub, err = r.pool.Hub(ctx, argo.Config{Settings: r.ArgoCD, Online: !r.Offline}); err != nil {
			return err
		}
		w.checks, err = argo.HealthCall.Do(ctx, w.hub.Process, child.None{})
		if err != nil && r.Settings != "" {
			w.hub.Stop()
			return fmt.Errorf("%s: %w. Correct that setting", r.Settings, err)
		}
		return err
	}); err != nil {
		return err
	}
	defer w.hub.Stop()
	w.awaitsChildren = argo.AwaitsChildren(w.checks)
	ctx, unguard := w.hub.Guard(ctx)
	defer unguard()
	return play(ctx, w)
}

// destination returns the cluster for a destination, and starts it if it is the first to ask.
func (w *world) destination(ctx context.Context, c apps.Cluster) (*destination, error) {
	w.mu.Lock()
	d := w.destinations[c.Server]
	if d == nil {
		d = &destination{Cluster: c}
		room := len(w.destinations) < run.RoomForClusters()
		d.started = sync.OnceValue(func() error {
			if !room {
				return fmt.Errorf(
					"this machine has no memory for one more cluster, %s. Walk some at a time with --destination",
					c.Name,
				)
			}
			return w.board.Do("", "start "+c.Name, func() error { return w.start(ctx, d) })
		})
		w.destinations[c.Server] = d
	}

	w.mu.Unlock()
	return d, d.started()
}

func (w *world) start(ctx context.Context, d *destination) (err error) {
	if d.setup, err = w.readSetup(ctx, d.Cluster); err != nil {
		return err
	}
	if d.IsInCluster() && !w.Traits().RunsContainers {
		d.setup.Implied = w.argoObjects()
	}
	if d.stage, err = w.pool.Stage(ctx, w.Target, d.setup); err != nil {
		return err
	}

	d.stage.UseChecks(w.checks)
	_, err = argo.DestinationCall.Do(ctx, w.hub.Process, argo.Destination{Name: d.Name, Access: d.stage.Installer()})
	return err
}

// argoObjects are what a cluster has on which Argo CD runs.
func (w *world) argoObjects() []*object.Object {
	objects := []*object.Object{facts.Namespace(w.head.ArgoNamespace())}
	for _, kind := range []string{"Application", "ApplicationSet", "AppProject"} {
		objects = append(objects, facts.CRD{Group: apps.Group, Kind: kind, Versions: []string{"v1alpha1"}}.Object())
	}
	return objects
}

// leave ends the use of every cluster, and reports what may be left on a real one.
func (w *world) leave(ctx context.Context) (failed error) {
	for _, d := range w.destinations {
		_ = d.started()
		if d.stage == nil {
			continue
		}

		leftovers, err := d.stage.Close(ctx)
		failed = errors.Join(failed, err)
		for _, f := range rules.Leftovers(&delivery.Record{Setting: delivery.Setting{Leg: legs.ArgoCD}, Phase: delivery.Install}, leftovers) {
			f.Destination = d.Name
			w.findings = append(w.findings, f)
		}
	}
	return failed
}

// expect tells Argo CD and the clusters of every kind that the plans hold.
func (w *world) expect(ctx context.Context, plans ...*plan) error {
	gitOps := argocd.Services{Hub: w.hub}
	var all []manifest.Manifest
	for _, p := range plans {
		for _, a := range p.apps {
			all = append(all, a.planned...)
		}
	}

	err := gitOps.Expect(ctx, all)
	for _, d := range w.destinations {
		err = errors.Join(err, gitOps.Describe(ctx, d.stage))
		// A real cluster gets Argo CD's kinds only for a parent that delivers them.
		if w.Traits().RunsContainers && d.IsInCluster() && slices.ContainsFunc(all, func(m manifest.Manifest) bool {
			return m.Key().Group == apps.Group && strings.HasPrefix(m.Key().Kind, "App")
		}) {
			err = errors.Join(err, leg.Imply(ctx, d.stage, w.argoObjects()))
		}
	}
	return err
}

// nameOf gives an Application its name in the hub.
func (w *world) nameOf(a *apps.Application) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.names[a.ID()] == "" {
		name := a.Name
		if slices.Contains(slices.Collect(maps.Values(w.names)), name) {
			name += "." + a.Namespace
		}
		w.names[a.ID()] = name
	}
	return w.names[a.ID()]
}

// realNames puts the destinations' servers back into what Argo CD says of their stand-ins.
func (a *act) realNames(text string) string {
	for d := range a.after {
		text = strings.ReplaceAll(text, d.stage.Installer().URL, d.Server)
	}
	return text
}
