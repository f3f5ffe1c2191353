package fluxwalk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// cluster is one entry, at the head and at the base.
type cluster struct {
	name  string
	setup *leg.Setup
	// Either may be nil.
	head, base *plan
	// changes has one for each unit of either plan. It is nil without --changed-since.
	changes []*change

	// fresh are the phases of the head on an untouched cluster, and upgraded those that start with the base.
	fresh, upgraded []*phase
	timedOut        bool
}

func (c *cluster) phases() []*phase { return slices.Concat(c.fresh, c.upgraded) }

// plan is a cluster's units at one revision.
type plan struct {
	*fluxrepo.Plan
	revision *fluxrepo.Revision
	releases map[*fluxrepo.Unit]*run.Release
	// givers has the units that bring each object or, under a key without a name, each kind.
	givers map[object.Key][]*fluxrepo.Unit
}

// Plan renders both revisions of each cluster, and compares them. It does so once.
func (j *Job) Plan(ctx context.Context) (err error) {
	if j.clusters != nil {
		return nil
	}

	if err := j.planAll(ctx); err != nil {
		return errors.New(j.Secrets.Text(err.Error()))
	}
	if j.ChangedSince != "" {
		return j.compare(ctx)
	}
	return nil
}

func (j *Job) planAll(ctx context.Context) error {
	names, err := j.clusterNames()
	if err != nil {
		return err
	}

	for _, name := range names {
		c := &cluster{name: name}
		j.clusters = append(j.clusters, c)

		if c.setup, err = j.readSetup(ctx, name); err != nil {
			return err
		}
		if c.head, err = j.planOf(ctx, j.head, c); err != nil {
			return err
		}
		if c.base, err = j.planOf(ctx, j.base, c); err != nil {
			return err
		}
	}
	return nil
}

// clusterNames are those of the entries that the user has picked.
func (j *Job) clusterNames() (names []string, _ error) {
	entries := j.head.Entries
	if j.ChangedSince != "" && !j.hasOneCluster() {
		entries = slices.Concat(entries, j.base.Entries)
	}

	for _, entry := range entries {
		if !slices.Contains(names, entry.Name) {
			names = append(names, entry.Name)
		}
	}

	for _, picked := range j.Destinations {
		if !slices.Contains(names, picked) {
			hint := userfile.Suggest(picked, names)
			return nil, fmt.Errorf("--destination %s: there is no such cluster. %s", picked, hint)
		}
	}

	isLeftOut := func(name string) bool { return len(j.Destinations) > 0 && !slices.Contains(j.Destinations, name) }
	return slices.DeleteFunc(names, isLeftOut), nil
}

// hasOneCluster reports whether the head and the base are of the same cluster, whatever their folders are called.
func (j *Job) hasOneCluster() bool {
	return len(j.head.Entries) == 1 && j.base != nil && len(j.base.Entries) == 1
}

// readSetup reads the facts of the request, with the cluster's own laid over them.
func (j *Job) readSetup(ctx context.Context, name string) (*leg.Setup, error) {
	target := j.Target
	for _, listed := range j.environment.Listed {
		if listed.Name == name {
			target.Facts = slices.Concat(target.Facts, listed.Facts)
		}
	}

	setup, err := run.ReadSetup(ctx, target, j.pool.Dir(), j.Secrets, name)
	if err != nil {
		return nil, err
	}
	return setup.For(legs.Flux, nil), nil
}

// planOf is nil if there is no such revision, or if it lacks the cluster.
func (j *Job) planOf(ctx context.Context, revision *fluxrepo.Revision, c *cluster) (*plan, error) {
	if revision == nil {
		return nil, nil
	}

	isOfCluster := func(e fluxrepo.Entry) bool { return e.Name == c.name || j.hasOneCluster() }
	i := slices.IndexFunc(revision.Entries, isOfCluster)
	if i < 0 {
		return nil, nil
	}

	made, err := revision.Plan(ctx, revision.Entries[i], describe(c.setup))
	if err != nil {
		return nil, err
	}

	p := &plan{
		Plan:     made,
		revision: revision,
		releases: map[*fluxrepo.Unit]*run.Release{},
		givers:   map[object.Key][]*fluxrepo.Unit{},
	}
	for _, u := range p.Units {
		p.add(ctx, u)
	}
	return p, nil
}

func describe(setup *leg.Setup) fluxrepo.Cluster {
	c := fluxrepo.Cluster{
		KubeVersion: setup.KubeVersion,
		APIVersions: slices.Concat(apps.APIVersions, setup.APIVersions()),
		Objects:     slices.Concat(setup.Facts.InlineObjects(), manifest.Objects(setup.Manifests)),
	}

	for _, secret := range setup.Facts.Secrets {
		c.MadeUp = append(c.MadeUp, secret.Object())
	}
	return c
}

func (p *plan) add(ctx context.Context, u *fluxrepo.Unit) {
	if u.Release != nil {
		options := stage.Options{HelmRelease: fluxrepo.Options{HelmRelease: *u.HelmRelease}}
		p.releases[u] = run.NewRelease(ctx, u.Release, options)
		p.releases[u].UseObjects(u.Manifests)
	}

	for _, key := range brought(u) {
		p.givers[key] = append(p.givers[key], u)
	}
}

// addTo notes all that the plan may deliver.
func (p *plan) addTo(coming *leg.Coming, served []string) {
	for _, u := range p.Units {
		if release := p.releases[u]; release != nil {
			release.AddTo(coming, served)
		} else {
			coming.Add(u.Manifests, namespaceOf(u))
		}
	}
}

// namespaceOf is where a unit's objects go that name no namespace, as far as Flux takes those.
func namespaceOf(u *fluxrepo.Unit) string {
	if target := object.String(u.Object, "spec", "targetNamespace"); target != "" {
		return target
	}
	if u.IsImplied {
		return "default"
	}
	return u.Key().Namespace
}

// createsNamespace reports whether a HelmRelease creates the namespace of its release.
func createsNamespace(u *fluxrepo.Unit) bool {
	hr := u.HelmRelease
	return hr != nil && hr.Spec.TargetNamespace != "" && hr.GetInstall().CreateNamespace
}
