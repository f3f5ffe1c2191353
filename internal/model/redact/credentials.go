package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/rehearse/rehearse/internal/model/object"
)

var (
	credentialKey = regexp.MustCompile(
		`(?i)(pass(word|wd|phrase)?|secret|token|(api|access|private|signing|secret|license|encryption|master)[_-]?key|key[_-]?base|credentials?)[_-]?\d*$`,
	)
	// groupKey names several credentials. vagueKey may as well hold a name, so there the value must look random.
	groupKey    = regexp.MustCompile(`(?i)(passwords|tokens|api[_-]?keys)$`)
	vagueKey    = regexp.MustCompile(`(?i)(keys?|secrets?|credentials|salt)$`)
	random      = regexp.MustCompile(`^[\w+/=-]{10,}$`)
	flagValue   = regexp.MustCompile(`(?:^|\s)--?([\w.-]+)=(\S+)`)
	urlPassword = regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@`)
	placeholder = regexp.MustCompile(`^[$<{]|^%[sv(]|^\(secret\)`)
	bareFlag    = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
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
	// Doubtful marks one that may as well be code or prose. It is masked, but no reason to refuse anything.
	Doubtful bool `json:",omitempty"`
}

// Defaults lists those among a chart's own values, less words such as "admin", which are masked only where they stand.
func Defaults(values map[string]any) []Credential {
	return slices.DeleteFunc(Credentials(values), func(c Credential) bool { return isWord(c.Value) })
}

// Credentials lists those among a chart's values.
func Credentials(values map[string]any) []Credential {
	all := Evident(values)
	known := map[string]bool{}
	for _, c := range all {
		known[c.Value] = true
	}

	eachCredential(values, func(_ object.Path, c Credential) {
		if !known[c.Value] && (!c.Doubtful || !isWord(c.Value)) {
			known[c.Value] = !c.Doubtful
			all = append(all, c)
		}
	})
	return all
}

// eachCredential visits the texts that hold one by their name, and the credentials inside longer texts.
func eachCredential(root map[string]any, visit func(object.Path, Credential)) {
	object.Walk(root, func(path object.Path, value any) bool {
		text, _ := value.(string)
		if text == "" {
			return true
		}

		if holdsCredential(nameOf(root, path), text) {
			visit(path, Credential{Key: path.String(), Value: text})
		}

		for _, s := range embedded(text) {
			visit(path, Credential{Key: path.String(), Value: text[s.start:s.end], Doubtful: s.doubtful})
		}
		return true
	})
}

// nameOf is the name of a text: its key, its variable, or the flag before it.
func nameOf(root map[string]any, path object.Path) string {
	above := path[:len(path)-1]
	last := path[len(path)-1]
	if last.Field == "value" {
		name, _ := above.Field("name").Get(root).(string)
		return cmp.Or(name, above.Last())
	}

	if last.Field == "" && last.Index > 0 {
		flag, _ := above.Item(last.Index-1, "").Get(root).(string)
		if text, _ := path.Get(root).(string); bareFlag.MatchString(flag) && !bareFlag.MatchString(text) {
			return flag
		}
	}
	return path.Last()
}

// Evident lists those credentials that the digest of a render leaves out. It must stay as it is, or stored renders
// would no longer have their digests. A new kind of credential belongs in eachCredential.
func Evident(values map[string]any) (all []Credential) {
	object.Walk(values, func(path object.Path, value any) bool {
		var found []string
		if number, whole := value.(int64); whole {
			value = float64(number)
		}

		switch value := value.(type) {
		case string:
			for _, password := range PasswordsIn(value) {
				all = append(
					all,
					Credential{
						Key:    path.String(),
						Value:  password,
						Common: strings.Count(value, password) > 1 && strings.TrimFunc(password, unicode.IsLower) == "",
					},
				)
			}
			found = inFlags(value)
			if value != "" && isNamed(values, path, value) {
				found = append(append(found, value), linesOf(value)...)
			}
		case float64:
			// A shorter number is more likely a count, and would match by chance.
			if value >= 1e5 && isNamed(values, path, "") {
				found = []string{
					strconv.FormatFloat(value, 'f', -1, 64),
					strconv.FormatFloat(value, 'g', -1, 64),
					message.NewPrinter(language.English).Sprint(int64(value)),
				}
			}
		}

		for _, text := range found {
			all = append(all, Credential{Key: path.String(), Value: text})
		}
		return true
	})

	return all
}

// isNamed reports whether the keys around a text say that it grants access.
func isNamed(values map[string]any, path object.Path, text string) bool {
	key := path.Last()
	above := path[:len(path)-1].Last()
	if key == "value" {
		// It is that of a variable, or of the key above.
		name, _ := object.Fields("name").Get(path[:len(path)-1].Get(values)).(string)
		key = above
		if IsCredential(name) && !refersElsewhere(text) {
			key = name
		}
	}

	switch lower := strings.ToLower(key); {
	case strings.Contains(lower, "existing") || (strings.HasSuffix(lower, "pass") && strings.Contains(text, "://")):
		return false // the last is where a proxy passes to
	case IsCredential(key) || groupKey.MatchString(key):
		return true
	}

	return (vagueKey.MatchString(key) || vagueKey.MatchString(above) || groupKey.MatchString(above)) &&
		!strings.Contains(strings.ToLower(key), "public") &&
		looksRandom(text) &&
		!refersElsewhere(text)
}

func refersElsewhere(text string) bool {
	return placeholder.MatchString(text) || strings.HasPrefix(text, "/")
}

// inFlags lists the credentials in a command line.
func inFlags(text string) (all []string) {
	if strings.Contains(text, "=") {
		for _, match := range flagValue.FindAllStringSubmatch(text, -1) {
			// The value of such a flag is mostly the name of a Secret.
			isName := strings.HasSuffix(match[1], "secret") && !strings.Contains(match[1], "client") &&
				!strings.Contains(match[1], "cookie")
			if value := strings.Trim(
				match[2],
				`"'`,
			); IsCredential(match[1]) && !isName && value != "" && !refersElsewhere(value) &&
				!strings.Contains(value, "://") {
				all = append(all, value)
			}
		}
	}
	return all
}

// linesOf lists the lines of a credential that would give it away, as a template may indent them anew.
func linesOf(text string) (all []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != text && len(line) >= 12 && !strings.ContainsAny(line, " :") {
			all = append(all, line)
		}
	}
	return all
}
