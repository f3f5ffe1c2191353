package simulate

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// startedPod remembers a pod as it was when it started, because a hook's pod and permissions are soon deleted.
type startedPod struct {
	actor   workload.Actor
	account Account
}

func (w *World) noteStart(ctx context.Context, pod *corev1.Pod) {
	if !hasToken(pod) {
		return
	}

	template := workload.OfPod(pod)
	template.Owner = w.ownerOf(pod)
	started := &startedPod{account: Account{pod.Namespace, template.ServiceAccount()}}
	started.actor = workload.NewActor(template, w.readConfig)
	started.actor.Rules = w.allRules(ctx, started.account)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started[template.Owner.String()] = started
}

// Actors lists the workloads with a pod that has started and that has permissions of its own.
func (w *World) Actors(ctx context.Context) []workload.Actor {
	running := map[object.Ref]bool{}
	for _, pod := range w.ReadyPods(metav1.NamespaceAll, labels.Everything()) {
		running[w.ownerOf(pod)] = true
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	var actors []workload.Actor
	rules := map[Account]map[string][]rbacv1.PolicyRule{}
	for _, started := range w.started {
		actor := started.actor
		actor.Running = running[actor.Owner]
		if actor.Running {
			if _, known := rules[started.account]; !known {
				rules[started.account] = w.allRules(ctx, started.account)
			}
			actor.Rules = rules[started.account]
		}

		if len(actor.Rules) > 0 {
			actors = append(actors, actor)
		}
	}

	slices.SortFunc(actors, func(a, b workload.Actor) int { return a.Owner.Key().Compare(b.Owner.Key()) })
	return actors
}

// allRules leaves out what every account may do: ask about itself, and read trust bundles.
func (w *World) allRules(ctx context.Context, account Account) map[string][]rbacv1.PolicyRule {
	all := map[string][]rbacv1.PolicyRule{}
	everywhere := w.rules(ctx, account, "")
	for _, rule := range everywhere {
		if slices.ContainsFunc(
			rule.Resources,
			func(r string) bool { return !strings.HasPrefix(r, "selfsubject") && r != "clustertrustbundles" },
		) {
			all[""] = append(all[""], rule)
		}
	}

	namespaces, _ := w.informers.Core().V1().Namespaces().Lister().List(labels.Everything())
	for _, namespace := range namespaces {
		if rules := w.rules(ctx, account, namespace.Name); len(rules) > len(everywhere) {
			all[namespace.Name] = rules[len(everywhere):]
		}
	}
	return all
}

func hasToken(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Projected != nil &&
			slices.ContainsFunc(
				volume.Projected.Sources,
				func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil },
			)
	})
}

func (w *World) ownerOf(pod *corev1.Pod) object.Ref {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return workload.OfPod(pod).Owner
	}

	if set, err := w.informers.Apps().
		V1().
		ReplicaSets().
		Lister().
		ReplicaSets(pod.Namespace).
		Get(owner.Name); err == nil &&
		set.UID == owner.UID {
		if deployment := metav1.GetControllerOf(set); deployment != nil {
			owner = deployment
		}
	}
	return object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}
