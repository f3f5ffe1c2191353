package rules

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var RequestForbidden = define(Rule{
	ID:       "request-forbidden",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning: "A container logs that the API server forbids one of its requests, and its account still lacks that " +
		"permission. It is `watch` if the container is ready all the same.",
	Remedy:   "Grant the permission in a role of its account, or switch off what needs it.",
	Check:    eachWorkload(forbiddenThoughReady),
	Patience: AWhile,
})

// forbiddenThoughReady finds a container that only logs the refusal and tries again, as most controllers do.
func forbiddenThoughReady(v View, o *object.Object, template *workload.Template) (found []Finding) {
	if len(v.Now.Logs) == 0 {
		return nil
	}

	for _, c := range v.liveContainers(template, v.Now.Pods(o)) {
		if !c.status.Ready || c.status.State.Running == nil || c.isUnsteady() {
			continue
		}

		if f, isForbidden := c.forbidden(); isForbidden {
			f.Severity = finding.Watch
			f.Message += " The container is ready all the same."
			found = append(found, f)
		}
	}
	return found
}

// orForbidden puts a forbidden request in the place of the trouble that comes of it.
func (c liveContainer) orForbidden(rule *Rule, effect Finding) (*Rule, Finding) {
	f, isForbidden := c.forbidden()
	if !isForbidden {
		return rule, effect
	}

	f.Message += " " + effect.Message
	f.Patience = cmp.Or(effect.Patience, rule.Patience)
	return RequestForbidden, f
}

// forbidden finds the last request in the log that the container's account may still not make.
func (c liveContainer) forbidden() (Finding, bool) {
	template := workload.OfPod(c.pod)
	account := object.Core("ServiceAccount", template.Namespace, template.ServiceAccount())

	for _, request := range slices.Backward(refusal.ForbiddenRequests(c.log())) {
		access := workload.Access{
			Group: request.Group, Resource: request.Resource, Namespace: request.Namespace, Name: request.Name,
		}
		isOwn := request.User == fmt.Sprintf("system:serviceaccount:%s:%s", account.Namespace, account.Name)
		if !isOwn || assume.OnCluster(template, c.Now).May(access, request.Verb) {
			continue
		}

		where := "across the cluster"
		if request.Namespace != "" {
			where = "in the namespace " + request.Namespace
		}
		resource := schema.GroupResource{Group: request.Group, Resource: request.Resource}

		f := c.finding(accountOf(c.template).Path,
			fmt.Sprintf("may not %s %s %s: no role of %s allows it", request.Verb, resource, where, account))
		f.LogEnd = request.End
		c.blameRole(&f, account, request)
		return f, true
	}
	return Finding{}, false
}

// blameRole points a finding at the role of the release that could grant a request, if the account has one.
func (c liveContainer) blameRole(f *Finding, account object.Key, request refusal.Request) {
	rule := fmt.Sprintf(
		"{apiGroups: [%q], resources: [%s], verbs: [%s]}",
		request.Group,
		request.Resource,
		request.Verb,
	)
	f.Fix = fmt.Sprintf("Bind a Role to the account, with the rule %s.", rule)
	if request.Namespace == "" {
		f.Fix = fmt.Sprintf("Give the account a ClusterRoleBinding, to a role with the rule %s.", rule)
	}

	for _, item := range c.Items {
		namespace := item.Key().Namespace
		reaches := wiring.IsBinding(item.Key()) && (namespace == "" || namespace == request.Namespace)
		if !reaches || !slices.Contains(wiring.Subjects(item.Object), account) {
			continue
		}

		if role := assume.RoleOf(object.As[rbacv1.RoleBinding](item.Object)); c.Brings(role) {
			f.Place = &finding.Field{Object: role, Path: object.Fields("rules")}
			f.Fix = fmt.Sprintf("Add the rule %s to %s.", rule, role)
			return
		}
	}
}
