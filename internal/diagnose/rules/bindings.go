package rules

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

func roleOf(binding *object.Object) object.Key {
	return assume.RoleOf(object.As[rbacv1.RoleBinding](binding))
}

// hookBindings checks bindings that are hooks by the render: such a hook may be gone by now, and its role with it.
func (t *tracer) hookBindings() {
	for _, key := range t.Keys(delivery.Hook) {
		if !wiring.IsBinding(key) {
			continue
		}

		item, _ := t.Item(key)
		if role := roleOf(item.Object); !t.Brings(role) {
			t.dangling(item.Ref(), object.Fields("roleRef", "name"), role, finding.Watch)
		}
	}
}

// missingSubjects finds a binding to an account that does not exist, where it is likely meant for one of the release's.
// Many charts rightly grant a role to an account that comes with another release, or that an operator makes.
func missingSubjects(v View, o *object.Object) (found []Finding) {
	ref := object.RefOf(o)
	if !wiring.IsBinding(ref.Key()) {
		return nil
	}

	accounts := wiring.Subjects(o)
	for i, account := range accounts {
		if account.Name == "" || account.Name == "default" || !v.Now.Lacks(account) || v.Brings(account) {
			continue
		}

		template := likelyMeantFor(v, account, accounts)
		if template == nil {
			continue
		}

		found = append(found, Finding{
			Cause:  account.String(),
			Object: new(ref),
			Path:   object.Fields("subjects").Item(i, ""),
			Message: fmt.Sprintf("%s grants its role to %s, which does not exist. %s runs as %s.",
				ref, account, template.Owner, accountOf(template).Object),
			Fix: "Name the account that the pods run as, with its namespace.",
		})
	}
	return found
}

// likelyMeantFor finds a workload of the release whose account a binding lacks, and may have meant by another name.
func likelyMeantFor(v View, missing object.Key, subjects []object.Key) *workload.Template {
	for _, template := range v.Graph.Workloads(v.Namespace) {
		own := accountOf(template).Object
		if !v.Brings(template.Owner.Key()) || !v.Brings(own) || slices.Contains(subjects, own) {
			continue
		}

		isNear := missing.Namespace == own.Namespace || missing.Namespace == "default"
		if own.Name == missing.Name || (isNear && !v.Graph.IsBound(own) && !v.othersMakePods(missing.Namespace)) {
			return template
		}
	}
	return nil
}
