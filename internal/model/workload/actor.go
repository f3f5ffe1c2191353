package workload

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Actor is the evidence for what a pod's containers would have done: their permissions and their configuration.
type Actor struct {
	Owner object.Ref
	// Running is false for a pod that has completed or is gone.
	Running bool
	Images  []string
	// Told is the pod's arguments, plain environment and mounted configuration.
	Told string
	// Rules are its permissions by namespace; those under "" hold everywhere.
	Rules map[string][]rbacv1.PolicyRule
}

// ConfigReader returns the entries of a Secret or ConfigMap, and whether it exists.
type ConfigReader func(object.Key) (map[string]string, bool)

// NewActor collects a pod's arguments, environment and configuration. The name in a reference to a Secret is left
// out, because reading an object is no evidence of creating it.
func NewActor(t *Template, read ConfigReader) Actor {
	actor := Actor{Owner: t.Owner}
	var told []string
	for _, container := range t.Containers() {
		actor.Images = append(actor.Images, container.Image)
		told = append(told, container.Command...)
		told = append(told, container.Args...)
		for _, variable := range container.Env {
			told = append(told, variable.Value)
		}
	}

	for _, need := range t.Needs() {
		entries, _ := read(need.Object)
		for key, value := range entries {
			if len(need.Keys) == 0 || slices.Contains(need.Keys, key) {
				told = append(told, value)
			}
		}
	}

	actor.Told = strings.Join(told, "\n")
	return actor
}

// Access is something that a pod might ask of the API server.
type Access struct {
	Group, Resource, Namespace, Name string
}

// May reports whether the pod may use one of the verbs.
func (a Actor) May(access Access, verbs ...string) bool {
	for _, rule := range a.rulesIn(access.Namespace) {
		if !covers(rule, access) {
			continue
		}
		for _, verb := range verbs {
			// RBAC cannot limit a create by name, so a rule that lists names grants none.
			grantedByName := verb != "create" && slices.Contains(rule.ResourceNames, access.Name)
			coversName := len(rule.ResourceNames) == 0 || grantedByName
			if coversName && matches(rule.Verbs, verb) {
				return true
			}
		}
	}
	return false
}

// Names reports whether the object's name appears in the pod's configuration, or in one of its permissions.
func (a Actor) Names(access Access) bool {
	for _, rule := range a.rulesIn(access.Namespace) {
		if covers(rule, access) && slices.Contains(rule.ResourceNames, access.Name) {
			return true
		}
	}
	return Mentions(a.Told, access.Name)
}

// Mentions reports whether text holds the name as a word, alone or as namespace/name. A name inside
// a file path only says where the object is mounted.
func Mentions(text, name string) bool {
	if !strings.Contains(text, name) {
		return false
	}

	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		namespace, rest, qualified := strings.Cut(word, "/")
		if word == name || (qualified && rest == name && !strings.Contains(namespace, ".")) {
			return true
		}
	}
	return false
}

func separatesWords(r rune) bool {
	isLetter := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
	isDigit := '0' <= r && r <= '9'
	return !isLetter && !isDigit && !strings.ContainsRune("-._/", r)
}

func (a Actor) rulesIn(namespace string) []rbacv1.PolicyRule {
	if namespace == "" {
		return a.Rules[""]
	}
	return slices.Concat(a.Rules[""], a.Rules[namespace])
}

func covers(rule rbacv1.PolicyRule, access Access) bool {
	_, subresource, _ := strings.Cut(access.Resource, "/")
	coversResource := matches(rule.Resources, access.Resource) || slices.Contains(rule.Resources, "*/"+subresource)
	return coversResource && matches(rule.APIGroups, access.Group)
}

func matches(allowed []string, value string) bool {
	return slices.Contains(allowed, value) || slices.Contains(allowed, "*")
}
