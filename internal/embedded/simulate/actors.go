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

func (s *Simulator) recordStart(ctx context.Context, pod *corev1.Pod) {
	if !hasToken(pod) {
		return
	}

	template := workload.OfPod(pod)
	template.Owner = s.ownerOf(pod)
	started := &startedPod{account: Account{pod.Namespace, template.ServiceAccount()}}
	started.actor = workload.NewActor(template, s.readConfig)
	started.actor.Rules = s.allRules(ctx, started.account)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.started[template.Owner.String()] = started
}

// Actors lists the workloads with a pod that has started and that has permissions of its own.
func (s *Simulator) Actors(ctx context.Context) []workload.Actor {
	running := map[object.Ref]bool{}
	for _, pod := range s.ReadyPods(metav1.NamespaceAll, labels.Everything()) {
		running[s.ownerOf(pod)] = true
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	var actors []workload.Actor
	rules := map[Account]map[string][]rbacv1.PolicyRule{}
	for _, started := range s.started {
		actor := started.actor
		actor.Running = running[actor.Owner]
		if actor.Running {
			if _, known := rules[started.account]; !known {
				rules[started.account] = s.allRules(ctx, started.account)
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

// allRules returns an account's rules by namespace, with the cluster-wide rules under "".
func (s *Simulator) allRules(ctx context.Context, account Account) map[string][]rbacv1.PolicyRule {
	all := map[string][]rbacv1.PolicyRule{}
	everywhere := s.rules(ctx, account, "")
	for _, rule := range everywhere {
		if slices.ContainsFunc(rule.Resources, needsOwnGrant) {
			all[""] = append(all[""], rule)
		}
	}

	namespaces, _ := s.informers.Core().V1().Namespaces().Lister().List(labels.Everything())
	for _, namespace := range namespaces {
		// The cluster-wide rules come first, so the rest belong to the namespace.
		rules := s.rules(ctx, account, namespace.Name)
		if len(rules) > len(everywhere) {
			all[namespace.Name] = rules[len(everywhere):]
		}
	}
	return all
}

// needsOwnGrant is false for what every account may do: ask about itself, and read trust bundles.
func needsOwnGrant(resource string) bool {
	return !strings.HasPrefix(resource, "selfsubject") && resource != "clustertrustbundles"
}

func hasToken(pod *corev1.Pod) bool {
	isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken)
	})
}

// ownerOf returns the workload that a pod belongs to. It follows a ReplicaSet to its Deployment.
func (s *Simulator) ownerOf(pod *corev1.Pod) object.Ref {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return workload.OfPod(pod).Owner
	}

	set, err := s.informers.Apps().V1().ReplicaSets().Lister().ReplicaSets(pod.Namespace).Get(owner.Name)
	if err == nil && set.UID == owner.UID {
		if deployment := metav1.GetControllerOf(set); deployment != nil {
			owner = deployment
		}
	}

	return object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
}
