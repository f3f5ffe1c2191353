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

// Distance counts the insertions, deletions and changes between two words.
func Distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}

	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			change := diagonal
			if a[i] != b[j] {
				change++
			}
			diagonal = row[j+1]
			row[j+1] = min(change, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
