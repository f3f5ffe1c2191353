package assume

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// IfStarted returns the actor that a rendered workload would be if its whole render were delivered and its pods had
// started. The API server cannot be asked about roles that it never received, so this function reads the roles itself.
func IfStarted(template *workload.Template, record *delivery.Record, s *snapshot.Snapshot) workload.Actor {
	find := func(key object.Key) *object.Object {
		if item, ok := record.Item(key); ok {
			return item.Object
		}
		return s.Get(key)
	}

	var bindings []*object.Object
	for _, item := range record.Items {
		key := item.Key()
		if key.Is(rbacv1.GroupName, "RoleBinding") || key.Is(rbacv1.GroupName, "ClusterRoleBinding") {
			bindings = append(bindings, item.Object)
		}
	}
	return actorOf(template, bindings, find)
}

// OnCluster returns the actor that a workload is, given the roles and bindings in a cluster.
func OnCluster(template *workload.Template, s *snapshot.Snapshot) workload.Actor {
	bindings := slices.Concat(s.List(rbacv1.GroupName, "RoleBinding"), s.List(rbacv1.GroupName, "ClusterRoleBinding"))
	return actorOf(template, bindings, s.Get)
}

func actorOf(
	template *workload.Template, bindings []*object.Object, find func(object.Key) *object.Object,
) workload.Actor {
	actor := workload.NewActor(template, func(key object.Key) (map[string]string, bool) {
		if o := find(key); o != nil {
			return object.Entries(o), true
		}
		return nil, false
	})

	actor.Rules = map[string][]rbacv1.PolicyRule{}
	for _, o := range bindings {
		binding := object.As[rbacv1.RoleBinding](o)
		if role := find(RoleOf(binding)); role != nil && binds(binding, template) {
			rules := object.As[rbacv1.Role](role).Rules
			actor.Rules[binding.Namespace] = append(actor.Rules[binding.Namespace], rules...)
		}
	}
	return actor
}

// RoleOf is the role that a binding of either scope grants.
func RoleOf(binding *rbacv1.RoleBinding) object.Key {
	key := object.Key{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
	if key.Kind == "Role" {
		key.Namespace = binding.Namespace
	}
	return key
}

// binds reports whether a binding names the workload's ServiceAccount.
func binds(binding *rbacv1.RoleBinding, template *workload.Template) bool {
	for _, subject := range binding.Subjects {
		if subject.Namespace == "" {
			subject.Namespace = binding.Namespace
		}

		isServiceAccount := subject.Kind == rbacv1.ServiceAccountKind
		if isServiceAccount && subject.Namespace == template.Namespace && subject.Name == template.ServiceAccount() {
			return true
		}

		group := "system:serviceaccounts:" + template.Namespace
		user := "system:serviceaccount:" + template.Namespace + ":" + template.ServiceAccount()
		if !isServiceAccount && (subject.Name == group || subject.Name == user) {
			return true
		}
	}
	return false
}
