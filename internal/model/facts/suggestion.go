package facts

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const suggestionMark = "# What rehearse found missing. Check that the real cluster has it, " +
	"and add this file as the last --facts.\n"

// CheckSuggestion refuses a path at which a suggestion cannot be written, or would replace the user's own file.
func CheckSuggestion(path string) error {
	if !userfile.IsDir(filepath.Dir(path)) {
		return fmt.Errorf("the folder of %s does not exist. Create it", path)
	}

	isSuggestion := func(text []byte) bool { return bytes.HasPrefix(text, []byte(suggestionMark)) }
	if userfile.CheckReplaceable(path, isSuggestion) != nil {
		return fmt.Errorf("%s exists, and is no earlier suggestion. Name a new file", path)
	}
	return nil
}

// WriteSuggestion writes the file. It checks the path again, as a file may have been saved there during the run.
func WriteSuggestion(path string, earlier []byte, layers []*Facts) error {
	if err := CheckSuggestion(path); err != nil {
		return err
	}
	return userfile.WriteAtomic(path, Suggestion(earlier, layers), 0o644)
}

// Suggestion returns the text of a suggestion file: the earlier suggestion, which still applies, and then the
// layers. Nil layers are skipped.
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
		headerOnly := new(Facts).Adding()
		documents = append(documents, headerOnly.YAML())
	}
	return []byte(suggestionMark + strings.Join(documents, "---\n"))
}
