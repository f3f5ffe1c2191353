package rules

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Selectors that may rightly be for pods outside the release: a policy's peers, and the pods to spread or keep apart.
// One that selects nothing counts only if it narrowly misses the release's own.

// innerSelectors lists the paths to such selectors in an object. Those for other namespaces are left out.
func innerSelectors(o *object.Object) (paths []object.Path) {
	_, makesPods := workload.TemplatePath(object.KeyOf(o).GroupKind())
	if !makesPods && o.GetKind() != "NetworkPolicy" {
		return nil
	}

	object.Walk(object.Map(o, "spec"), func(at object.Path, value any) bool {
		around, _ := value.(map[string]any)
		isElsewhere := around["namespaceSelector"] != nil || around["namespaces"] != nil

		for _, field := range []string{"podSelector", "labelSelector"} {
			if len(at) > 0 && around[field] != nil && !isElsewhere {
				paths = append(paths, object.Fields("spec").Join(at).Field(field))
			}
		}
		return at.Last() != "containers"
	})
	return paths
}

func narrowMisses(v View, o *object.Object) (found []Finding) {
	ref := object.RefOf(o)

	for _, path := range innerSelectors(o) {
		selector, err := metav1.LabelSelectorAsSelector(object.Convert[metav1.LabelSelector](path.Get(o.Object)))
		if err != nil || len(v.Graph.Selected(ref.Namespace, selector)) > 0 || v.hasPod(ref.Namespace, selector) {
			continue
		}

		// Pods are spread among their own kind. Anti-affinity is often for a component that is off.
		isSpread := path[len(path)-3].Field == "topologySpreadConstraints"
		isMeant := func(template *workload.Template) bool {
			isOwn := template.Owner == ref
			return v.Brings(template.Owner.Key()) && ((isSpread && isOwn) || missesBySlip(selector, template.Labels))
		}

		workloads := v.Graph.Workloads(ref.Namespace)
		if i := slices.IndexFunc(workloads, isMeant); i >= 0 {
			found = append(found, Finding{
				Cause:  ref.String() + selector.String(),
				Object: &ref,
				Path:   path,
				Message: fmt.Sprintf("%s selects %s in %s, and no pod has those labels. It is likely meant for %s.",
					ref, selector, path, workloads[i].Owner),
			})
		}
	}
	return found
}

// missesBySlip reports whether labels would meet a selector, were it not for misspelt values.
func missesBySlip(selector labels.Selector, have labels.Set) bool {
	requirements, _ := selector.Requirements()

	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		isSlip := func(value string) bool { return userfile.IsSlipFor(value, have[r.Key()]) }
		return !r.Matches(have) && !slices.ContainsFunc(r.ValuesUnsorted(), isSlip)
	})
}

// missesByOneValue reports whether labels meet all of a selector but for the value of one key, which is not its only.
func missesByOneValue(selector labels.Selector, have labels.Set) bool {
	requirements, _ := selector.Requirements()
	unmet := slices.DeleteFunc(slices.Clone(requirements), func(r labels.Requirement) bool { return r.Matches(have) })
	return len(requirements) > 1 && len(unmet) == 1 && have.Has(unmet[0].Key())
}
