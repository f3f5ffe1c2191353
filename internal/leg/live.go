package leg

import (
	"context"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/snapshot"
)

// ApplyLive delivers a record's items to a live cluster as the apply leg does. kinds returns what it serves once its CRDs are established.
func ApplyLive(ctx context.Context, config *rest.Config, record *delivery.Record, force bool, kinds func(context.Context) (snapshot.Kinds, error)) error {
	k := &kubectl{kinds: kinds, client: dynamic.NewForConfigOrDie(config), manager: applyManager, force: force}
	if err := k.ensureNamespace(ctx, record); err != nil && !apierrors.IsAlreadyExists(err) && (!apierrors.IsForbidden(err) || record.Before.Lacks(object.Core("Namespace", "", record.Namespace))) {
		return fmt.Errorf("creating the namespace %s: %w", record.Namespace, err)
	}
	return k.applyAll(ctx, record, record.Items)
}

// dependsOnOthers matches the refusals that an earlier object of the same render may put right.
var dependsOnOthers = regexp.MustCompile(`not found|no matches for kind|could not find|no PriorityClass`)

// DryRun records what the API server would refuse of a record's items, as far as it can tell without the others.
func DryRun(ctx context.Context, config *rest.Config, record *delivery.Record, force bool) error {
	k := &kubectl{client: dynamic.NewForConfigOrDie(config), manager: applyManager, force: force, dryRun: []string{metav1.DryRunAll}}
	redefined := map[schema.GroupKind]bool{}
	for _, item := range record.Items {
		if item.Key().IsCRD() {
			redefined[manifest.DefinedKind(item.Object)] = true
		}
	}
	for _, item := range record.Items {
		if redefined[item.Key().GroupKind()] {
			continue
		}
		if err := k.apply(ctx, record.Before.Kinds, item.Object); err != nil && !isRefusal(err) {
			return fmt.Errorf("trying %s: %w", item.Ref(), err)
		} else if err != nil && !dependsOnOthers.MatchString(err.Error()) {
			record.Refuse(item.Ref(), err.Error())
		}
	}
	return nil
}

// StandBy does what containers would on a cluster that people use by hand, until ctx ends.
func (s *Stage) StandBy(ctx context.Context, assumed func(delivery.Assumption)) error {
	record := &delivery.Record{Setting: s.setting}
	for wait := (cluster.Wait{}); ; {
		now, err := s.observer.Take(ctx, wait)
		if err == nil {
			_, err = s.standIn(ctx, record, now, map[string]bool{})
		}
		if err != nil {
			return err
		}
		for _, assumption := range s.assumptions {
			assumed(assumption)
		}
		s.assumptions, wait = nil, cluster.Wait{Patience: time.Minute, After: s.observer.Progress()}
	}
}
