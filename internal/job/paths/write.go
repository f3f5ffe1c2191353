package paths

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// holder is an Application or an ApplicationSet, and the file that has it. The file is empty if none does.
type holder struct {
	object.Key
	file string
}

// writeAll writes each derived annotation into its holder: the Application itself, or the ApplicationSet that
// generates it. judged has one entry for each of applications. The notes name the holders that were not written.
func writeAll(
	set *apps.Set, applications []*affected.App, judged []receipt.PathsApplication,
) (notes []string, _ error) {
	files := filesByObject(set)

	var outdated []holder
	byHolder := map[holder][]*receipt.PathsApplication{}
	for i, app := range applications {
		h := holder{Key: app.Holder, file: fileOf(app, files[app.Holder])}
		byHolder[h] = append(byHolder[h], &judged[i])

		switch judged[i].Fit {
		case receipt.Missing, receipt.TooNarrow, receipt.TooWide:
			outdated = append(outdated, h)
		}
	}
	slices.SortFunc(
		outdated,
		func(a, b holder) int { return cmp.Or(a.Compare(b.Key), strings.Compare(a.file, b.file)) },
	)

	for _, h := range slices.Compact(outdated) {
		whyNot, err := writeHolder(h.file, h.Key, byHolder[h])
		if err != nil {
			return nil, err
		}
		if whyNot != "" {
			notes = append(notes, fmt.Sprintf("The %s %s was not written: %s.", h.Kind, h.Name, whyNot))
		}

		for _, a := range byHolder[h] {
			a.Written = whyNot == ""
		}
	}
	return notes, nil
}

// filesByObject maps each object in the set's files to the paths of the files that have it.
func filesByObject(set *apps.Set) map[object.Key][]string {
	files := map[object.Key][]string{}
	for _, file := range set.Files {
		for _, o := range file.Objects {
			key := object.KeyOf(o)
			key.Namespace = cmp.Or(key.Namespace, argo.Namespace)
			if !slices.Contains(files[key], file.Path) {
				files[key] = append(files[key], file.Path)
			}
		}
	}
	return files
}

// fileOf picks an Application's own among the files that have an object of its holder's name, or returns "".
func fileOf(app *affected.App, files []string) string {
	if len(files) == 1 {
		return files[0]
	}

	for _, file := range files {
		if app.File == file || strings.HasPrefix(app.File, file+" (") {
			return file
		}
	}
	return ""
}

// writeHolder writes the annotation that all Applications of one holder share, or says why it cannot.
// file is empty if no file has the holder.
func writeHolder(file string, holder object.Key, judged []*receipt.PathsApplication) (whyNot string, _ error) {
	derived := judged[0].Derived
	differs := func(a *receipt.PathsApplication) bool { return a.Derived != derived }
	switch {
	case file == "":
		return "a parent renders it. Put the annotation into that one's template", nil
	case derived == "":
		return "no annotation can be derived. Remove the present one", nil
	case slices.ContainsFunc(judged, differs):
		return "its Applications need different paths. Write them with its parameters", nil
	}

	err := editFile(file, holder, derived)
	if errors.Is(err, errLayout) {
		return err.Error(), nil
	}
	return "", err
}

// editFile sets the annotation in a file. It keeps symbolic links, the file's mode, and a byte order mark.
func editFile(file string, holder object.Key, value string) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}

	info, statErr := os.Stat(file)
	data, readErr := userfile.ReadBytes(file)
	if err := errors.Join(statErr, readErr); err != nil {
		return err
	}

	body := bytes.TrimPrefix(data, []byte("\uFEFF"))
	byteOrderMark := data[:len(data)-len(body)]
	edited, err := Set(string(body), holder, value)
	if err != nil {
		return err
	}
	return userfile.WriteAtomic(file, slices.Concat(byteOrderMark, []byte(edited)), info.Mode().Perm())
}
