package read

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Facts describes the cluster. Of a Secret it gives the name and the keys, but no values. It leaves out the kinds that
// the user may not read, and names them in unread.
func (c *Cluster) Facts(ctx context.Context) (_ *facts.Facts, unread []string, err error) {
	kinds := []schema.GroupKind{
		{Kind: "Node"},
		{Kind: "Namespace"},
		{Kind: "Secret"},
		{Kind: "Service"},
		{Group: "storage.k8s.io", Kind: "StorageClass"},
		{Group: "networking.k8s.io", Kind: "IngressClass"},
		{Group: "apiregistration.k8s.io", Kind: "APIService"},
	}
	s, err := c.Snapshot(ctx, Scope{Kinds: kinds})
	if err != nil {
		return nil, nil, err
	}

	f := &facts.Facts{Header: userfile.Header{APIVersion: userfile.APIVersion, Kind: "Facts"}, CRDs: c.crds(s)}
	list := func(group, kind string) ([]*object.Object, bool) {
		return s.List(group, kind), !s.Unread[schema.GroupKind{Group: group, Kind: kind}]
	}

	if nodes, known := list("", "Node"); known {
		f.Nodes = nodeGroups(nodes)
	}
	if classes, known := list("storage.k8s.io", "StorageClass"); known {
		f.StorageClasses = storageClasses(classes)
	}
	if classes, known := list("networking.k8s.io", "IngressClass"); known {
		f.IngressClasses = ingressClasses(classes)
	}

	f.Namespaces = userNamespaces(s)
	f.Secrets = userSecrets(s)
	f.LoadBalancer = hasLoadBalancer(s)
	_, hasMetrics := c.Kinds[schema.GroupKind{Group: "metrics.k8s.io", Kind: "PodMetrics"}]
	f.Metrics = &hasMetrics

	return f, slices.DeleteFunc(Unread(s), func(kind string) bool { return kind == "APIService" }), nil
}

func storageClasses(classes []*object.Object) []facts.StorageClass {
	all := []facts.StorageClass{}
	for _, class := range classes {
		all = append(all, facts.StorageClass{
			Name:              class.GetName(),
			Default:           IsDefault(class),
			Provisioner:       object.String(class, "provisioner"),
			VolumeBindingMode: object.String(class, "volumeBindingMode"),
		})
	}
	return all
}

// ingressClasses returns the names, with the default class first.
func ingressClasses(classes []*object.Object) []string {
	names := []string{}
	for _, class := range classes {
		if IsDefault(class) {
			names = slices.Insert(names, 0, class.GetName())
		} else {
			names = append(names, class.GetName())
		}
	}
	return names
}

// userNamespaces leaves out the namespaces that every cluster has, and those that are being deleted.
func userNamespaces(s *snapshot.Snapshot) (names []string) {
	builtIn := []string{"default", "kube-system", "kube-public", "kube-node-lease"}
	for _, namespace := range s.List("", "Namespace") {
		if !slices.Contains(builtIn, namespace.GetName()) && namespace.GetDeletionTimestamp() == nil {
			names = append(names, namespace.GetName())
		}
	}
	return names
}

// userSecrets leaves out the two types of token that the cluster makes itself.
func userSecrets(s *snapshot.Snapshot) (all []facts.Secret) {
	for _, secret := range s.List("", "Secret") {
		secretType := corev1.SecretType(object.String(secret, "type"))
		if secretType == corev1.SecretTypeServiceAccountToken || secretType == corev1.SecretTypeBootstrapToken {
			continue
		}

		all = append(all, facts.Secret{
			Namespace: secret.GetNamespace(),
			Name:      secret.GetName(),
			Type:      strings.TrimPrefix(string(secretType), "Opaque"),
			Keys:      slices.Sorted(maps.Keys(object.Map(secret, "data"))),
		})
	}
	return all
}

// hasLoadBalancer is nil if that is unknown. Only a Service that asks for a load balancer shows whether there is one.
func hasLoadBalancer(s *snapshot.Snapshot) (has *bool) {
	for _, service := range s.List("", "Service") {
		if object.String(service, "spec", "type") != string(corev1.ServiceTypeLoadBalancer) {
			continue
		}
		if s.Unready(object.KeyOf(service)) == "" {
			return new(true)
		}
		has = new(false)
	}
	return has
}

// IsDefault reports whether a storage class or an ingress class is marked as the default.
func IsDefault(class *object.Object) bool {
	return class.GetAnnotations()[strings.ToLower(class.GetKind())+".kubernetes.io/is-default-class"] == "true"
}

// crds lists the custom kinds from discovery, which everyone may read, less those that an aggregated API serves.
func (c *Cluster) crds(s *snapshot.Snapshot) (all []facts.CRD) {
	for kind, info := range c.Kinds {
		apiName := info.Versions[0] + "." + kind.Group
		api := s.Get(object.Key{Group: "apiregistration.k8s.io", Kind: "APIService", Name: apiName})
		isAggregated := api != nil && object.Has(api, "spec", "service")
		if !info.Custom || strings.HasSuffix(kind.Group, "metrics.k8s.io") || isAggregated {
			continue
		}

		crd := facts.CRD{Group: kind.Group, Kind: kind.Kind, Versions: info.Versions, Plural: info.Resource}
		if !info.Namespaced {
			crd.Scope = "Cluster"
		}
		all = append(all, crd)
	}

	slices.SortFunc(all, func(a, b facts.CRD) int { return strings.Compare(a.Group+" "+a.Kind, b.Group+" "+b.Kind) })
	return all
}

// nodeGroups counts the nodes that differ in nothing but their names.
func nodeGroups(nodes []*object.Object) []facts.Nodes {
	groups := []facts.Nodes{}
	total := 0

	for _, o := range nodes {
		group := describeNode(object.As[corev1.Node](o))
		i := slices.IndexFunc(groups, func(known facts.Nodes) bool {
			known.Count = nil
			return reflect.DeepEqual(known, group)
		})

		switch {
		case i < 0 && total < facts.MaxNodes:
			group.Count = new(1)
			groups = append(groups, group)
			total++
		case i >= 0 && total < facts.MaxNodes*4/5: // the last fifth is kept for nodes of other groups
			*groups[i].Count++
			total++
		}
	}

	return groups
}

// describeNode returns a node's facts, without the labels that hold its name.
func describeNode(node *corev1.Node) facts.Nodes {
	group := facts.Nodes{Labels: node.Labels, Allocatable: map[string]string{}}
	holdsName := func(key, value string) bool { return key == corev1.LabelHostname || value == node.Name }
	maps.DeleteFunc(group.Labels, holdsName)

	for _, t := range node.Spec.Taints {
		group.Taints = append(group.Taints, facts.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	}

	for name, amount := range node.Status.Allocatable {
		if !amount.IsZero() {
			group.Allocatable[string(name)] = amount.String()
		}
	}
	return group
}
