package receipt

import (
	"encoding/json"

	"github.com/rehearse/rehearse/internal/model/redact"
)

// Seal gives a receipt its digests. Call it after the last change.
func (c *Chart) Seal() {
	redact.Within(c)
	c.Spec.HeaderSHA256 = HeaderDigest(c)
	c.Metadata.SpecSHA256 = SpecDigest(c.Spec)
}

// Seal gives a receipt its digests. Call it after the last change.
func (w *Walk) Seal() {
	redact.Within(w)
	w.Spec.HeaderSHA256 = HeaderDigest(w)
	w.Metadata.SpecSHA256 = SpecDigest(w.Spec)
}

// SpecDigest is the digest of a receipt's spec, whether that is typed or was read without a type.
func SpecDigest(spec any) string { return Digest(untyped(spec)) }

// HeaderDigest is the digest of all in a receipt but its spec and the digest of that. It is kept in the
// spec, so that it cannot get lost unnoticed.
func HeaderDigest(whole any) string {
	header, _ := untyped(whole).(map[string]any)
	metadata, _ := header["metadata"].(map[string]any)

	delete(header, "spec")
	delete(metadata, "specSHA256")
	return Digest(header)
}

func untyped(value any) (plain any) {
	data, _ := json.Marshal(value) // it was made or read as JSON
	_ = json.Unmarshal(data, &plain)
	return plain
}
