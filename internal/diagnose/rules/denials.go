package rules

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// blameWebhook adds to the finding about a refusal what is known of the webhook that has said no, if one has.
func (v View) blameWebhook(f *Finding, no refusal.Refusal) {
	name, words := no.Denial()
	hooks := v.webhooks()
	i := slices.IndexFunc(hooks, func(hook webhook) bool { return hook.name == name })
	if i < 0 {
		return
	}

	f.Fix = fmt.Sprintf("Change what the webhook objects to, or exempt the object in %s.", hooks[i].config)
	if item, rendered := v.Item(f.Object.Key()); rendered {
		if path := mentionedField(item.Object, words); path != nil {
			f.Path = path
		}
	}

	for _, template := range v.behind(hooks[i]) {
		if server := v.Now.Get(template.Owner.Key()); server != nil {
			for _, c := range v.liveContainers(template, v.Now.Pods(server)) {
				if f.Log == "" || strings.Contains(c.log(), f.Object.Name) {
					f.Log = c.log()
				}
			}
		}
	}
}

// behind lists the workloads that serve a webhook.
func (v View) behind(hook webhook) []*workload.Template {
	wanted := object.Convert[admissionv1.ServiceReference](hook.service)
	service := typed[corev1.Service](v.Now, object.Core("Service", wanted.Namespace, wanted.Name))
	if service == nil {
		return nil
	}
	return v.Graph.Behind(service)
}

// mentionedField finds the field that a text names: by its path, or else by a value that only one field has.
func mentionedField(o *object.Object, text string) (byPath object.Path) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \n\"'`,;()", r) })
	isMentioned := func(word string) bool {
		return slices.Contains(words, word) || slices.Contains(words, word+":") || slices.Contains(words, word+".")
	}

	var byValue []object.Path
	object.Walk(o.Object, func(path object.Path, value any) bool {
		if len(path) > 1 && len(path) > len(byPath) && isMentioned(path.String()) {
			byPath = slices.Clone(path)
		}

		word, isText := value.(string)
		namesObject := len(path) < 2 || path.Under("metadata", "name") || path.Under("metadata", "namespace")
		if isText && !namesObject && isMentioned(word) {
			byValue = append(byValue, slices.Clone(path))
		}
		return true
	})

	if byPath == nil && len(byValue) == 1 {
		return byValue[0]
	}
	return byPath
}
