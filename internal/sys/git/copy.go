package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CopyWorkingTree copies what `git add -A` would commit into dir: edits and new files, and nothing ignored.
func (r *Repo) CopyWorkingTree(ctx context.Context, dir string) error {
	names, err := r.WorkingFiles(ctx)
	if err != nil {
		return err
	}

	for _, name := range names {
		from := filepath.Join(r.Dir, name)
		to := filepath.Join(dir, name)
		info, err := os.Lstat(from)
		switch {
		case err != nil: // deleted, and not yet committed
			continue
		case !info.IsDir():
			err = CopyFile(from, to, info.Mode())
		case isRepo(from):
			err = (&Repo{Dir: from}).CopyWorkingTree(ctx, to)
		}

		if err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o700)
}

func isRepo(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil
}

// CopyFile copies a file or a link as git would keep it, and passes over anything else.
func CopyFile(from, to string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}

	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}

	if !mode.IsRegular() {
		return nil
	}

	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

// Export writes a commit's files into dir, with those of the submodules that are checked out.
func (r *Repo) Export(ctx context.Context, commit, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	// The files are checked out from a temporary index, as `git archive` would leave out those marked export-ignore.
	index := dir + ".index"
	defer os.Remove(index)
	withIndex := func(args ...string) (string, error) {
		args = append([]string{"-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"}, args...)
		command := r.command(ctx, args...)
		command.Env = append(command.Env, "GIT_INDEX_FILE="+index)
		return output(command)
	}

	if _, err := withIndex("read-tree", commit); err != nil {
		return err
	}

	_, checkoutErr := withIndex("checkout-index", "--all", "--prefix="+dir+"/")

	// Each entry is "MODE ID STAGE\tNAME", and the mode 160000 marks a submodule.
	staged, err := withIndex("ls-files", "-z", "--stage")
	for entry := range strings.SplitSeq(staged, "\x00") {
		rest, isSubmodule := strings.CutPrefix(entry, "160000 ")
		if !isSubmodule {
			continue
		}

		id, _, _ := strings.Cut(rest, " ")
		_, name, _ := strings.Cut(rest, "\t")
		submodule := &Repo{Dir: filepath.Join(r.Dir, name)}
		if isRepo(submodule.Dir) {
			err = errors.Join(err, submodule.Export(ctx, id, filepath.Join(dir, name)))
		}
	}

	return errors.Join(checkoutErr, err)
}

// Freeze makes a tree object of what `git add -A` would commit. The new objects go under scratch, where only the
// repository that it returns sees them.
func (r *Repo) Freeze(ctx context.Context, scratch string) (_ *Repo, tree string, err error) {
	paths, err := r.run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "index")
	if err != nil {
		return nil, "", err
	}

	objects, index, _ := strings.Cut(strings.TrimSuffix(paths, "\n"), "\n")
	dir, err := os.MkdirTemp(scratch, "objects-")
	if err != nil {
		return nil, "", err
	}

	// The copy keeps the index's modification time, which git uses to tell which files it need not read again.
	indexCopy := dir + ".index"
	if info, err := os.Stat(index); err == nil {
		copyErr := CopyFile(index, indexCopy, 0)
		timeErr := os.Chtimes(indexCopy, info.ModTime(), info.ModTime())
		if err := errors.Join(copyErr, timeErr); err != nil {
			return nil, "", err
		}
	}

	frozen := &Repo{
		Dir: r.Dir,
		environment: []string{
			"GIT_OBJECT_DIRECTORY=" + dir,
			`GIT_ALTERNATE_OBJECT_DIRECTORIES="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(objects) + `"`,
		},
	}
	staging := &Repo{
		Dir:         r.Dir,
		environment: append([]string{"GIT_INDEX_FILE=" + indexCopy}, frozen.environment...),
	}

	if _, err := staging.run(ctx, "-c", "core.splitIndex=false", "add", "--all"); err != nil {
		return nil, "", err
	}

	tree, err = staging.run(ctx, "-c", "core.splitIndex=false", "write-tree")
	return frozen, strings.TrimSpace(tree), err
}
