package kind

import (
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// quickStart sets what a cluster does not need whose control plane has one node, and that lives for minutes: elections,
// syncs to disk, the controllers' rate limit, and long pauses between looks at nodes and autoscalers. kubeadm's two
// versions spell flags differently.
var quickStart = []string{`
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
etcd: {local: {extraArgs: {unsafe-no-fsync: "true"}}}
scheduler: {extraArgs: {leader-elect: "false"}}
controllerManager:
  extraArgs:
    leader-elect: "false"
    kube-api-qps: "500"
    kube-api-burst: "500"
    node-monitor-period: 1s
    horizontal-pod-autoscaler-sync-period: 3s
`, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
etcd: {local: {extraArgs: [{name: unsafe-no-fsync, value: "true"}]}}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
controllerManager:
  extraArgs:
    - {name: leader-elect, value: "false"}
    - {name: kube-api-qps, value: "500"}
    - {name: kube-api-burst, value: "500"}
    - {name: node-monitor-period, value: 1s}
    - {name: horizontal-pod-autoscaler-sync-period, value: 3s}
`}

// patience gives kubeadm as long for a call as for the control plane. One minute is too short on a busy machine.
var patience = []string{`
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
timeouts: {kubernetesAPICall: 4m}
`, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
timeouts: {kubernetesAPICall: 4m}
`}

// anyCgroups lets a kubelet start on a machine with cgroup v1, which since Kubernetes 1.35 it otherwise refuses.
const anyCgroups = `
kind: KubeletConfiguration
failCgroupV1: false
`

func config(plan []node) *v1alpha4.Cluster {
	c := &v1alpha4.Cluster{
		Networking:           v1alpha4.Networking{APIServerAddress: "127.0.0.1"},
		KubeadmConfigPatches: slices.Concat([]string{anyCgroups}, quickStart, patience),
	}
	for _, n := range plan {
		c.Nodes = append(c.Nodes, v1alpha4.Node{Role: n.role})
	}
	return c
}
