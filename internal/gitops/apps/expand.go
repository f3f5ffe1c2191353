package apps

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/applicationset/controllers/template"
	"github.com/argoproj/argo-cd/v3/applicationset/generators"
	"github.com/argoproj/argo-cd/v3/applicationset/utils"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
)

// Repos gives the git generator a repository's files.
type Repos func(context.Context, fetch.Address) (fs.FS, error)

// expansion is what the generators of one ApplicationSet are given.
type expansion struct {
	clusters []Cluster
	elements []Generated
	repos    Repos
	// lacks and remedy are set if a generator fails for want of something that Argo CD would have.
	lacks, remedy string
}

// expand returns the Applications that an ApplicationSet generates, sorted by name, and a gap for each that it cannot.
func (e *expansion) expand(ctx context.Context, s *ApplicationSet) (set *Set) {
	set = &Set{}
	generated, err := e.generate(ctx, s)

	switch {
	case err != nil && e.lacks != "":
		message := fmt.Sprintf("The ApplicationSet %s is not expanded: %s.", s.Name, e.lacks)
		set.Gaps = []Gap{s.gap(Unjudged, message, e.remedy)}
	case err != nil:
		message := fmt.Sprintf("%s: the ApplicationSet %s: %v.", s.File, s.Name, err)
		set.Gaps = []Gap{s.gap(Invalid, message, "")}
	case len(generated) == 0:
		message := fmt.Sprintf("The ApplicationSet %s generates no Application.", s.Name)
		set.Gaps = []Gap{
			s.gap(Unjudged, message, "Check its paths and selectors. A cluster generator needs --clusters."),
		}
	}

	slices.SortStableFunc(generated, func(a, b v1alpha1.Application) int { return strings.Compare(a.Name, b.Name) })
	file := fmt.Sprintf("%s (ApplicationSet %s)", s.File, s.Name)

	for i := range generated {
		app, err := newApplication(&generated[i], file)
		if i > 0 && app.Name == generated[i-1].Name {
			err = fmt.Errorf("%s: the ApplicationSet %s generates the Application %s twice. "+
				"Put a parameter that differs into its name", s.File, s.Name, app.Name)
		}
		if err != nil {
			set.Gaps = append(set.Gaps, app.invalid(err))
			continue
		}

		app.Holder = s.Key()
		app.HolderWave = waveOf(s.Annotations)
		set.Applications = append(set.Applications, app)
	}
	return set
}

// generate runs Argo CD's generators. With an error, it returns what the other generators gave.
func (e *expansion) generate(ctx context.Context, s *ApplicationSet) (_ []v1alpha1.Application, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf("Argo CD's generators crash on it: %v. "+ //nolint:staticcheck // a name
				"Check that merged parameters have the same shape", crash)
		}
	}()
	logrus.SetOutput(io.Discard)

	secrets := clusterSecrets{clusters: e.clusters}
	generated, _, err := template.GenerateApplications(
		logrus.NewEntry(logrus.StandardLogger()),
		*s.ApplicationSet,
		e.generators(ctx, secrets),
		&utils.Render{},
		secrets,
	)
	return generated, err
}

// generators returns the generators by the names of their fields in Argo CD's API.
func (e *expansion) generators(ctx context.Context, secrets clusterSecrets) map[string]generators.Generator {
	terminal := map[string]generators.Generator{
		"List":     generators.NewListGenerator(),
		"Clusters": generators.NewClusterGenerator(secrets, ""),
		"Git":      generators.NewGitGenerator(gitFiles{ctx: ctx, open: e.open}, ""),
	}
	for field := range outsideGenerators {
		terminal[field] = outsideGenerator{field: field, expansion: e}
	}

	// Argo CD lets matrix and merge generators nest two deep.
	nested := withMatrixAndMerge(terminal)
	return withMatrixAndMerge(nested)
}

// open is Repos, and keeps why a repository could not be had.
func (e *expansion) open(ctx context.Context, address fetch.Address) (fs.FS, error) {
	files, err := e.repos(ctx, address)
	if err != nil && !fetch.IsMissing(err) {
		e.lacks = err.Error()
	}
	return files, err
}

func withMatrixAndMerge(inner map[string]generators.Generator) map[string]generators.Generator {
	outer := maps.Clone(inner)
	outer["Matrix"] = generators.NewMatrixGenerator(inner)
	outer["Merge"] = generators.NewMergeGenerator(inner)
	return outer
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
