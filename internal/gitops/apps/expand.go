package apps

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/applicationset/controllers/template"
	"github.com/argoproj/argo-cd/v3/applicationset/generators"
	"github.com/argoproj/argo-cd/v3/applicationset/services"
	"github.com/argoproj/argo-cd/v3/applicationset/utils"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Repos gives the git generator a repository's files.
type Repos func(context.Context, fetch.Address) (fs.FS, error)

// Expand returns the Applications that an ApplicationSet generates, by name.
func (s *ApplicationSet) Expand(ctx context.Context, clusters []Cluster, repos Repos) (_ []*Application, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf(
				"%s: Argo CD's generators crash on the ApplicationSet %s: %v. Check that merged parameters have the same shape",
				s.File,
				s.Name,
				crash,
			)
		}
	}()

	logrus.SetOutput(io.Discard)
	hub := clusterSecrets{clusters: clusters}
	terminal := map[string]generators.Generator{
		"List":     generators.NewListGenerator(),
		"Clusters": generators.NewClusterGenerator(hub, ""),
		"Git":      generators.NewGitGenerator(gitFiles{ctx: ctx, open: repos}, ""),
	}
	for name, key := range map[string]string{"SCMProvider": "scmProvider", "ClusterDecisionResource": "clusterDecisionResource", "PullRequest": "pullRequest", "Plugin": "plugin", "Oci": "oci"} {
		terminal[name] = refused{key: key}
	}

	combining := func(inner map[string]generators.Generator) map[string]generators.Generator {
		outer := maps.Clone(inner)
		outer["Matrix"], outer["Merge"] = generators.NewMatrixGenerator(inner), generators.NewMergeGenerator(inner)
		return outer
	}

	generated, _, err := template.GenerateApplications(
		logrus.NewEntry(logrus.StandardLogger()),
		*s.ApplicationSet,
		combining(combining(terminal)),
		&utils.Render{},
		hub,
	)
	if err != nil {
		return nil, fmt.Errorf("%s: the ApplicationSet %s: %w", s.File, s.Name, err)
	}

	slices.SortStableFunc(generated, func(a, b v1alpha1.Application) int { return strings.Compare(a.Name, b.Name) })
	apps := make([]*Application, len(generated))
	for i := range generated {
		if apps[i], err = newApplication(
			&generated[i],
			fmt.Sprintf("%s (ApplicationSet %s)", s.File, s.Name),
		); err != nil {
			return nil, err
		}
		if i > 0 && apps[i].Name == apps[i-1].Name {
			return nil, fmt.Errorf(
				"%s: the ApplicationSet %s generates the Application %s twice. Put a parameter that differs into its name",
				s.File,
				s.Name,
				apps[i].Name,
			)
		}
		apps[i].Holder, apps[i].HolderWave = object.Key{
			Group:     Group,
			Kind:      "ApplicationSet",
			Namespace: s.Namespace,
			Name:      s.Name,
		}, waveOf(
			s.Annotations,
		)
	}

	return apps, nil
}

// refused is a generator that asks the outside world.
type refused struct {
	generators.Generator
	key string
}

func (r refused) GenerateParams(
	*v1alpha1.ApplicationSetGenerator,
	*v1alpha1.ApplicationSet,
	client.Client,
) ([]map[string]any, error) {
	return nil, fmt.Errorf(
		"the %s generator is not supported, as its answer lies outside the files. Use list, git, clusters, matrix or merge, "+
			"or give the output of `argocd appset generate -o yaml`",
		r.key,
	)
}

func (refused) GetTemplate(*v1alpha1.ApplicationSetGenerator) *v1alpha1.ApplicationSetTemplate {
	return &v1alpha1.ApplicationSetTemplate{}
}

// clusterSecrets answers the two questions that generators put to Argo CD's cluster.
type clusterSecrets struct {
	client.Client
	clusters []Cluster
}

// Get leaves the project empty: it is asked only whether commits must be signed.
func (clusterSecrets) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}

func (c clusterSecrets) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	selector := (&client.ListOptions{}).ApplyOptions(options).LabelSelector
	secrets := into.(*corev1.SecretList)
	for _, cluster := range c.clusters {
		if secret := cluster.secret(); selector.Matches(labels.Set(secret.Labels)) {
			secrets.Items = append(secrets.Items, secret)
		}
	}
	return nil
}

// gitFiles lists a repository as the repo-server does by default.
type gitFiles struct {
	services.Repos
	ctx  context.Context // the generators pass none on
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
		if entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if entry.IsDir() {
			all = append(all, name)
		}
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
	return found, g.walk(url, revision, func(files fs.FS, name string, entry fs.DirEntry) (err error) {
		if !entry.IsDir() && matches.MatchString(name) {
			found[name], err = fs.ReadFile(files, name)
		}
		return err
	})
}

// pathspec matches as `git ls-files` does: a star crosses folders, and a folder stands for all in it.
func pathspec(pattern string) (*regexp.Regexp, error) {
	pattern = path.Clean(pattern)
	if pattern == "." {
		pattern = "*"
	}
	wild := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\[!`, "[^", `\[`, "[", `\]`, "]").
		Replace(regexp.QuoteMeta(pattern))
	return regexp.Compile("^(" + wild + "|" + regexp.QuoteMeta(pattern) + "(/.*)?)$")
}
