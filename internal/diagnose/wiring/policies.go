package wiring

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Flow is traffic to one port of a workload's pods.
type Flow struct {
	// From is nil for traffic from anywhere.
	From, To *workload.Template
	Port     int32
	Protocol corev1.Protocol
}

// Denial is the NetworkPolicy that isolates one end of a flow, where no policy lets that flow through.
type Denial struct {
	Policy object.Ref
	// Field is "ingress" or "egress".
	Field string
}

// Denies reports whether the cluster's NetworkPolicies drop a flow. It takes an ipBlock to hold any pod.
func (g *Graph) Denies(flow Flow) (Denial, bool) {
	admits := func(policy *networkingv1.NetworkPolicy) bool {
		return slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
			return coversPort(rule.Ports, flow) && (flow.From == nil || g.coversPeer(rule.From, policy, flow.From))
		})
	}
	releases := func(policy *networkingv1.NetworkPolicy) bool {
		return slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
			return coversPort(rule.Ports, flow) && g.coversPeer(rule.To, policy, flow.To)
		})
	}

	if around := g.isolating(
		flow.To,
		networkingv1.PolicyTypeIngress,
	); len(around) > 0 &&
		!slices.ContainsFunc(around, admits) {
		return Denial{refOf(around), "ingress"}, true
	}
	if flow.From == nil {
		return Denial{}, false
	}

	if around := g.isolating(
		flow.From,
		networkingv1.PolicyTypeEgress,
	); len(around) > 0 &&
		!slices.ContainsFunc(around, releases) {
		return Denial{refOf(around), "egress"}, true
	}
	return Denial{}, false
}

// refOf names the policy with the most rules, which is where one more would go.
func refOf(policies []*networkingv1.NetworkPolicy) object.Ref {
	policy := slices.MaxFunc(policies, func(a, b *networkingv1.NetworkPolicy) int {
		return len(a.Spec.Ingress) + len(a.Spec.Egress) - len(b.Spec.Ingress) - len(b.Spec.Egress)
	})
	return object.Ref{APIVersion: policy.APIVersion, Kind: policy.Kind, Namespace: policy.Namespace, Name: policy.Name}
}

// isolating lists the policies that select a workload's pods for one direction.
func (g *Graph) isolating(
	pods *workload.Template,
	direction networkingv1.PolicyType,
) (all []*networkingv1.NetworkPolicy) {
	for _, o := range g.now.List(networkingv1.GroupName, "NetworkPolicy") {
		if o.GetNamespace() != pods.Namespace {
			continue
		}

		policy := object.As[networkingv1.NetworkPolicy](o)
		if slices.Contains(policy.Spec.PolicyTypes, direction) && g.selects(&policy.Spec.PodSelector, pods) {
			all = append(all, policy)
		}
	}
	return all
}

func (g *Graph) selects(written *metav1.LabelSelector, pods *workload.Template) bool {
	selector, err := metav1.LabelSelectorAsSelector(written)
	return err == nil && g.matches(selector, pods)
}

func coversPort(ports []networkingv1.NetworkPolicyPort, flow Flow) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(port networkingv1.NetworkPolicyPort) bool {
		protocol := *cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
		if protocol != cmp.Or(flow.Protocol, corev1.ProtocolTCP) {
			return false
		}
		if port.Port == nil {
			return true
		}

		first := flow.To.PortNumber(*port.Port, protocol)
		return first <= flow.Port && flow.Port <= *cmp.Or(port.EndPort, &first)
	})
}

func (g *Graph) coversPeer(
	peers []networkingv1.NetworkPolicyPeer, policy *networkingv1.NetworkPolicy, pods *workload.Template,
) bool {
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		if peer.IPBlock != nil {
			return true
		}

		inNamespace := policy.Namespace == pods.Namespace
		if peer.NamespaceSelector != nil {
			inNamespace = mayHaveLabels(pods.Namespace, peer.NamespaceSelector)
		}
		return inNamespace && (peer.PodSelector == nil || g.selects(peer.PodSelector, pods))
	})
}

// mayHaveLabels is false only if a selector asks for another namespace by name. Its other labels are not known here.
func mayHaveLabels(namespace string, written *metav1.LabelSelector) bool {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return true
	}

	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelMetadataName && !r.Matches(labels.Set{corev1.LabelMetadataName: namespace})
	})
}
