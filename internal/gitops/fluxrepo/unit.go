package fluxrepo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Unit is a Kustomization or a HelmRelease, with all that can be known of it without a cluster.
type Unit struct {
	*toolkit.Unit
	*Render
	// File is where it is written, if that is in the repository at hand.
	File string
	// IsImplied is true for the Kustomization that stands for a bootstrap which the repository does not hold.
	IsImplied bool
}

// Render is what comes of a unit's object, its source and its inputs.
type Render struct {
	// One of the two is set, unless the object cannot be read.
	Kustomization *kustomizev1.Kustomization
	HelmRelease   *helmv2.HelmRelease
	Source        receipt.ApplicationSource

	// IsPlayable is true if a Kustomization's Manifests are known, or a HelmRelease's Release.
	IsPlayable bool
	Release    *chart.Release
	// Manifests are a release's as `helm template` renders it. That may fail, with RenderError, and work on a cluster.
	Manifests   []manifest.Manifest
	RenderError string

	// Inputs are the sources, ConfigMaps and Secrets for which it waits.
	Inputs []object.Key
	// Files are those of the repository at hand that it reads, and Origins has the file of each object. Dir is its
	// folder there, or its chart's.
	Files   []string
	Origins map[object.Key]string
	Dir     string

	Faults []finding.Finding
	// Fails is true if a fault keeps Flux from applying anything of it.
	Fails bool
	// MadeUp are the values that stand in for secret ones, and Assumed says what has been taken for granted.
	MadeUp, Assumed []string
	// MadeUpInputs are the objects of which it has read such values.
	MadeUpInputs []object.Key
	// LacksValues is true if some of a release's values are not known at all.
	LacksValues bool

	// variables are those that its substitution has. It is nil if none takes place.
	variables map[string]bool
	// remoteBase is the address of one that it loads.
	remoteBase string
	// secret marks the objects whose values are made up.
	secret map[object.Key]bool
	// asked has what it has looked up, as that was then.
	asked map[object.Key]*input
	// self is the unit's object.
	self *object.Object
}

// Digest changes with all that decides what a unit delivers, and not with what a chart makes up at each render.
func (u *Unit) Digest() string {
	var messages []string
	for _, f := range u.Faults {
		messages = append(messages, f.Message)
	}

	parts := []any{u.Object, messages, u.Source.RepoURL, u.Source.TargetRevision}
	if !u.IsPlayable {
		for _, key := range slices.SortedFunc(maps.Keys(u.asked), object.Key.Compare) {
			parts = append(parts, u.asked[key])
		}
	}

	if u.Release != nil {
		return receipt.Digest(append(parts, u.Release.Chart.SHA256, u.Release.Values))
	}
	return receipt.Digest(append(parts, manifest.Objects(u.Manifests)))
}

// Problem says why a unit's objects are not known, and whether that is its own fault.
func (u *Unit) Problem() (why string, isFault bool) {
	if u.RenderError != "" {
		return u.RenderError, true
	}

	for _, f := range u.Faults {
		if (u.Fails && f.Severity == finding.Blocked) || (!u.Fails && !u.IsPlayable && f.IsSerious()) {
			return f.Message, u.Fails
		}
	}
	return "", false
}

// speakOfFolder has the faults of an implied unit name its folder, because the user has never seen its object.
func (u *Unit) speakOfFolder() {
	for i, f := range u.Faults {
		if rest, starts := strings.CutPrefix(f.Message, u.Key().String()); starts {
			u.Faults[i].Message = "The folder " + u.Label + rest
		}
	}
}

// report adds a fault. It is about the unit's own object unless it names another.
func (r *Render) report(rule *rules.Rule, f finding.Finding) {
	f.Object = cmp.Or(f.Object, new(object.RefOf(r.self)))
	f.Cause = cmp.Or(f.Cause, f.Message)
	r.Faults = append(r.Faults, rule.Complete(f))
}

// fail adds a fault for which Flux applies nothing.
func (r *Render) fail(rule *rules.Rule, f finding.Finding) {
	r.report(rule, f)
	r.Fails = true
}

// failToRender passes on the words of Kustomize, Helm or one of Flux's libraries.
func (r *Render) failToRender(why string) {
	r.fail(rules.RenderFails, finding.Finding{
		Message: fmt.Sprintf("%s does not render: %s.", object.KeyOf(r.self), strings.TrimSuffix(why, ".")),
		Fix:     "Correct what the message names.",
	})
}

// leaveOut says why a unit, or a part of it, is not rehearsed.
func (r *Render) leaveOut(why, fix string) {
	r.report(rules.NotRehearsed, finding.Finding{
		Message: fmt.Sprintf("%s is not rehearsed: %s.", object.KeyOf(r.self), why),
		Fix:     fix,
	})
}

func (r *Render) assume(what string) {
	if !slices.Contains(r.Assumed, what) {
		r.Assumed = append(r.Assumed, what)
	}
}

const leaveItOut = "Check it in another way, and waive this finding or leave it out with --exclude."
