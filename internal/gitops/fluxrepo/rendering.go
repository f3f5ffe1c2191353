package fluxrepo

import (
	"fmt"
	"path"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// rendering is the work on one unit.
type rendering struct {
	*planner
	*Render
	unit *Unit
}

// read decodes the unit's object, and reports whether it can be rehearsed.
func (r *rendering) read() bool {
	o := r.self

	switch err := validate(o); {
	case err != nil && isOlder(o):
		r.leaveOut(fmt.Sprintf("it is a %s, and %v", path.Base(o.GetAPIVersion()), err),
			"Move it to today's API with `flux migrate`.")
	case err != nil && r.unit.Parent == nil:
		r.checkFields(o)
	case err != nil:
		// That is its parent's fault.
	case r.unit.IsSuspended():
		r.leaveOut("it is suspended, so Flux would not deliver it to a new cluster",
			"Resume it, or waive this finding.")
	case object.Has(o, "spec", "kubeConfig"):
		r.leaveOut("its spec.kubeConfig sends it to another cluster, which is not supported", leaveItOut)
	case r.unit.IsRelease():
		r.HelmRelease = object.As[helmv2.HelmRelease](o)
	default:
		r.Kustomization = object.As[kustomizev1.Kustomization](o)
	}
	return r.HelmRelease != nil || r.Kustomization != nil
}

// noteExpressions says that no CEL expression is evaluated. They read a status, which only controllers write.
func (r *rendering) noteExpressions() {
	if object.Has(r.self, "spec", "healthCheckExprs") {
		r.assume("its healthCheckExprs taken to hold")
	}

	for _, on := range r.unit.DependsOn() {
		if at := on.Path.Field("readyExpr"); at.Get(r.self.Object) != nil {
			r.report(rules.NotRehearsed, finding.Finding{
				Path: at,
				Message: fmt.Sprintf("%s has a readyExpr, which is not supported. It only waits until %s is ready.",
					r.unit.Key(), on.Key),
				Fix: "Check the expression in another way, and waive this finding.",
			})
		}
	}
}

// checkFields refuses what Flux's CRDs would.
func (r *Render) checkFields(o *object.Object) {
	err := validate(o)
	if err == nil || isOlder(o) {
		return
	}

	f := finding.Finding{
		Cause:   object.KeyOf(o).String(),
		Object:  new(object.RefOf(o)),
		Message: fmt.Sprintf("%s is refused: %v.", object.KeyOf(o), err),
	}

	rule := rules.Refused
	if _, field, isUnknown := strings.Cut(err.Error(), `unknown field "`); isUnknown {
		field, _, _ = strings.Cut(field, `"`)
		rule = rules.UnknownField
		f.Path = object.Fields(strings.Split(field, ".")...)
	}
	r.fail(rule, f)
}
