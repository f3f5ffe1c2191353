package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// hookNotes says what a leg did otherwise than Helm would.
func (s *scene) hookNotes() {
	if s.Phase != delivery.Install {
		return
	}

	for _, item := range s.Items {
		events := strings.Join(item.HelmEvents(), ",")
		switch item.Role {
		case delivery.Dropped:
			s.report(
				finding.HookDropped,
				events,
				item.Ref(),
				nil,
				fmt.Sprintf("The render drops the %s hook %s.", events, item.Ref()),
				finding.HookDropped.Remedy,
			)
		case delivery.HookAsObject:
			s.hookAsObject(item, events)
		case delivery.Hook:
			if s.Leg.ByArgoCD() || item.RunsAt("pre-upgrade", "post-upgrade") {
				s.recreatedHook(item.Key())
			}
		case delivery.Ordinary:
			s.foreignHook(item)
		}
	}

	for _, ref := range s.Staged {
		s.report(
			finding.SecretsStaged,
			"",
			ref,
			nil,
			fmt.Sprintf("%s is kept out of the OCI artifact, and was staged before the sync.", ref),
			"Stage the Secrets in production too.",
		)
	}

	for _, namespace := range s.now.List("", "Namespace") {
		key := object.KeyOf(namespace)
		if _, rendered := s.Item(
			key,
		); !rendered && !s.Baseline.Has(key) && key.Name != s.Namespace && s.Owns(key) &&
			!s.now.Others[key] {
			s.report(finding.ExtraNamespace, key.Name, object.RefOf(namespace), nil,
				fmt.Sprintf("%s created the namespace %s on its own.", installer(s.Leg), key.Name), finding.ExtraNamespace.Remedy).Lacks = &facts.Facts{Namespaces: []string{key.Name}}
		}
	}
}

func (s *scene) hookAsObject(item delivery.Item, events string) {
	f := s.report(
		finding.HookAsObject,
		events,
		item.Ref(),
		object.Fields("metadata", "annotations", "helm.sh/hook"),
		fmt.Sprintf(
			"kubectl applies the %s hook %s at install, as an ordinary object.",
			events,
			item.Ref(),
		),
		"Nothing, unless it must run in order or only once.",
	)
	if item.RunsAt("pre-install", "post-install") {
		return
	}

	f.Severity = finding.Watch
	f.Fix = "Keep only install hooks in the render."
	f.Paste = &finding.Paste{Flags: []string{"--hooks", "install"}}
	if item.RunsAt("pre-delete", "post-delete") {
		f.Severity = finding.Blocked
		f.Message += " It is meant for the uninstall."
	}
}

func deletePolicy(item delivery.Item) string {
	return cmp.Or(object.String(item.Object, "metadata", "annotations", "argocd.argoproj.io/hook-delete-policy"),
		object.String(item.Object, "metadata", "annotations", "helm.sh/hook-delete-policy"), "before-hook-creation")
}

// recreatedHook reports a hook that holds data, and that is deleted before each time that it runs.
func (s *scene) recreatedHook(key object.Key) bool {
	item, _ := s.Item(key)
	policy := strings.ToLower(strings.ReplaceAll(deletePolicy(item), "-", ""))
	if item.Role != delivery.Hook || !precious(key) || key.IsSecret() ||
		!strings.Contains(policy, "beforehookcreation") {
		return false
	}
	s.report(
		finding.HookRecreated,
		key.String(),
		item.Ref(),
		object.Fields("metadata", "annotations", "helm.sh/hook"),
		fmt.Sprintf(
			"%s is a %s hook with the delete policy before-hook-creation, so %s deletes it, and all that it holds, at each later delivery.",
			key,
			cmp.Or(strings.Join(item.HelmEvents(), ","), "sync"),
			installer(s.Leg),
		),
		finding.HookRecreated.Remedy,
	)
	return true
}

// foreignHook reports what Argo CD keeps for a deletion or a failure, and this installer takes for an ordinary object.
func (s *scene) foreignHook(item delivery.Item) {
	if phases, hook := item.ArgoPhases(); hook && len(phases) > 0 && !item.SyncedByArgo() &&
		!slices.Contains(phases, "Skip") {
		s.report(finding.HookAsObject, item.Key().String(), item.Ref(), object.Fields("metadata", "annotations"),
			fmt.Sprintf("%s is a %s hook to Argo CD, but %s creates it at install, as an ordinary object.", item.Ref(), list(phases), installer(s.Leg)),
			"Give it the matching helm.sh/hook annotation, in a document of its own.").Severity = finding.Blocked
	}
}
