package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/rehearse/rehearse/internal/object"
)

var (
	credentialKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|(api|access|private|signing|secret|license|encryption)[_-]?key|credentials?)$`)
	urlPassword   = regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@`)
	placeholder   = regexp.MustCompile(`^[$<{]|^%[sv(]`)
	// namesSecrets matches the fields around the name of a Secret, or of a key in one.
	namesSecrets = regexp.MustCompile(`(?i)secret`)
)

// IsCredential reports whether the name of a key says that its value grants access.
func IsCredential(name string) bool {
	return credentialKey.MatchString(name) || strings.HasSuffix(name, ".key")
}

// PasswordsIn lists those of the URLs in a text.
func PasswordsIn(text string) (all []string) {
	if strings.Contains(text, "@") {
		for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
			if !placeholder.MatchString(match[1]) {
				all = append(all, match[1])
			}
		}
	}
	return all
}

// Credential is a value that is secret by its key or by its place in a URL.
type Credential struct {
	Key, Value string
	// Common marks a URL's password that is also its scheme, user or host.
	Common bool `json:",omitempty"`
}

// Defaults lists those among a chart's own values. A short one there is a word, such as "admin".
func Defaults(values map[string]any) []Credential {
	return slices.DeleteFunc(Credentials(values), func(c Credential) bool { return len(c.Value) < 10 })
}

// Credentials lists those among a chart's values.
func Credentials(values map[string]any) (all []Credential) {
	object.Walk(values, func(path object.Path, value any) bool {
		named := IsCredential(path.Last()) && !strings.Contains(strings.ToLower(path.Last()), "existing")
		if number, whole := value.(int64); whole {
			value = float64(number)
		}
		switch value := value.(type) {
		case string:
			for _, password := range PasswordsIn(value) {
				all = append(all, Credential{Key: path.String(), Value: password, Common: strings.Count(value, password) > 1 && strings.TrimFunc(password, unicode.IsLower) == ""})
			}
			// A proxy passes to an address.
			if named && value != "" && (!strings.HasSuffix(strings.ToLower(path.Last()), "pass") || !strings.Contains(value, "://")) {
				all = append(all, Credential{Key: path.String(), Value: value})
			}
		case float64:
			// A shorter number is more likely a count, and would match by chance.
			if !named || value < 1e5 {
				break
			}
			for _, spelt := range []string{strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'g', -1, 64), message.NewPrinter(language.English).Sprint(int64(value))} {
				all = append(all, Credential{Key: path.String(), Value: spelt})
			}
		}
		return true
	})
	return all
}

// Learn notes an object's name and those of the Secrets that it reads, and its values if it is a Secret.
func (r *Redactor) Learn(o *object.Object) {
	key := object.KeyOf(o)
	r.forms = nil
	r.public.WriteString(key.Namespace + "/" + key.Name + "\n")
	if !key.IsSecret() {
		for _, name := range SecretNames(o) {
			r.public.WriteString(name + "\n")
		}
		return
	}
	for name, value := range object.Entries(o) {
		r.public.WriteString(name + "\n")
		r.secrets[value], r.secrets[strings.TrimSpace(value)] = true, true
		for _, password := range PasswordsIn(value) {
			r.secrets[password] = true
		}
		if written, ok := object.Map(o, "data")[name].(string); ok {
			r.secrets[written] = true
		}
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
			if isText && (strings.HasSuffix(field, "ecretName") || strings.HasPrefix(field, "existingSecret") || (refers && (field == "name" || isKey))) {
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
	}
}

// longest is the length beyond which a secret is no password that templates would escape or embed.
const longest = 256

// spell lists the ways in which templates and messages write a secret.
func spell(secret string) []string {
	quoted := strconv.Quote(secret)
	forms := []string{secret, quoted[1 : len(quoted)-1], strings.Join(strings.Fields(secret), " "), base64.StdEncoding.EncodeToString([]byte(secret))}
	if len(secret) > longest {
		return forms
	}
	// An annotation may hold an object as JSON, and that a template's JSON.
	forms = append(forms, inJSON(secret), inJSON(inJSON(secret)), url.QueryEscape(secret), strings.ReplaceAll(secret, "'", `\'`), strings.ReplaceAll(secret, "'", "''"), strings.ReplaceAll(secret, ",", `\,`))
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
