package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// topology holds the cluster against the number of nodes that a package or a variant asks for.
func (s *scene) topology() {
	if s.Phase != delivery.Install || s.Facts.MinimumNodes == 0 || s.now.Unread[schema.GroupKind{Kind: "Node"}] {
		return
	}

	open := slices.DeleteFunc(s.nodes(), func(node *corev1.Node) bool {
		return node.Spec.Unschedulable ||
			slices.ContainsFunc(
				node.Spec.Taints,
				func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule },
			)
	})
	if short := s.Facts.MinimumNodes - len(open); short > 0 {
		s.report(finding.TooFewNodes, "", object.Ref{}, nil, fmt.Sprintf("At least %d schedulable nodes are required, and the cluster has %d.", s.Facts.MinimumNodes, len(open)),
			finding.TooFewNodes.Remedy).Lacks = &facts.Facts{
			Nodes: []facts.Nodes{{Count: &short}},
		}
	}
}

// Prerequisites lists what a delivery to a live cluster needs, does not bring, and will not find, and what a dry
// run of it was refused. The record's facts are those that the render asks for.
func Prerequisites(record *delivery.Record) []finding.Finding {
	s := newScene(record, record.Before, NoLab{})
	s.refusals()
	s.topology()
	s.required()
	defined := map[schema.GroupKind][]string{}
	for _, item := range s.Items {
		if item.Key().IsCRD() {
			defined[manifest.DefinedKind(item.Object)] = manifest.APIVersionsOf(item.Object)
		}
	}

	for _, item := range s.Items {
		ref := item.Ref()
		kind := item.Object.GroupVersionKind()
		if versions, brought := defined[kind.GroupKind()]; !slices.Contains(versions, ref.APIVersion) &&
			(brought || !slices.Contains(s.now.Kinds[kind.GroupKind()].Versions, kind.Version)) {
			s.missingKind(delivery.Refusal{Object: ref}, nil)
		}
		if namespace := object.Core(
			"Namespace",
			"",
			ref.Namespace,
		); ref.Namespace != "" && ref.Namespace != s.Namespace && s.now.Lacks(namespace) &&
			!s.comes(namespace) {
			s.missingNamespace(delivery.Refusal{Object: ref}, []string{"", ref.Namespace})
		}
		if template := workload.TemplateOf(item.Object); template != nil {
			s.podPrerequisites(item, template)
		}

		s.classPrerequisites(item)
	}

	return s.findings
}

// comes reports whether the render brings an object, or something in it or on the cluster is known to make it.
func (s *scene) comes(key object.Key) bool {
	_, rendered := s.Item(key)
	return rendered || s.promised(key) || slices.ContainsFunc(s.Items, func(item delivery.Item) bool {
		_, declares := assume.Declares(item.Object, key)
		template := workload.TemplateOf(item.Object)
		return declares || (template != nil && assume.WouldCreate(s.ifStarted(template), s.now.Access(key)))
	})
}

func (s *scene) podPrerequisites(item delivery.Item, template *workload.Template) {
	needs := template.Needs()
	if account := template.ServiceAccount(); account != "default" {
		needs = append(
			needs,
			workload.Need{
				Object: object.Core("ServiceAccount", template.Namespace, account),
				Path:   template.Path.Field("spec", "serviceAccountName"),
			},
		)
	}

	for _, need := range needs {
		// A claim that exists may wait for this very pod.
		if !s.comes(need.Object) && (need.Object.Kind != "PersistentVolumeClaim" || !s.now.Has(need.Object)) {
			s.unmet(template.Owner, need)
		}
	}

	for _, class := range []object.Key{
		{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: template.Spec.PriorityClassName},
		{Group: "node.k8s.io", Kind: "RuntimeClass", Name: *cmp.Or(template.Spec.RuntimeClassName, new(""))},
	} {
		if class.Name != "" && s.now.Lacks(class) && !s.comes(class) {
			s.dangling(
				template.Owner,
				template.Path.Field("spec", strings.ToLower(class.Kind[:1])+class.Kind[1:]+"Name"),
				class,
				finding.Blocked,
			)
		}
	}

	if item.Key().Kind == "DaemonSet" {
		return
	}

	if f := s.noNodeMatches(template.Owner, template.Path.Field("spec"), &template.Spec); f != nil {
		f.Severity = finding.Watch
		f.Message = f.Message + " Only a node autoscaler could change that."
	}
}

func (s *scene) classPrerequisites(item delivery.Item) {
	if item.Key().IsCRD() || describesOthers.MatchString(item.Key().GroupKind().String()) ||
		item.Key().Is("", "PersistentVolume") {
		return
	}

	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		name, _ := value.(string)
		if path.Last() == "storageClassName" && path.Under("spec") && name != "" && s.now.Lacks(storageClass(name)) &&
			!s.comes(storageClass(name)) &&
			!s.now.Has(item.Key()) &&
			!s.hasVolume(name) {
			s.missingClass(item.Ref(), path, item.Ref().String(), name)
		}
		return object.Fields("enabled").Get(value) != false
	})
}

// hasVolume reports whether a claim could bind without its class, to a volume that names it.
func (s *scene) hasVolume(class string) bool {
	return s.hasFreeVolume(class) || slices.ContainsFunc(s.Items, func(item delivery.Item) bool {
		return item.Key().Is("", "PersistentVolume") && object.String(item.Object, "spec", "storageClassName") == class
	})
}

// required checks the facts that a render asks for by name.
func (s *scene) required() {
	lacks := func(rule *finding.Rule, cause, what string) {
		s.report(
			rule,
			cause,
			object.Ref{},
			nil,
			fmt.Sprintf("The render requires %s, which the cluster lacks.", what),
			"Create it first.",
		)
	}
	for _, name := range s.Facts.Namespaces {
		if key := object.Core("Namespace", "", name); s.now.Lacks(key) && name != s.Namespace && !s.comes(key) {
			lacks(finding.MissingNamespace, name, key.String())
		}
	}

	for _, secret := range s.Facts.Secrets {
		key := object.Core("Secret", secret.Namespace, secret.Name)
		if s.now.Lacks(key) {
			lacks(finding.MissingSecret, key.String(), key.String())
		} else if s.now.Has(key) {
			for _, name := range assume.MissingKeys(s.now.Get(key), secret.Keys) {
				lacks(finding.MissingKey, key.String()+name, fmt.Sprintf("the key %s in %s", name, key))
			}
		}
	}

	for _, class := range s.Facts.StorageClasses {
		if s.now.Lacks(storageClass(class.Name)) {
			lacks(finding.MissingStorageClass, class.Name, storageClass(class.Name).String())
		}
	}

	for _, crd := range s.Facts.CRDs {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(s.now.Kinds)), func(kind schema.GroupKind) bool {
			return kind.Group == crd.Group && (kind.Kind == crd.Kind || s.now.Kinds[kind].Resource == crd.Plural)
		}) {
			lacks(finding.MissingKind, crd.Plural+crd.Group, "the CRD "+crd.Object().GetName())
		}
	}
}
