package fluxrepo

import (
	"context"
	"fmt"
	"maps"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// substitute is postBuild. It returns the objects as they were, and false, if it fails.
func (r *rendering) substitute(
	ctx context.Context, resources []*resource.Resource, written []*object.Object,
) (_ []*object.Object, ok bool) {
	cluster, ok := r.readVariables(written)
	if !ok {
		return written, false
	}

	always := r.Kustomization.GetSubstituteStrategy() == kustomizev1.SubstituteStrategyAlways
	if len(r.variables) == 0 && !always {
		r.variables = nil
		return written, true
	}

	found := rules.Variables(object.KeyOf(r.self), written, r.variables)
	r.Faults = append(r.Faults, found...)
	if finding.Verdict(found) == finding.ResultBlocked {
		r.Fails = true
		return written, false
	}

	options := []fluxkustomize.SubstituteOption{
		fluxkustomize.SubstituteWithStrict(true),
		fluxkustomize.SubstituteWithAlways(always),
	}
	for i, res := range resources {
		if _, err := fluxkustomize.SubstituteVariables(ctx, cluster, *r.self, res, options...); err != nil {
			r.failToRender(fmt.Sprintf("in %s: %v", object.KeyOf(written[i]), err))
			return written, false
		}
	}

	objects, err := objectsOf(resources)
	if err != nil {
		r.failToRender(err.Error())
		return written, false
	}
	return objects, true
}

// readVariables learns which variables are set, and returns the objects that hold them.
func (r *rendering) readVariables(written []*object.Object) (cluster *reader, ok bool) {
	postBuild := r.Kustomization.Spec.PostBuild

	r.variables = map[string]bool{}
	note := func(entries map[string]string) {
		for name := range maps.Keys(entries) {
			r.variables[name] = true
		}
	}

	note(postBuild.Substitute)
	for _, from := range postBuild.SubstituteFrom {
		if found := r.lookUp(object.Core(from.Kind, r.self.GetNamespace(), from.Name)); found != nil {
			note(object.Entries(found.Object))
		}
	}

	// A Secret whose keys are not known is taken to have those that nothing else has.
	unset := slices.DeleteFunc(rules.VariablesIn(written), func(name string) bool { return r.variables[name] })

	cluster = &reader{}
	for i, from := range postBuild.SubstituteFrom {
		at := object.Fields("spec", "postBuild", "substituteFrom").Item(i, "")
		r.take(reference{kind: from.Kind, name: from.Name, optional: from.Optional, at: at, keys: unset}, cluster)
	}

	for _, o := range cluster.objects {
		note(object.Entries(o))
	}
	return cluster, !r.Fails
}
