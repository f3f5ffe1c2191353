// Package leg joins each leg to its installer, and puts the facts on a cluster. Each installer is a package under
// this one, and only delivers: waiting and snapshots are the stage's work, and judging is the rules'. What the legs are
// like is data in model/legs.
package leg

import (
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/leg/flux"
	"github.com/rehearse/rehearse/internal/leg/helm"
	"github.com/rehearse/rehearse/internal/leg/kubectl"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// Wiring is what an installer may use.
type Wiring struct {
	Stage *stage.Stage
	// Name is unique in a run.
	Name string
	// ArgoCD is nil unless the leg reconciles.
	ArgoCD *argocd.Services
}

var installers = map[legs.Name]func(Wiring) stage.Installer{
	legs.Helm:   func(w Wiring) stage.Installer { return helm.New(w.Stage) },
	legs.Apply:  func(w Wiring) stage.Installer { return kubectl.New(w.Stage) },
	legs.OCI:    func(w Wiring) stage.Installer { return argocd.NewArtifact(w.Stage, w.ArgoCD, w.Name) },
	legs.ArgoCD: func(w Wiring) stage.Installer { return argocd.NewChart(w.Stage, w.ArgoCD, w.Name) },
	legs.Flux:   func(w Wiring) stage.Installer { return flux.New(w.Stage) },
}

// NewInstaller returns a leg's installer. It has delivered nothing yet.
func NewInstaller(leg legs.Name, wiring Wiring) stage.Installer { return installers[leg](wiring) }
