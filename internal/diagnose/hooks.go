package diagnose

import (
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/facts"
	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/object"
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
			s.report(finding.HookDropped, events, item.Ref(), nil, fmt.Sprintf("The render drops the %s hook %s.", events, item.Ref()), finding.HookDropped.Remedy)
		case delivery.HookAsObject:
			s.hookAsObject(item, events)
		}
	}
	for _, ref := range s.Staged {
		s.report(finding.SecretsStaged, "", ref, nil, fmt.Sprintf("%s is kept out of the OCI artifact, and was staged before the sync.", ref),
			"Stage the Secrets in production too.")
	}
	for _, namespace := range s.now.List("", "Namespace") {
		key := object.KeyOf(namespace)
		if _, rendered := s.Item(key); !rendered && !s.Baseline.Has(key) && key.Name != s.Namespace {
			s.report(finding.ExtraNamespace, key.Name, object.RefOf(namespace), nil,
				fmt.Sprintf("%s created the namespace %s on its own.", installer(s.Leg), key.Name), finding.ExtraNamespace.Remedy).Lacks = &facts.Facts{Namespaces: []string{key.Name}}
		}
	}
}

func (s *scene) hookAsObject(item delivery.Item, events string) {
	f := s.report(finding.HookAsObject, events, item.Ref(), object.Fields("metadata", "annotations", "helm.sh/hook"),
		fmt.Sprintf("kubectl applies the %s hook %s at install, as an ordinary object.", events, item.Ref()), "Nothing, unless it must run in order or only once.")
	if item.RunsAt("pre-install", "post-install") {
		return
	}
	f.Severity, f.Fix = finding.Watch, "Keep only install hooks in the render."
	f.Paste = &finding.Paste{Flags: []string{"--hooks", "install"}}
	if item.RunsAt("pre-delete", "post-delete") {
		f.Severity = finding.Blocked
		f.Message += " It is meant for the uninstall."
	}
}
