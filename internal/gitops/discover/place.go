package discover

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Place is a file or a folder, on disk or in one revision of the repository.
type Place struct {
	// At is where to read it, and Name is what messages call it.
	At, Name string
	// Files is the revision, or nil for the disk. Top is the repository's folder, from which At counts in a revision.
	Files fs.FS
	Top   string
}

// OnDisk is the place of a path as the user gave it.
func OnDisk(path string) Place { return Place{At: path, Name: path} }

func (p Place) join(name string) Place {
	p.At = filepath.Join(p.At, name)
	p.Name = filepath.Join(p.Name, name)
	return p
}

// moved is the place of another path in the same files.
func (p Place) moved(at string) Place {
	relative, _ := filepath.Rel(p.At, at) // at was made from p.At
	return p.join(relative)
}

// whole is the place's whole path in the working tree.
func (p Place) whole() string {
	if p.Files == nil {
		return git.Resolved(p.At)
	}
	return filepath.Join(p.Top, p.At)
}

func (p Place) stat() (fs.FileInfo, error) {
	if p.Files == nil {
		return os.Stat(p.At)
	}
	return fs.Stat(p.Files, p.At)
}

// Exists reports whether there is anything at the place.
func (p Place) Exists() bool {
	_, err := p.stat()
	return err == nil
}

func (p Place) isDir() bool {
	info, err := p.stat()
	return err == nil && info.IsDir()
}

func (p Place) list() ([]fs.DirEntry, error) {
	if p.Files == nil {
		return os.ReadDir(p.At)
	}
	return fs.ReadDir(p.Files, p.At)
}

func (p Place) bytes() ([]byte, error) {
	if p.Files == nil {
		return userfile.ReadBytes(p.At)
	}
	return fs.ReadFile(p.Files, p.At)
}

// text reads the file. The error names it.
func (p Place) text() ([]byte, error) {
	data, err := p.bytes()
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), p.At, p.Name))
	}

	text, err := userfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	return text, nil
}

// read reads another path in the same files.
func (p Place) read(at string) ([]byte, error) { return p.moved(at).text() }

// marks say what a file may hold, as far as a search of its text can tell.
type marks struct {
	// argo is true for any of Argo's kinds, or a slip for one. applications is true for Argo CD's own.
	argo, applications bool
	// sources is true for values that describe Applications.
	sources  bool
	settings bool
	// unreadable is true for a file on disk that may hold anything.
	unreadable bool
}

var (
	argoMarker = regexp.MustCompile(`argoproj\.io/v1alpha1|argocd\.argoproj\.io/secret-type|` +
		`(?m:^kind: *["']?(Application|ApplicationSet|AppProject)["']?\s*$)`)
	applicationMarker = regexp.MustCompile(`kind"?: *["']?(Application|ApplicationSet|AppProject)\b|` +
		`argocd\.argoproj\.io/secret-type"?: *["']?cluster`)
	settingsWords = []string{"argocd-cm", "ConfigManagementPlugin", "cm:", "cmp:", "kustomize.buildOptions"}
)

func marksOf(data []byte) (m marks) {
	if text, err := userfile.Text(data); err == nil {
		data = text
	}
	has := func(word string) bool { return bytes.Contains(data, []byte(word)) }

	// The plain search spares most files the slower regular expressions.
	m.argo = (has(apps.Group) || has("App")) && argoMarker.Match(data)
	m.applications = m.argo && applicationMarker.Match(data)
	m.sources = has("repoURL") && has("destination")
	m.settings = slices.ContainsFunc(settingsWords, has)
	return m
}

// marks reads a file of a revision only once, however many revisions have it.
func (p Place) marks() marks {
	if tree, isTree := p.Files.(*git.Tree); isTree {
		_, entry, _ := tree.Resolve(p.At, nil)
		if entry.Kind != git.File {
			return marks{}
		}

		m, _ := git.Derive(tree, "marks", entry, marksOf)
		return m
	}

	data, err := p.bytes()
	if err != nil {
		return marks{unreadable: p.Exists() && !p.isDir()}
	}
	return marksOf(data)
}
