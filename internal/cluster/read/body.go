package read

import (
	"bytes"
	"encoding/json"

	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
)

// DecodeBody returns what a request sends as an object, or an empty one.
func DecodeBody(body []byte) *object.Object {
	sent := &object.Object{Object: map[string]any{}}

	isProtobuf := bytes.HasPrefix(body, []byte("k8s\x00"))
	if isProtobuf {
		if typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
			sent = object.From(typed)
			sent.SetGroupVersionKind(*kind)
		}
	} else if json.Unmarshal(body, &sent.Object) != nil {
		_ = yaml.Unmarshal(body, &sent.Object) // a JSON patch is a list, and creates nothing
	}
	return sent
}
