package redact

import (
	"regexp"
	"slices"
	"strings"
)

// span is where a credential stands inside a longer text.
type span struct {
	start, end int
	// doubtful is true where program code or prose would look the same.
	doubtful bool
}

var (
	// A password may hold an @ or a slash. If only digits come before the slash, they are a port and no password.
	userPassword = regexp.MustCompile(`://[^/@:\s"'<>]*:([^/\s"'<>\\]+|\d*[^\d/@\s"'<>\\][^@\s"'<>\\]*)@`)
	// A token may stand in the user's place.
	userToken = regexp.MustCompile(`(?i)\b(?:https?|oci)://([\w.~%+=-]{8,})(?::|:x-oauth-basic)?@`)
	// JSON writes & as \u0026, and HTML as &amp;.
	queryParameter = regexp.MustCompile(`(?:[?&]|&amp;|\\u0026)([\w.-]+)=([^&#\s"'<>\\]+)`)
	// otherLogins matches an address for Go's MySQL driver, one for Oracle's driver, and an Authorization header.
	otherLogins = regexp.MustCompile(
		`\w:([^\s:"']+)@(?:tcp|unix)\(` +
			`|jdbc:oracle:\w+:\w+/([^\s@"']+)@` +
			`|\b(?:Bearer|Basic) ([\w.~+/=-]*\d[\w.~+/=-]{7,})`,
	)
	flagAndWord = regexp.MustCompile(`(?:^|\s)--?([A-Za-z][\w.-]*)[ \t]+("[^"\n]*"|'[^'\n]*'|[^\s"'-][^\s"']*)`)
)

// URLs masks the credentials in each URL of a text. It needs to know no secret, and leaves JSON, YAML and HTML valid.
func URLs(text string) string { return maskSpans(text, inURLs(text)) }

func inURLs(text string) (found []span) {
	if !strings.Contains(text, "://") {
		return nil
	}

	add := func(start, end int) {
		if !placeholder.MatchString(text[start:end]) {
			found = append(found, span{start: start, end: end})
		}
	}

	if strings.Contains(text, "@") {
		passwords := userPassword.FindAllStringSubmatchIndex(text, -1)
		tokens := userToken.FindAllStringSubmatchIndex(text, -1)
		for _, at := range slices.Concat(passwords, tokens) {
			add(at[2], at[3])
		}
	}

	if strings.Contains(text, "?") {
		for _, at := range queryParameter.FindAllStringSubmatchIndex(text, -1) {
			name := text[at[2]:at[3]]
			value := text[at[4]:at[5]]
			if signature.MatchString(name) || holdsCredential(name, value) {
				add(at[4], at[5])
			}
		}
	}

	return found
}

// embedded finds the credentials in URLs, connection strings, command lines and configuration files.
func embedded(text string) []span {
	found := slices.Concat(inURLs(text), inAssignments(text))

	if containsAny(text, "@tcp(", "@unix(", "jdbc:oracle", "Bearer ", "Basic ") {
		for _, at := range otherLogins.FindAllStringSubmatchIndex(text, -1) {
			// Only one of the three groups has matched. The others are at -1.
			start := max(at[2], at[4], at[6])
			end := max(at[3], at[5], at[7])
			if mayBeCredential(text[start:end]) {
				found = append(found, span{start: start, end: end})
			}
		}
	}

	if strings.HasPrefix(text, "-") || strings.Contains(text, " -") {
		for _, at := range flagAndWord.FindAllStringSubmatchIndex(text, -1) {
			start := at[4]
			end := at[5]
			if isQuote(text[start]) {
				start++
				end--
			}

			flag := text[at[2]:at[3]]
			value := text[start:end]
			if holdsCredential(flag, value) {
				found = append(found, span{start: start, end: end, doubtful: isWord(value)})
			}
		}
	}

	return found
}

// inAssignments finds NAME=VALUE and NAME: VALUE. A regular expression would be too slow for a large ConfigMap.
func inAssignments(text string) (found []span) {
	for i := 1; i < len(text)-1; i++ {
		isColon := text[i] == ':' && (text[i+1] == ' ' || isQuote(text[i+1]))
		if !isColon && text[i] != '=' {
			continue
		}

		before := strings.TrimRight(text[:i], ` \"'`)
		lead := strings.TrimRightFunc(before, isInName)
		name := before[len(lead):]
		if !hasCredentialWord(name) {
			continue
		}

		value, quoted := valueAfter(text, i+1, lead)
		content := text[value.start:value.end]
		hasGap := value.start > i+1 // a space, a quote or a backslash follows the separator
		isCode := !quoted && hasGap && strings.ContainsAny(content, "([")
		if !isCode && holdsCredential(name, content) {
			value.doubtful = hasGap && !strings.ContainsAny(content, "0123456789")
			found = append(found, value)
		}
	}
	return found
}

// valueAfter finds the value of an assignment, which starts at or after the offset from. lead is the text before
// the assignment's name, and tells which characters end the value.
func valueAfter(text string, from int, lead string) (value span, quoted bool) {
	rest := strings.TrimLeft(text[from:], ` \`)
	ends := "\n\r\t ;\"'"
	switch {
	case rest != "" && isQuote(rest[0]):
		ends = "\n" + rest[:1]
		rest = rest[1:]
		quoted = true
	case strings.HasSuffix(lead, "?") || strings.HasSuffix(lead, "&") || strings.HasSuffix(lead, `\`):
		ends += `&\`
	case strings.HasSuffix(lead, ";") && len(rest) == len(text[from:]):
		ends = "\n\r;\"" // in a connection string, a value may hold spaces
	}

	start := len(text) - len(rest)
	if length := strings.IndexAny(rest, ends); length >= 0 {
		rest = rest[:length]
	}
	if !quoted {
		rest = strings.TrimRight(rest, ",}")
	}
	return span{start: start, end: start + len(strings.TrimRight(rest, `\`))}, quoted
}

func maskSpans(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}

	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			masked.WriteString(text[done:s.start] + Mask)
		}
		done = max(done, s.end)
	}
	return masked.String() + text[done:]
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

func isInName(r rune) bool {
	isLetter := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
	isDigit := '0' <= r && r <= '9'
	return isLetter || isDigit || r == '_' || r == '-' || r == '.'
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Log is Text for what a container has printed. A container may know credentials that no object holds, so whatever
// stands where one would is masked too.
func (r *Redactor) Log(text string) string {
	text = r.Text(text)
	return maskSpans(text, embedded(text))
}
