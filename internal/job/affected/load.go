package affected

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/discover"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// discover finds the roots and the settings of a revision. earlier are the roots of the base, for the head.
func (s *Surveyor) discover(ctx context.Context, r *Revision, earlier []*apps.Root) (*apps.Version, error) {
	settings, err := render.Request(argo.Settings(ctx, nil), &v1alpha1.Application{})
	if err != nil {
		return nil, err
	}

	// A root is rendered as the source of an Application, so that the render goes through the cache.
	byHand := &Survey{Revision: r, settings: settings, argoNamespace: argo.Namespace}
	build := func(builder *apps.Application) (discover.Built, error) {
		app, err := s.renderApp(ctx, byHand, &apps.Node{Application: builder, Cluster: apps.InCluster}, nil)
		if err != nil {
			return discover.Built{}, err
		}

		built := discover.Built{Failure: app.problem(failure), Unfetched: app.problem(unfetched)}
		built.Objects = app.structural()
		return built, nil
	}

	search := &discover.Search{Input: s.Input, Locate: r.locate, Fetcher: r.Fetcher, Build: build, Earlier: earlier}
	roots, err := search.Roots()
	if err != nil || len(roots) == 0 {
		return s.surroundings.NewVersion(nil, nil, r.Fetcher), err
	}

	files, err := r.Files()
	if err != nil {
		return nil, err
	}

	found := discover.Settings(r.locate(r.Fetcher.Repo.Dir), slices.DeleteFunc(files, s.Excludes), roots)
	return s.surroundingsAt(r).NewVersion(roots, found, r.Fetcher), nil
}

// surroundingsAt has the file of --argocd-cm as a commit had it. If that had no sound one, today's stands in.
func (s *Surveyor) surroundingsAt(r *Revision) *apps.Environment {
	if _, inRepo := r.Fetcher.Repo.Rel(s.Settings); !inRepo || s.Settings == "" || r.Commit == "" {
		return s.surroundings
	}

	data, err := discover.GivenSettings(r.locate(s.Settings))
	if err != nil {
		return s.surroundings
	}
	return s.surroundings.WithSettings(data)
}

// loadParts surveys the Argo CDs of some names at each revision. wholes has each revision's undivided version.
func (s *Surveyor) loadParts(
	ctx context.Context, revisions []*Revision, wholes []*apps.Version, scopes *apps.Scopes, names []string,
) (all [][]*Survey, _ error) {
	for _, name := range names {
		surveys := make([]*Survey, len(revisions))
		err := eachRevision(revisions, func(i int) error {
			surveys[i] = &Survey{Revision: revisions[i], Version: scopes.Part(wholes[i], name, names)}
			return s.load(ctx, surveys[i])
		})
		if err != nil {
			return nil, err
		}
		all = append(all, surveys)
	}
	return all, nil
}

// learnScopes parts the roots that cannot belong to one Argo CD, and reports whether there were any. The base's go
// first, so that a conflict which only the head has is known to be new.
func (s *Surveyor) learnScopes(scopes *apps.Scopes, wholes []*apps.Version, all [][]*Survey) bool {
	for i := range wholes {
		var conflicts []apps.Conflict
		for _, surveys := range all {
			conflicts = append(conflicts, surveys[i].Conflicts...)
		}

		if !scopes.Learn(conflicts, wholes...) {
			continue
		}

		s.note("%s, so they are taken for the roots of two Argo CDs", conflicts[0])
		for _, c := range conflicts {
			if i > 0 && (wholes[0].Applies(c.A) || wholes[0].Applies(c.B)) {
				s.newConflicts = append(s.newConflicts, c)
			}
		}
		return true
	}
	return false
}

// load renders the Applications of a survey.
func (s *Surveyor) load(ctx context.Context, v *Survey) (err error) {
	settings := v.Version.Settings
	if v.settings, err = render.Request(argo.Settings(ctx, settings.Data), &v1alpha1.Application{}); err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(s.Settings, strings.Join(settings.Files, ", ")), err)
	}

	if v.argoNamespace, err = v.Version.ArgoNamespace(); err != nil {
		return err
	}
	return s.renderUntilStable(ctx, v)
}

// maxRounds limits how often the API versions of new CRDs may cause further CRDs to be rendered.
const maxRounds = 5

// renderUntilStable renders the set again and again, until each cluster's API versions include those of all CRDs
// that the set installs on that cluster.
func (s *Surveyor) renderUntilStable(ctx context.Context, v *Survey) (err error) {
	crdVersions := map[string][]string{}
	for range maxRounds {
		lastRound := v.Apps
		v.Apps = map[string]*App{}
		render := func(ctx context.Context, nodes []*apps.Node) ([]apps.Render, error) {
			return s.renderGeneration(ctx, v, nodes, crdVersions, lastRound)
		}
		if v.Tree, err = v.Version.BuildTree(ctx, v.repos, render); err != nil {
			return err
		}
		v.keepOnlyNodes()

		next := v.crdVersions(crdVersions)
		if maps.EqualFunc(next, crdVersions, slices.Equal) || len(v.Conflicts) > 0 {
			return nil
		}
		crdVersions = next
	}

	s.note("The set's CRDs and the renders that ask for them through .Capabilities still changed each other "+
		"after %d rounds. The last round is compared.", maxRounds)
	return nil
}

// keepOnlyNodes drops the Applications that only an earlier pass of the tree had.
func (v *Survey) keepOnlyNodes() {
	kept := map[string]*App{}
	for _, n := range v.Nodes {
		kept[n.ID()] = v.Apps[n.ID()]
	}
	v.Apps = kept
}

// crdVersions lists the API versions of the rendered CRDs, by cluster address. A cluster that has CRDs also keeps
// its known versions.
func (v *Survey) crdVersions(known map[string][]string) map[string][]string {
	byServer := map[string][]string{}
	for _, n := range v.Nodes {
		server := n.Cluster.Server
		for _, o := range v.Apps[n.ID()].structural() {
			if object.KeyOf(o).IsCRD() {
				byServer[server] = append(byServer[server], manifest.APIVersionsOf(o)...)
			}
		}
	}

	for server, versions := range byServer {
		byServer[server] = sortedSet(append(versions, known[server]...))
	}
	return byServer
}

// renderGeneration renders some Applications in parallel, adds them to the survey, and returns the structural
// objects of each. It keeps the last round's render of an Application that does not look at API versions.
func (s *Surveyor) renderGeneration(
	ctx context.Context, v *Survey, nodes []*apps.Node, crdVersions map[string][]string, lastRound map[string]*App,
) ([]apps.Render, error) {
	render := func(ctx context.Context, n *apps.Node) (*App, error) {
		last := lastRound[n.ID()]
		if last != nil && last.Application == n.Application && !last.seesCluster() {
			return &App{n, last.Sources}, nil
		}
		return s.renderApp(ctx, v, n, crdVersions[n.Cluster.Server])
	}

	rendered := make([]*App, len(nodes))
	renders := make([]apps.Render, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, n := range nodes {
		group.Go(func() error {
			app, err := render(ctx, n)
			if err != nil {
				return fmt.Errorf("the Application %s (%s): %w", n.Name, n.File, err)
			}
			rendered[i] = app
			renders[i] = apps.Render{Objects: app.structural(), Whole: app.isRendered()}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	for _, app := range rendered {
		v.Apps[app.ID()] = app
	}
	return renders, nil
}
