package workload

import (
	"fmt"

	"github.com/rehearse/rehearse/internal/limit"
	"github.com/rehearse/rehearse/internal/object"
)

// CheckCount refuses objects that together ask for too many pods.
func CheckCount(objects []*object.Object) error {
	var total, most int64
	var largest object.Key
	for _, o := range objects {
		key, asked := object.KeyOf(o), int64(0)
		if _, makesPods := TemplatePath(key.GroupKind()); makesPods {
			asked = max(1, object.Int(o, "spec", "replicas"), object.Int(o, "spec", "parallelism"), object.Int(o, "spec", "completions"))
			if suspended, _ := object.Map(o, "spec")["suspend"].(bool); suspended {
				asked = 0
			}
		} else if key.Is("autoscaling", "HorizontalPodAutoscaler") {
			asked = object.Int(o, "spec", "minReplicas")
		}
		if total += min(asked, limit.Pods+1); asked > most {
			most, largest = asked, key
		}
	}
	if total > limit.Pods {
		return limit.Error{What: fmt.Sprintf("the number of pods, of which %s asks for %d,", largest, most), Limit: fmt.Sprint(limit.Pods), Remedy: "Rehearse with fewer replicas"}
	}
	return nil
}
