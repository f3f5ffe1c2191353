package paths

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/render/kustomize"
)

// readerOf says what makes a missed file an input, and returns an entry that covers it.
func (g gap) readerOf(file string) (cause, entry string) {
	own := path.Clean("./" + g.source.Path)
	listed := path.Join("/", g.listedPath(file))

	if written := g.helmFileFor(file); written != "" {
		return fmt.Sprintf("The Application gives Helm the file %s", written), listed
	}
	if within(file, own) {
		return fmt.Sprintf("No entry covers all of the source's own folder, %s", own), "."
	}

	if dependency := g.folderWith(file, "Chart.yaml"); dependency != "" && g.holds(own, "Chart.yaml") {
		return fmt.Sprintf("The chart depends on the chart in %s", dependency), path.Join("/", dependency)
	}

	if !g.holds(own, kustomize.Names...) {
		return fmt.Sprintf("The render reads %s, outside the source's folder", listed[1:]), listed
	}
	if base := g.folderWith(file, kustomize.Names...); base != "" {
		return fmt.Sprintf("Kustomize reads %s as a base or a component", base), path.Join("/", base)
	}
	return fmt.Sprintf("Kustomize reads %s, outside the source's folder", listed[1:]), listed
}

// listedPath returns the outermost path that the source's inputs make an annotation list for a file.
func (g gap) listedPath(file string) string {
	listed := file
	for _, in := range g.inputs {
		if name := pathToList(in); within(listed, name) {
			listed = name
		}
	}
	return listed
}

// helmFileFor returns the value file or file parameter that names a file, as it is written, or "".
func (g gap) helmFileFor(file string) string {
	for _, written := range renderkey.HelmFiles(&g.source) {
		pattern := written
		if reference, rest, _ := strings.Cut(written, "/"); strings.HasPrefix(reference, "$") {
			pattern = "/" + rest
		}

		if g.covers(pattern, file) {
			return written
		}
	}
	return ""
}

// folderWith returns the nearest folder above a file from which the render reads a file of one of the names, or "".
func (g gap) folderWith(file string, names ...string) string {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if g.holds(dir, names...) {
			return dir
		}
	}
	return ""
}

// holds reports whether a folder has a file of one of the names, and the render reads it.
func (g gap) holds(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		file := path.Join(dir, name)
		_, exists := slices.BinarySearch(g.files, file)

		reads := func(in renderkey.Input) bool { return in.ID != "" && within(file, in.Path) }
		return exists && slices.ContainsFunc(g.inputs, reads)
	})
}
