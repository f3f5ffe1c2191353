package receipt

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const (
	// unfinishedFile marks a folder whose last run left no receipt, so that a report on many folders cannot overlook
	// that run.
	unfinishedFile = artifactDir + "/no-receipt.txt"
	unfinishedText = "The last run of rehearse into this folder has not ended with a receipt.\n"

	// asideFile is an earlier receipt that a suite may yet reuse.
	asideFile = artifactDir + "/earlier-receipt.txt"
)

var kindLine = regexp.MustCompile(`(?m)^\s*"?kind"?: "?(` + ChartKind + `|` + WalkKind + `)"?,?$`)

// isReceipt reports whether rehearse wrote the text. It also recognises a receipt that is damaged, or that was cut off
// within its first lines.
func isReceipt(text []byte) bool {
	start := "apiVersion: " + userfile.APIVersion + "\nkind: "
	return kindLine.Match(text) ||
		bytes.HasPrefix([]byte(start+ChartKind), text) ||
		bytes.HasPrefix([]byte(start+WalkKind), text)
}

// checkReplaceable fails if the folder has a receipt.yaml that rehearse did not write.
func checkReplaceable(dir string) error {
	return userfile.CheckReplaceable(filepath.Join(dir, FileName), isReceipt)
}

// Withdraw removes a folder's receipt before a new run, so that it is never taken for that run's receipt. It does
// nothing to a folder without a receipt.
func Withdraw(dir string) error { return withdraw(dir, userfile.Remove) }

// SetAside is like Withdraw, but keeps the receipt under another name so that Restore can bring it back.
func SetAside(dir string) error {
	return withdraw(dir, func(path string) error { return os.Rename(path, filepath.Join(dir, asideFile)) })
}

func withdraw(dir string, remove func(path string) error) error {
	path := filepath.Join(dir, FileName)
	if !userfile.Exists(path) {
		return nil
	}

	unlock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer unlock()

	// Remove the receipt even if a full disk has no room for the marker.
	markErr := markUnfinished(dir)
	removeErr := remove(path)
	return errors.Join(removeErr, markErr)
}

// Restore brings back the receipt that was set aside, if there is one.
func Restore(dir string) error {
	if err := checkReplaceable(dir); err != nil {
		return err
	}

	err := os.Rename(filepath.Join(dir, asideFile), filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return userfile.Remove(filepath.Join(dir, unfinishedFile))
}

func markUnfinished(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, artifactDir), 0o755); err != nil {
		return err
	}
	return userfile.WriteAtomic(filepath.Join(dir, unfinishedFile), []byte(unfinishedText), 0o644)
}

// IsUnfinished reports whether the last run into a folder has not ended with a receipt.
func IsUnfinished(dir string) bool {
	return userfile.Exists(filepath.Join(dir, unfinishedFile)) && !userfile.Exists(filepath.Join(dir, FileName))
}
