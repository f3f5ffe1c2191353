package wiring

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/model/object"
)

// GatewayGroup is the group of the Gateway API.
const GatewayGroup = "gateway.networking.k8s.io"

// Backend is an edge from an Ingress or a route to a Service.
type Backend struct {
	Service object.Key
	// Port is nil if the edge names none.
	Port *intstr.IntOrString
	// NamePath and PortPath lead to the two in the Ingress or the route.
	NamePath, PortPath object.Path
}

// Backends lists the Services to which an Ingress or a route of the Gateway API sends. Any other object has none.
func Backends(o *object.Object) []Backend {
	key := object.KeyOf(o)

	switch {
	case key.Is(networkingv1.GroupName, "Ingress"):
		return ingressBackends(object.As[networkingv1.Ingress](o))
	case key.Group == GatewayGroup:
		return routeBackends(o)
	}
	return nil
}

func ingressBackends(ingress *networkingv1.Ingress) (all []Backend) {
	add := func(path object.Path, backend *networkingv1.IngressBackend) {
		// An AWS load balancer takes use-annotation to mean an action instead of a Service.
		if backend == nil || backend.Service == nil || backend.Service.Port.Name == "use-annotation" {
			return
		}

		port := intstr.FromInt32(backend.Service.Port.Number)
		if name := backend.Service.Port.Name; name != "" {
			port = intstr.FromString(name)
		}

		all = append(all, Backend{
			Service:  object.Core("Service", ingress.Namespace, backend.Service.Name),
			Port:     &port,
			NamePath: path.Field("service", "name"),
			PortPath: path.Field("service", "port"),
		})
	}

	add(object.Fields("spec", "defaultBackend"), ingress.Spec.DefaultBackend)
	for i, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}

		paths := object.Fields("spec", "rules").Item(i, "").Field("http", "paths")
		for j := range rule.HTTP.Paths {
			add(paths.Item(j, "").Field("backend"), &rule.HTTP.Paths[j].Backend)
		}
	}
	return all
}

// reference is how the Gateway API names another object.
type reference struct {
	Group       string `json:"group"`
	Kind        string `json:"kind"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	SectionName string `json:"sectionName"`
	Port        *int32 `json:"port"`
}

func routeBackends(route *object.Object) (all []Backend) {
	for i, rule := range object.List(route, "spec", "rules") {
		written, _ := object.Fields("backendRefs").Get(rule).([]any)

		for j := range written {
			ref := object.Convert[reference](written[j])
			if ref.Group != "" || cmp.Or(ref.Kind, "Service") != "Service" {
				continue
			}

			path := object.Fields("spec", "rules").Item(i, "").Field("backendRefs").Item(j, "")
			backend := Backend{
				Service:  object.Core("Service", cmp.Or(ref.Namespace, route.GetNamespace()), ref.Name),
				NamePath: path.Field("name"),
				PortPath: path.Field("port"),
			}
			if ref.Port != nil {
				backend.Port = new(intstr.FromInt32(*ref.Port))
			}
			all = append(all, backend)
		}
	}
	return all
}

// Parent is an edge from a route to a Gateway.
type Parent struct {
	Gateway object.Key
	// Listener is empty if any will do.
	Listener string
	Path     object.Path
}

// Parents lists the Gateways to which a route attaches.
func Parents(route *object.Object) (all []Parent) {
	for i, written := range object.List(route, "spec", "parentRefs") {
		ref := object.Convert[reference](written)
		if cmp.Or(ref.Kind, "Gateway") != "Gateway" {
			continue
		}

		namespace := cmp.Or(ref.Namespace, route.GetNamespace())
		all = append(all, Parent{
			Gateway:  object.Key{Group: GatewayGroup, Kind: "Gateway", Namespace: namespace, Name: ref.Name},
			Listener: ref.SectionName,
			Path:     object.Fields("spec", "parentRefs").Item(i, ""),
		})
	}
	return all
}

// Listeners lists the names of a Gateway's listeners.
func Listeners(gateway *object.Object) (names []string) {
	for _, listener := range object.List(gateway, "spec", "listeners") {
		names = append(names, object.Convert[reference](listener).Name)
	}
	return names
}

// IsGranted reports whether a route may send to a Service. Across namespaces that takes a ReferenceGrant.
func (g *Graph) IsGranted(route, service object.Key) bool {
	isFrom := func(written any) bool {
		from := object.Convert[reference](written)
		return from.Kind == route.Kind && from.Namespace == route.Namespace
	}
	isTo := func(written any) bool {
		to := object.Convert[reference](written)
		return to.Kind == "Service" && cmp.Or(to.Name, service.Name) == service.Name
	}
	grants := func(grant *object.Object) bool {
		return grant.GetNamespace() == service.Namespace &&
			slices.ContainsFunc(object.List(grant, "spec", "from"), isFrom) &&
			slices.ContainsFunc(object.List(grant, "spec", "to"), isTo)
	}

	return route.Namespace == service.Namespace ||
		slices.ContainsFunc(g.now.List(GatewayGroup, "ReferenceGrant"), grants)
}
