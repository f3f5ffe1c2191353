package controlplane

import (
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestCRDsDecodeAsWithTheStockCodec(t *testing.T) {
	const format = `{"kind": "CustomResourceDefinition", "apiVersion": "apiextensions.k8s.io/v1beta1",
		"metadata": {"name": "widgets.example.com", "labels": {"edit": "%d"}},
		"spec": {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}, %s},
		"status": {"storedVersions": ["v1"], "conditions": [{"type": "Established", "status": "%d"}]}}`

	stock := extensions.Codecs.LegacyCodec(v1beta1.SchemeGroupVersion)
	ours := crdCodec{Codec: stock, specs: &sync.Map{}}

	decode := func(codec runtime.Codec, data []byte) *apiextensions.CustomResourceDefinition {
		crd := &apiextensions.CustomResourceDefinition{}
		if _, _, err := codec.Decode(data, nil, crd); err != nil {
			t.Fatal(err)
		}
		return crd
	}

	for _, versions := range []string{
		`"versions": [{"name": "v1", "storage": true}], "validation": {"openAPIV3Schema": {"type": "object"}}`,
		`"versions": [{"name": "v1", "storage": true}], "validation": {"openAPIV3Schema": {"type": "string"}}`,
		`"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"type": "object"}}}, {"name": "v2"}]`,
	} {
		for edit := range 2 {
			data := fmt.Appendf(nil, format, edit, versions, edit)

			got := decode(ours, data)
			if diff := cmp.Diff(decode(stock, data), got); diff != "" {
				t.Errorf("%s differs (-stock +ours):\n%s", versions, diff)
			}

			// The next reader must not see this.
			got.Spec.Versions[0].Name = "changed"
			got.Spec.Conversion.Strategy = "changed"
		}
	}
}
