package apply

import (
	"regexp"
	"slices"
	"strings"
)

// kept are the credentials whose live value stays: those that were generated as a whole, not put together from others.
// The index says which template functions a field depends on, but not which call of them. So whether another field
// derives from one of these is told from its text.
type kept []*generatedField

// shortest is the length below which a value may stand in another by chance.
const shortest = 4

func keptCredentials(fields []*generatedField) (all kept) {
	for _, f := range fields {
		holds := func(other *generatedField) bool {
			isPart := len(other.made) >= shortest && other.made != f.made && strings.Contains(f.made, other.made)
			return isPart && other.isCredential() && other.isReplaced()
		}
		if f.isCredential() && f.isReplaced() && !slices.ContainsFunc(fields, holds) {
			all = append(all, f)
		}
	}
	return all
}

// textFor is what a field must say beside the kept credentials. known is false if that cannot be told.
func (k kept) textFor(f *generatedField) (text string, known bool) {
	if slices.Contains(k, f) {
		return f.live, true
	}

	if swapped := k.swap(f.made, func(c *generatedField) string { return c.live }); swapped != f.made {
		rest := k.swap(f.made, func(*generatedField) string { return "" })
		isAllKept := strings.TrimSpace(rest) == ""
		// In a Secret, what else differs may be one more generated value.
		hidesMore := !onlyDraws(f.functions) || (f.isCredential() && f.live != "")
		if swapped == f.live || isAllKept || !hidesMore {
			return swapped, true
		}
		return f.live, isPEM(f.made) && isPEM(f.live)
	}

	switch {
	case !k.shareSource(f):
		return f.made, true
	case isPEM(f.made):
		return f.live, f.live != ""
	case isRestartMark(f) || k.isOwnDraw(f):
		return f.made, true
	}

	// A hash, say. A longer text may have changed in other ways too.
	return f.live, f.live != "" && len(strings.Fields(f.made)) == 1 && len(f.live) == len(f.made)
}

// swap replaces the render's value of each kept credential, as it is and in base64.
func (k kept) swap(text string, with func(*generatedField) string) string {
	var pairs []string
	for _, c := range k {
		if len(c.made) >= shortest || c.made == text {
			pairs = append(pairs, c.made, with(c), encoded(c.made), encoded(with(c)))
		}
		// A YAML block drops the end of a certificate's last line.
		if trimmed := strings.TrimSpace(c.made); len(trimmed) >= shortest {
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

	return len(f.functions) == 0 || slices.ContainsFunc(k, func(c *generatedField) bool {
		return len(c.functions) == 0 || slices.ContainsFunc(c.functions, func(theirs string) bool {
			return slices.ContainsFunc(f.functions, func(ours string) bool { return family(ours) == family(theirs) })
		})
	})
}

// onlyDraws reports whether all the functions return a random text and nothing more.
func onlyDraws(functions []string) bool {
	return len(functions) > 0 && !slices.ContainsFunc(functions, func(name string) bool {
		return !strings.HasPrefix(name, "rand") && name != "uuidv4"
	})
}

var (
	hexDigits = regexp.MustCompile(`^[0-9a-f]{8,}$`)
	oneDraw   = regexp.MustCompile(`^[0-9A-Za-z]+$|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	readable  = regexp.MustCompile(`^[ -~]{9,}$`)
)

// isRestartMark reports whether a field is a checksum that is there to restart pods. A new one does no more.
func isRestartMark(f *generatedField) bool {
	return len(f.path) > 1 && f.path[len(f.path)-2].Field == "annotations" && hexDigits.MatchString(f.made)
}

// isOwnDraw reports whether a field is a random text of its own: no hash, no encoding, and no part of a kept one.
func (k kept) isOwnDraw(f *generatedField) bool {
	if !onlyDraws(f.functions) || !oneDraw.MatchString(f.made) {
		return false
	}
	if hexDigits.MatchString(f.made) || readable.MatchString(decoded(f.made[:len(f.made)/4*4])) {
		return false
	}

	return !slices.ContainsFunc(k, func(c *generatedField) bool {
		ours := strings.ToLower(f.made)
		theirs := strings.ToLower(c.made)
		return strings.Contains(theirs, ours) || strings.Contains(ours, theirs)
	})
}
