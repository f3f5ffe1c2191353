package walk

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/util/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// The embedded Argo CD, called the hub, has one namespace and delivers to stand-ins. This file translates the user's
// Applications and projects for the hub, and the hub's messages for the user.

// hubNameOf returns an Application's name in the hub. If its own name is taken there, its namespace is appended.
func (env *environment) hubNameOf(a *apps.Application) string {
	env.mu.Lock()
	defer env.mu.Unlock()

	if env.hubNames[a.ID()] == "" {
		name := a.Name
		taken := slices.Collect(maps.Values(env.hubNames))
		if slices.Contains(taken, name) {
			name += "." + a.Namespace
		}
		env.hubNames[a.ID()] = name
	}
	return env.hubNames[a.ID()]
}

// inHub is the Application as the hub gets it. Its sources stay as they are, so that its project can judge them.
func (a *app) inHub() *v1alpha1.Application {
	own := a.DeepCopy()
	app := &v1alpha1.Application{
		TypeMeta: own.TypeMeta,
		Spec:     own.Spec,
		ObjectMeta: metav1.ObjectMeta{
			Name:        a.hubName,
			Namespace:   argo.Namespace,
			Labels:      own.Labels,
			Annotations: own.Annotations,
		},
	}

	isOtherFinalizer := func(name string) bool { return !strings.HasPrefix(name, v1alpha1.ResourcesFinalizerName) }
	app.Finalizers = slices.DeleteFunc(own.Finalizers, isOtherFinalizer)
	delete(app.Annotations, common.AnnotationKeyAppSkipReconcile)
	delete(app.Annotations, v1alpha1.AnnotationKeyManifestGeneratePaths)

	app.Spec.Destination = v1alpha1.ApplicationDestination{
		Server:    a.destination.stage.Installer().URL,
		Namespace: own.Spec.Destination.Namespace,
	}

	// The walk retries a sync itself, at once. Argo CD would wait for its back-off.
	app.Spec.SyncPolicy = cmp.Or(app.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	app.Spec.SyncPolicy.Retry = &v1alpha1.RetryStrategy{}
	return app
}

// projectsInHub are a plan's projects as the hub gets them. If the input has no project at all, each project that an
// Application names permits everything.
func (env *environment) projectsInHub(p *plan) (all []*v1alpha1.AppProject) {
	for _, given := range p.Projects {
		all = append(all, env.projectInHub(given, p.Aliases))
	}
	if len(all) > 0 {
		return all
	}

	for _, a := range p.apps {
		name := a.Spec.GetProject()
		if findProject(all, name) == nil {
			all = append(all, argo.OpenProject(name))
		}
	}
	return all
}

// projectInHub replaces each server pattern by the stand-ins that it matches, and drops what a walk does not check.
func (env *environment) projectInHub(given *v1alpha1.AppProject, aliases []apps.Cluster) *v1alpha1.AppProject {
	spec := given.Spec.DeepCopy()
	spec.Destinations = append(spec.Destinations, permittedByAlias(spec.Destinations, aliases)...)
	for i := range spec.Destinations {
		spec.Destinations[i].Server = env.standInPattern(spec.Destinations[i].Server)
	}
	for i := range spec.DestinationServiceAccounts {
		spec.DestinationServiceAccounts[i].Server = env.standInPattern(spec.DestinationServiceAccounts[i].Server)
	}

	spec.SyncWindows = nil
	spec.SignatureKeys = nil //nolint:staticcheck // old projects have the keys
	spec.SourceIntegrity = nil
	spec.PermitOnlyProjectScopedClusters = false

	return &v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{Name: given.Name, Labels: given.Labels}, Spec: *spec}
}

// permittedByAlias permits, by its usual server, what a project permits on Argo CD's own cluster by any of its names.
func permittedByAlias(
	permitted []v1alpha1.ApplicationDestination, aliases []apps.Cluster,
) (more []v1alpha1.ApplicationDestination) {
	for _, to := range permitted {
		isMeant := func(c apps.Cluster) bool {
			return glob.Match(to.Name, c.Name) || glob.Match(to.Name, apps.InCluster.Name) ||
				glob.Match(to.Server, c.Server)
		}

		if slices.ContainsFunc(aliases, isMeant) {
			more = append(more, v1alpha1.ApplicationDestination{Server: apps.InCluster.Server, Namespace: to.Namespace})
		}
	}
	return more
}

// findProject returns the project of that name, or nil.
func findProject(projects []*v1alpha1.AppProject, name string) *v1alpha1.AppProject {
	for _, project := range projects {
		if project.Name == name {
			return project
		}
	}
	return nil
}

// standInPattern turns a pattern of servers into one that matches their stand-ins. A leading "!" is kept.
func (env *environment) standInPattern(pattern string) string {
	positive := strings.TrimPrefix(pattern, "!")
	if positive == "" || positive == "*" {
		return pattern
	}

	matching := []string{"none"} // keeps the list from being empty
	for _, d := range env.destinations {
		if glob.Match(positive, d.Server) {
			matching = append(matching, d.stage.Installer().URL)
		}
	}

	negation := strings.TrimSuffix(pattern, positive)
	return negation + "{" + strings.Join(matching, ",") + "}"
}

// withRealServers replaces the URL of each stand-in in a message of Argo CD by the server of its destination.
func (pr *phaseRun) withRealServers(text string) string {
	for d := range pr.after {
		text = strings.ReplaceAll(text, d.stage.Installer().URL, d.Server)
	}
	return text
}
