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

// Learn notes an object's name and those of the Secrets that it reads, and its credentials: all values, if it is a
// Secret.
func (r *Redactor) Learn(o *object.Object) {
	key := object.KeyOf(o)
	r.forms = nil
	r.notePublic(key.Namespace + "/" + key.Name)
	if !key.IsSecret() {
		for _, name := range SecretNames(o) {
			r.notePublic(name)
		}
		if !key.IsCRD() {
			eachCredential(o.Object, r.learnWritten)
		}
		return
	}

	for name, value := range object.Entries(o) {
		r.notePublic(name)
		r.secrets[value], r.secrets[strings.TrimSpace(value)] = true, true
		r.LearnCredentials(Credentials(map[string]any{"": value}))
		if strings.Contains(value, "PRIVATE KEY") || IsCredential(name) {
			for _, line := range encodedLine.FindAllStringSubmatch(value, -1) {
				r.secrets[line[1]] = true
			}
		}

		if written, ok := object.Map(o, "data")[name].(string); ok {
			r.secrets[written] = true
		}
	}
}

// learnWritten notes a credential that stands in an object. One that looks like a name is masked only in its field.
func (r *Redactor) learnWritten(path object.Path, c Credential) {
	r.inField[fieldValue{path.Last(), c.Value}] = true

	hasDigit := strings.ContainsAny(c.Value, "0123456789")
	if !c.Doubtful && !isWord(c.Value) && (hasDigit || !slug.MatchString(c.Value)) {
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
		// A chart's values mean what its author likes: secret.key may well be the secret.
		if last := path.Last(); last == "values" || last == "valuesObject" {
			return false
		}

		fields, _ := value.(map[string]any)
		refers := len(path) > 1 && namesSecrets.MatchString(path[len(path)-1].Field+path[len(path)-2].Field)
		for field, value := range fields {
			name, isText := value.(string)
			isKey := field == "key" && (fields["name"] != nil || fields["secretName"] != nil || fields["path"] != nil)
			if isText &&
				(strings.HasSuffix(field, "ecretName") || strings.HasPrefix(field, "existingSecret") || (refers && (field == "name" || isKey))) {
				names = append(names, name)
			}
		}
		return true
	})
	return names
}

// LearnValues notes a chart's values. One is secret if it is a credential, or if it ends up inside a Secret.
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

// longest is the length beyond which a secret is no password that templates would escape or embed.
const longest = 256

// spell lists the ways in which templates and messages write a secret.
func spell(secret string) []string {
	quoted := strconv.Quote(secret)
	forms := []string{
		secret,
		quoted[1 : len(quoted)-1],
		strings.Join(strings.Fields(secret), " "),
		base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	if len(secret) > longest {
		return forms
	}

	// An annotation may hold an object as JSON, and that a template's JSON.
	forms = append(
		forms,
		inJSON(secret),
		inJSON(inJSON(secret)),
		url.QueryEscape(secret),
		strings.ReplaceAll(secret, "'", `\'`),
		strings.ReplaceAll(secret, "'", "''"),
		strings.ReplaceAll(secret, ",", `\,`),
	)
	// Inside a longer text in base64, it may start at any of three bytes.
	for skipped := 0; skipped < 3 && len(secret) >= wordLength; skipped++ {
		whole := (len(secret) - skipped) / 3 * 3
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[skipped:skipped+whole])))
	}
	return forms
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // it is a string
	return string(quoted[1 : len(quoted)-1])
}
