package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// prerequisites reports what a delivery to a live cluster needs, does not bring, and will not find. The record's facts
// are those that the render asks for.
func (t *tracer) prerequisites() {
	t.requiredByName()

	defined := map[schema.GroupKind][]string{}
	for _, item := range t.Items {
		if item.Key().IsCRD() {
			defined[manifest.DefinedKind(item.Object)] = manifest.APIVersionsOf(item.Object)
		}
	}

	for _, item := range t.Items {
		ref := item.Ref()

		// A CRD of the render takes the place of the cluster's.
		willBeServed := t.servesVersionOf(item)
		if versions, brought := defined[ref.Key().GroupKind()]; brought {
			willBeServed = slices.Contains(versions, ref.APIVersion)
		}
		if !willBeServed {
			t.missingKind(ref)
		}

		if ref.Namespace != "" && t.willLackNamespace(ref.Namespace) {
			t.missingNamespace(ref, ref.Namespace)
		}
		if template := t.templateOf(item.Object); template != nil {
			t.podPrerequisites(template)
		}
		t.classPrerequisites(item)
	}
}

func (v View) servesVersionOf(item delivery.Item) bool {
	kind := item.Object.GroupVersionKind()
	return slices.Contains(v.Now.Kinds[kind.GroupKind()].Versions, kind.Version)
}

func (v View) willLack(key object.Key) bool { return v.Now.Lacks(key) && !v.Comes(key) }

// willLackNamespace is false for the release's own, which is created.
func (v View) willLackNamespace(name string) bool {
	return name != v.Namespace && v.willLack(object.Core("Namespace", "", name))
}

func (t *tracer) podPrerequisites(template *workload.Template) {
	all := template.Needs()
	if account := accountOf(template); account.Object.Name != "default" {
		all = append(all, account)
	}

	for _, need := range all {
		// A claim that exists may wait for this very pod.
		isClaimThatExists := need.Object.Kind == "PersistentVolumeClaim" && t.Now.Has(need.Object)
		if !isClaimThatExists && !t.Comes(need.Object) {
			t.unmet(template.Owner, need)
		}
	}

	checkClass := func(class object.Key, field string) {
		if class.Name != "" && t.willLack(class) {
			t.dangling(template.Owner, template.Path.Field("spec", field), class, finding.Blocked)
		}
	}
	checkClass(priorityClass(template.Spec.PriorityClassName), "priorityClassName")
	if name := template.Spec.RuntimeClassName; name != nil {
		checkClass(runtimeClass(*name), "runtimeClassName")
	}

	if template.Owner.Kind == "DaemonSet" {
		return
	}

	for _, f := range templateFitsNoNode(t.View, template) {
		f.Severity = finding.Watch
		f.Message += " Only a node autoscaler could change that."
		t.report(NoMatchingNode, f)
	}
}

func (t *tracer) classPrerequisites(item delivery.Item) {
	key := item.Key()
	asksForNone := key.IsCRD() || key.Is("", "PersistentVolume") ||
		describesOthers.MatchString(key.GroupKind().String())
	if asksForNone || t.Now.Has(key) {
		return
	}

	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		name, _ := value.(string)
		namesClass := path.Last() == "storageClassName" && path.Under("spec") && name != ""

		if namesClass && t.willLack(storageClass(name)) && !t.hasVolume(name) {
			t.missingClass(item.Ref(), path, item.Ref().String(), name)
		}
		return !isSwitchedOff(value)
	})
}

// hasVolume reports whether a claim could bind without its class, to a volume that names the class.
func (v View) hasVolume(class string) bool {
	return v.hasFreeVolume(class) || slices.ContainsFunc(v.Items, func(item delivery.Item) bool {
		return item.Key().Is("", "PersistentVolume") && object.String(item.Object, "spec", "storageClassName") == class
	})
}

// requiredByName checks the facts that a render asks for.
func (t *tracer) requiredByName() {
	lacks := func(rule *Rule, cause, what string) {
		t.report(rule, Finding{
			Cause:   cause,
			Message: fmt.Sprintf("The render requires %s, which the cluster lacks.", what),
			Fix:     "Create it first.",
		})
	}

	for _, name := range t.Facts.Namespaces {
		if t.willLackNamespace(name) {
			lacks(MissingNamespace, name, object.Core("Namespace", "", name).String())
		}
	}

	for _, secret := range t.Facts.Secrets {
		key := object.Core("Secret", secret.Namespace, secret.Name)
		if t.Now.Lacks(key) {
			lacks(MissingSecret, key.String(), key.String())
		} else if t.Now.Has(key) {
			for _, name := range assume.MissingKeys(t.Now.Get(key), secret.Keys) {
				lacks(MissingKey, key.String()+name, fmt.Sprintf("the key %s in %s", name, key))
			}
		}
	}

	for _, class := range t.Facts.StorageClasses {
		if key := storageClass(class.Name); t.Now.Lacks(key) {
			lacks(MissingStorageClass, class.Name, key.String())
		}
	}

	for _, crd := range t.Facts.CRDs {
		if !t.servesCRD(crd) {
			lacks(MissingKind, crd.Plural+crd.Group, "the CRD "+crd.Object().GetName())
		}
	}
}

func (v View) servesCRD(crd facts.CRD) bool {
	for kind, info := range v.Now.Kinds {
		if kind.Group == crd.Group && (kind.Kind == crd.Kind || info.Resource == crd.Plural) {
			return true
		}
	}
	return false
}
