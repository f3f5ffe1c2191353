// Package clusters names the sorts of cluster on which a delivery can be played, and says what each is like. Rules and
// reports need that without any cluster's code, which is under internal/cluster. Code asks for a trait, never for a
// name.
package clusters

import "slices"

// Name is a sort of cluster as --cluster and receipts spell it.
type Name string

// The sorts.
const (
	Embedded Name = "embedded"
	Kind     Name = "kind"
	Existing Name = "existing"

	Default = Embedded
	// ForContainers is where --containers runs them, unless --cluster says.
	ForContainers = Kind
)

// Traits is what the rest of the program may know of a cluster.
type Traits struct {
	// RunsContainers is true if real kubelets start the pods. Then nothing stands in for a container, the cluster
	// never goes quiet, and legs take turns on it.
	RunsContainers bool
	// Shared is true for a cluster that the user names. It has its own version, and holds other people's objects.
	Shared bool
	// TakesImages is true if its nodes are containers on this machine, which the user can give images.
	TakesImages bool
	// NotCovered is what no run on it can show.
	NotCovered []string
}

type declaration struct {
	name Name
	Traits
}

var declared = []declaration{
	{Embedded, Traits{NotCovered: []string{
		"no container ran: image pulls, crashes, probes and memory limits are not covered",
		"the kubelet, the volume provisioner, the load balancer, the ingress controller and metrics were simulated",
		"no webhook or operator ran: what they would change, refuse or create is not covered, beyond the assumptions",
		"no traffic flowed: network policies, DNS and Helm's tests are not covered",
	}}},
	{Kind, Traits{RunsContainers: true, TakesImages: true, NotCovered: []string{
		"the facts' load balancer, ingress controllers and metrics were simulated, and their node sizes do not apply",
	}}},
	{Existing, Traits{RunsContainers: true, Shared: true, NotCovered: []string{
		"the facts' nodes, classes, load balancer and metrics do not apply: the cluster has its own",
	}}},
}

// All lists the sorts.
func All() []Name {
	names := make([]Name, len(declared))
	for i, cluster := range declared {
		names[i] = cluster.name
	}
	return names
}

// Traits says what the cluster is like. A name from another tool's receipt is taken for a real cluster.
func (n Name) Traits() Traits {
	i := slices.IndexFunc(declared, func(cluster declaration) bool { return cluster.name == n })
	if i < 0 {
		return Traits{RunsContainers: true}
	}
	return declared[i].Traits
}
