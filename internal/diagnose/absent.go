package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// unmet explains a need that the cluster does not meet, and returns false if it does.
func (s *scene) unmet(by object.Ref, need workload.Need) bool {
	o := s.now.Get(need.Object)
	switch {
	case need.Optional || s.now.Unread[need.Object.GroupKind()]:
		return false
	case o == nil:
		return s.absent(by, need)
	case need.Object.Kind == "PersistentVolumeClaim":
		return s.now.Unready(need.Object) != "" && s.claim(o, object.RefOf(o), nil)
	}

	missing := assume.MissingKeys(o, need.Keys)
	if need.Container != "" && len(need.Keys) == 1 && object.Has(o, "binaryData", need.Keys[0]) {
		s.report(
			finding.MissingKey,
			need.Object.String()+need.Keys[0],
			by,
			need.Path[:len(need.Path)-1],
			fmt.Sprintf(
				"%s cannot start: %s has the key %s in binaryData, which no variable can read.",
				by,
				need.Object,
				need.Keys[0],
			),
			"Move it to data, or mount it.",
		)
		return true
	}

	if len(missing) == 0 {
		return false
	}
	if s.Refused(need.Object) || s.renderedTwice(need.Object) {
		return true
	}

	have := slices.Sorted(maps.Keys(object.Entries(o)))
	for _, key := range missing {
		fix := finding.MissingKey.Remedy
		if nearest, near := userfile.Nearest(key, have); near {
			fix = fmt.Sprintf("It has the key %s. %s", nearest, fix)
		}
		f := s.report(finding.MissingKey, need.Object.String()+key, by, need.Path[:len(need.Path)-1],
			fmt.Sprintf("%s cannot start: %s has no key %s.", by, need.Object, key), fix)
		if _, rendered := s.Item(need.Object); !rendered && !assume.IsStandIn(o) {
			f.Lacks = lackedSecret(need)
		}
	}

	return true
}

// absent explains why an object that a workload or a custom resource needs is not there.
func (s *scene) absent(by object.Ref, need workload.Need) bool {
	key := need.Object
	if item, rendered := s.Item(key); rendered && !s.Onlooker {
		return s.notDelivered(by, need, item, "")
	}

	access := s.now.Access(key)
	for _, item := range s.Items {
		if s.Onlooker {
			break // nothing there waits for its turn
		}
		if _, declares := assume.Declares(item.Object, key); declares && !s.now.Has(item.Key()) {
			return s.notDelivered(by, need, item, "declares it")
		}

		if template := workload.TemplateOf(
			item.Object,
		); template != nil && item.Key() != by.Key() &&
			!s.now.Has(item.Key()) &&
			assume.WouldCreate(s.ifStarted(template), access) {
			return s.notDelivered(by, need, item, "would create it")
		}
	}

	given := s.Given(key.Name)
	if !given && s.awaitsPod(func(actor workload.Actor) bool { return assume.WouldCreate(actor, access) }) {
		return true
	}

	rule := map[string]*finding.Rule{"Secret": finding.MissingSecret, "ConfigMap": finding.MissingConfigMap,
		"ServiceAccount": finding.MissingServiceAccount, "PersistentVolumeClaim": finding.MissingClaim}[key.Kind]
	cannot := "cannot start"
	if key.Kind == "ServiceAccount" {
		cannot = "cannot create pods"
	}

	f := s.report(
		rule,
		key.String(),
		by,
		need.Path,
		fmt.Sprintf("%s %s: %s does not exist.", by, cannot, key),
		rule.Remedy,
	)
	f.Lacks = lackedSecret(need)
	f.Needs = key
	s.pointAtTwin(f, key)
	if given {
		f.Message += " Your values name it, so it was meant to be there."
	} else if i := slices.IndexFunc(s.now.Actors, func(a workload.Actor) bool { return a.May(access, "create") && !assume.KnownOperator(a) }); i >= 0 && !s.Live &&
		(key.Kind == "Secret" || key.Kind == "ConfigMap") {
		f.Severity = finding.Watch
		f.Message += fmt.Sprintf(" %s may create it, but nothing shows that it would.", s.now.Actors[i].Owner)
	}

	return true
}

// pointAtTwin adds where the render has an object that was likely meant.
func (s *scene) pointAtTwin(f *finding.Finding, key object.Key) {
	var names []string
	for _, item := range s.Items {
		other := item.Key()
		switch {
		case other.Kind != key.Kind:
		case other.Name == key.Name && other.Namespace != key.Namespace:
			f.Message += fmt.Sprintf(" The chart puts it in %s.", other.Namespace)
			if key.Namespace == s.Namespace {
				f.Fix = fmt.Sprintf("Install with -n %s, or render both in one namespace.", other.Namespace)
				f.Paste = &finding.Paste{Flags: []string{"-n", other.Namespace}}
				f.Lacks = nil
			}
			return
		case other.Namespace == key.Namespace:
			names = append(names, other.Name)
		}
	}

	for _, o := range s.now.List(key.Group, key.Kind) {
		if o.GetNamespace() == key.Namespace {
			names = append(names, o.GetName())
		}
	}

	for _, declared := range assume.AllDeclared(s.now) {
		if declared.Object.Kind == key.Kind && declared.Object.Namespace == key.Namespace &&
			declared.Object.Name != key.Name {
			names = append(names, declared.Object.Name)
		}
	}

	if nearest, near := userfile.Nearest(key.Name, names); near {
		f.Message += fmt.Sprintf(" There is one called %s.", nearest)
	}
}

