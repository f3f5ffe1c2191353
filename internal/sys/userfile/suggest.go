package userfile

import (
	"fmt"
	"strings"
)

// Suggest is a sentence that offers the known word nearest to a wrong one, or all of them if none is near.
func Suggest(wrong string, known []string) string {
	if nearest, near := Nearest(wrong, known); near {
		return fmt.Sprintf("Did you mean %q?", nearest)
	}
	return "Choose from: " + strings.Join(known, ", ")
}

// Nearest returns the known word that a wrong one is most likely a slip for.
func Nearest(wrong string, known []string) (nearest string, near bool) {
	best := min(len(wrong)/3+2, 4)
	for _, word := range known {
		if d := Distance(strings.ToLower(wrong), strings.ToLower(word)); d < best {
			nearest = word
			best = d
			near = true
		}
	}
	return nearest, near
}

// IsSlipFor reports whether a word differs from another by so little that it can hardly be meant to. Words that differ
// in a digit, or that are short, are often both meant.
func IsSlipFor(wrong, right string) bool {
	isDigit := func(r rune) bool { return '0' <= r && r <= '9' }
	letters := func(word string) string { return strings.Join(strings.FieldsFunc(word, isDigit), "") }

	return letters(wrong) != letters(right) && Distance(wrong, right) <= min(len(right)/5, 2)
}

// Distance counts the insertions, deletions, changes and swaps of neighbours between two words.
func Distance(a, b string) int {
	// between[i][j] is that of a[:i] and b[:j].
	between := make([][]int, len(a)+1)

	for i := range between {
		between[i] = make([]int, len(b)+1)
		for j := range between[i] {
			if i == 0 || j == 0 {
				between[i][j] = i + j
				continue
			}

			least := min(between[i-1][j], between[i][j-1], between[i-1][j-1]) + 1
			if a[i-1] == b[j-1] {
				least = between[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				least = min(least, between[i-2][j-2]+1)
			}
			between[i][j] = least
		}
	}
	return between[len(a)][len(b)]
}
