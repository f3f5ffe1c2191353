package object

import (
	"encoding/base64"
	"fmt"
)

// Entries returns the decoded contents of a Secret or ConfigMap, rendered or live.
func Entries(o *Object) map[string]string {
	entries := map[string]string{}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		encoded := field == "binaryData" || (field == "data" && o.GetKind() == "Secret")
		for name, value := range Map(o, field) {
			text := ""
			if value != nil {
				text = fmt.Sprint(value)
			}
			if decoded, err := base64.StdEncoding.DecodeString(text); encoded && err == nil {
				text = string(decoded)
			}
			entries[name] = text
		}
	}
	return entries
}

// AsStored returns a Secret with its stringData moved into data, as the API server stores it.
// Any other object is returned as it is.
func AsStored(o *Object) *Object {
	if !KeyOf(o).IsSecret() || !Has(o, "stringData") {
		return o
	}

	stored := o.DeepCopy()
	data := map[string]any{}
	for name, value := range Entries(o) {
		data[name] = base64.StdEncoding.EncodeToString([]byte(value))
	}

	delete(stored.Object, "stringData")
	stored.Object["data"] = data
	return stored
}