// notDelivered explains a need that a rendered object would meet, were it there. does says how, if it is not
// the needed object itself.
func (s *scene) notDelivered(by object.Ref, need workload.Need, item delivery.Item, does string) bool {
	source := "It"
	if does != "" {
		source = fmt.Sprintf("%s %s, but", item.Ref(), does)
	}

	lacks := fmt.Sprintf("%s needs %s. %s", by, need.Object, source)
	hook := strings.Join(item.HelmEvents(), ",")
	switch {
	case item.Role == delivery.Dropped:
		f := s.report(
			finding.NeedsDroppedHook,
			need.Object.String(),
			by,
			need.Path,
			fmt.Sprintf(
				"%s is a %s hook, which the render dropped.",
				lacks,
				hook,
			),
			"Keep the hook in the render, or provide the "+need.Object.Kind+" apart.",
		)
		if item.RunsAt("pre-install", "post-install") {
			f.Paste = &finding.Paste{Flags: []string{"--hooks", "install"}}
		}
	case item.Role == delivery.Idle || item.Role == delivery.Ignored:
		s.report(
			finding.HookOrder,
			need.Object.String(),
			by,
			need.Path,
			fmt.Sprintf(
				"%s is a %s hook, which %s does not run at this point.",
				lacks,
				hook,
				installer(s.Leg),
			),
			"Make it an ordinary object, or a hook for this event too.",
		)
	case s.Refused(item.Key()):
	case s.stalled || !s.Halted():
		s.outOfOrder(by, need, item, lacks)
	}
	return true
}

func (s *scene) outOfOrder(by object.Ref, need workload.Need, item delivery.Item, lacks string) {
	waiter, _ := s.Item(by.Key())
	hook := strings.Join(item.HelmEvents(), ",")
	own := strings.Join(waiter.HelmEvents(), ",")
	policy := deletePolicy(item)
	message := fmt.Sprintf("%s comes later, and %s waits for %s first.", lacks, installer(s.Leg), by.Name)
	fix := finding.HookOrder.Remedy
	switch {
	case item.Role == delivery.Hook && waiter.Role != delivery.Hook && item.RunsAt("pre-install") && strings.Contains(policy, "hook-succeeded"):
		message = fmt.Sprintf("%s is a %s hook that is deleted once it has succeeded.", lacks, hook)
		fix = "Drop hook-succeeded from its delete policy, or make it an ordinary object."
	case item.Role == delivery.Hook && hook != "" && waiter.Role != delivery.Hook:
		message = fmt.Sprintf(
			"%s is a %s hook, which %s runs only once %s is ready. Each waits for the other.",
			lacks,
			hook,
			installer(s.Leg),
			by.Name,
		)
		fix = "Make it an ordinary object, or a pre-install hook."
	case waiter.Role == delivery.Hook && item.Role == delivery.Ordinary && own != "":
		message = fmt.Sprintf(
			"The %s hook %s is an ordinary object, which %s creates only after the hook has finished.",
			own,
			strings.Replace(lacks, ". It", ". That", 1),
			installer(s.Leg),
		)
		fix = "Make what the hook needs a hook with a lower weight, or run the hook after the install."
		if s.Leg.ByArgoCD() && !waiter.RunsAt("pre-install") {
			message += " Argo CD runs upgrade hooks at the first sync too."
		}
	}

	s.report(finding.HookOrder, need.Object.String(), by, need.Path, message, fix)
}

// dangling reports a reference to an object that does not exist, unless that is the effect of another cause.
func (s *scene) dangling(by object.Ref, path object.Path, target object.Key, severity finding.Severity) bool {
	if !s.now.Lacks(target) {
		return false
	}
	if item, rendered := s.Item(target); rendered {
		return s.notDelivered(by, workload.Need{Object: target, Path: path}, item, "")
	}

	f := s.report(
		finding.MissingReference,
		target.String(),
		by,
		path,
		fmt.Sprintf("%s names %s, which does not exist.", by, target),
		finding.MissingReference.Remedy,
	)
	f.Severity = severity
	f.Needs = target
	s.pointAtTwin(f, target)
	return true
}

func (s *scene) ifStarted(template *workload.Template) workload.Actor {
	return assume.IfStarted(template, s.Record, s.now)
}

func lackedSecret(need workload.Need) *facts.Facts {
	if !need.Object.IsSecret() {
		return nil
	}
	return &facts.Facts{
		Secrets: []facts.Secret{{Namespace: need.Object.Namespace, Name: need.Object.Name, Keys: need.Keys}},
	}
}
