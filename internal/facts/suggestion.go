package facts

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const suggestionMark = "# What rehearse found missing. Check that the real cluster has it, and add this file as the last --facts.\n"

// CheckSuggestion refuses a path at which a suggestion cannot be written, or would replace the user's own file.
func CheckSuggestion(path string) error {
	text, err := os.ReadFile(path)
	if err == nil && len(bytes.TrimSpace(text)) > 0 && !bytes.HasPrefix(text, []byte(suggestionMark)) {
		return fmt.Errorf("%s exists, and is no earlier suggestion. Name a new file", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("the folder of %s does not exist. Create it", path)
	}
	return nil
}

// Suggestion is the file that holds the layers, some of which may be nil, after an earlier suggestion that still holds.
func Suggestion(earlier []byte, layers []*Facts) []byte {
	documents := []string{}
	if rest := bytes.TrimPrefix(earlier, []byte(suggestionMark)); len(rest) > 0 {
		documents = append(documents, string(rest))
	}
	for _, layer := range layers {
		if layer != nil {
			documents = append(documents, layer.YAML())
		}
	}
	if len(documents) == 0 {
		documents = append(documents, new(new(Facts).Adding()).YAML())
	}
	return []byte(suggestionMark + strings.Join(documents, "---\n"))
}
