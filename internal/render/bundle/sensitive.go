package bundle

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// Sensitive records that an object holds a secret text. Only the values or the Secrets could reveal that the text is
// secret, and a published render has neither. The digest is of a text that the object itself contains, so it leaks no
// new text. It does reveal that the text is secret, even where the object contains it by chance.
type Sensitive struct {
	In     object.Ref `json:"in"`
	Length int        `json:"length"`
	SHA256 string     `json:"sha256"`
}

// NoteSensitive records in the index which objects hold a text that the redactor knows to be secret.
func (b *Bundle) NoteSensitive(secrets *redact.Redactor) {
	for _, m := range b.Manifests {
		if m.Key().IsSecret() || m.Key().IsCRD() {
			continue
		}

		var found []string
		eachText(m, func(text string) { found = append(found, secrets.In(text)...) })
		slices.Sort(found)

		for _, text := range slices.Compact(found) {
			b.Sensitive = append(b.Sensitive, Sensitive{In: m.Ref(), Length: len(text), SHA256: sum(text)})
		}
	}
}

// AddSecretsTo tells a redactor all that was known to be secret when the render was made.
func (b *Bundle) AddSecretsTo(secrets *redact.Redactor) {
	noted := map[object.Key][]Sensitive{}
	for _, s := range b.Sensitive {
		noted[s.In.Key()] = append(noted[s.In.Key()], s)
	}

	for _, m := range b.Manifests {
		secrets.Learn(m.Object)
		for _, s := range noted[m.Key()] {
			eachText(m, func(text string) { secrets.LearnCredentials(s.find(text)) })
		}
	}
}

// find returns the part of a text that has the recorded length and digest, if there is one.
func (s Sensitive) find(text string) []redact.Credential {
	if s.Length <= 0 {
		return nil
	}

	for start := 0; start+s.Length <= len(text); start++ {
		if part := text[start : start+s.Length]; sum(part) == s.SHA256 {
			return []redact.Credential{{Value: part}}
		}
	}
	return nil
}

func eachText(m manifest.Manifest, visit func(string)) {
	object.Walk(m.Object.Object, func(_ object.Path, value any) bool {
		if text, is := value.(string); is {
			visit(text)
		}
		return true
	})
}
