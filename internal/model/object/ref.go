// Package object names Kubernetes objects and the fields inside them. It is the edge where objects
// are untyped, and it knows nothing of clusters or installers.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is any Kubernetes object.
type Object = unstructured.Unstructured

// Ref names an object for people and for receipts.
type Ref struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Key identifies an object in a cluster, whichever API version it is read in.
type Key struct {
	Group, Kind, Namespace, Name string
}

// RefOf names an object.
func RefOf(o *Object) Ref {
	return Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// KeyOf identifies an object.
func KeyOf(o *Object) Key { return RefOf(o).Key() }

// Core identifies an object of the core API group.
func Core(kind, namespace, name string) Key { return Key{Kind: kind, Namespace: namespace, Name: name} }

// Key drops the version.
func (r Ref) Key() Key {
	group, _, versioned := strings.Cut(r.APIVersion, "/")
	if !versioned {
		group = ""
	}
	return Key{Group: group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

func (r Ref) String() string { return r.Key().String() }

// GroupKind is the type of the object.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// Is reports whether the object is of the given type.
func (k Key) Is(group, kind string) bool { return k.Group == group && k.Kind == kind }

// IsSecret reports whether the object holds values that must never be shown.
func (k Key) IsSecret() bool { return k.Is("", "Secret") }

// LooksCustom reports whether the group is none of Kubernetes' own, by its name.
func (k Key) LooksCustom() bool {
	return strings.Contains(k.Group, ".") && !strings.HasSuffix(k.Group, ".k8s.io")
}

// IsCRD reports whether the object defines a kind.
func (k Key) IsCRD() bool { return k.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsNamespace reports whether the object is a Namespace.
func (k Key) IsNamespace() bool { return k.Is("", "Namespace") }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by kind, then namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Group, other.Group),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// As converts an object that an API server returned to its Go type. Fields that do not fit stay zero.
func As[T any](o *Object) *T {
	return Convert[T](o.Object)
}

// Convert is As for any part of an object.
func Convert[T any](value any) *T {
	typed := new(T)
	if fields, ok := value.(map[string]any); ok {
		// Judging a malformed object is the API server's job.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, typed)
	}
	return typed
}

// From converts a typed object, whose apiVersion and kind are set, to an untyped one.
func From(typed any) *Object {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // only for a value that is no pointer to a struct
	}
	return &Object{Object: fields}
}

// Condition is one entry of status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// ConditionOf returns the object's condition of that type, or the zero Condition.
func ConditionOf(o *Object, conditionType string) Condition {
	for _, entry := range List(o, "status", "conditions") {
		if condition := Convert[Condition](entry); condition.Type == conditionType {
			return *condition
		}
	}
	return Condition{}
}

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == "True" }
