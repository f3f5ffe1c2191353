package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Input is how a command is told of a set of Applications.
type Input struct {
	Paths []string
	// Repo is a folder in the repository at hand, and RepoURLs are addresses of it beside those of its remotes.
	Repo     string
	RepoURLs []string
	// Sources, Clusters and Settings are files.
	Sources, Clusters, Settings string
	Offline, PlainHTTP          bool
}

// Surroundings are the files that hold for every version of a set.
type Surroundings struct {
	// Listed are the clusters of the file, and ArgoCD the data of argocd-cm.
	Listed []Cluster
	ArgoCD map[string]string

	input        Input
	replacements []fetch.Replacement
}

// Version is a set as it is at one time, and what fetches its sources.
type Version struct {
	*Set
	Fetcher *fetch.Fetcher
}

// Surroundings reads the files.
func (in Input) Surroundings() (s *Surroundings, err error) {
	s = &Surroundings{input: in}
	if in.Sources != "" {
		s.replacements, err = fetch.ReadReplacements(in.Sources)
	}
	if in.Clusters != "" && err == nil {
		s.Listed, err = ReadClusters(in.Clusters)
	}
	if in.Settings != "" && err == nil {
		s.ArgoCD, err = ReadSettings(in.Settings)
	}
	return s, err
}

// Options says where the sources of the set in those paths come from, at a revision or in the working tree.
func (s *Surroundings) Options(
	ctx context.Context,
	paths []string,
	revision string,
) (options fetch.Options, err error) {
	in := s.input
	options = fetch.Options{
		URLs:         in.RepoURLs,
		Replacements: s.replacements,
		Offline:      in.Offline,
		PlainHTTP:    in.PlainHTTP,
	}
	for _, path := range append(slices.Clip(paths), ".") {
		options.Repo = cmp.Or(options.Repo, git.Around(cmp.Or(in.Repo, path)))
	}

	if _, missing := os.Stat(cmp.Or(in.Repo, ".")); missing != nil {
		return options, fmt.Errorf("--repo %s does not exist. Give a folder of a git repository", in.Repo)
	}

	switch {
	case options.Repo == nil && (in.Repo != "" || len(in.RepoURLs) > 0 || revision != ""):
		err = fmt.Errorf(
			"%s is in no git repository. Give one with --repo",
			cmp.Or(in.Repo, strings.Join(paths, ", "), "this folder"),
		)
	case revision != "":
		options.Commit, err = options.Repo.Commit(ctx, revision)
	}
	return options, err
}

// Open reads the set in the paths: as they are, or at a revision of the repository at hand.
func (s *Surroundings) Open(ctx context.Context, paths []string, revision, scratch string) (*Version, error) {
	options, err := s.Options(ctx, paths, revision)
	if err != nil {
		return nil, err
	}

	v := &Version{Fetcher: fetch.NewFetcher(ctx, options, scratch)}
	var located []Path
	for _, path := range paths {
		at := Path{At: path, Name: path}
		if revision != "" {
			if inside, is := options.Repo.Rel(path); is {
				tree, err := v.Fetcher.Tree(ctx)
				if err != nil {
					return nil, err
				}
				at.At = filepath.Join(tree.Root, inside)
				if !userfile.Exists(at.At) {
					continue // it is newer
				}
			}
		}

		located = append(located, at)
	}

	v.Set, err = Read(located)
	return v, err
}

// Repos gives the git generator the version's repositories.
func (v *Version) Repos(ctx context.Context, address fetch.Address) (fs.FS, error) {
	copied, err := v.Fetcher.Fetch(ctx, address)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(copied.Root) // no link leads out of it
	if err != nil {
		return nil, err
	}
	return root.FS(), nil
}

// Locals fetches an Application's sources, and completes the charts among them.
func (v *Version) Locals(ctx context.Context, app *Application) (locals []argo.Local, err error) {
	for _, s := range app.Spec.GetSources() {
		copied, err := v.Fetcher.Fetch(ctx, AddressOf(s))
		if err != nil {
			return nil, err
		}

		local := argo.Local{Source: s, Root: copied.Root, Path: s.Path, Revision: copied.Revision}
		if copied.Whole {
			local.Path = "."
		}

		dir := copied.Dir(s.Path)
		local.Plain = copied.Origin == fetch.Replaced && s.Helm != nil && userfile.Exists(dir) &&
			!userfile.Exists(filepath.Join(dir, "Chart.yaml"))
		if s.Directory == nil && s.Kustomize == nil &&
			(s.Path != "" || s.Chart != "" || !app.Spec.HasMultipleSources()) {
			err = v.Fetcher.Complete(ctx, copied, dir)
		}

		if broken, is := errors.AsType[fetch.BrokenChart](err); is {
			local.Broken = broken.Error()
		} else if err != nil {
			return nil, err
		}

		locals = append(locals, local)
	}
	return locals, nil
}

// Foreign says by what an Application is rendered that does not run here, and is empty if by nothing.
func (a *Application) Foreign() string {
	if a.Spec.SourceHydrator != nil {
		return "the source hydrator"
	}
	for _, s := range a.Spec.GetSources() {
		if s.Plugin != nil {
			return strings.TrimSpace("the config management plugin " + s.Plugin.Name)
		}
	}
	return ""
}
