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

// Expand returns the Applications that an ApplicationSet generates, sorted by name.
func (s *ApplicationSet) Expand(ctx context.Context, clusters []Cluster, repos Repos) (_ []*Application, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf("%s: Argo CD's generators crash on the ApplicationSet %s: %v. "+
				"Check that merged parameters have the same shape", s.File, s.Name, crash)
		}
	}()

	logrus.SetOutput(io.Discard)
	secrets := clusterSecrets{clusters: clusters}
	generated, _, err := template.GenerateApplications(
		logrus.NewEntry(logrus.StandardLogger()),
		*s.ApplicationSet,
		allGenerators(ctx, secrets, repos),
		&utils.Render{},
		secrets,
	)
	if err != nil {
		return nil, fmt.Errorf("%s: the ApplicationSet %s: %w", s.File, s.Name, err)
	}

	slices.SortStableFunc(generated, func(a, b v1alpha1.Application) int { return strings.Compare(a.Name, b.Name) })

	file := fmt.Sprintf("%s (ApplicationSet %s)", s.File, s.Name)
	apps := make([]*Application, len(generated))
	for i := range generated {
		app, err := newApplication(&generated[i], file)
		if err != nil {
			return nil, err
		}
		if i > 0 && app.Name == apps[i-1].Name {
			return nil, fmt.Errorf("%s: the ApplicationSet %s generates the Application %s twice. "+
				"Put a parameter that differs into its name", s.File, s.Name, app.Name)
		}

		app.Holder = object.Key{Group: Group, Kind: "ApplicationSet", Namespace: s.Namespace, Name: s.Name}
		app.HolderWave = waveOf(s.Annotations)
		apps[i] = app
	}

	return apps, nil
}

// allGenerators returns the generators by the names of their fields in Argo CD's API.
func allGenerators(ctx context.Context, secrets clusterSecrets, repos Repos) map[string]generators.Generator {
	terminal := map[string]generators.Generator{
		"List":     generators.NewListGenerator(),
		"Clusters": generators.NewClusterGenerator(secrets, ""),
		"Git":      generators.NewGitGenerator(gitFiles{ctx: ctx, open: repos}, ""),

		"SCMProvider":             unsupportedGenerator{key: "scmProvider"},
		"ClusterDecisionResource": unsupportedGenerator{key: "clusterDecisionResource"},
		"PullRequest":             unsupportedGenerator{key: "pullRequest"},
		"Plugin":                  unsupportedGenerator{key: "plugin"},
		"Oci":                     unsupportedGenerator{key: "oci"},
	}

	// Argo CD lets matrix and merge generators nest two deep.
	nested := withMatrixAndMerge(terminal)
	return withMatrixAndMerge(nested)
}

func withMatrixAndMerge(inner map[string]generators.Generator) map[string]generators.Generator {
	outer := maps.Clone(inner)
	outer["Matrix"] = generators.NewMatrixGenerator(inner)
	outer["Merge"] = generators.NewMergeGenerator(inner)
	return outer
}

// unsupportedGenerator takes the place of a generator that would call an outside service. It always fails.
type unsupportedGenerator struct {
	generators.Generator
	// key is the generator's name in YAML.
	key string
}

func (u unsupportedGenerator) GenerateParams(
	*v1alpha1.ApplicationSetGenerator,
	*v1alpha1.ApplicationSet,
	client.Client,
) ([]map[string]any, error) {
	return nil, fmt.Errorf("the %s generator is not supported, as its answer lies outside the files. "+
		"Use list, git, clusters, matrix or merge, or give the output of `argocd appset generate -o yaml`", u.key)
}

func (unsupportedGenerator) GetTemplate(*v1alpha1.ApplicationSetGenerator) *v1alpha1.ApplicationSetTemplate {
	return &v1alpha1.ApplicationSetTemplate{}
}

// clusterSecrets is a Kubernetes client that answers the only two calls that generators make to Argo CD's cluster:
// getting an AppProject, and listing the cluster Secrets.
type clusterSecrets struct {
	client.Client
	clusters []Cluster
}

// Get leaves the AppProject empty. A generator reads it only to learn whether commits must be signed.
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
