package facts

import "github.com/rehearse/rehearse/internal/model/workload"

// ControlPlane is the label and the taint of a control plane's node.
const ControlPlane = "node-role.kubernetes.io/control-plane"

// BuiltinNames lists the sets that --facts takes by name.
var BuiltinNames = []string{"default", "kind", "kind-three-node"}

// Builtin returns the named set, if there is one.
func Builtin(name string) (Facts, bool) {
	bare := Facts{
		StorageClasses: []StorageClass{
			{
				Name:              "standard",
				Default:           true,
				Provisioner:       workload.LocalPath,
				VolumeBindingMode: "WaitForFirstConsumer",
			},
		},
		IngressClasses: []string{},
		LoadBalancer:   new(false),
		Metrics:        new(false),
	}

	switch name {
	case "default":
		return Facts{
			Nodes:          []Nodes{{Count: new(3)}},
			StorageClasses: []StorageClass{{Name: "standard", Default: true}},
			IngressClasses: []string{"standard"},
			LoadBalancer:   new(true),
			Metrics:        new(true),
		}, true
	case "kind":
		bare.Nodes = []Nodes{{Labels: map[string]string{ControlPlane: ""}}}
		return bare, true
	case "kind-three-node":
		bare.Nodes = []Nodes{
			{Count: new(3)},
			{Labels: map[string]string{ControlPlane: ""}, Taints: []Taint{{Key: ControlPlane, Effect: "NoSchedule"}}},
		}
		return bare, true
	}
	return Facts{}, false
}
