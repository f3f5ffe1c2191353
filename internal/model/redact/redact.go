// Package redact keeps the values of Secrets out of everything that rehearse prints or writes.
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
	// A value shorter than this is masked in its Secret, but not looked for in other text, where it would match by
	// chance.
	shortest = 4
	// A value shorter than this is looked for only as a whole word.
	wordLength = 8
)

// Redactor learns secret values, and then masks them. It is not safe for concurrent use.
type Redactor struct {
	secrets map[string]bool
	// credentials are those secrets that are known to grant access, and not only to stand in a Secret.
	credentials map[string]bool
	values      []string
	// public is the names of objects and keys. A value that is part of one, such as a database's name, is no secret.
	public strings.Builder
	names  map[string]bool
	// inField holds credentials however short, each with the field that it was seen in.
	inField map[fieldValue]bool
	forms   []string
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

func (r *Redactor) isSecret(value string) bool {
	return r.secrets[value] ||
		(len(value) >= shortest && slices.ContainsFunc(slices.Collect(maps.Keys(r.secrets)), func(secret string) bool { return strings.Contains(secret, value) }))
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
		if len(secret) >= shortest && !slices.Contains([]string{"true", "false", "null"}, secret) &&
			!strings.Contains(r.public.String(), secret) {
			r.forms = append(r.forms, spell(secret)...)
		}
	}

	slices.SortFunc(r.forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r.forms = slices.DeleteFunc(slices.Compact(r.forms), func(form string) bool { return len(form) < shortest })
	return r.forms
}

// refusedValue matches the value that a chart's schema quotes. Nothing was rendered that could tell whether it is
// secret.
var refusedValue = regexp.MustCompile(`(at '/[^']*': )'(?:[^'\\]|\\.)*'( does not match| is not valid)`)

// unknownAnchor matches what YAML says of an unquoted password that starts with a star.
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

// In lists the known secrets that a text holds, as it spells them. A plain word, which it may hold by chance,
// counts only if it is a credential.
func (r *Redactor) In(text string) (found []string) {
	for _, form := range r.spellings() {
		if len(form) <= len(text) && strings.Contains(text, form) && (!isWord(form) || r.credentials[form]) &&
			(len(form) >= wordLength || replaceWord(text, form) != text) {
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

func replaceWord(text, word string) string {
	inWord := func(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) || b == '(' }
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}

		if (before != "" && inWord(before[len(before)-1])) || (after != "" && inWord(after[0])) {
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
		if r.inField[fieldValue{cmp.Or(path.Last(), at.Last()), text}] && !r.names[text] {
			return Mask
		}

		text = r.Text(text)
		return maskSpans(text, embedded(text))
	})
}

// Field masks the value at a path of an object: all of it, if that is what a Secret holds.
func (r *Redactor) Field(key object.Key, path object.Path, value any) any {
	if value != nil && key.IsSecret() &&
		(!path.Under("metadata") || strings.Contains(fmt.Sprint(path, value), lastApplied)) &&
		!path.Under("type") {
		return Mask
	}
	return r.valueAt(path, value)
}

// Object returns a copy without a Secret's values, and without known secrets anywhere else.
func (r *Redactor) Object(o *object.Object) *object.Object {
	key := object.KeyOf(o)
	if key.IsCRD() {
		return o // a schema holds no values, and is most of a render
	}

	masked := &object.Object{Object: r.Value(o.Object).(map[string]any)}
	for _, field := range []string{"data", "stringData"} {
		if entries := object.Map(masked, field); key.IsSecret() {
			for name := range entries {
				entries[name] = Mask
			}
		}
	}

	if annotations := object.Map(masked, "metadata", "annotations"); key.IsSecret() && annotations[lastApplied] != nil {
		annotations[lastApplied] = Mask
	}
	return masked
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Values returns a chart's values with each that is or may be secret masked, however short, for a digest.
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
			if number, is := field.(float64); is &&
				(IsCredential(name) || r.secrets[strconv.FormatFloat(number, 'f', -1, 64)]) {
				fields[name] = Mask
			}
		}
		return true
	})
	return masked
}
