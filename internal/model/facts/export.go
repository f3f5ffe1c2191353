package facts

import (
	"bytes"
	"regexp"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const exportMark = "# Written by rehearse facts, which may replace it. Put your own facts in a further --facts.\n"

// WriteExport writes the text of a live cluster's facts. It replaces no file but an earlier export.
func WriteExport(path, text string) error {
	if err := userfile.CheckReplaceable(path, isExport); err != nil {
		return err
	}
	return userfile.WriteAtomic(path, []byte(exportMark+text), 0o644)
}

var unreadWarning = regexp.MustCompile(`^# This identity may not list .*\n`)

// isExport reports whether rehearse wrote a file. Older releases wrote no mark, so a file also counts if it is
// formatted exactly as rehearse would format it.
func isExport(text []byte) bool {
	if bytes.HasPrefix(text, []byte(exportMark)) {
		return true
	}

	text = unreadWarning.ReplaceAll(text, nil)
	documents, err := userfile.DecodeText[Facts]("", text, "Facts")
	if err != nil || len(documents) != 1 {
		return false
	}
	return len(documents[0].Nodes) > 0 && documents[0].YAML() == string(text)
}
