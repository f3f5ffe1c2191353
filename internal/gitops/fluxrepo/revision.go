package fluxrepo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Revision is the working tree, a commit, or some folders outside any repository.
type Revision struct {
	Found
	Fetcher *fetch.Fetcher
	Secrets *redact.Redactor
	Scratch string
	// Excludes reports whether the user leaves out a name or a path.
	Excludes func(nameOrPath string) bool

	inRepository bool
	artifacts    map[string]*artifact
}

// Search finds the entries under some paths, or without any in the whole repository.
func (r *Revision) Search(ctx context.Context, paths []string) error {
	r.artifacts = map[string]*artifact{}
	search := Search{Excludes: r.Excludes}

	if r.inRepository = r.holds(ctx, paths); r.inRepository {
		if !r.Fetcher.Repo.Mentions(ctx, r.Fetcher.Commit, "."+toolkit.Domain) {
			return nil
		}
		if err := r.listRepository(ctx, &search, paths); err != nil {
			return err
		}
	} else {
		listDisk(&search, paths)
	}

	r.Found = search.Find()
	return nil
}

// holds reports whether all the paths lie in a repository that git can read.
func (r *Revision) holds(ctx context.Context, paths []string) bool {
	repo := r.Fetcher.Repo
	if repo == nil {
		return false
	}

	for _, each := range paths {
		if _, isInside := repo.Rel(each); !isInside {
			return false
		}
	}

	_, err := repo.RemoteNames(ctx)
	return err == nil
}

func (r *Revision) listRepository(ctx context.Context, search *Search, paths []string) (err error) {
	repo := r.Fetcher.Repo
	search.InRepository = true
	for _, each := range paths {
		inside, _ := repo.Rel(each)
		search.Given = append(search.Given, filepath.ToSlash(inside))
	}

	if r.Fetcher.Commit == "" {
		search.Root = repo.Dir
		search.Files, err = repo.WorkingFiles(ctx)
		return err
	}

	tree, err := r.Fetcher.Tree(ctx)
	if err != nil {
		return err
	}

	search.Root = tree.Root
	search.Files = filesUnder(tree.Root, ".")
	return nil
}

func listDisk(search *Search, paths []string) {
	search.Root = "/"

	for _, each := range paths {
		if whole, err := filepath.Abs(each); err == nil && userfile.Exists(whole) {
			given := clean(git.Resolved(whole))
			search.Given = append(search.Given, given)
			search.Files = append(search.Files, filesUnder(search.Root, given)...)
		}
	}
}

// filesUnder passes over what cannot be read.
func filesUnder(root, dir string) (files []string) {
	_ = fs.WalkDir(os.DirFS(root), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case err == nil && entry.Type().IsRegular():
			files = append(files, name)
		}
		return nil
	})
	return files
}

// ownTree is the private copy of an entry's top.
func (r *Revision) ownTree(ctx context.Context, entry Entry) (*fetch.Copy, error) {
	if !r.inRepository {
		return r.Fetcher.Fetch(ctx, fetch.Address{RepoURL: r.Fetcher.Folder("/" + entry.Top)})
	}

	tree, err := r.Fetcher.Tree(ctx)
	if err != nil {
		return nil, fmt.Errorf("copying the repository: %w", err)
	}

	top := *tree
	top.Root = filepath.Join(tree.Root, entry.Top)
	return &top, nil
}

// shown is how a file under an entry's top is named: from the top of the repository, or else from the current folder.
func (r *Revision) shown(entry Entry, name string) string { return r.Shown(path.Join(entry.Top, name)) }

// Shown is how a file that a search has found is named.
func (r *Revision) Shown(name string) string {
	if r.inRepository {
		return name
	}

	here, _ := os.Getwd()
	relative, err := filepath.Rel(git.Resolved(here), "/"+name)
	if err == nil && !strings.HasPrefix(relative, "../../") {
		return relative
	}
	return "/" + name
}

// Read returns a file by its shown name. It is empty if there is none.
func (r *Revision) Read(ctx context.Context, name string) []byte {
	if r.inRepository {
		tree, err := r.Fetcher.Tree(ctx)
		if err != nil {
			return nil
		}
		name = filepath.Join(tree.Root, name)
	}

	text, _ := userfile.Read(name)
	return text
}

// Differing lists the files that are not the same in another revision of the repository.
func (r *Revision) Differing(ctx context.Context, other *Revision) (files []string, _ error) {
	var roots, names []string
	for _, each := range []*Revision{r, other} {
		tree, err := each.Fetcher.Tree(ctx)
		if err != nil {
			return nil, err
		}

		roots = append(roots, tree.Root)
		names = append(names, filesUnder(tree.Root, ".")...)
	}

	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		ours, notOurs := os.ReadFile(filepath.Join(roots[0], name))
		theirs, notTheirs := os.ReadFile(filepath.Join(roots[1], name))
		if notOurs != nil || notTheirs != nil || !bytes.Equal(ours, theirs) {
			files = append(files, name)
		}
	}
	return files, nil
}
