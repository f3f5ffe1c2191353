package affected

import (
	"path"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// DeliveredCharts returns a function that reports whether a chart's folder, from the top of the repository, is judged
// through Applications: it is rendered by one, or it makes some.
func DeliveredCharts(surveys ...*Survey) func(dir string) bool {
	dirs := map[string]bool{}
	for _, v := range surveys {
		addRoot := func(root *apps.Root) {
			for _, whole := range append([]string{root.At}, root.Reads...) {
				inside, _ := filepath.Rel(v.Fetcher.Repo.Dir, whole)
				dirs[inside] = true
			}
		}

		for _, app := range v.Apps {
			if app.Root.Kind != apps.FileRoot {
				addRoot(app.Root)
			}
			for _, dir := range v.foldersRenderedBy(app) {
				dirs[dir] = true
			}
		}

		for _, gap := range v.Gaps {
			if gap.Root != nil {
				addRoot(gap.Root)
			}
		}
	}

	// Kustomize keeps a chart that it has pulled in a folder of the chart's name and version.
	return func(dir string) bool { return dirs[dir] || dirs[path.Dir(dir)+"/"] }
}

// foldersRenderedBy lists the repository's folders that an Application reads as charts. A folder that it reads whole is
// listed with a final slash too.
func (v *Survey) foldersRenderedBy(app *App) (dirs []string) {
	for _, source := range app.Sources {
		for _, in := range source.Inputs {
			origin := source.Origins[in.Ref]
			at := path.Join(origin.Under, in.Path)

			switch {
			case !v.IsLocalRepo(origin) && origin.Under == "":
			case in.Kind == git.File && path.Base(at) == "Chart.yaml":
				dirs = append(dirs, path.Dir(at))
			case in.Kind == git.Folder && in.ID != "":
				dirs = append(dirs, at, at+"/")
			}
		}
	}
	return dirs
}
