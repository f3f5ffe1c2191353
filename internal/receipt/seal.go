package receipt

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/rehearse/rehearse/internal/model/redact"
)

// Seal masks credentials in the receipt and sets its digests. Call it after the last change.
func (c *Chart) Seal() {
	redact.Within(c)
	c.Spec.HeaderSHA256 = HeaderDigest(c)
	c.Metadata.SpecSHA256 = SpecDigest(c.Spec)
}

// Seal masks credentials in the receipt and sets its digests. Call it after the last change.
func (w *Walk) Seal() {
	redact.Within(w)
	w.Spec.HeaderSHA256 = HeaderDigest(w)
	w.Metadata.SpecSHA256 = SpecDigest(w.Spec)
}

// SpecDigest returns the digest of a receipt's spec. A typed spec and its untyped form have the same digest.
func SpecDigest(spec any) string { return Digest(untyped(spec)) }

// HeaderDigest returns the digest of everything in a receipt except the spec and the spec's digest. It is stored
// inside the spec, so that it cannot be removed unnoticed.
func HeaderDigest(whole any) string {
	header, _ := untyped(whole).(map[string]any)
	metadata, _ := header["metadata"].(map[string]any)

	delete(header, "spec")
	delete(metadata, "specSHA256")
	return Digest(header)
}

// Digest returns the SHA-256 of a value's JSON form.
func Digest(value any) string {
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(value); err != nil {
		fmt.Fprint(sum, value) // a chart's values may hold what JSON cannot, such as .inf
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// untyped converts a value to plain maps and slices, by way of JSON.
func untyped(value any) (plain any) {
	data, _ := json.Marshal(value) // a receipt is built for JSON or decoded from it, so it encodes
	_ = json.Unmarshal(data, &plain)
	return plain
}
