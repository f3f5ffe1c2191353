package fluxrepo

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// artifact is what Flux keeps of a source: no links, and nothing that is to be ignored.
type artifact struct {
	dir string
	sourceCopy
}

// shownIn names a file of an artifact as the user knows it. It is empty unless that is in the repository at hand.
func (r *rendering) shownIn(a *artifact, whole string) string {
	inside, err := filepath.Rel(a.dir, whole)
	if a.top == "" || err != nil || !filepath.IsLocal(inside) {
		return ""
	}
	return r.Shown(path.Join(a.top, inside))
}

// pack makes a source's artifact, once for all who use it.
func (r *rendering) pack(ctx context.Context, source *object.Object, copied sourceCopy) *artifact {
	spec := object.Convert[sourcev1.GitRepositorySpec](object.Map(source, "spec"))
	ignore := object.String(source, "spec", "ignore")

	included, ok := r.includedBy(ctx, source, spec.Include)
	if !ok {
		return nil
	}

	key := fmt.Sprint(copied.Root, ignore, spec.SparseCheckout, spec.Include, included)
	if r.artifacts[key] != nil {
		return r.artifacts[key]
	}

	dir, err := os.MkdirTemp(r.Scratch, "artifact-")
	if err == nil {
		err = linkKept(copied.Root, dir, ignore, spec.SparseCheckout)
	}

	for i := 0; i < len(included) && err == nil; i++ {
		from := filepath.Join(included[i], clean(spec.Include[i].GetFromPath()))
		err = linkKept(from, filepath.Join(dir, clean(spec.Include[i].GetToPath())), "", nil)
	}

	if err != nil {
		r.leaveOut("its source cannot be copied: "+err.Error(), "Make room in the temporary folder, and run again.")
		return nil
	}

	r.artifacts[key] = &artifact{dir: git.Resolved(dir), sourceCopy: copied}
	return r.artifacts[key]
}

// includedBy returns the folders of the artifacts that a GitRepository includes.
func (r *rendering) includedBy(
	ctx context.Context, source *object.Object, includes []sourcev1.GitRepositoryInclude,
) (dirs []string, ok bool) {
	own := r.Source
	defer func() { r.Source = own }()

	for _, include := range includes {
		key := object.KeyOf(source)
		key.Name = include.GitRepositoryRef.Name
		if slices.Contains(r.Inputs, key) {
			r.failToRender(fmt.Sprintf("%s is included twice, or includes itself", key))
			return nil, false
		}

		other := r.find(toolkit.Reference{Key: key})
		if other == nil {
			return nil, false
		}

		files := r.filesOf(ctx, other, include.GetFromPath())
		if files == nil {
			return nil, false
		}
		dirs = append(dirs, files.dir)
	}
	return dirs, true
}

// linkKept links the files that are not ignored into another folder. Patterns of the user's take the place of Flux's
// own for pictures, archives and CI files.
func linkKept(from, to, ignore string, only []string) error {
	domain := strings.Split(from, string(filepath.Separator))
	patterns, err := sourceignore.LoadIgnorePatterns(from, domain)
	if err != nil {
		return err
	}

	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), domain)...)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(domain)
	}
	ignored := sourceignore.NewMatcher(append(sourceignore.VCSPatterns(domain), patterns...))

	for _, name := range filesUnder(from, ".") {
		isLeftOut := len(only) > 0 &&
			!slices.ContainsFunc(only, func(dir string) bool { return within(name, clean(dir)) })
		if isLeftOut || ignored.Match(slices.Concat(domain, strings.Split(name, "/")), false) {
			continue
		}

		target := filepath.Join(to, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}

		_ = os.Remove(target) // an include replaces what is there
		if err := os.Link(filepath.Join(from, name), target); err != nil {
			return err
		}
	}
	return nil
}
