package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	nameWords = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	signature = regexp.MustCompile(`(?i)^(sig|signature|x-(amz|goog)-signature)$`)
	// slug is what a name, a file or a setting looks like.
	slug = regexp.MustCompile(`^[a-z0-9._/-]*$`)

	passwordWords = []string{"password", "passwd", "passphrase", "pwd", "pw"}
	// aboutCredential are words which show that a field says something about a credential, and does not hold one.
	aboutCredential = strings.Fields(`
		existing checksum allow use enable enabled disable disabled require required show skip
		file files path dir name key keys ref secret secrets env var field attribute column header param label
		command cmd url uri endpoint type mode method policy format pattern regex prompt hint placeholder template
		query source provider length len min max age ttl days expiry expiration timeout interval reset change
		rotation history complexity strength encryption encoder algorithm auth authentication login stdin generate
		generator validation manager store`)
	// switches are values that turn something on or off, or leave it unset.
	switches = []string{"true", "false", "null", "nil", "none", "yes", "no", "on", "off", "0", "1", "~"}
)

// hasCredentialWord is a cheap first test. If it is false for a name, so is holdsCredential.
func hasCredentialWord(name string) bool {
	return containsAny(strings.ToLower(name), "pass", "pw", "secret", "token", "key", "credential")
}

// holdsCredential reports whether a value grants access, by its name and its looks.
func holdsCredential(name, value string) bool {
	if !hasCredentialWord(name) || !mayBeCredential(value) {
		return false
	}

	words := nameWords.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}

	last := words[len(words)-1]

	switch {
	case containsAny(strings.ToLower(name), "existing", "checksum", "public", "bypass"):
		return false
	case strings.HasSuffix(last, "secret"): // such a field usually holds the name of a Secret
		return !slug.MatchString(value) || containsAny(strings.ToLower(name), "client", "cookie", "jwt", "session")
	case strings.HasSuffix(name, ".key"):
		return !slug.MatchString(value)
	case IsCredential(name) || slices.Contains(passwordWords, last) || strings.HasSuffix(last, "pwd"):
		return true
	}

	isAbout := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(aboutCredential, word) })
	isPassword := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(passwordWords, word) })
	return (isPassword && !isAbout) || looksRandom(value)
}

// mayBeCredential rules out the values that are no credential, whatever their name is.
func mayBeCredential(value string) bool {
	if value == "" || refersElsewhere(value) || strings.Contains(value, "://") {
		return false
	}

	startsWithSyntax := strings.ContainsAny(value[:1], "|>=`")
	return !startsWithSyntax && !slices.Contains(switches, strings.ToLower(value))
}

func looksRandom(text string) bool {
	if !random.MatchString(text) || !strings.ContainsAny(text, "0123456789") {
		return false
	}

	hasUpper := text != strings.ToLower(text)
	hasLower := text != strings.ToUpper(text)
	return hasUpper && hasLower
}

// isWord reports whether a text, such as "admin", could occur anywhere by chance.
func isWord(text string) bool {
	return len(text) < 10 && slug.MatchString(strings.ToLower(text)) && !strings.ContainsAny(text, "0123456789")
}
