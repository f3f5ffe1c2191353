package read

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// CRDKind is the kind of a CustomResourceDefinition.
var CRDKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// Served asks a cluster for the kinds that can be listed.
func Served(client discovery.DiscoveryInterface) (snapshot.Kinds, error) {
	groups, lists, err := client.ServerGroupsAndResources()
	if err := unlessPartial(err); err != nil {
		return nil, err
	}

	preferred := map[string]string{}
	for _, group := range groups {
		preferred[group.Name] = group.PreferredVersion.Version
	}

	kinds := snapshot.Kinds{}
	for _, list := range lists {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)

		for _, resource := range list.APIResources {
			isSubresource := strings.Contains(resource.Name, "/")
			if isSubresource || !slices.Contains(resource.Verbs, "list") {
				continue
			}

			kind := schema.GroupKind{Group: groupVersion.Group, Kind: resource.Kind}
			info := snapshot.Kind{
				Resource:   resource.Name,
				Namespaced: resource.Namespaced,
				Versions:   append(kinds[kind].Versions, groupVersion.Version),
			}
			info.Prefer(preferred[kind.Group])
			kinds[kind] = info
		}
	}
	return kinds, nil
}

// unlessPartial drops an error of discovery that is about some groups alone, while the rest of the cluster works.
func unlessPartial(err error) error {
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if !isPartial {
		return err
	}

	for version, err := range failed {
		// An aggregated API whose pods are down answers 503.
		mayBeAggregated := !scheme.Scheme.IsGroupRegistered(version.Group) && apierrors.IsServiceUnavailable(err)
		if refusal.IsOutage(err) && !mayBeAggregated {
			return err
		}
	}
	return nil
}

// Relevant leaves out Helm's release records, which are large and no part of any release.
func Relevant(kind schema.GroupKind) metav1.ListOptions {
	if kind.String() == "Secret" {
		return metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1"}
	}
	return metav1.ListOptions{}
}
