package affected

import (
	"fmt"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// WhyUnread has notes on some of the Unexplained files. They say why a change to those has reached nothing.
func WhyUnread(files []string, all []*Comparison) (notes []string) {
	var unread, pinned []string
	for _, file := range files {
		var readers []string
		isReadByArgoCD := false
		for _, c := range all {
			readers = append(readers, c.Head.pinnedReaders(file)...)
			isReadByArgoCD = isReadByArgoCD || c.Base.argoCDReads(file) || c.Head.argoCDReads(file)
		}

		pinned = append(pinned, readers...)
		if len(readers) == 0 && !isReadByArgoCD {
			unread = append(unread, file)
		}
	}

	if len(pinned) > 0 {
		notes = append(notes, "Not reached until their revision moves: "+report.Some(sortedSet(pinned)))
	}
	if len(unread) > 0 {
		notes = append(notes, "No Application or chart is known to read "+report.Some(unread))
	}
	return notes
}

// argoCDReads reports whether a file holds Argo CD's settings, or a generator's parameters.
func (v *Survey) argoCDReads(file string) bool {
	reads := func(set *apps.ApplicationSet) bool { return set.Reads(file) }
	return slices.Contains(v.Version.Settings.Files, file) || slices.ContainsFunc(v.Generators, reads)
}

// pinnedReaders names the Applications that take a file's folder from a tag or a commit of this repository.
func (v *Survey) pinnedReaders(file string) (names []string) {
	fits := func(pattern string) bool { return pattern != apps.Anywhere && apps.Matches(pattern, file) }

	for _, n := range v.Nodes {
		for _, source := range v.Apps[n.ID()].Sources {
			origin := source.Origins[""]
			isPinned := origin.Tree != nil && origin.Tree != v.files && origin.Under == ""

			if isPinned && slices.ContainsFunc(apps.ReadsOf(v1alpha1.ApplicationSpec{Source: &source.Spec}), fits) {
				names = append(names, fmt.Sprintf("%s (at %s)", n.Name, source.Spec.TargetRevision))
			}
		}
	}
	return names
}
