package rules

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/kubectl"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Permissions that do not reach the pod which needs them.

var UnusedAccount = define(Rule{
	ID:       "unused-account",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A role is bound to a ServiceAccount of the release that no pod runs as and nothing else names, while a " +
		"pod of the release runs as `default`, and so lacks that role.",
	Remedy: "Set the pod's serviceAccountName.",
	Check:  eachRendered(unusedAccounts),
})

func unusedAccounts(v View, item delivery.Item) (found []Finding) {
	if !wiring.IsBinding(item.Key()) || !item.Delivered() {
		return nil
	}

	accounts := wiring.Subjects(item.Object)
	isUsed := func(account object.Key) bool { return len(v.Graph.RunningAs(account)) > 0 }
	if slices.ContainsFunc(accounts, isUsed) {
		return nil
	}

	for _, account := range accounts {
		// An account that is absent may be another release's, unless it has the binding's own name.
		isOurs := v.Brings(account) || (v.Now.Lacks(account) && account.Name == item.Key().Name)
		if !isOurs || account.Name == "default" || v.isNamedElsewhere(account) {
			continue
		}

		if template := v.runsAsDefault(account); template != nil {
			found = append(found, Finding{
				Cause:  template.Owner.String(),
				Object: new(template.Owner),
				Path:   accountOf(template).Path,
				Message: fmt.Sprintf(
					"%s runs as default, and so lacks the role that %s grants to %s. Nothing runs as that.",
					template.Owner,
					item.Ref(),
					account,
				),
				Fix: fmt.Sprintf("Set its serviceAccountName to %s.", account.Name),
			})
		}
	}
	return found
}

// runsAsDefault finds a workload of the release that has the default account's token, the nearest in name first.
func (v View) runsAsDefault(meant object.Key) *workload.Template {
	candidates := v.Graph.RunningAs(object.Core("ServiceAccount", meant.Namespace, "default"))
	candidates = slices.DeleteFunc(candidates, func(template *workload.Template) bool {
		item, rendered := v.Item(template.Owner.Key())

		// A workload that is refused may be malformed, and name an account that could not be read.
		return !rendered || !item.Delivered() || v.Refused(item.Key()) || !v.hasAnyToken(template)
	})
	if len(candidates) == 0 {
		return nil
	}

	return slices.MinFunc(candidates, func(a, b *workload.Template) int {
		return userfile.Distance(a.Owner.Name, meant.Name) - userfile.Distance(b.Owner.Name, meant.Name)
	})
}

var aboutAccount = regexp.MustCompile(`(?i)account|(^|[_-])sa($|[ =_-])`)

// isNamedElsewhere reports whether an account is for pods that others make, or for its token alone.
func (v View) isNamedElsewhere(account object.Key) bool {
	namesIt := func(text wiring.Text) bool {
		return workload.Mentions(text.Value, account.Name) && aboutAccount.MatchString(text.Name+" "+text.Value)
	}

	for _, actor := range v.actorsWho(makesPodsIn(account.Namespace)) {
		o := v.Graph.Find(actor.Owner.Key())
		if o != nil && v.templateOf(o) != nil && slices.ContainsFunc(v.Graph.Texts(v.templateOf(o)), namesIt) {
			return true
		}
	}

	return slices.ContainsFunc(v.Items, func(item delivery.Item) bool {
		key := item.Key()
		if key.IsSecret() {
			return object.String(item.Object, "metadata", "annotations", corev1.ServiceAccountNameKey) == account.Name
		}
		return v.isCustom(key) && namesAccount(item.Object, account.Name)
	})
}

// namesAccount reports whether a field that is about an account holds a name.
func namesAccount(o *object.Object, name string) (found bool) {
	object.Walk(o.Object, func(at object.Path, value any) bool {
		found = found || (value == name && aboutAccount.MatchString(at.String()))
		return !found
	})
	return found
}

var KubectlForbidden = define(Rule{
	ID:       "kubectl-forbidden",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A container runs a plain `kubectl` command that its ServiceAccount may not. It is `blocked` if that " +
		"command is all that a container of the delivery runs, and cannot get by without the verb.",
	Remedy: "Add the verb to the account's role.",
	Check:  eachRenderedWorkload(forbiddenCommands),
})

func forbiddenCommands(v View, item delivery.Item, template *workload.Template) (found []Finding) {
	if v.Halted() || v.Now.Lacks(accountOf(template).Object) && !v.Brings(accountOf(template).Object) {
		return nil // its role may not have come, for another cause
	}

	for _, container := range template.Containers() {
		commands, _ := v.kubectlCommands(template, container) // GaveUp reports it
		for _, command := range commands {
			requests := command.Requests(v.Now.Kinds, template.Namespace)
			if len(requests) == 0 {
				continue
			}

			denied := slices.DeleteFunc(requests, v.permits(item, template))
			if len(denied) > 0 {
				found = append(found, forbidden(v, item, container, command, denied))
			}
		}
	}
	return found
}

// unparsedScripts finds the containers whose kubectl commands no rule could check.
func unparsedScripts(v View, item delivery.Item, template *workload.Template) (found []Finding) {
	if v.Phase == delivery.Uninstall || v.Phase == delivery.Rollback {
		return nil // no rule reads commands then
	}

	for _, c := range template.Containers() {
		_, err := v.kubectlCommands(template, c)
		if err == nil {
			continue
		}

		found = append(found, Finding{
			Cause:  fmt.Sprint(item.Ref(), c.Name),
			Object: new(item.Ref()),
			Path:   commandPath(c),
			Message: fmt.Sprintf("The kubectl commands in container %s of %s went unchecked, because %v.",
				c.Name, item.Ref(), err),
			Fix: "Correct the script. If its shell does run it, waive this finding.",
		})
	}
	return found
}

