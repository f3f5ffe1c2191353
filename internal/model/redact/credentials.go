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
		`(?i)(pass(word|wd|phrase)?|secret|token` +
			`|(api|access|private|signing|secret|license|encryption|master)[_-]?key` +
			`|key[_-]?base|credentials?)[_-]?\d*$`,
	)
	// groupKey matches a key that holds several credentials. A key that vagueKey matches could also hold a name, so
	// its value counts only if it looks random.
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

// PasswordsIn lists the passwords of the URLs in a text.
func PasswordsIn(text string) (all []string) {
	if !strings.Contains(text, "@") {
		return nil
	}

	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		if !placeholder.MatchString(match[1]) {
			all = append(all, match[1])
		}
	}
	return all
}

// Credential is a value that is secret by its key or by its place in a URL.
type Credential struct {
	Key, Value string
	// Common marks a URL's password that is also its scheme, user or host.
	Common bool `json:",omitempty"`
	// Doubtful marks a value that could also be code or prose. It is masked, but is no reason to refuse anything.
	Doubtful bool `json:",omitempty"`
}

// Defaults lists the credentials among a chart's default values. It leaves out plain words such as "admin", which
// are masked only in their own field.
func Defaults(values map[string]any) []Credential {
	return slices.DeleteFunc(Credentials(values), func(c Credential) bool { return isWord(c.Value) })
}

// Credentials lists the credentials among a chart's values.
func Credentials(values map[string]any) []Credential {
	all := Evident(values)
	known := map[string]bool{}
	for _, c := range all {
		known[c.Value] = true
	}

	eachCredential(values, func(_ object.Path, c Credential) {
		isDoubtfulWord := c.Doubtful && isWord(c.Value)
		if !known[c.Value] && !isDoubtfulWord {
			known[c.Value] = !c.Doubtful
			all = append(all, c)
		}
	})
	return all
}

// eachCredential visits each string that is a credential by its name, and each credential inside a longer string.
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

// nameOf returns the name of the string at a path: its key, the name of its variable, or the flag before it.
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

// Evident lists the credentials that the digest of a render leaves out. Its result must not change, or stored
// renders would no longer match their digests. A new kind of credential belongs in eachCredential.
func Evident(values map[string]any) (all []Credential) {
	object.Walk(values, func(path object.Path, value any) bool {
		if number, whole := value.(int64); whole {
			value = float64(number)
		}

		var found []string
		switch value := value.(type) {
		case string:
			for _, password := range PasswordsIn(value) {
				common := strings.Count(value, password) > 1 && strings.TrimFunc(password, unicode.IsLower) == ""
				all = append(all, Credential{Key: path.String(), Value: password, Common: common})
			}

			found = inFlags(value)
			if value != "" && isNamed(values, path, value) {
				found = append(found, value)
				found = append(found, linesOf(value)...)
			}
		case float64:
			// A shorter number is more likely a count, and would match by chance.
			if value >= 1e5 && isNamed(values, path, "") {
				found = numberSpellings(value)
			}
		}

		for _, text := range found {
			all = append(all, Credential{Key: path.String(), Value: text})
		}
		return true
	})

	return all
}

// numberSpellings lists the ways in which templates and messages write a number.
func numberSpellings(number float64) []string {
	return []string{
		strconv.FormatFloat(number, 'f', -1, 64),
		strconv.FormatFloat(number, 'g', -1, 64),
		message.NewPrinter(language.English).Sprint(int64(number)),
	}
}

// isNamed reports whether the keys around a text say that it grants access.
func isNamed(values map[string]any, path object.Path, text string) bool {
	key := path.Last()
	above := path[:len(path)-1].Last()
	if key == "value" {
		// The value belongs to a variable that the sibling "name" names, or else to the key above.
		name, _ := object.Fields("name").Get(path[:len(path)-1].Get(values)).(string)
		key = above
		if IsCredential(name) && !refersElsewhere(text) {
			key = name
		}
	}

	lower := strings.ToLower(key)
	isProxyTarget := strings.HasSuffix(lower, "pass") && strings.Contains(text, "://") // as in proxyPass
	if strings.Contains(lower, "existing") || isProxyTarget {
		return false
	}
	if IsCredential(key) || groupKey.MatchString(key) {
		return true
	}

	isVague := vagueKey.MatchString(key) || vagueKey.MatchString(above) || groupKey.MatchString(above)
	return isVague && !strings.Contains(lower, "public") && looksRandom(text) && !refersElsewhere(text)
}

// refersElsewhere reports whether a text is a placeholder or a file's path, and so not the value itself.
func refersElsewhere(text string) bool {
	return placeholder.MatchString(text) || strings.HasPrefix(text, "/")
}

// inFlags lists the credentials in a command line.
func inFlags(text string) (all []string) {
	if !strings.Contains(text, "=") {
		return nil
	}

	for _, match := range flagValue.FindAllStringSubmatch(text, -1) {
		flag := match[1]
		value := strings.Trim(match[2], `"'`)

		// A flag that ends in "secret" usually takes the name of a Secret.
		takesName := strings.HasSuffix(flag, "secret") && !containsAny(flag, "client", "cookie")
		if !IsCredential(flag) || takesName {
			continue
		}
		if value != "" && !refersElsewhere(value) && !strings.Contains(value, "://") {
			all = append(all, value)
		}
	}
	return all
}

// linesOf lists the lines of a credential that would give it away. They are looked for one by one, because a
// template may change their indentation.
func linesOf(text string) (all []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != text && len(line) >= 12 && !strings.ContainsAny(line, " :") {
			all = append(all, line)
		}
	}
	return all
}
