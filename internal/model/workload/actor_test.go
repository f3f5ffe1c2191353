package workload

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestMentions(t *testing.T) {
	for text, want := range map[string]bool{
		"--secret-name=tls": true, `{"name": "tls"}`: true, "--cert=shop/tls": true, "a,tls,b": true,
		"--secret-name=tls-old": false, "/etc/tls": false, "/etc/tls/tls.crt": false,
		"tls.crt": false, "example.com/tls": false, "": false,
	} {
		if got := Mentions(text, "tls"); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestMay(t *testing.T) {
	rule := func(verb string, names ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{verb}, ResourceNames: names},
		}
	}
	access := Access{Resource: "secrets", Namespace: "shop", Name: "tls"}
	for name, c := range map[string]struct {
		rules map[string][]rbacv1.PolicyRule
		want  bool
	}{
		"in its namespace":          {map[string][]rbacv1.PolicyRule{"shop": rule("create")}, true},
		"everywhere":                {map[string][]rbacv1.PolicyRule{"": rule("*")}, true},
		"in another namespace":      {map[string][]rbacv1.PolicyRule{"other": rule("create")}, false},
		"a create knows of no name": {map[string][]rbacv1.PolicyRule{"shop": rule("create", "tls")}, false},
	} {
		if got := (Actor{Rules: c.rules}).May(access, "create"); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
