package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// RefusalBy returns why a node's kubelet would not admit the pod, or nil. Such a pod can reach a node because the
// scheduler ignores a pod's operating system, and never sees a pod that sets nodeName.
func (t *Template) RefusalBy(node *corev1.Node) *Fault {
	pod := &corev1.Pod{Spec: t.Spec}
	spec := t.Path.Field("spec")

	if fits, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !fits {
		message := "the pod's node selector or affinity does not match node " + node.Name
		return &Fault{Reason: "NodeAffinity", Message: message, Path: spec.Field("nodeName")}
	}

	nodeOS := node.Labels[corev1.LabelOSStable]
	if t.Spec.OS != nil && nodeOS != "" && string(t.Spec.OS.Name) != nodeOS {
		message := fmt.Sprintf("the pod is for %s, and nothing keeps it off the nodes that run %s",
			t.Spec.OS.Name, nodeOS)
		return &Fault{Reason: "PodOSNotSupported", Message: message, Path: spec.Field("os")}
	}

	if !t.Tolerates(node, corev1.TaintEffectNoExecute) {
		message := "the pod does not tolerate a NoExecute taint of node " + node.Name
		return &Fault{Reason: "TaintToleration", Message: message, Path: spec.Field("nodeName")}
	}

	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		requested := requests[name]
		if allocatable, known := node.Status.Allocatable[name]; known && requested.Cmp(allocatable) > 0 {
			message := fmt.Sprintf("the pod requests more %s than node %s has", name, node.Name)
			return &Fault{Reason: "OutOf" + string(name), Message: message, Path: spec.Field("nodeName")}
		}
	}
	return nil
}

// Tolerates reports whether the pod tolerates each of a node's taints that has one of the effects.
func (t *Template) Tolerates(node *corev1.Node, effects ...corev1.TaintEffect) bool {
	for _, taint := range node.Spec.Taints {
		tolerates := func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(klog.Background(), &taint, true)
		}
		if slices.Contains(effects, taint.Effect) && !slices.ContainsFunc(t.Spec.Tolerations, tolerates) {
			return false
		}
	}
	return true
}

// safeSysctls are the sysctls that a kubelet allows by default.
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

// safeSince has the first minor version that allows a sysctl, where some that we can act as do not.
var safeSince = map[string]uint{"net.ipv4.tcp_notsent_lowat": 37, "net.ipv4.tcp_slow_start_after_idle": 37}

// UnsafeSysctls lists the pod's sysctls that a node's kubelet must be configured to allow.
func (t *Template) UnsafeSysctls(node *corev1.Node) (names []string) {
	if t.Spec.SecurityContext == nil {
		return nil
	}

	kubelet, unknown := version.Parse(node.Status.NodeInfo.KubeletVersion)
	for _, sysctl := range t.Spec.SecurityContext.Sysctls {
		name := strings.ReplaceAll(sysctl.Name, "/", ".")
		isTooNew := unknown == nil && kubelet.Minor() < safeSince[name]
		if !slices.Contains(safeSysctls, name) || isTooNew {
			names = append(names, name)
		}
	}
	return names
}
