package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

var (
	// namesSecrets matches the fields around the name of a Secret, or of a key in one.
	namesSecrets = regexp.MustCompile(`(?i)secret`)
	// encodedLine matches a line of a key or a certificate, which a template may indent anew.
	encodedLine = regexp.MustCompile(`(?m)^\s*([A-Za-z0-9+/]{40,}=*)\r?$`)
)

// Learn records an object's credentials as secret. In a Secret, every value counts as one. It also records the
// object's name, and the names of the Secrets that the object reads, as public.
func (r *Redactor) Learn(o *object.Object) {
	key := object.KeyOf(o)
	r.forms = nil
	r.notePublic(key.Namespace + "/" + key.Name)

	if key.IsSecret() {
		r.learnSecret(o)
		return
	}

	for _, name := range SecretNames(o) {
		r.notePublic(name)
	}
	if !key.IsCRD() {
		eachCredential(o.Object, r.learnInline)
	}
}

// learnSecret records each value of a Secret, both decoded and as it is written.
func (r *Redactor) learnSecret(secret *object.Object) {
	for name, value := range object.Entries(secret) {
		r.notePublic(name)
		r.secrets[value] = true
		r.secrets[strings.TrimSpace(value)] = true
		r.LearnCredentials(Credentials(map[string]any{"": value}))

		if strings.Contains(value, "PRIVATE KEY") || IsCredential(name) {
			for _, line := range encodedLine.FindAllStringSubmatch(value, -1) {
				r.secrets[line[1]] = true
			}
		}

		if written, ok := object.Map(secret, "data")[name].(string); ok {
			r.secrets[written] = true
		}
	}
}

// learnInline records a credential that is written in an object other than a Secret. A credential that looks like a
// name is masked only in its own field.
func (r *Redactor) learnInline(path object.Path, c Credential) {
	r.inField[fieldValue{path.Last(), c.Value}] = true

	hasDigit := strings.ContainsAny(c.Value, "0123456789")
	looksLikeName := !hasDigit && slug.MatchString(c.Value)
	if !c.Doubtful && !isWord(c.Value) && !looksLikeName {
		r.secrets[c.Value] = true
	}
}

func (r *Redactor) notePublic(name string) {
	if !r.names[name] {
		r.names[name] = true
		r.public.WriteString(name + "\n")
	}
}

// SecretNames lists the names of Secrets and of their keys that an object refers to.
func SecretNames(o *object.Object) (names []string) {
	if key := object.KeyOf(o); key.IsCRD() || key.Is("", "ConfigMap") {
		return nil
	}

	object.Walk(o.Object, func(path object.Path, value any) bool {
		// In a chart's values a key means whatever the author likes, so secret.key may hold the secret itself.
		if last := path.Last(); last == "values" || last == "valuesObject" {
			return false
		}

		fields, _ := value.(map[string]any)
		inReference := len(path) > 1 && namesSecrets.MatchString(path[len(path)-1].Field+path[len(path)-2].Field)
		for field, value := range fields {
			if name, isText := value.(string); isText && isSecretNameField(field, fields, inReference) {
				names = append(names, name)
			}
		}
		return true
	})
	return names
}

// isSecretNameField reports whether a field holds the name of a Secret, or of a key in one. inReference says that
// the field's parent or grandparent has "secret" in its name.
func isSecretNameField(field string, siblings map[string]any, inReference bool) bool {
	if strings.HasSuffix(field, "ecretName") || strings.HasPrefix(field, "existingSecret") {
		return true
	}

	isKey := field == "key" && (siblings["name"] != nil || siblings["secretName"] != nil || siblings["path"] != nil)
	return inReference && (field == "name" || isKey)
}

// LearnValues records a chart's values. A value is secret if it is a credential, or if it ends up inside a Secret.
func (r *Redactor) LearnValues(values map[string]any) {
	r.LearnCredentials(Credentials(values))
	object.Walk(values, func(_ object.Path, value any) bool {
		if text, ok := value.(string); ok {
			r.values = append(r.values, text)
		}
		return true
	})
}

// LearnCredentials notes values that are known to be secret.
func (r *Redactor) LearnCredentials(credentials []Credential) {
	r.forms = nil
	for _, credential := range credentials {
		r.secrets[credential.Value] = true
		r.credentials[credential.Value] = true
	}
}

// maxPasswordLength is the length beyond which a secret is not a password that templates would escape or embed.
const maxPasswordLength = 256

// spell lists the ways in which templates and messages write a secret.
func spell(secret string) []string {
	quoted := strconv.Quote(secret)
	forms := []string{
		secret,
		quoted[1 : len(quoted)-1],
		strings.Join(strings.Fields(secret), " "),
		base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	if len(secret) > maxPasswordLength {
		return forms
	}

	// JSON escaping may happen twice: an annotation may hold an object as JSON, and the object may hold JSON that a
	// template wrote.
	forms = append(
		forms,
		inJSON(secret),
		inJSON(inJSON(secret)),
		url.QueryEscape(secret),
		strings.ReplaceAll(secret, "'", `\'`),
		strings.ReplaceAll(secret, "'", "''"),
		strings.ReplaceAll(secret, ",", `\,`),
	)
	if len(secret) < wordLength {
		return forms
	}

	// Base64 encodes groups of three bytes, and inside a longer text the secret may start at any of the three.
	for skipped := range 3 {
		whole := (len(secret) - skipped) / 3 * 3
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[skipped:skipped+whole])))
	}
	return forms
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted[1 : len(quoted)-1])
}
