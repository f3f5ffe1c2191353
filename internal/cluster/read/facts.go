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

// Facts describes the cluster. Secrets are given by name and key alone. unread names the kinds that it may not
// read, which it leaves out.
func (c *Cluster) Facts(ctx context.Context) (_ *facts.Facts, unread []string, err error) {
	s, err := c.Snapshot(
		ctx,
		Scope{Kinds: []schema.GroupKind{
			{Kind: "Node"},
			{Kind: "Namespace"},
			{Kind: "Secret"},
			{Kind: "Service"},
			{
				Group: "storage.k8s.io",
				Kind:  "StorageClass",
			},
			{Group: "networking.k8s.io", Kind: "IngressClass"},
			{Group: "apiregistration.k8s.io", Kind: "APIService"},
		}},
	)
	if err != nil {
		return nil, nil, err
	}

	f := &facts.Facts{Header: userfile.Header{APIVersion: userfile.APIVersion, Kind: "Facts"}, CRDs: c.crds(s)}
	read := func(group, kind string) ([]*object.Object, bool) {
		return s.List(group, kind), !s.Unread[schema.GroupKind{Group: group, Kind: kind}]
	}
	if nodes, known := read("", "Node"); known {
		f.Nodes = nodeGroups(nodes)
	}

	if classes, known := read("storage.k8s.io", "StorageClass"); known {
		f.StorageClasses = []facts.StorageClass{}
		for _, class := range classes {
			f.StorageClasses = append(
				f.StorageClasses,
				facts.StorageClass{
					Name:    class.GetName(),
					Default: IsDefault(class),
					Provisioner: object.String(
						class,
						"provisioner",
					),
					VolumeBindingMode: object.String(class, "volumeBindingMode"),
				},
			)
		}
	}

	if classes, known := read("networking.k8s.io", "IngressClass"); known {
		f.IngressClasses = []string{}
		for _, class := range classes {
			at := 0
			if !IsDefault(class) {
				at = len(f.IngressClasses)
			}
			f.IngressClasses = slices.Insert(f.IngressClasses, at, class.GetName())
		}
	}

	for _, namespace := range s.List("", "Namespace") {
		if name := namespace.GetName(); !slices.Contains(
			[]string{"default", "kube-system", "kube-public", "kube-node-lease"},
			name,
		) &&
			namespace.GetDeletionTimestamp() == nil {
			f.Namespaces = append(f.Namespaces, name)
		}
	}

	for _, secret := range s.List("", "Secret") {
		// The cluster makes these two sorts itself.
		if kind := object.String(
			secret,
			"type",
		); kind != string(corev1.SecretTypeServiceAccountToken) &&
			kind != string(corev1.SecretTypeBootstrapToken) {
			f.Secrets = append(f.Secrets, facts.Secret{Namespace: secret.GetNamespace(), Name: secret.GetName(),
				Type: strings.TrimPrefix(kind, "Opaque"), Keys: slices.Sorted(maps.Keys(object.Map(secret, "data")))})
		}
	}

	// Only a Service that asks for a load balancer shows whether there is one.
	for _, service := range s.List("", "Service") {
		if object.String(service, "spec", "type") == string(corev1.ServiceTypeLoadBalancer) &&
			(f.LoadBalancer == nil || !*f.LoadBalancer) {
			f.LoadBalancer = new(s.Unready(object.KeyOf(service)) == "")
		}
	}

	_, measured := c.Kinds[schema.GroupKind{Group: "metrics.k8s.io", Kind: "PodMetrics"}]
	f.Metrics = &measured
	return f, slices.DeleteFunc(Unread(s), func(kind string) bool { return kind == "APIService" }), nil
}

// IsDefault reports whether a storage class or an ingress class is marked as the default.
func IsDefault(class *object.Object) bool {
	return class.GetAnnotations()[strings.ToLower(class.GetKind())+".kubernetes.io/is-default-class"] == "true"
}

// crds lists the custom kinds from discovery, which everyone may read, less those that an aggregated API serves.
func (c *Cluster) crds(s *snapshot.Snapshot) (all []facts.CRD) {
	for kind, info := range c.Kinds {
		api := s.Get(
			object.Key{Group: "apiregistration.k8s.io", Kind: "APIService", Name: info.Versions[0] + "." + kind.Group},
		)
		if info.Custom && !strings.HasSuffix(kind.Group, "metrics.k8s.io") &&
			(api == nil || !object.Has(api, "spec", "service")) {
			scope := ""
			if !info.Namespaced {
				scope = "Cluster"
			}
			all = append(
				all,
				facts.CRD{
					Group:    kind.Group,
					Kind:     kind.Kind,
					Versions: info.Versions,
					Plural:   info.Resource,
					Scope:    scope,
				},
			)
		}
	}

	slices.SortFunc(all, func(a, b facts.CRD) int { return strings.Compare(a.Group+" "+a.Kind, b.Group+" "+b.Kind) })
	return all
}

// nodeGroups counts the nodes that differ in nothing but their names.
func nodeGroups(nodes []*object.Object) []facts.Nodes {
	groups := []facts.Nodes{}
	total := 0
	for _, o := range nodes {
		node := object.As[corev1.Node](o)
		group := facts.Nodes{Labels: node.Labels, Allocatable: map[string]string{}}
		maps.DeleteFunc(
			group.Labels,
			func(key, value string) bool { return key == corev1.LabelHostname || value == node.Name },
		)
		for _, taint := range node.Spec.Taints {
			group.Taints = append(
				group.Taints,
				facts.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)},
			)
		}

		for name, amount := range node.Status.Allocatable {
			if !amount.IsZero() {
				group.Allocatable[string(name)] = amount.String()
			}
		}

		i := slices.IndexFunc(
			groups,
			func(have facts.Nodes) bool { have.Count = nil; return reflect.DeepEqual(have, group) },
		)
		switch {
		case i < 0 && total < facts.MaxNodes:
			group.Count = new(1)
			groups = append(groups, group)
			total = total + 1
		case i >= 0 && total < facts.MaxNodes*4/5: // the rest is kept for other sorts
			*groups[i].Count = *groups[i].Count + 1
			total = total + 1
		}
	}

	return groups
}
