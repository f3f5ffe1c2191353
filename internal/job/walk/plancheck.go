package walk

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// judgePlan finds what is wrong with the set itself, and needs no cluster for that. argoNamespace is the namespace
// that the user's Argo CD runs in.
func judgePlan(p *plan, argoNamespace string) (found []finding.Finding) {
	for _, a := range p.apps {
		found = append(found, foreignRenderer(a)...)
		found = append(found, unfetchedSource(a)...)
		found = append(found, unknownDestination(a, p.Clusters)...)
		found = append(found, parentCycles(a)...)
		found = append(found, projectFaults(a, p.Projects, argoNamespace)...)
	}

	return found
}

// foreignRenderer finds an Application that is rendered by something that does not run here, such as a plugin.
func foreignRenderer(a *app) []finding.Finding {
	renderer, fix := a.Foreign()
	if renderer == "" {
		return nil
	}

	return []finding.Finding{a.finding(rules.NotRehearsed, finding.Finding{
		Message: fmt.Sprintf("The Application %s is not rehearsed: it is rendered by %s.", a.label, renderer),
		Fix:     fix,
	})}
}

// unfetchedSource finds an Application whose source could not be had.
func unfetchedSource(a *app) []finding.Finding {
	if a.unfetched == nil {
		return nil
	}

	if fetch.IsMissing(a.unfetched) {
		message := fmt.Sprintf("The Application %s cannot be rendered: %v.", a.label, a.unfetched)
		return []finding.Finding{a.finding(rules.UnknownRevision, finding.Finding{Message: message})}
	}

	return []finding.Finding{a.finding(rules.NotRehearsed, finding.Finding{
		Message: fmt.Sprintf("The Application %s is not rehearsed: %v.", a.label, a.unfetched),
		Fix:     "If it cannot be had here, leave it out with --exclude.",
	})}
}

// unknownRevisions reports the revisions that an Application asks of the local repository in vain.
func unknownRevisions(a *app, revisions []apps.UnknownRevision) (found []finding.Finding) {
	for _, revision := range revisions {
		message, fix := revision.Describe(a.label)

		// The clone may only lack what its remote has.
		f := a.finding(rules.UnknownRevision, finding.Finding{Severity: finding.Watch, Message: message, Fix: fix})
		f.Cause = revision.Name
		found = append(found, f)
	}
	return found
}

// unknownDestination finds a destination that is not among Argo CD's clusters, if the input lists any.
func unknownDestination(a *app, clusters []apps.Cluster) []finding.Finding {
	if a.Listed || len(clusters) == 0 {
		return nil
	}

	return []finding.Finding{a.finding(rules.UnknownDestination, finding.Finding{
		Message: fmt.Sprintf("The destination %s is not among the clusters that Argo CD is known to have.",
			cmp.Or(a.Spec.Destination.Name, a.Cluster.Server)),
	})}
}

// parentCycles finds the ancestors that an Application renders as its own children.
func parentCycles(a *app) (found []finding.Finding) {
	for _, ancestor := range a.Loops {
		if ancestor == a.Node {
			continue // an Application may manage itself
		}

		fromAncestor := a.Lineage()[len(ancestor.Lineage())-1:]
		cycle := strings.Join(fromAncestor, " → ")
		found = append(found, a.finding(rules.ParentCycle, finding.Finding{
			Message: fmt.Sprintf("The parents form a cycle: %s → %s.", cycle, ancestor.Name),
		}))
	}
	return found
}

// projectFaults finds a project that cannot be checked, or one that does not permit the Application's own namespace.
// The embedded Argo CD judges all else that a project forbids.
func projectFaults(a *app, projects []*v1alpha1.AppProject, argoNamespace string) []finding.Finding {
	name := a.Spec.GetProject()
	if len(projects) == 0 && name != "default" {
		return []finding.Finding{a.finding(rules.ProjectForbids, finding.Finding{
			Severity: finding.Watch,
			Message: fmt.Sprintf(
				"The AppProject %s is not in the input, so it was taken to exist and to permit everything.", name),
			Fix: "Add the AppProject's file to the paths.",
		})}
	}

	project := findProject(projects, name)
	if project == nil {
		project = argo.OpenProject(name)
	}

	switch {
	case project.IsAppNamespacePermitted(a.Application.Application, argoNamespace):
		return nil
	case a.parent == nil:
		return rootInOtherNamespace(a, name, argoNamespace)
	}
	return childInOtherNamespace(a, name, argoNamespace)
}

// rootInOtherNamespace reports an Application without a parent, in a namespace that its project does not permit.
// That is only a note, because the Application may be meant for another Argo CD.
func rootInOtherNamespace(a *app, project, argoNamespace string) []finding.Finding {
	if a.Namespace == argo.Namespace {
		return nil // this is the default, so its file may name no namespace at all
	}

	return []finding.Finding{a.finding(rules.ProjectForbids, finding.Finding{
		Severity: finding.Note,
		Message: fmt.Sprintf("The Application %s is in the namespace %s. An Argo CD in %s ignores it, "+
			"unless that is among the sourceNamespaces of the project %s.",
			a.Name, a.Namespace, argoNamespace, project),
		Fix: "Check its metadata.namespace.",
	})}
}

// childInOtherNamespace reports a child that its parent puts in a namespace that its project does not permit.
func childInOtherNamespace(a *app, project, argoNamespace string) []finding.Finding {
	if a.Namespace == a.parent.Namespace {
		return nil // an Argo CD that sees the parent watches this namespace
	}

	return []finding.Finding{a.finding(rules.ProjectForbids, finding.Finding{
		Message: fmt.Sprintf("Argo CD ignores the Application %s: %s puts it in the namespace %s, "+
			"which is neither Argo CD's own, %s, nor among the sourceNamespaces of the project %s.",
			a.Name, a.parent.label, a.Namespace, argoNamespace, project),
		Fix: "Give it metadata.namespace: " + argoNamespace + ".",
	})}
}

// gapFinding reports something that would give Applications, and that is left out. isBroken is true if it is known to
// be the user's fault.
func gapFinding(gap apps.Gap, isBroken bool) finding.Finding {
	f := finding.Finding{Message: gap.Message, Fix: gap.Fix}
	if key := gap.Object; key.Name != "" {
		f.Object = &object.Ref{APIVersion: apps.APIVersion, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
	}
	if gap.Path != "" {
		f.Source = &finding.Source{File: gap.File}
	}

	if isBroken {
		return setFinding(rules.InvalidApplication, f)
	}
	if gap.Kind == apps.Invalid {
		f.Fix = rules.InvalidApplication.Remedy
	}
	return setFinding(rules.NotRehearsed, f)
}
