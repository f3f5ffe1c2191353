package wiring

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// IsBinding reports whether an object grants a role.
func IsBinding(key object.Key) bool {
	return key.Group == rbacv1.GroupName && strings.HasSuffix(key.Kind, "Binding")
}

// Subjects has a key for each subject of a binding. That of a user or a group is empty.
func Subjects(binding *object.Object) []object.Key {
	subjects := object.As[rbacv1.RoleBinding](binding).Subjects

	accounts := make([]object.Key, len(subjects))
	for i, subject := range subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			namespace := cmp.Or(subject.Namespace, binding.GetNamespace())
			accounts[i] = object.Core("ServiceAccount", namespace, subject.Name)
		}
	}
	return accounts
}

// IsBound reports whether the cluster grants an account any role by name.
func (g *Graph) IsBound(account object.Key) bool {
	bindings := slices.Concat(
		g.now.List(rbacv1.GroupName, "RoleBinding"),
		g.now.List(rbacv1.GroupName, "ClusterRoleBinding"),
	)
	return slices.ContainsFunc(bindings, func(o *object.Object) bool { return slices.Contains(Subjects(o), account) })
}

// RunningAs lists the workloads and hooks whose pods run as an account.
func (g *Graph) RunningAs(account object.Key) []*workload.Template {
	runsAsOther := func(template *workload.Template) bool { return template.ServiceAccount() != account.Name }
	return slices.DeleteFunc(g.WorkloadsAndHooks(account.Namespace), runsAsOther)
}

// GetsToken reports whether a workload's pods find their account's token in the usual place.
func (g *Graph) GetsToken(template *workload.Template) bool {
	if wanted := template.Spec.AutomountServiceAccountToken; wanted != nil {
		return *wanted
	}

	account := g.Find(object.Core("ServiceAccount", template.Namespace, template.ServiceAccount()))
	return account == nil || object.Fields("automountServiceAccountToken").Get(account.Object) != false
}
