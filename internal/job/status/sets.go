package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// failingSets reports the ApplicationSets that are in error. Their Applications stay as they were, and look well.
// gap says if they could not be read.
func (r Request) failingSets(
	ctx context.Context,
	home *read.Cluster,
	applications []*apps.Application,
) (found []finding.Finding, gap string, err error) {
	sets, err := r.list(ctx, home, v1alpha1.ApplicationSetSchemaGroupVersionKind.GroupKind())
	if refusal.IsDeniedRead(err) {
		return nil, fmt.Sprintf("the context %s may not list ApplicationSets, so none was checked", r.Name), nil
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot list the ApplicationSets: %w. Check the cluster and your login", err)
	}

	for _, set := range sets {
		var owned []string
		for _, a := range applications {
			if a.Namespace == set.GetNamespace() &&
				slices.ContainsFunc(a.OwnerReferences, func(owner metav1.OwnerReference) bool {
					return owner.Kind == set.GetKind() && owner.Name == set.GetName()
				}) {
				owned = append(owned, label(a, applications))
			}
		}

		why, fails := failure(set)
		if !fails || (len(r.Names) > 0 && len(owned) == 0) {
			continue
		}

		record := &delivery.Record{Setting: delivery.Setting{Leg: legs.ArgoCD}}
		found = append(found, rules.SetFails.In(record, finding.Finding{
			Cause:        object.KeyOf(set).String(),
			Object:       new(object.RefOf(set)),
			Applications: owned,
			Message: fmt.Sprintf("%s is in error, so its Applications are neither created nor updated: %s.",
				object.KeyOf(set), strings.TrimSuffix(why, ".")),
		}))
	}

	return found, "", nil
}

func failure(set *object.Object) (why string, fails bool) {
	if c := object.ConditionOf(set, string(v1alpha1.ApplicationSetConditionErrorOccurred)); c.True() {
		return c.Message, true
	}

	c := object.ConditionOf(set, string(v1alpha1.ApplicationSetConditionParametersGenerated))
	return c.Message, c.Status == "False"
}
