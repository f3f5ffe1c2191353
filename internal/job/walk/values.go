package walk

import (
	"path/filepath"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// idleValues finds the values that do nothing, in each chart that a phase has rendered for the first time.
func (w *walker) idleValues(pr *phaseRun) (found []finding.Finding) {
	if pr.phase != delivery.Install && pr.phase != delivery.Upgrade {
		return nil
	}

	for _, ar := range pr.filter((*appRun).isDelivered) {
		if ar.removed || ar.record.RenderError != "" {
			continue
		}

		for i, release := range w.releasesOf(ar.app) {
			if release == nil {
				continue
			}

			for _, value := range release.Lab.IdleValues(ar.record.Conditions, release.Files, nil) {
				if !value.InChart {
					value.File = inRepository(value.File, ar.local.Sources)
				}

				f := rules.Idle(value, ar.record)
				f.Applications = []string{ar.label}
				f.Destination = ar.Cluster.Name
				if value.InChart {
					f.Source.File = filepath.ToSlash(filepath.Join(ar.local.Sources[i].Path, value.File))
				}
				found = append(found, f)
			}
		}
	}
	return found
}

// inRepository is the path of a values file from the top of the source that holds it.
func inRepository(file string, sources []argo.Local) string {
	for _, source := range sources {
		if inside, err := filepath.Rel(source.Root, file); err == nil && filepath.IsLocal(inside) {
			return filepath.ToSlash(inside)
		}
	}
	return ""
}
