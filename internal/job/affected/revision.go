package affected

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	argogit "github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/discover"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// Revision is the files of one commit, or of the working tree.
type Revision struct {
	// Commit is empty for the working tree.
	Commit  string
	Fetcher *fetch.Fetcher

	// asGiven is the revision as the user wrote it.
	asGiven string
	files   *git.Tree
	// readable is files, or a checkout if they have submodules.
	readable fs.FS
	objects  *git.Objects
	origins  sync.Map
}

// open opens a revision, or the working tree for an empty one. The working tree must be the first that is opened.
func (s *Surveyor) open(ctx context.Context, revision string) (*Revision, error) {
	options, err := s.surroundings.Options(ctx, s.GivenPaths(), revision)
	switch {
	case err != nil:
		return nil, err
	case options.Repo == nil:
		return nil, errors.New("this folder is in no git repository. Give one with --repo")
	case slices.Contains(s.Paths, "-"):
		return nil, errors.New("standard input has no revisions. Give the files or folders that hold the Applications")
	}

	r := &Revision{Commit: options.Commit, asGiven: revision}
	if revision == "" {
		if options.Repo, options.Commit, err = options.Repo.Freeze(ctx, s.pool.Dir()); err != nil {
			return nil, err
		}
	}

	if s.objects == nil {
		s.objects = options.Repo.Objects(ctx)
	}
	r.objects = s.objects
	r.Fetcher = fetch.NewFetcher(ctx, options, s.pool.Dir())

	if r.files, err = r.objects.Tree(options.Commit); err != nil {
		return nil, err
	}
	r.readable, err = r.fileSystem(ctx, r.files, fetch.Address{RepoURL: options.Repo.Dir})
	return r, err
}

// Files lists the revision's files, sorted.
func (r *Revision) Files() ([]string, error) { return r.files.Differing(".", git.Entry{}, r.files.Top) }

// locate finds a path in the revision, if the path lies in the repository. A relative path that does not exist in
// the working directory is taken as relative to the repository's root.
func (r *Revision) locate(path string) discover.Place {
	repo := r.Fetcher.Repo
	if inside, inRepo := repo.Rel(path); inRepo {
		return discover.Place{At: inside, Name: path, Files: r.readable, Top: repo.Dir}
	}

	if _, err := os.Stat(path); err != nil && filepath.IsLocal(path) {
		name := filepath.Join(repo.Dir, path)
		return discover.Place{At: filepath.Clean(path), Name: name, Files: r.readable, Top: repo.Dir}
	}
	return discover.OnDisk(path)
}

// fileSystem returns the files at an address. It reads them from the git tree if there is one without submodules,
// because only a checkout has the files of submodules.
func (r *Revision) fileSystem(ctx context.Context, tree *git.Tree, address fetch.Address) (fs.FS, error) {
	if tree != nil {
		isSubmodule := func(e git.Entry) bool { return e.Kind == git.Submodule }
		pointers, err := tree.Pointers(tree.Top)
		if err != nil || !slices.ContainsFunc(pointers, isSubmodule) {
			return tree, err
		}
	}
	return r.Fetcher.Files(ctx, address)
}

// repos gives the git generator the files of a repository.
func (r *Revision) repos(ctx context.Context, address fetch.Address) (fs.FS, error) {
	origin, err := r.origin(ctx, address)
	if err != nil {
		return nil, err
	}
	return r.fileSystem(ctx, origin.Tree, address)
}

// origin says where a source's files are at this revision. It resolves each address only once.
func (r *Revision) origin(ctx context.Context, address fetch.Address) (renderkey.Origin, error) {
	isThisRepo, _ := r.Fetcher.IsLocalRepo(address) // it may turn out to be a mirror
	key := fmt.Sprintf("%q %t", []string{address.RepoURL, address.Chart, address.TargetRevision}, isThisRepo)

	origin, err := once(&r.origins, key, func() (renderkey.Origin, error) { return r.resolveOrigin(ctx, address) })
	origin.MakesUpSecrets = true
	return origin, err
}

func (r *Revision) resolveOrigin(ctx context.Context, address fetch.Address) (renderkey.Origin, error) {
	fetcher := r.Fetcher
	if replacement := fetcher.ReplacementOf(address); replacement != nil {
		if inside, inRepo := fetcher.Repo.Rel(replacement.Path); inRepo && address.Chart == "" {
			if _, entry, _ := r.files.Resolve(inside, nil); entry.Kind == git.Folder {
				return renderkey.Origin{Tree: r.files.Under(entry), Under: inside}, nil
			}
		}

		copied, err := fetcher.Fetch(ctx, address)
		if err != nil {
			return renderkey.Origin{}, err
		}
		return renderkey.Origin{Pin: replacement.Use + " with the digest " + copied.SHA256}, nil
	}

	if isThisRepo, _ := fetcher.IsLocalRepo(address); isThisRepo {
		commit, err := fetcher.Pinned(ctx, address.TargetRevision)
		if commit == "" || err != nil {
			return renderkey.Origin{Tree: r.files}, err
		}
		tree, err := r.objects.Tree(commit)
		return renderkey.Origin{Tree: tree}, err
	}

	if isImmutable(address.TargetRevision) {
		return renderkey.Origin{Pin: address.String()}, nil
	}
	return renderkey.Origin{}, nil
}

// isImmutable reports whether a target revision is a commit, a digest or an exact version.
func isImmutable(revision string) bool {
	return argogit.IsCommitSHA(revision) || strings.HasPrefix(revision, "sha256:") || renderkey.IsVersion(revision)
}

// sourceOrigins returns the Origins of the source with the index own.
func (r *Revision) sourceOrigins(
	ctx context.Context, sources v1alpha1.ApplicationSources, own int,
) (map[string]renderkey.Origin, error) {
	origins := map[string]renderkey.Origin{}
	for i, source := range sources {
		origin, err := r.origin(ctx, apps.AddressOf(source))
		if err != nil {
			return nil, err
		}

		origins["$"+source.Ref] = origin
		if i == own {
			origins[""] = origin
		}
	}
	return origins, nil
}

// IsLocalRepo reports whether an origin is the surveyed revision itself, and not a pinned commit or a replacement.
func (r *Revision) IsLocalRepo(origin renderkey.Origin) bool {
	return origin.Tree != nil && origin.Tree.Top == r.files.Top
}
