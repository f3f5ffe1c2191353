package flux

import (
	"cmp"
	"context"
	"maps"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// Flux has Helm skip crds/, and applies the CRDs in it beforehand, at an upgrade too.

func (a *releaseAction) crdPolicy() helmv2.CRDsPolicy {
	if a.isUpgrade() {
		return cmp.Or(a.GetUpgrade().CRDs, helmv2.Create)
	}
	return cmp.Or(a.GetInstall().CRDs, helmv2.Create)
}

// roleInCRDs is the role of an object in crds/.
func (a *releaseAction) roleInCRDs(m manifest.Manifest) delivery.Role {
	key := m.Key()
	key.Namespace = ""

	switch {
	case a.crds[key]:
		return delivery.Ordinary
	case a.GetInstall().CRDs == helmv2.Skip:
		return delivery.Idle // they are meant to come from elsewhere
	}
	return delivery.Ignored
}

func (a *releaseAction) applyCRDs(ctx context.Context) error {
	due := a.dueCRDs()
	if len(due) == 0 {
		return nil
	}

	cluster, err := a.identity().connect(a.stage)
	if err != nil {
		return err
	}

	for _, crd := range due {
		a.crds[object.KeyOf(crd)] = true

		labels := fluxrepo.PostRenderer{HelmRelease: a.HelmRelease}.OriginLabels()
		own := crd.GetLabels()
		maps.DeleteFunc(own, func(name, _ string) bool { return labels[name] != "" })
		maps.Copy(labels, own)
		crd.SetLabels(labels)

		ref := object.RefOf(crd)
		owner := client.FieldOwner(a.identity().fieldManager)
		err := cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(crd), owner, client.ForceOwnership)
		if err := a.record.Note(ref, err); err != nil {
			return err
		}
	}

	_, err = a.stage.Kinds(ctx)
	return err
}

// dueCRDs are those that the policy applies. It passes over a chart that does not load, which Helm reports.
func (a *releaseAction) dueCRDs() (due []*object.Object) {
	r := a.input.Release
	loaded, err := r.Chart.Helm()
	if err != nil || a.crdPolicy() == helmv2.Skip || len(loaded.CRDObjects()) == 0 {
		return nil
	}
	if chartutil.ProcessDependencies(loaded, chart.CopyValues(r.Values)) != nil {
		return nil
	}

	inFolder, _ := chart.Manifests(&releasev1.Release{Chart: loaded})
	for _, m := range inFolder {
		m.Object.SetNamespace("")
		if m.Key().IsCRD() && (a.crdPolicy() == helmv2.CreateReplace || !a.record.Before.Has(m.Key())) {
			due = append(due, m.Object)
		}
	}
	return due
}