func commandPath(c workload.Container) object.Path {
	if len(c.Args) > 0 {
		return c.Path.Field("args")
	}
	return c.Path.Field("command")
}

func (v View) kubectlCommands(template *workload.Template, c workload.Container) ([]kubectl.Command, error) {
	namesKubeconfig := func(variable corev1.EnvVar) bool { return variable.Name == "KUBECONFIG" }
	holdsKubeconfig := func(mount corev1.VolumeMount) bool { return strings.Contains(mount.MountPath, ".kube") }
	if slices.ContainsFunc(c.Env, namesKubeconfig) || slices.ContainsFunc(c.VolumeMounts, holdsKubeconfig) {
		return nil, nil
	}

	// An image of that name starts kubectl itself.
	line := slices.Concat(c.Command, c.Args)
	if len(c.Command) == 0 && path.Base(repositoryOf(c.Image)) == "kubectl" {
		line = slices.Insert(line, 0, "kubectl")
	}

	return kubectl.CommandsIn(line, func(place string) string {
		file, _ := template.FileAt(c, place, v.Graph.Entries)
		return file.Text
	})
}

// permits returns the test of what a workload's pods may ask. Of a pod that has started, the API server has told.
func (v View) permits(item delivery.Item, template *workload.Template) func(kubectl.Request) bool {
	actors := []workload.Actor{v.ifStarted(template), assume.OnCluster(template, v.Now)}

	isIt := func(actor workload.Actor) bool { return actor.Owner.Key() == item.Key() }
	if i := slices.IndexFunc(v.Now.Actors, isIt); i >= 0 && item.Delivered() {
		actors = v.Now.Actors[i : i+1]
	}

	hasToken := v.hasAnyToken(template)
	return func(request kubectl.Request) bool {
		return hasToken &&
			slices.ContainsFunc(actors, func(actor workload.Actor) bool { return mayAsk(actor, request) })
	}
}

func (v View) hasAnyToken(template *workload.Template) bool {
	isInPlace := func(mount corev1.VolumeMount) bool {
		return strings.Contains(mount.MountPath, "/secrets/kubernetes.io")
	}
	mountsOwn := func(c workload.Container) bool { return slices.ContainsFunc(c.VolumeMounts, isInPlace) }
	return v.Graph.GetsToken(template) || slices.ContainsFunc(template.Containers(), mountsOwn)
}

// mayAsk takes an unknown namespace or name for any that the actor's rules have.
func mayAsk(actor workload.Actor, request kubectl.Request) bool {
	namespaces := []string{request.Namespace}
	if request.Namespace == kubectl.Unknown {
		namespaces = slices.Collect(maps.Keys(actor.Rules))
	}

	names := []string{request.Name}
	if request.Name == kubectl.Unknown {
		for _, rule := range slices.Concat(slices.Collect(maps.Values(actor.Rules))...) {
			names = append(names, rule.ResourceNames...)
		}
	}

	// A Namespace is in itself.
	if request.Resource == "namespaces" {
		namespaces = append(namespaces, names...)
	}

	access := request.Access
	for _, access.Namespace = range namespaces {
		for _, access.Name = range names {
			if actor.May(access, request.Verb) {
				return true
			}
		}
	}
	return false
}

func forbidden(
	v View,
	item delivery.Item,
	c workload.Container,
	command kubectl.Command,
	denied []kubectl.Request,
) Finding {
	template := v.templateOf(item.Object)
	account := accountOf(template).Object
	first := denied[0]

	var verbs []string
	for _, request := range denied {
		if request.Resource == first.Resource && !slices.Contains(verbs, request.Verb) {
			verbs = append(verbs, request.Verb)
		}
	}

	where := " in " + first.Namespace
	switch first.Namespace {
	case kubectl.Unknown:
		where = ""
	case "":
		where = " across the cluster"
	}

	f := Finding{
		Cause:  fmt.Sprint(account, first.Resource),
		Object: new(item.Ref()),
		Path:   commandPath(c),
		Text:   "kubectl " + command.Name(),
		Message: fmt.Sprintf("Container %s of %s runs kubectl %s, and %s may not %s %s%s.",
			c.Name, item.Ref(), command.Name(), account, strings.Join(verbs, " or "), first.Resource, where),
		Fix: fmt.Sprintf("Bind it to a role with apiGroups: [%q], resources: [%s] and verbs: [%s].",
			first.Group, first.Resource, strings.Join(verbs, ", ")),
	}

	if !v.hasAnyToken(template) {
		f.Cause = item.Ref().String()
		f.Message = fmt.Sprintf(
			"Container %s of %s runs kubectl %s, and its pod gets no token.",
			c.Name,
			item.Ref(),
			command.Name(),
		)
		f.Fix = "Set automountServiceAccountToken: true in the pod."
	}

	// Without a watch kubectl complains, and lists again and again.
	runsNow := item.Delivered() && item.Key().Kind != "CronJob" && !workload.HasSizeZero(item.Object)
	if runsNow && !command.InScript && first.Verb != "watch" {
		f.Severity = finding.Blocked
	}
	return f
}
