package suite

import (
	"path/filepath"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// This file gives the base revision the options that it had. Values that come with the change must not reach the
// base's run: a finding that they cause would pass for an old one.

// settingsAtBase returns the options of the settings file config for the base's run. That file is the working tree's
// if the base had none.
func (b *baseRevision) settingsAtBase(config string, options waiver.ChartOptions) waiver.ChartOptions {
	if config != "" && b.fileAtBase(config) == "" {
		options = options.WithoutValues()
	}
	return options.WithFiles(b.fileAtBase)
}

// fileAtBase returns the base revision's version of a file, or "" if the change adds the file. What git does not
// hold, such as an ignored file or a URL, is the same for both revisions.
func (b *baseRevision) fileAtBase(file string) string {
	if waiver.IsURL(file) {
		return file
	}

	// The exported settings may name a file that is only in the working directory.
	if !userfile.Exists(file) {
		relative, _ := filepath.Rel(b.root, file)
		file = filepath.Join(b.repo.Dir, relative)
	}

	if exported := b.pathAtBase(file); exported != file {
		return exported
	}
	if b.headHolds(file) {
		return ""
	}
	return file
}

// headHolds reports whether a file is in the working tree, and not ignored.
func (b *baseRevision) headHolds(file string) bool {
	inside, inRepo := b.repo.Rel(file)
	if !inRepo {
		return false
	}

	_, entry, err := b.headTree.Resolve(inside, nil)
	return err != nil || entry.Kind != git.Absent
}
