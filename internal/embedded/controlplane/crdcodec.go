package controlplane

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// crdCodec is the API server's codec for stored CRDs, but decodes each spec once. A CRD is read dozens of times while
// its status is filled in, and its schemas may be a megabyte of JSON.
type crdCodec struct {
	runtime.Codec
	// specs holds a function that returns the decoded spec, by the digest of the stored one.
	specs *sync.Map
}

// storedCRD is a CRD as etcd holds it.
type storedCRD struct {
	Kind       string          `json:"kind"`
	APIVersion string          `json:"apiVersion"`
	Metadata   json.RawMessage `json:"metadata"`
	Spec       json.RawMessage `json:"spec,omitempty"`
	Status     json.RawMessage `json:"status"`
}

type specDecoder = func() (*apiextensions.CustomResourceDefinitionSpec, error)

func (c crdCodec) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	var stored storedCRD
	crd, isCRD := into.(*apiextensions.CustomResourceDefinition)
	if !isCRD || json.Unmarshal(data, &stored) != nil {
		return c.Codec.Decode(data, defaults, into)
	}

	decodeSpec, _ := c.specs.LoadOrStore(sha256.Sum256(stored.Spec), sync.OnceValues(
		func() (*apiextensions.CustomResourceDefinitionSpec, error) {
			whole := &apiextensions.CustomResourceDefinition{}
			_, _, err := c.Codec.Decode(data, defaults, whole)
			return &whole.Spec, err
		},
	))
	spec, err := decodeSpec.(specDecoder)()
	if err != nil {
		return c.Codec.Decode(data, defaults, into)
	}

	stored.Spec = nil
	rest, err := json.Marshal(stored)
	if err != nil {
		return nil, nil, err
	}

	decoded, kind, err := c.Codec.Decode(rest, defaults, crd)
	crd.Spec = sharingSchemas(*spec)
	return decoded, kind, err
}

// sharingSchemas copies all of a spec but its schemas. The API server replaces those of a stored CRD, and never changes
// them.
func sharingSchemas(spec apiextensions.CustomResourceDefinitionSpec) apiextensions.CustomResourceDefinitionSpec {
	bare := spec
	bare.Validation = nil
	bare.Versions = slices.Clone(spec.Versions)
	for i := range bare.Versions {
		bare.Versions[i].Schema = nil
	}

	copied := *bare.DeepCopy()
	copied.Validation = spec.Validation
	for i := range copied.Versions {
		copied.Versions[i].Schema = spec.Versions[i].Schema
	}
	return copied
}
