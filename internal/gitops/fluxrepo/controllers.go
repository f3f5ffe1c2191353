package fluxrepo

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// This file has the flags of Flux's controllers take effect, as far as the repository shows them.

// controller is one of Flux's. Its flags are a text that holds them, among other things.
type controller struct{ name, flags string }

// controllerIn reads a controller's Deployment, or the FluxInstance of which the Flux Operator makes that.
func controllerIn(plan *Plan, name string) controller {
	var texts []string

	for _, u := range plan.Units {
		for _, m := range u.Manifests {
			switch key := m.Key(); {
			case key.Is("apps", "Deployment") && key.Name == name:
				for _, container := range object.List(m.Object, "spec", "template", "spec", "containers") {
					texts = append(texts, fmt.Sprint(object.Fields("args").Get(container)))
				}
			case key.Is(toolkit.OperatorGroup, "FluxInstance"):
				texts = append(texts, flagsFromOperator(m.Object, name)...)
			}
		}
	}
	return controller{name, strings.Join(texts, "\n")}
}

func flagsFromOperator(instance *object.Object, name string) (texts []string) {
	if object.Fields("spec", "cluster", "multitenant").Get(instance.Object) == true {
		account := cmp.Or(object.String(instance, "spec", "cluster", "tenantDefaultServiceAccount"), "default")
		texts = append(texts, "--no-cross-namespace-refs --no-remote-bases --default-service-account="+account)
	}

	for _, patch := range object.List(instance, "spec", "kustomize", "patches") {
		target, _ := object.Fields("target", "name").Get(patch).(string)
		if applies, _ := regexp.MatchString("^("+cmp.Or(target, ".*")+")$", name); applies {
			texts = append(texts, fmt.Sprint(object.Fields("patch").Get(patch)))
		}
	}
	return texts
}

var anyFlag = regexp.MustCompile(`--([a-z-]+)(?:=([\w.-]+))?`)

// flag is the last value of one. That is "true" if it is given without any.
func (c controller) flag(name string) (value string) {
	for _, match := range anyFlag.FindAllStringSubmatch(c.flags, -1) {
		if match[1] == name {
			value = cmp.Or(match[2], "true")
		}
	}
	return value
}

// unplayedGates are the feature gates that change what is delivered, or whether.
var unplayedGates = regexp.MustCompile(`UseHelm3Defaults=true|StrictPostBuildSubstitutions=false`)

// obeyControllers gives each unit the account, and the faults, that the flags make for.
func obeyControllers(plan *Plan) {
	ofKustomizations := controllerIn(plan, "kustomize-controller")
	ofReleases := controllerIn(plan, "helm-controller")

	for _, u := range plan.Units {
		switch {
		case u.IsImplied:
		case u.Kustomization != nil:
			ofKustomizations.govern(u, &u.Kustomization.Spec.ServiceAccountName)
		case u.HelmRelease != nil:
			ofReleases.govern(u, &u.HelmRelease.Spec.ServiceAccountName)
		}
	}
}

func (c controller) govern(u *Unit, account *string) {
	// The Flux Operator gives its own Kustomization an account that may do anything.
	if u.Parent != nil || u.Origins[u.Key()] != "" {
		*account = cmp.Or(*account, c.flag("default-service-account"))
	}

	source, _ := toolkit.SourceOf(u.Object)
	if source.Key.Namespace != u.Key().Namespace && c.flag("no-cross-namespace-refs") == "true" {
		u.fail(rules.MissingSource, finding.Finding{
			Path: source.Path,
			Message: fmt.Sprintf("%s is never applied: its source is %s, and %s runs with --no-cross-namespace-refs.",
				u.Key(), source.Key, c.name),
			Fix: "Give it a source in its own namespace.",
		})
	}

	if u.remoteBase != "" && c.flag("no-remote-bases") == "true" {
		u.failToRender(fmt.Sprintf("it loads %s, and %s runs with --no-remote-bases", u.remoteBase, c.name))
	}

	gate := unplayedGates.FindString(c.flags)
	if gate != "" && (u.IsRelease() || u.Kustomization.Spec.PostBuild != nil) {
		u.report(rules.NotRehearsed, finding.Finding{
			Message: fmt.Sprintf("%s has the feature gate %s, which is not supported. "+
				"Its default was played.", c.name, gate),
			Fix: "Check what the gate changes in another way, and waive this finding.",
		})
	}
}
