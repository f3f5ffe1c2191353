package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// checkSets reads the ApplicationSets, and reports those that are in error.
func (in *inspection) checkSets(ctx context.Context) error {
	sets, err := in.list(ctx, v1alpha1.ApplicationSetSchemaGroupVersionKind.GroupKind())
	if refusal.IsDeniedRead(err) {
		gap := fmt.Sprintf("the context %s may not list ApplicationSets, so none was checked", in.Name)
		in.gaps = append(in.gaps, gap)
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot list the ApplicationSets: %w. Check the cluster and your login", err)
	}

	in.findings = append(in.findings, in.failingSets(sets, in.applications)...)
	return nil
}

// failingSets finds the ApplicationSets that are in error. Their Applications stay as they were, and so look healthy.
// If the request names Applications, only the ApplicationSets that own one of those count.
func (r Request) failingSets(sets []*object.Object, applications []*apps.Application) (found []finding.Finding) {
	for _, set := range sets {
		owned := labelsOfOwned(set, applications)
		isPicked := len(r.Names) == 0 || len(owned) > 0

		why, fails := failure(set)
		if !fails || !isPicked {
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
	return found
}

// labelsOfOwned names the Applications that an ApplicationSet owns.
func labelsOfOwned(set *object.Object, applications []*apps.Application) (labels []string) {
	isSet := func(owner metav1.OwnerReference) bool {
		return owner.Kind == set.GetKind() && owner.Name == set.GetName()
	}

	for _, a := range applications {
		if a.Namespace == set.GetNamespace() && slices.ContainsFunc(a.OwnerReferences, isSet) {
			labels = append(labels, label(a, applications))
		}
	}
	return labels
}

// failure reads from an ApplicationSet's conditions whether it is in error, and why.
func failure(set *object.Object) (why string, fails bool) {
	if c := object.ConditionOf(set, string(v1alpha1.ApplicationSetConditionErrorOccurred)); c.True() {
		return c.Message, true
	}

	c := object.ConditionOf(set, string(v1alpha1.ApplicationSetConditionParametersGenerated))
	return c.Message, c.Status == "False"
}
