package leg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/leg/helm"
	"github.com/rehearse/rehearse/internal/leg/kubectl"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/experiment"
)

// Setup is the facts, read and ready to be put on any number of clusters.
type Setup struct {
	Facts       facts.Facts
	Layers      []facts.Layer
	KubeVersion string
	Manifests   []manifest.Manifest
	Releases    []*stage.Input
	// Implied are objects that the cluster must have, and gets last if the facts have not brought them.
	Implied []*object.Object
}

// For is the setup that one leg meets. rendered is all that the leg may deliver.
func (s Setup) For(leg legs.Name, rendered []manifest.Manifest) *Setup {
	s.Facts = s.Facts.For(string(leg), rendered)
	return &s
}

// SetUp puts the facts on an untouched cluster. On a real one it leaves out what that has already.
func SetUp(ctx context.Context, s *stage.Stage, setup *Setup) error {
	s.Setting.Facts = &setup.Facts
	if traits := s.Setting.Cluster; traits.RunsContainers {
		s.Setting.Facts = new(setup.Facts.OnRealCluster(traits.Shared))
	}

	if err := setUp(ctx, s, setup); err != nil {
		return fmt.Errorf("setting up the facts: %w", s.Explain(ctx, err))
	}
	return nil
}

func setUp(ctx context.Context, s *stage.Stage, setup *Setup) error {
	if err := create(ctx, s, s.Setting.Facts.Objects(setup.KubeVersion)); err != nil {
		return err
	}
	if err := applyManifests(ctx, s, setup.Manifests); err != nil {
		return err
	}

	for _, release := range setup.Releases {
		if err := installRelease(ctx, s, release); err != nil {
			return err
		}
	}

	if err := s.Seal(ctx, &setup.Facts); err != nil {
		return err
	}
	return Imply(ctx, s, setup.Implied)
}

// Imply adds objects to what the cluster has before any delivery, unless it has them.
func Imply(ctx context.Context, s *stage.Stage, objects []*object.Object) (err error) {
	if err := create(ctx, s, slices.Clone(objects)); err != nil {
		return err
	}

	baseline, err := s.Baseline(ctx)
	s.StartFrom(baseline)
	if err != nil || s.Setting.Cluster.RunsContainers {
		return err
	}

	for _, o := range objects {
		if key := object.KeyOf(o); key.IsCRD() && baseline.Has(key) {
			err = errors.Join(err, backdate(ctx, s, baseline.Get(key)))
		}
	}
	return err
}

// backdate makes a CRD look as old as it is on the user's cluster. While one is new, an API server delays each create
// of its kind by two seconds.
func backdate(ctx context.Context, s *stage.Stage, crd *object.Object) error {
	isEstablished := func(condition any) bool { return object.Fields("type").Get(condition) == "Established" }
	index := slices.IndexFunc(object.List(crd, "status", "conditions"), isEstablished)
	if index < 0 {
		return nil // it only costs time
	}

	const format = `[{"op": "replace", "path": "/status/conditions/%d/lastTransitionTime", "value": %q}]`
	patch := fmt.Appendf(nil, format, index, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))

	resource, _ := meta.UnsafeGuessKindToResource(crd.GroupVersionKind())
	_, err := s.Client.Resource(resource).
		Patch(ctx, crd.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// create takes only built-in kinds, which any cluster serves under the usual names.
func create(ctx context.Context, s *stage.Stage, objects []*object.Object) error {
	slices.SortStableFunc(objects, kubectl.Order)

	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())

		_, err := s.Client.Resource(resource).Namespace(o.GetNamespace()).Create(ctx, o, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("%s: %w", object.KeyOf(o), err)
		}
	}
	return nil
}

func applyManifests(ctx context.Context, s *stage.Stage, manifests []manifest.Manifest) error {
	if len(manifests) == 0 {
		return nil
	}

	now, err := s.Now(ctx)
	if err != nil {
		return err
	}

	record := &delivery.Record{Setting: delivery.Setting{Namespace: metav1.NamespaceDefault}, Before: now}
	record.Place(manifests, delivery.As(delivery.Ordinary))

	isThere := func(item delivery.Item) bool { return now.Others[item.Key()] }
	missing := slices.DeleteFunc(slices.Clone(record.Items), isThere)
	if err := kubectl.NewApplier(s, "facts").ApplyAll(ctx, record, missing); err != nil {
		return err
	}

	if len(record.Refusals) == 0 {
		return nil
	}

	no := record.Refusals[0]
	item, _ := record.Item(no.Object.Key())
	return fmt.Errorf("%s: the cluster refuses %s: %s. Correct the file, or add what it needs to the facts",
		item.File, no.Object, no.Whole)
}

// installRelease installs one of the facts' charts, unless a real cluster has it.
func installRelease(ctx context.Context, s *stage.Stage, input *stage.Input) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	s.StartFrom(now)

	rendered, _ := input.Render(delivery.Install) // Helm says what is wrong with it
	isThere := func(m manifest.Manifest) bool { return now.Others[m.Key()] && !m.Key().IsNamespace() && !m.FromCRDs() }
	if slices.ContainsFunc(manifest.Place(rendered, input.Release.Namespace, now.Kinds.Namespaced), isThere) {
		return nil
	}

	record, err := s.Play(
		ctx,
		stage.Turn{Installer: helm.New(s), Leg: legs.Helm, Phase: delivery.Install, Input: input},
	)
	if err != nil {
		return err
	}

	for _, f := range rules.Check(record, experiment.NewLab(ctx, input.Release)) {
		if f.Severity == finding.Blocked {
			return fmt.Errorf("the chart %s cannot be installed: %s %s", input.Release.Chart.Ref, f.Message, f.Fix)
		}
	}
	return nil
}
