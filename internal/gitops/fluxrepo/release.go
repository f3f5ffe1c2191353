package fluxrepo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

func (r *rendering) renderRelease(ctx context.Context) {
	hr := r.HelmRelease
	r.Secrets.LearnValues(hr.GetValues())

	loaded := r.chartOf(ctx)
	values := r.values(ctx)
	if loaded == nil || r.Fails {
		return
	}
	r.Secrets.LearnValues(values)
	r.Secrets.LearnCredentials(loaded.Credentials())

	r.IsPlayable = true
	r.Release = &chart.Release{
		Chart:                loaded,
		Values:               values,
		Name:                 shortened(hr.GetReleaseName()),
		Namespace:            hr.GetReleaseNamespace(),
		KubeVersion:          r.KubeVersion,
		SkipSchemaValidation: hr.GetInstall().DisableSchemaValidation,
		PostRenderer:         PostRenderer{hr},
	}

	if hr.GetTest().Enable {
		r.assume("its Helm tests taken to pass")
	}

	var err error
	if r.Manifests, err = r.Release.Template(ctx, r.APIVersions, nil); err != nil {
		r.RenderError = err.Error()
	}
}

// shortened is a name that Helm takes. Flux replaces the end of a longer one by a part of its digest.
func shortened(name string) string {
	const longest = 53

	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
}

// values merges those of valuesFrom and the HelmRelease's own.
func (r *rendering) values(ctx context.Context) chart.Values {
	cluster := &reader{}

	var known []meta.ValuesReference
	for i, from := range r.HelmRelease.Spec.ValuesFrom {
		ref := reference{kind: from.Kind, name: from.Name, optional: from.Optional, keys: []string{from.GetValuesKey()}}
		ref.at = object.Fields("spec", "valuesFrom").Item(i, "")

		if found := r.take(ref, cluster); found != nil && r.knowsValues(found, from, ref.at) {
			known = append(known, from)
		}
	}

	hr := r.HelmRelease
	own := hr.GetValues()
	values, err := chartutil.ChartValuesFromReferences(ctx, logr.Discard(), cluster, hr.Namespace, own, known...)
	if err != nil {
		r.failToRender(err.Error())
	}
	return values
}

// knowsValues is false for a whole values file of which nothing can be read.
func (r *rendering) knowsValues(found *input, from meta.ValuesReference, at object.Path) bool {
	text, hasKey := object.Entries(found.Object)[from.GetValuesKey()]
	if !found.isMadeUp || from.TargetPath != "" || (!hasKey && !found.hasAnyKey) {
		return true
	}
	if values, err := common.ReadValues([]byte(text)); err == nil && len(values) > 0 {
		return true
	}

	r.LacksValues = true
	unread := object.KeyOf(found.Object)
	r.MadeUpInputs = slices.DeleteFunc(r.MadeUpInputs, func(key object.Key) bool { return key == unread })

	r.report(rules.NotRehearsed, finding.Finding{
		Path: at,
		Message: fmt.Sprintf("%s is rehearsed without the values in %s, which cannot be read here.",
			object.KeyOf(r.self), unread),
		Fix: "Encrypt the values file itself and make the Secret with a secretGenerator, which keeps its keys " +
			"readable. Or waive this finding.",
	})
	return false
}
