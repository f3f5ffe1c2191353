package leg

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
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
	Releases    []*Input
	// Implied are objects that the cluster must have, and gets last if the facts have not brought them.
	Implied []*object.Object
}

// For is the setup that one leg meets. rendered is all that the leg may deliver.
func (s Setup) For(leg delivery.Leg, rendered []manifest.Manifest) *Setup {
	s.Facts = s.Facts.For(string(leg), rendered)
	return &s
}

// SetUp puts the facts on an untouched cluster. On a real one it leaves out what that has already.
func (s *Stage) SetUp(ctx context.Context, setup *Setup) error {
	s.setting = (delivery.Setting{Facts: &setup.Facts, Live: s.loan != nil})
	if s.loan != nil {
		s.setting.Facts = new(setup.Facts.OnRealCluster(s.loan.Throwaway()))
	}
	if err := s.setUp(ctx, setup); err != nil {
		return fmt.Errorf("setting up the facts: %w", s.Explain(ctx, err))
	}
	return nil
}

func (s *Stage) setUp(ctx context.Context, setup *Setup) error {
	if err := s.create(ctx, s.setting.Facts.Objects(setup.KubeVersion)); err != nil {
		return err
	}
	if err := s.applyManifests(ctx, setup.Manifests); err != nil {
		return err
	}

	for _, release := range setup.Releases {
		if err := s.installRelease(ctx, release); err != nil {
			return err
		}
	}

	if s.embedded != nil {
		if err := s.embedded.Seal(
			ctx,
			embedded.Cloud{LoadBalancer: *setup.Facts.LoadBalancer, Metrics: *setup.Facts.Metrics},
		); err != nil {
			return err
		}
	}
	return s.Imply(ctx, setup.Implied)
}

// Imply adds objects to what the cluster has before any delivery, unless it has them.
func (s *Stage) Imply(ctx context.Context, objects []*object.Object) (err error) {
	if err := s.create(ctx, slices.Clone(objects)); err != nil {
		return err
	}
	s.setting.Baseline, err = s.observer.Take(ctx, embedded.Wait{StartPods: true})
	s.last = nil
	s.assumptions = nil
	return err
}

// create takes only built-in kinds, which any cluster serves under the usual names.
func (s *Stage) create(ctx context.Context, objects []*object.Object) error {
	slices.SortStableFunc(objects, func(a, b *object.Object) int { return applyRank(a) - applyRank(b) })
	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		if _, err := s.client.Resource(resource).
			Namespace(o.GetNamespace()).
			Create(ctx, o, metav1.CreateOptions{}); err != nil &&
			!apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("%s: %w", object.KeyOf(o), err)
		}
	}
	return nil
}

func (s *Stage) applyManifests(ctx context.Context, manifests []manifest.Manifest) (err error) {
	if len(manifests) == 0 {
		return nil
	}

	record := &delivery.Record{Setting: delivery.Setting{Namespace: metav1.NamespaceDefault}}
	if record.Before, err = s.observer.Take(ctx, embedded.Wait{}); err != nil {
		return err
	}

	place(record, manifests, func(manifest.Manifest) delivery.Role { return delivery.Ordinary })
	missing := slices.DeleteFunc(
		slices.Clone(record.Items),
		func(item delivery.Item) bool { return record.Before.Others[item.Key()] },
	)
	if err := newKubectl(s, "facts").applyAll(ctx, record, missing); err != nil {
		return err
	}

	for _, refusal := range record.Refusals {
		item, _ := record.Item(refusal.Object.Key())
		return fmt.Errorf(
			"%s: the cluster refuses %s: %s. Correct the file, or add what it needs to the facts",
			item.File,
			refusal.Object,
			refusal.Message,
		)
	}
	return nil
}

func (s *Stage) installRelease(ctx context.Context, input *Input) (err error) {
	if s.setting.Baseline, err = s.observer.Take(ctx, embedded.Wait{}); err != nil {
		return err
	}

	rendered, _ := input.Render(delivery.Install) // Helm says what is wrong with it
	if slices.ContainsFunc(
		manifest.Place(rendered, input.Release.Namespace, s.setting.Baseline.Kinds.Namespaced),
		func(m manifest.Manifest) bool {
			return s.setting.Baseline.Others[m.Key()] && !m.Key().IsNamespace() && !m.FromCRDs()
		},
	) {
		return nil
	}

	s.last = nil
	record, err := s.Play(ctx, NewHelm(s), delivery.Helm, delivery.Install, input, Checks{})
	if err != nil {
		return err
	}

	for _, f := range diagnose.Delivery(record, experiment.NewLab(ctx, input.Release)) {
		if f.Severity == finding.Blocked {
			return fmt.Errorf("the chart %s cannot be installed: %s %s", input.Release.Chart.Ref, f.Message, f.Fix)
		}
	}
	return nil
}
