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

// Input holds the arguments and flags that tell a command where a set of Applications is.
type Input struct {
	Paths []string
	// Repo is a folder in the local repository. RepoURLs are addresses of that repository beside those of its remotes.
	Repo     string
	RepoURLs []string
	// Sources, Clusters and Settings are paths of files.
	Sources, Clusters, Settings string
	Offline, PlainHTTP          bool
}

// Environment hold the content of the files that apply to every version of a set.
type Environment struct {
	// Listed are the clusters of the Clusters file. ArgoCD is the data of argocd-cm.
	Listed []Cluster
	ArgoCD map[string]string

	input        Input
	replacements []fetch.Replacement
}

// Version is a set at one revision or in the working tree, with the fetcher of its sources.
type Version struct {
	*Set
	Fetcher *fetch.Fetcher
}

// Environment reads the Sources, Clusters and Settings files.
func (in Input) Environment() (s *Environment, err error) {
	s = &Environment{input: in}

	if in.Sources != "" {
		if s.replacements, err = fetch.ReadReplacements(in.Sources); err != nil {
			return s, err
		}
	}

	if in.Clusters != "" {
		if s.Listed, err = ReadClusters(in.Clusters); err != nil {
			return s, err
		}
	}

	if in.Settings != "" {
		s.ArgoCD, err = ReadSettings(in.Settings)
	}
	return s, err
}

// Options says where the sources of the set in paths come from. An empty revision means the working tree.
func (s *Environment) Options(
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

	// The repository is the one around --repo, or else the first around a path or the current folder.
	for _, path := range append(slices.Clip(paths), ".") {
		repo := git.Enclosing(cmp.Or(in.Repo, path))
		if options.Repo == nil {
			options.Repo = repo
		}
	}

	if _, err := os.Stat(cmp.Or(in.Repo, ".")); err != nil {
		return options, fmt.Errorf("--repo %s does not exist. Give a folder of a git repository", in.Repo)
	}

	needsRepo := in.Repo != "" || len(in.RepoURLs) > 0 || revision != ""
	if needsRepo && options.Repo == nil {
		where := cmp.Or(in.Repo, strings.Join(paths, ", "), "this folder")
		return options, fmt.Errorf("%s is in no git repository. Give one with --repo", where)
	}

	if revision != "" {
		options.Commit, err = options.Repo.Commit(ctx, revision)
	}
	return options, err
}

// Open reads the set in paths: from the disk, or from a revision of the local repository if one is given.
func (s *Environment) Open(ctx context.Context, paths []string, revision, scratch string) (*Version, error) {
	options, err := s.Options(ctx, paths, revision)
	if err != nil {
		return nil, err
	}

	v := &Version{Fetcher: fetch.NewFetcher(ctx, options, scratch)}
	var located []Path
	for _, path := range paths {
		at := Path{At: path, Name: path}
		if revision != "" {
			if inside, ok := options.Repo.Rel(path); ok {
				tree, err := v.Fetcher.Tree(ctx)
				if err != nil {
					return nil, err
				}

				at.At = filepath.Join(tree.Root, inside)
				if !userfile.Exists(at.At) {
					continue // the path was added after this revision
				}
			}
		}

		located = append(located, at)
	}

	v.Set, err = Read(located)
	return v, err
}

// Repos gives the git generator the files of a repository, as this version sees them.
func (v *Version) Repos(ctx context.Context, address fetch.Address) (fs.FS, error) {
	copied, err := v.Fetcher.Fetch(ctx, address)
	if err != nil {
		return nil, err
	}

	root, err := os.OpenRoot(copied.Root) // so that no symlink can lead out of the copy
	if err != nil {
		return nil, err
	}
	return root.FS(), nil
}

// Locals fetches an Application's sources, and adds the missing dependencies of the charts among them.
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
		replacesChart := copied.Origin == fetch.Replaced && s.Helm != nil
		local.Plain = replacesChart && userfile.Exists(dir) && !userfile.Exists(filepath.Join(dir, "Chart.yaml"))

		mayBeChart := s.Directory == nil && s.Kustomize == nil
		isRendered := s.Path != "" || s.Chart != "" || !app.Spec.HasMultipleSources()
		if mayBeChart && isRendered {
			err = v.Fetcher.Complete(ctx, copied, dir)
		}
		if broken, ok := errors.AsType[fetch.BrokenChart](err); ok {
			local.Broken = broken.Error()
		} else if err != nil {
			return nil, err
		}

		locals = append(locals, local)
	}

	return locals, nil
}

// Foreign names the tool that renders the Application if that tool does not run here. Otherwise it is empty.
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
