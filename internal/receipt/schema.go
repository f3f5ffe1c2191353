package receipt

import (
	"encoding/json"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of a receipt's type. It allows unknown fields, so that an older schema accepts the
// receipts of later releases.
func Schema(of any) ([]byte, error) {
	reflector := &jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true}
	return json.MarshalIndent(reflector.Reflect(of), "", "  ")
}
