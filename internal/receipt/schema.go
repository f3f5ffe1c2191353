package receipt

import (
	"encoding/json"

	"github.com/invopop/jsonschema"
)

// Schema is the JSON Schema of a receipt's type. Later releases add fields, and an older schema should not refuse their
// receipts.
func Schema(of any) ([]byte, error) {
	return json.MarshalIndent(
		(&jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true}).Reflect(of),
		"",
		"  ",
	)
}
