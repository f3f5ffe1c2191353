package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

var UnknownHost = define(Rule{
	ID:       "unknown-host",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A URL, an argument or a setting such as `DB_HOST` names a host that looks like one of the release's " +
		"Services and is none, that belongs to a dependency which is switched off, or whose Service an upgrade removes.",
	Remedy: "Build the host as the Service's name is built. If it is outside the release, list it under `services` " +
		"in the facts.",
	Check: eachCall(unknownHost),
})

// eachCall checks the hosts that the rendered workloads name, hooks and tests among them.
func eachCall(check func(View, *workload.Template, wiring.Call) []Finding) func(View) []Finding {
	return eachRenderedWorkload(func(v View, _ delivery.Item, template *workload.Template) (found []Finding) {
		for _, call := range v.Graph.Calls(template) {
			found = append(found, check(v, template, call)...)
		}
		return found
	})
}

// atCall is a finding at the text that holds a host, if the render brings that, and else at the workload.
func atCall(v View, caller *workload.Template, call wiring.Call) (_ Finding, subject string) {
	text := call.Text
	if !v.Brings(text.In.Key()) {
		return Finding{Object: new(caller.Owner)}, fmt.Sprintf("%s, through %s,", caller.Owner, text.In)
	}

	subject = caller.Owner.String()
	if text.In != caller.Owner {
		subject += fmt.Sprintf(", through %s in %s,", text.Name, text.In)
	} else if text.Name != "" {
		subject += fmt.Sprintf(", through %s,", text.Name)
	}
	return Finding{Object: &text.In, Path: text.Path, Text: call.Service.Name}, subject
}

func unknownHost(v View, caller *workload.Template, call wiring.Call) []Finding {
	if !v.Now.Lacks(call.Service) || v.Brings(call.Service) || v.othersMayMakeService(caller, call) {
		return nil
	}

	why := v.whyItLooksLikeOurs(caller, call)
	if why == "" {
		return nil
	}

	f, subject := atCall(v, caller, call)
	f.Cause = call.Service.String()
	f.Message = fmt.Sprintf("%s calls %s, and there is no %s. %s", subject, call.Name, call.Service, why)

	// Facts are printed as they are, and a Secret's text must not be.
	if !call.Text.In.Key().IsSecret() {
		f.Lacks = &facts.Facts{Services: []facts.Service{{Namespace: call.Service.Namespace, Name: call.Service.Name}}}
	}
	return []Finding{f}
}

// othersMayMakeService reports whether an operator may make a Service: one that is named after its resource, or whose
// name it is told.
func (v View) othersMayMakeService(caller *workload.Template, call wiring.Call) bool {
	service := call.Service

	isNamedAfter := func(key object.Key) bool {
		if !v.isCustom(key) || v.onlyDescribes(key) {
			return false
		}
		return strings.Contains(service.Name, key.Name) || strings.Contains(service.Name, strings.ToLower(key.Kind))
	}
	wouldCreate := func(actor workload.Actor) bool {
		isOnlyTheCall := actor.Owner == caller.Owner && call.Name == service.Name
		return !isOnlyTheCall && assume.WouldCreate(actor, v.Now.Access(service))
	}

	return slices.ContainsFunc(v.Keys(delivery.Ordinary), isNamedAfter) ||
		slices.ContainsFunc(v.Now.Actors, wouldCreate) || v.awaitsPod(wouldCreate)
}

// onlyDescribes reports whether a custom resource is of a kind for which no operator makes pods or Services.
func (v View) onlyDescribes(key object.Key) bool {
	groups := []string{
		"cert-manager.io", "external-secrets.io", "keda.sh", "networking.istio.io", "traefik.io", "autoscaling.k8s.io",
	}
	kinds := []string{"Monitor", "Scrape", "Rule", "Route", "Policy", "Secret", "Dashboard"}

	isOfKind := func(ending string) bool { return strings.HasSuffix(key.Kind, ending) }
	return slices.Contains(groups, key.Group) || (slices.ContainsFunc(kinds, isOfKind) && key.Namespace != "")
}

// whyItLooksLikeOurs is a sentence, or empty for a host that may well be outside the release.
func (v View) whyItLooksLikeOurs(caller *workload.Template, call wiring.Call) string {
	if v.Phase == delivery.Upgrade && v.Previous != nil && v.Previous.After != nil &&
		v.Previous.After.Has(call.Service) {
		return "The upgrade removes it."
	}

	var own []*corev1.Service
	for _, key := range v.Keys(delivery.Ordinary) {
		if key.Is("", "Service") {
			own = append(own, v.Graph.Service(key.Namespace, key.Name))
		}
	}

	wanted := call.Service
	isNamesake := func(service *corev1.Service) bool { return service.Name == wanted.Name }
	isElsewhere := func(service *corev1.Service) bool { return service.Namespace != wanted.Namespace }

	if i := slices.IndexFunc(own, isNamesake); i >= 0 && !v.Lab.Origin(caller.Owner.Key(), call.Name).Given {
		return fmt.Sprintf("The release has it in the namespace %s.", own[i].Namespace)
	}
	if wanted.Namespace != caller.Namespace {
		return ""
	}

	own = slices.DeleteFunc(own, isElsewhere)
	origin := v.Lab.Origin(caller.Owner.Key(), wanted.Name)
	if origin.OffDependency != "" && (origin.AfterRelease || !origin.Given) {
		return fmt.Sprintf("It would be the dependency %s's, which is switched off.", origin.OffDependency)
	}

	for _, service := range own {
		if v.isLikelyMeant(service, caller, call) {
			return fmt.Sprintf("The release has the Service %s.", service.Name)
		}
	}

	if origin.AfterRelease && !origin.Given {
		return "It is named after the release, which has no such Service."
	}
	return ""
}

// commonWords end the names of unrelated Services too.
var commonWords = []string{
	"admin", "api", "app", "backend", "collector", "db", "frontend", "gateway", "grpc", "headless", "http", "master",
	"metrics", "proxy", "server", "service", "svc", "ui", "web", "webhook", "worker",
}

// isLikelyMeant reports whether a host is a slip for a Service's name: misspelt, without some of its words, with
// further words, or with another release's name in front.
func (v View) isLikelyMeant(service *corev1.Service, caller *workload.Template, call wiring.Call) bool {
	host := call.Service.Name
	if userfile.IsSlipFor(host, service.Name) {
		return true
	}

	hasPort := call.Port == 0 || call.ToPod || wiring.HasPort(service, intstr.FromInt32(call.Port))
	if !hasPort || (v.Graph.Serves(service, caller) && !call.ToPod) {
		return false
	}

	hostWords := strings.Split(host, "-")
	serviceWords := strings.Split(service.Name, "-")
	last := hostWords[len(hostWords)-1]

	sharesEnd := last == serviceWords[len(serviceWords)-1] && !slices.Contains(commonWords, last)
	addsWords := len(serviceWords) > 1 && containsAll(hostWords, serviceWords)
	return containsAll(serviceWords, hostWords) || addsWords || sharesEnd
}

func containsAll(words, some []string) bool {
	return !slices.ContainsFunc(some, func(word string) bool { return !slices.Contains(words, word) })
}
