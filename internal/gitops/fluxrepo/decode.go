package fluxrepo

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// Flux's CRDs cannot be imported. So where a repository does not bring them, Flux's Go types check what they can.

// typeOf returns a new value of a kind's Go type, or nil.
func typeOf(key object.Key) any {
	if !toolkit.IsUnit(key) && key.Group != toolkit.SourceGroup {
		return nil
	}

	return map[string]any{
		kustomizev1.KustomizationKind: &kustomizev1.Kustomization{},
		helmv2.HelmReleaseKind:        &helmv2.HelmRelease{},
		sourcev1.GitRepositoryKind:    &sourcev1.GitRepository{},
		sourcev1.OCIRepositoryKind:    &sourcev1.OCIRepository{},
		sourcev1.HelmRepositoryKind:   &sourcev1.HelmRepository{},
		sourcev1.HelmChartKind:        &sourcev1.HelmChart{},
	}[key.Kind]
}

// required lists, by kind, the fields of a spec that the CRD asks for.
var required = map[string][]string{
	kustomizev1.KustomizationKind: {"interval", "prune", "sourceRef"},
	helmv2.HelmReleaseKind:        {"interval"},
	sourcev1.GitRepositoryKind:    {"interval", "url"},
	sourcev1.OCIRepositoryKind:    {"url"},
	sourcev1.HelmRepositoryKind:   {"url"},
	sourcev1.HelmChartKind:        {"interval", "chart", "sourceRef"},
}

// validate says why the API server would refuse one of Flux's objects. It passes any other.
func validate(o *object.Object) error {
	key := object.KeyOf(o)
	typed := typeOf(key)
	if typed == nil {
		return nil
	}

	if err := decode(o, typed); err != nil {
		return err
	}

	for _, field := range required[key.Kind] {
		if !object.Has(o, "spec", field) {
			return fmt.Errorf("spec.%s is required", field)
		}
	}
	if toolkit.IsHelmRelease(key) && object.Has(o, "spec", "chart") == object.Has(o, "spec", "chartRef") {
		return errors.New("it must have either spec.chart or spec.chartRef")
	}
	return checkChoices(o)
}

// isOlder reports whether an object has a version of Flux's API whose fields the Go types need not have.
func isOlder(o *object.Object) bool { return strings.Contains(o.GetAPIVersion(), "beta") }

// decode fills one of Flux's types, and fails for a field that the type lacks or that has another type.
func decode(o *object.Object, into any) error {
	data, err := json.Marshal(o.Object)
	if err != nil {
		return err
	}

	unknown, err := strictjson.UnmarshalStrict(data, into)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}

	var fields []string
	for _, field := range unknown {
		fields = append(fields, field.Error())
	}
	if len(fields) > 0 {
		return errors.New(strings.Join(fields, ", "))
	}
	return nil
}

var crdPolicies = []string{"Skip", "Create", "CreateReplace"}

// choices are the fields that take one of a few words, and on which we act.
var choices = []struct {
	path  object.Path
	words []string
}{
	{object.Fields("spec", "install", "crds"), crdPolicies},
	{object.Fields("spec", "upgrade", "crds"), crdPolicies},
	{object.Fields("spec", "upgrade", "serverSideApply"), []string{"enabled", "disabled", "auto"}},
	{object.Fields("spec", "driftDetection", "mode"), []string{"enabled", "warn", "disabled"}},
	{object.Fields("spec", "postRenderStrategy"), []string{"nohooks", "combined", "separate"}},
	{object.Fields("spec", "waitStrategy", "name"), []string{"poller", "legacy"}},
	{object.Fields("spec", "chart", "spec", "reconcileStrategy"), []string{"ChartVersion", "Revision"}},
	{object.Fields("spec", "decryption", "provider"), []string{"sops"}},
	{object.Fields("spec", "deletionPolicy"), []string{"MirrorPrune", "Delete", "WaitForTermination", "Orphan"}},
}

func checkChoices(o *object.Object) error {
	for _, choice := range choices {
		if word, isSet := choice.path.Get(o.Object).(string); isSet && !slices.Contains(choice.words, word) {
			return fmt.Errorf("%s is %q, and must be one of %s", choice.path, word, strings.Join(choice.words, ", "))
		}
	}
	return nil
}
