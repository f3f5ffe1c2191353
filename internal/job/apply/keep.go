package apply

import (
	"regexp"
	"slices"
	"strings"
)

// kept holds the credentials whose live value stays: those that were generated as a whole, not put together from
// others. The index says which template functions a field depends on, but not which call of them. So only a field's
// text can show whether it derives from a kept credential.
type kept []*generatedField

// minMatchLength is the length below which one value may occur in another by chance.
const minMatchLength = 4

func keptCredentials(fields []*generatedField) (all kept) {
	for _, f := range fields {
		holds := func(other *generatedField) bool {
			isPart := len(other.rendered) >= minMatchLength && other.rendered != f.rendered &&
				strings.Contains(f.rendered, other.rendered)
			return isPart && other.isCredential() && other.isReplaced()
		}
		if f.isCredential() && f.isReplaced() && !slices.ContainsFunc(fields, holds) {
			all = append(all, f)
		}
	}
	return all
}

// textFor returns the value that a field must have to match the kept credentials. known is false if that cannot be
// worked out.
func (k kept) textFor(f *generatedField) (text string, known bool) {
	if slices.Contains(k, f) {
		return f.live, true
	}

	// The field may contain kept credentials word for word.
	swapped := k.swap(f.rendered, func(c *generatedField) string { return c.live })
	if swapped != f.rendered {
		rest := k.swap(f.rendered, func(*generatedField) string { return "" })
		isAllKept := strings.TrimSpace(rest) == ""
		// In a Secret, what else differs may be one more generated value.
		hidesMore := !onlyRandom(f.functions) || (f.isCredential() && f.live != "")
		if swapped == f.live || isAllKept || !hidesMore {
			return swapped, true
		}
		return f.live, isPEM(f.rendered) && isPEM(f.live)
	}

	switch {
	case !k.shareSource(f):
		return f.rendered, true
	case isPEM(f.rendered):
		return f.live, f.live != ""
	case isChecksumAnnotation(f) || k.isIndependentRandom(f):
		return f.rendered, true
	}

	// The field derives from a credential in some other way, such as by a hash. The live value can be used only if it
	// is one word of the same length, because a longer text may have changed in other ways too.
	isLikeHash := len(strings.Fields(f.rendered)) == 1 && len(f.live) == len(f.rendered)
	return f.live, f.live != "" && isLikeHash
}

// swap replaces each kept credential's rendered value in a text, both in plain form and in base64.
func (k kept) swap(text string, with func(*generatedField) string) string {
	var pairs []string
	for _, c := range k {
		if len(c.rendered) >= minMatchLength || c.rendered == text {
			pairs = append(pairs, c.rendered, with(c), encoded(c.rendered), encoded(with(c)))
		}
		// A YAML block drops the end of a certificate's last line.
		if trimmed := strings.TrimSpace(c.rendered); len(trimmed) >= minMatchLength {
			pairs = append(pairs, trimmed, strings.TrimSpace(with(c)))
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// shareSource reports whether a field may come from the same call of a template function as a kept credential.
func (k kept) shareSource(f *generatedField) bool {
	family := func(function string) string {
		if strings.HasPrefix(function, "gen") {
			return "gen" // a certificate depends on its CA and on its key
		}
		return function
	}

	// A field without known functions may come from any.
	if len(f.functions) == 0 {
		return true
	}

	usedByField := func(function string) bool {
		return slices.ContainsFunc(f.functions, func(own string) bool { return family(own) == family(function) })
	}
	return slices.ContainsFunc(k, func(c *generatedField) bool {
		return len(c.functions) == 0 || slices.ContainsFunc(c.functions, usedByField)
	})
}

// onlyRandom reports whether all the functions return a random text and nothing more.
func onlyRandom(functions []string) bool {
	for _, name := range functions {
		if !strings.HasPrefix(name, "rand") && name != "uuidv4" {
			return false
		}
	}
	return len(functions) > 0
}

var (
	hexDigits   = regexp.MustCompile(`^[0-9a-f]{8,}$`)
	randomToken = regexp.MustCompile(`^[0-9A-Za-z]+$|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	readable    = regexp.MustCompile(`^[ -~]{9,}$`)
)

// isChecksumAnnotation reports whether a field is a checksum that exists to restart pods. A new value does no other
// harm.
func isChecksumAnnotation(f *generatedField) bool {
	return len(f.path) > 1 && f.path[len(f.path)-2].Field == "annotations" && hexDigits.MatchString(f.rendered)
}

// isIndependentRandom reports whether a field is a random text of its own: not a hash, not an encoding of something
// else, and not overlapping a kept credential.
func (k kept) isIndependentRandom(f *generatedField) bool {
	if !onlyRandom(f.functions) || !randomToken.MatchString(f.rendered) {
		return false
	}

	wholeBase64Groups := f.rendered[:len(f.rendered)/4*4]
	if hexDigits.MatchString(f.rendered) || readable.MatchString(decoded(wholeBase64Groups)) {
		return false
	}

	return !slices.ContainsFunc(k, func(c *generatedField) bool {
		ours := strings.ToLower(f.rendered)
		theirs := strings.ToLower(c.rendered)
		return strings.Contains(theirs, ours) || strings.Contains(ours, theirs)
	})
}
