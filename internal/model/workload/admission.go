package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// RefusalBy returns why a node's kubelet would not admit the pod, or nil. The scheduler does not look at a pod's
// operating system, and never sees one that names its node.
func (t *Template) RefusalBy(node *corev1.Node) *Fault {
	pod := &corev1.Pod{Spec: t.Spec}
	spec := t.Path.Field("spec")
	if fits, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !fits {
		return &Fault{
			"NodeAffinity",
			"the pod's node selector or affinity does not match node " + node.Name,
			spec.Field("nodeName"),
		}
	}
	if system := node.Labels[corev1.LabelOSStable]; t.Spec.OS != nil && system != "" &&
		string(t.Spec.OS.Name) != system {
		return &Fault{
			"PodOSNotSupported",
			fmt.Sprintf("the pod is for %s, and nothing keeps it off the nodes that run %s", t.Spec.OS.Name, system),
			spec.Field("os"),
		}
	}
	if !t.Tolerates(node, corev1.TaintEffectNoExecute) {
		return &Fault{
			"TaintToleration",
			"the pod does not tolerate a NoExecute taint of node " + node.Name,
			spec.Field("nodeName"),
		}
	}

	for name, asked := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if room, known := node.Status.Allocatable[name]; known && asked.Cmp(room) > 0 {
			return &Fault{
				"OutOf" + string(name),
				fmt.Sprintf("the pod requests more %s than node %s has", name, node.Name),
				spec.Field("nodeName"),
			}
		}
	}
	return nil
}

// Tolerates reports whether the pod tolerates each of a node's taints that has one of the effects.
func (t *Template) Tolerates(node *corev1.Node, effects ...corev1.TaintEffect) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(effects, taint.Effect) &&
			!slices.ContainsFunc(t.Spec.Tolerations, func(toleration corev1.Toleration) bool {
				return toleration.ToleratesTaint(klog.Background(), &taint, true)
			})
	})
}

// safeSysctls are those that a kubelet allows unless it is told more.
var safeSysctls = []string{
	"kernel.shm_rmid_forced",
	"net.ipv4.ip_local_port_range",
	"net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range",
	"net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl",
	"net.ipv4.tcp_keepalive_probes",
	"net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_notsent_lowat",
	"net.ipv4.tcp_rmem",
	"net.ipv4.tcp_slow_start_after_idle",
	"net.ipv4.tcp_syncookies",
	"net.ipv4.tcp_wmem",
}

// UnsafeSysctls lists those of the pod's that a kubelet must be told to allow.
func (t *Template) UnsafeSysctls() (names []string) {
	for i := 0; t.Spec.SecurityContext != nil && i < len(t.Spec.SecurityContext.Sysctls); i++ {
		if name := strings.ReplaceAll(
			t.Spec.SecurityContext.Sysctls[i].Name,
			"/",
			".",
		); !slices.Contains(
			safeSysctls,
			name,
		) {
			names = append(names, name)
		}
	}
	return names
}
