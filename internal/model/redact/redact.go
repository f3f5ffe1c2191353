// Package redact keeps the values of Secrets, and other credentials, out of everything that rehearse prints or
// writes. It learns them from the objects and values that it is given, and knows nothing of clusters or installers.
package redact

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Mask takes the place of a secret value.
const Mask = "(secret)"

const (
	// A value shorter than minLength is masked in its Secret. It is not looked for in other text, where it would
	// match by chance.
	minLength = 4
	// A value shorter than wordLength is looked for only as a whole word.
	wordLength = 8
)

// Redactor learns secret values, and then masks them. It is not safe for concurrent use.
type Redactor struct {
	secrets map[string]bool
	// credentials are the secrets that are known to grant access. Other secrets merely appear in a Secret.
	credentials map[string]bool
	// values are all the strings among a chart's values.
	values []string
	// public holds the names of objects and keys, one on each line. A value that is part of such a name, as a
	// database's name often is, is not treated as secret.
	public strings.Builder
	// names is the set of the names in public.
	names map[string]bool
	// inField holds credentials of any length, each with the field that it was seen in.
	inField map[fieldValue]bool
	// forms caches the result of spellings. It is nil when it must be computed again.
	forms []string
}

type fieldValue struct{ field, value string }

// New returns a redactor that knows no secret.
func New() *Redactor {
	return &Redactor{
		secrets:     map[string]bool{},
		credentials: map[string]bool{},
		names:       map[string]bool{},
		inField:     map[fieldValue]bool{},
	}
}

// isSecret reports whether a value is a known secret, or a part of one.
func (r *Redactor) isSecret(value string) bool {
	if r.secrets[value] {
		return true
	}
	if len(value) < minLength {
		return false
	}

	for secret := range r.secrets {
		if strings.Contains(secret, value) {
			return true
		}
	}
	return false
}

// spellings lists each secret in each of its forms, the longest first.
func (r *Redactor) spellings() []string {
	if r.forms != nil {
		return r.forms
	}

	secrets := slices.Collect(maps.Keys(r.secrets))
	for _, value := range r.values {
		if len(value) >= wordLength && r.isSecret(value) {
			secrets = append(secrets, value)
		}
	}

	r.forms = []string{}
	for _, secret := range secrets {
		isLiteral := secret == "true" || secret == "false" || secret == "null"
		if len(secret) >= minLength && !isLiteral && !strings.Contains(r.public.String(), secret) {
			r.forms = append(r.forms, spell(secret)...)
		}
	}

	slices.SortFunc(r.forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r.forms = slices.DeleteFunc(slices.Compact(r.forms), func(form string) bool { return len(form) < minLength })
	return r.forms
}

// refusedValue matches the value that is quoted in an error from a chart's schema. Such a value is always hidden,
// because nothing was rendered that could tell whether it is secret.
var refusedValue = regexp.MustCompile(`(at '/[^']*': )'(?:[^'\\]|\\.)*'( does not match| is not valid)`)

// unknownAnchor matches the YAML parser's error for an unquoted password that starts with a star.
var unknownAnchor = regexp.MustCompile(`(unknown anchor '[^']{2})[^']+`)

// Text masks every known secret in text.
func (r *Redactor) Text(text string) string {
	if strings.Contains(text, "at '/") {
		text = refusedValue.ReplaceAllString(text, "${1}the value${2}")
	}
	if strings.Contains(text, "unknown anchor") {
		text = unknownAnchor.ReplaceAllString(text, "$1...")
	}
	return maskForms(URLs(text), r.spellings())
}

// In lists the known secrets that a text holds, as the text spells them. A plain word may occur by chance, so it
// counts only if it is a credential.
func (r *Redactor) In(text string) (found []string) {
	for _, form := range r.spellings() {
		if len(form) > len(text) || !strings.Contains(text, form) {
			continue
		}
		if isWord(form) && !r.credentials[form] {
			continue
		}

		if len(form) >= wordLength || replaceWord(text, form) != text {
			found = append(found, form)
		}
	}
	return found
}

func maskForms(text string, forms []string) string {
	for _, secret := range forms {
		if len(secret) >= wordLength {
			text = strings.ReplaceAll(text, secret, Mask)
		} else if strings.Contains(text, secret) {
			text = replaceWord(text, secret)
		}
	}
	return text
}

// replaceWord masks a word wherever it is not part of a longer word.
func replaceWord(text, word string) string {
	inWord := func(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) || b == '(' }
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}

		joinedBefore := before != "" && inWord(before[len(before)-1])
		joinedAfter := after != "" && inWord(after[0])
		if joinedBefore || joinedAfter {
			out.WriteString(word)
		} else {
			out.WriteString(Mask)
		}

		text = after
	}
}

// Value masks the known secrets in a part of an object.
func (r *Redactor) Value(value any) any { return r.valueAt(nil, value) }

func (r *Redactor) valueAt(at object.Path, value any) any {
	return object.MapStrings(value, func(path object.Path, text string) string {
		field := cmp.Or(path.Last(), at.Last())
		if r.inField[fieldValue{field, text}] && !r.names[text] {
			return Mask
		}

		text = r.Text(text)
		return maskSpans(text, embedded(text))
	})
}

// Field masks the value at a path of an object. If the value is a Secret's content, it is masked whole.
func (r *Redactor) Field(key object.Key, path object.Path, value any) any {
	if value != nil && key.IsSecret() && holdsSecretContent(path, value) {
		return Mask
	}
	return r.valueAt(path, value)
}

// holdsSecretContent reports whether a field of a Secret may hold its values. The type does not, and the metadata
// does only in the copy of the Secret that kubectl keeps in an annotation.
func holdsSecretContent(path object.Path, value any) bool {
	if path.Under("metadata") {
		return strings.Contains(fmt.Sprint(path, value), lastApplied)
	}
	return !path.Under("type")
}

// Object returns a copy without a Secret's values, and without known secrets anywhere else.
func (r *Redactor) Object(o *object.Object) *object.Object {
	key := object.KeyOf(o)
	if key.IsCRD() {
		return o // a schema holds no values, and is most of a render
	}

	masked := &object.Object{Object: r.Value(o.Object).(map[string]any)}
	if !key.IsSecret() {
		return masked
	}

	for _, field := range []string{"data", "stringData"} {
		entries := object.Map(masked, field)
		for name := range entries {
			entries[name] = Mask
		}
	}

	if annotations := object.Map(masked, "metadata", "annotations"); annotations[lastApplied] != nil {
		annotations[lastApplied] = Mask
	}
	return masked
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Values returns a copy of a chart's values for use in a digest. Each value that is or may be secret is masked,
// however short it is.
func (r *Redactor) Values(values map[string]any) any {
	masked := object.MapStrings(values, func(path object.Path, text string) string {
		if r.isSecret(text) || IsCredential(path.Last()) {
			return Mask
		}
		return maskSpans(text, embedded(text))
	})

	object.Walk(masked, func(_ object.Path, value any) bool {
		fields, _ := value.(map[string]any)
		for name, field := range fields {
			if number, whole := field.(int64); whole {
				field = float64(number)
			}

			number, isNumber := field.(float64)
			if !isNumber {
				continue
			}
			if IsCredential(name) || r.secrets[strconv.FormatFloat(number, 'f', -1, 64)] {
				fields[name] = Mask
			}
		}
		return true
	})
	return masked
}
