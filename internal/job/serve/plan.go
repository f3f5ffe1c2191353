package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/gitops/renderkey"
)

// plan is how a request is answered.
type plan struct {
	key string
	// pinned asks for exactly the commits that the key was made from, even if the branches move meanwhile.
	pinned *apiclient.ManifestRequest
	// checked is the repo-server's answer about the source's commit. It is nil for a chart from a Helm repository.
	checked *apiclient.ManifestResponse
	// edits is true unless the render is known to leave the checkout as it is.
	edits bool
}

// uncached returns the request to send for a render that cannot be cached.
func (p plan) uncached(q *apiclient.ManifestRequest) *apiclient.ManifestRequest {
	q = cloneRequest(q)
	if p.checked != nil && len(q.RefSources) == 0 {
		q.NoRevisionCache = false // the plan has just asked git
	}
	return q
}

// plan resolves a request's revisions and works out its key. An error says why the render cannot be cached. The
// plan's fields checked and edits are valid even then.
func (s *service) plan(ctx context.Context, q *apiclient.ManifestRequest) (p plan, err error) {
	wanted := q.ApplicationSource
	origins := map[string]renderkey.Origin{}
	p.pinned = cloneRequest(q)
	revision := cmp.Or(q.Revision, wanted.TargetRevision)

	switch {
	case wanted.IsOCI() || (wanted.IsHelm() && !renderkey.IsVersion(revision)):
		return p, errors.New("its revision is no commit, and no exact version of a chart")
	case wanted.Plugin != nil:
		return p, errPlugin
	case wanted.IsHelm():
		origins[""] = renderkey.Origin{Pin: revision}
	default:
		p.edits = true
		p.checked, origins[""], err = s.checkCommit(ctx, q, q.Repo, revision, wanted.TagPrefix, q.SourceIntegrity)
		if err != nil {
			return p, err
		}
		p.pinned.Revision = p.checked.Revision
	}

	if err := s.pinRefs(ctx, q, &p, origins); err != nil {
		return p, err
	}

	trace := renderkey.Of(q, origins)
	p.edits = trace.Edits
	if explicit, _ := wanted.ExplicitType(); explicit == nil && hasPlugins() {
		return p, errPlugin
	}

	trace.SeesCluster = true // the answer quotes Helm's command, with every API version
	p.key = trace.Key(q, s.renderer)
	if p.key == "" {
		return p, errors.New(trace.Unknown)
	}

	p.pinned.SourceIntegrity = notByCommit()
	return p, nil
}

var errPlugin = errors.New("a config management plugin may render it")

// pinRefs resolves each source that a value file refers to. It pins the source's commit in the plan, and adds its
// tree to origins.
func (s *service) pinRefs(
	ctx context.Context,
	q *apiclient.ManifestRequest,
	p *plan,
	origins map[string]renderkey.Origin,
) error {
	p.pinned.RefSources = maps.Clone(q.RefSources)
	revisionByURL := map[string]string{}

	for _, file := range renderkey.HelmFiles(q.ApplicationSource) {
		name, _, _ := strings.Cut(file, "/")
		target := q.RefSources[name]
		if target == nil || origins[name].Tree != nil {
			continue
		}

		checked, origin, err := s.checkCommit(ctx, q, &target.Repo, target.TargetRevision, "", nil)
		if err != nil {
			return err
		}

		url := git.NormalizeGitURL(target.Repo.Repo)
		earlier, seen := revisionByURL[url]
		conflictsWithRef := seen && earlier != target.TargetRevision
		conflictsWithSource := url == git.NormalizeGitURL(q.ApplicationSource.RepoURL) &&
			checked.Revision != p.pinned.Revision
		if conflictsWithRef || conflictsWithSource || target.Chart != "" || !q.HasMultipleSources {
			return fmt.Errorf("%s is a reference that Argo CD refuses", name)
		}

		revisionByURL[url] = target.TargetRevision
		origins[name] = origin
		p.pinned.RefSources[name] = &v1alpha1.RefTarget{Repo: target.Repo, TargetRevision: checked.Revision}
	}
	return nil
}

// checkCommit resolves a revision, and returns the repo-server's answer about it and the commit's tree.
//
// It asks the stock repo-server for a render that excludes every file. The repo-server then does all that it would
// before any render, and caches the outcome by commit: it resolves and fetches with the request's credentials, and
// checks symlinks and signatures. So a cached answer passes the very same checks as a fresh one.
func (s *service) checkCommit(
	ctx context.Context,
	q *apiclient.ManifestRequest,
	repo *v1alpha1.Repository,
	revision, tagPrefix string,
	integrity *v1alpha1.SourceIntegrity,
) (*apiclient.ManifestResponse, renderkey.Origin, error) {
	emptyRender := &apiclient.ManifestRequest{
		Repo:            repo,
		Revision:        revision,
		NoCache:         q.NoCache,
		NoRevisionCache: q.NoRevisionCache,
		SourceIntegrity: integrity,
		// A tag has a signature of its own, so each name of a commit is checked.
		AppName: fmt.Sprintf("rehearse-%x", sha256.Sum256([]byte(revision))),
		ApplicationSource: &v1alpha1.ApplicationSource{
			RepoURL:        repo.Repo,
			Path:           ".",
			TargetRevision: revision,
			TagPrefix:      tagPrefix,
			Directory:      &v1alpha1.ApplicationSourceDirectory{Exclude: "*"},
		},
	}

	checked, err := s.render(ctx, emptyRender, false)
	if err != nil {
		return nil, renderkey.Origin{}, errors.New("the repo-server refuses its commit")
	}

	tree, err := s.mirror(repo).tree(ctx, repo, checked.Revision)
	return checked, renderkey.Origin{Tree: tree}, err
}

// hasPlugins reports whether any config management plugin has a socket in Argo CD's folder for them.
func hasPlugins() bool {
	sockets, _ := os.ReadDir(common.GetPluginSockFilePath())
	return slices.ContainsFunc(sockets, func(e fs.DirEntry) bool { return e.Type() == fs.ModeSocket })
}
