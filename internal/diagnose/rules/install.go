package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What an install needs or does as a whole.

var TooFewNodes = define(Rule{
	ID:       "too-few-nodes",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning: "The cluster has fewer nodes that are neither cordoned nor tainted than a package, a Variant's " +
		"`requiredTopology` or the facts' `minimumNodes` asks for.",
	Remedy: "Use a larger cluster, or describe the real one's nodes in the facts.",
	Check:  tooFewNodes,
})

func tooFewNodes(v View) []Finding {
	required := v.Facts.MinimumNodes
	if v.Phase != delivery.Install || required == 0 || v.nodesAreUnread() {
		return nil
	}

	repels := func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	schedulable := slices.DeleteFunc(v.nodes(), func(node *corev1.Node) bool {
		return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, repels)
	})

	short := required - len(schedulable)
	if short <= 0 {
		return nil
	}

	return []Finding{{
		Message: fmt.Sprintf("At least %d schedulable nodes are required, and the cluster has %d.",
			required, len(schedulable)),
		Lacks: &facts.Facts{Nodes: []facts.Nodes{{Count: &short}}},
	}}
}

var RendersNothing = define(Rule{
	ID:       "renders-nothing",
	Severity: finding.Note,
	Topic:    renders,
	Meaning: "The render holds no object, so there was nothing to rehearse. It is `blocked` at an upgrade if Argo " +
		"CD would have to prune everything, which it does only with `allowEmpty`.",
	Remedy: "Check the values or the path. Argo CD reads a folder's subfolders only with `directory.recurse`.",
	Check:  emptyRender,
})

func emptyRender(v View) []Finding {
	if v.Phase != delivery.Install || len(v.Items) > 0 || v.Halted() {
		return nil
	}
	return []Finding{{Message: "The chart renders no object."}}
}

var SecretsStaged = define(Rule{
	ID:       "secrets-staged",
	Severity: finding.Note,
	Topic:    ordering,
	Meaning: "The `oci` leg keeps Secrets out of the artifact and applies them first. Someone must do the same in " +
		"production.",
	Remedy: "Stage them before the sync.",
	Check:  stagedSecrets,
})

func stagedSecrets(v View) (found []Finding) {
	if v.Phase != delivery.Install {
		return nil
	}

	for _, secret := range v.Staged {
		found = append(found, Finding{
			Object:  &secret,
			Message: fmt.Sprintf("%s is kept out of the OCI artifact, and was staged before the sync.", secret),
			Fix:     "Stage the Secrets in production too.",
		})
	}
	return found
}

var ExtraNamespace = define(Rule{
	ID:       "namespace-created",
	Severity: finding.Watch,
	Topic:    renders,
	Meaning: "An installer created a namespace that neither the chart nor the user asked for, which hides a fault " +
		"that other installers meet.",
	Remedy: "Declare the namespace in the chart or the facts.",
	Check:  extraNamespaces,
})

func extraNamespaces(v View) (found []Finding) {
	if v.Phase != delivery.Install {
		return nil
	}

	for _, namespace := range v.Now.List("", "Namespace") {
		key := object.KeyOf(namespace)
		askedFor := v.Brings(key) || v.Baseline.Has(key) || key.Name == v.Namespace
		if askedFor || !v.Owns(key) || v.Now.Others[key] {
			continue
		}

		found = append(found, Finding{
			Cause:   key.Name,
			Object:  new(object.RefOf(namespace)),
			Message: fmt.Sprintf("%s created the namespace %s on its own.", v.Leg.Installer(), key.Name),
			Lacks:   &facts.Facts{Namespaces: []string{key.Name}},
		})
	}
	return found
}
