package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// subjects reports a binding to an account that does not exist, where it is likely meant for one of the release's.
// Many charts rightly grant a role to an account that comes with another release, or that an operator makes.
func (s *scene) subjects(o *object.Object) {
	accounts := accountsOf(o)
	for i, account := range accounts {
		if account.Name == "" || account.Name == "default" || !s.now.Lacks(account) || s.Brings(account) {
			continue
		}

		for _, t := range s.templatesIn(s.Namespace) {
			own := object.Core("ServiceAccount", t.Namespace, t.ServiceAccount())
			if !s.Brings(t.Owner.Key()) || !s.Brings(own) || slices.Contains(accounts, own) {
				continue
			}

			isNear := account.Namespace == own.Namespace || account.Namespace == "default"
			if own.Name == account.Name || (isNear && !s.isBound(own) && !s.othersMakePods(account.Namespace)) {
				ref := object.RefOf(o)
				s.report(
					finding.MissingReference,
					account.String(),
					ref,
					object.Fields("subjects").Item(i, ""),
					fmt.Sprintf(
						"%s grants its role to %s, which does not exist. %s runs as %s.",
						ref,
						account,
						t.Owner,
						own,
					),
					"Name the account that the pods run as, with its namespace.",
				)
				break
			}
		}
	}
}

// accountsOf has a key for each subject of a binding, which is empty for a user or a group.
func accountsOf(binding *object.Object) (accounts []object.Key) {
	for _, subject := range object.As[rbacv1.RoleBinding](binding).Subjects {
		accounts = append(accounts, object.Key{})
		if subject.Kind == rbacv1.ServiceAccountKind {
			accounts[len(accounts)-1] = object.Core(
				"ServiceAccount",
				cmp.Or(subject.Namespace, binding.GetNamespace()),
				subject.Name,
			)
		}
	}
	return accounts
}

func (s *scene) isBound(account object.Key) bool {
	return slices.ContainsFunc(
		slices.Concat(s.now.List(rbacv1.GroupName, "RoleBinding"), s.now.List(rbacv1.GroupName, "ClusterRoleBinding")),
		func(binding *object.Object) bool { return slices.Contains(accountsOf(binding), account) },
	)
}
