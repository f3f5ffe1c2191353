package observe

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// discover reads the kinds that the cluster serves, and its CRDs.
func (o *Observer) discover(ctx context.Context) error {
	kinds, err := Served(o.typed.Discovery())
	if err != nil {
		return err
	}
	if o.lists[crdKind], err = o.list(ctx, crdKind, kinds[crdKind]); err != nil {
		return err
	}

	for _, crd := range o.lists[crdKind] {
		info, served := kinds[manifest.DefinedKind(crd)]
		if !served {
			continue
		}

		// The stored version can be read without a conversion webhook.
		for _, stored := range object.List(crd, "status", "storedVersions") {
			name, _ := stored.(string)
			info.Versions = first(info.Versions, name)
		}

		info.Custom = true
		kinds[manifest.DefinedKind(crd)] = info
	}

	o.kinds = kinds
	return nil
}

func first(versions []string, wanted string) []string {
	if i := slices.Index(versions, wanted); i > 0 {
		versions[0], versions[i] = versions[i], versions[0]
	}
	return versions
}

// Served asks a cluster for the kinds that can be listed.
func Served(client discovery.DiscoveryInterface) (snapshot.Kinds, error) {
	groups, lists, err := client.ServerGroupsAndResources()
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, err
	}

	for version, err := range failed {
		// An aggregated API whose pods are down answers 503, and the rest of the cluster works all the same.
		mayBeAggregated := !scheme.Scheme.IsGroupRegistered(version.Group) && apierrors.IsServiceUnavailable(err)
		if IsOutageError(err) && !mayBeAggregated {
			return nil, err
		}
	}

	preferred := map[string]string{}
	for _, group := range groups {
		preferred[group.Name] = group.PreferredVersion.Version
	}

	kinds := snapshot.Kinds{}
	for _, list := range lists {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if strings.Contains(resource.Name, "/") || !slices.Contains(resource.Verbs, "list") {
				continue
			}
			kind := schema.GroupKind{Group: groupVersion.Group, Kind: resource.Kind}
			versions := append(kinds[kind].Versions, groupVersion.Version)
			kinds[kind] = snapshot.Kind{
				Resource:   resource.Name,
				Namespaced: resource.Namespaced,
				Versions:   first(versions, preferred[kind.Group]),
			}
		}
	}

	return kinds, nil
}
