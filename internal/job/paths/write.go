package paths

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// writeAll writes each derived annotation into its holder: the Application itself, or the ApplicationSet that
// generates it. judged has one entry for each of applications. The notes name the holders that were not written.
func writeAll(
	set *apps.Set, applications []*affected.App, judged []receipt.PathsApplication,
) (notes []string, _ error) {
	var outdated []object.Key
	byHolder := map[object.Key][]*receipt.PathsApplication{}
	for i, app := range applications {
		byHolder[app.Holder] = append(byHolder[app.Holder], &judged[i])
		switch judged[i].Fit {
		case receipt.Missing, receipt.TooNarrow, receipt.TooWide:
			outdated = append(outdated, app.Holder)
		}
	}
	slices.SortFunc(outdated, object.Key.Compare)

	files := filesByObject(set)
	for _, holder := range slices.Compact(outdated) {
		whyNot, err := writeHolder(files[holder], holder, byHolder[holder])
		if err != nil {
			return nil, err
		}

		if whyNot != "" {
			notes = append(notes, fmt.Sprintf("The %s %s was not written: %s.", holder.Kind, holder.Name, whyNot))
		}
		for _, a := range byHolder[holder] {
			a.Written = whyNot == ""
		}
	}

	return notes, nil
}

// filesByObject maps each object in the set's files to the path of its file.
func filesByObject(set *apps.Set) map[object.Key]string {
	files := map[object.Key]string{}
	for _, file := range set.Files {
		for _, o := range file.Objects {
			key := object.KeyOf(o)
			key.Namespace = cmp.Or(key.Namespace, argo.Namespace)
			files[key] = file.Path
		}
	}
	return files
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
