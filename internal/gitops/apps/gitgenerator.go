package apps

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/applicationset/services"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/object"
)

// gitFiles lists a repository as the repo-server does by default.
type gitFiles struct {
	services.Repos
	ctx  context.Context // the generators do not pass the caller's context on
	open Repos
}

func (g gitFiles) walk(url, revision string, visit func(files fs.FS, name string, entry fs.DirEntry) error) error {
	files, err := g.open(g.ctx, fetch.Address{RepoURL: url, TargetRevision: revision})
	if err != nil {
		return err
	}

	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return visit(files, name, entry)
	})
}

func (g gitFiles) GetDirectories(
	_ context.Context,
	url, revision, _ string,
	_ bool,
	_ *v1alpha1.SourceIntegrity,
) (all []string, err error) {
	err = g.walk(url, revision, func(_ fs.FS, name string, entry fs.DirEntry) error {
		if !entry.IsDir() {
			return nil
		}
		if strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}

		all = append(all, name)
		return nil
	})
	return all, err
}

func (g gitFiles) GetFiles(
	_ context.Context,
	url, revision, _, pattern string,
	_ bool,
	_ *v1alpha1.SourceIntegrity,
) (map[string][]byte, error) {
	matches, err := pathspec(pattern)
	if err != nil {
		return nil, fmt.Errorf("the path %q is no pattern: %w", pattern, err)
	}

	found := map[string][]byte{}
	err = g.walk(url, revision, func(files fs.FS, name string, entry fs.DirEntry) (err error) {
		if !entry.IsDir() && matches.MatchString(name) {
			found[name], err = fs.ReadFile(files, name)
		}
		return err
	})
	return found, err
}

// pathspec compiles a pattern to match as `git ls-files` does: a star crosses folders, and a folder stands for
// everything in it.
func pathspec(pattern string) (*regexp.Regexp, error) {
	pattern = path.Clean(pattern)
	if pattern == "." {
		pattern = "*"
	}

	literal := regexp.QuoteMeta(pattern)
	restoreWildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\[!`, "[^", `\[`, "[", `\]`, "]")
	return regexp.Compile("^(" + restoreWildcards.Replace(literal) + "|" + literal + "(/.*)?)$")
}

// gitRequest is what one git generator asks for: a repository, and the folders that its patterns start with.
type gitRequest struct {
	address fetch.Address
	paths   []string
	// files are the whole patterns of a generator of files.
	files []string
}

// Reads reports whether a file fits one of the ApplicationSet's generators of files.
func (s *ApplicationSet) Reads(file string) bool {
	fits := func(pattern string) bool { return Matches(parameter.ReplaceAllString(pattern, "*"), file) }
	asksFor := func(asked gitRequest) bool { return slices.ContainsFunc(asked.files, fits) }
	return slices.ContainsFunc(gitGenerators(s), asksFor)
}

// Repositories are those that the ApplicationSet's git generators read.
func (s *ApplicationSet) Repositories() (all []fetch.Address) {
	for _, asked := range gitGenerators(s) {
		all = append(all, asked.address)
	}
	return all
}

// gitGenerators finds an ApplicationSet's git generators, at any depth.
func gitGenerators(set *ApplicationSet) (all []gitRequest) {
	var spec any
	encoded, _ := json.Marshal(set.Spec) // it was decoded from JSON
	_ = json.Unmarshal(encoded, &spec)

	object.Walk(spec, func(at object.Path, value any) bool {
		if _, isMap := value.(map[string]any); at.Last() != "git" || !isMap {
			return true
		}

		generator := object.Convert[v1alpha1.GitGenerator](value)
		asked := gitRequest{address: fetch.Address{RepoURL: generator.RepoURL, TargetRevision: generator.Revision}}
		for _, item := range generator.Directories {
			asked.paths = append(asked.paths, fixedStart(item.Path))
		}
		for _, item := range generator.Files {
			asked.paths = append(asked.paths, fixedStart(item.Path))
			asked.files = append(asked.files, item.Path)
		}

		all = append(all, asked)
		return false
	})
	return all
}

// fixedStart is the folder above the first wildcard or parameter of a pattern.
func fixedStart(pattern string) string {
	if i := strings.IndexAny(pattern, "*?[{"); i >= 0 {
		return path.Dir(pattern[:i] + "x")
	}
	return pattern
}
