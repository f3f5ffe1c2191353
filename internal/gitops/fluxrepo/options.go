package fluxrepo

import (
	"fmt"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Options say how a chart is delivered: they are a HelmRelease, of which the chart and the values do not count.
type Options struct {
	helmv2.HelmRelease
	// IsAlone is true outside a repository. The HelmRelease is then taken to lie in the release's namespace, under the
	// release's name, and to be applied whenever the chart is.
	IsAlone bool

	// unused are the fields that a file has set in vain.
	unused []string
}

// ofRepository are the fields that name what only a repository has, or what flags give to all legs alike.
var ofRepository = []string{
	"chart", "chartRef", "values", "valuesFrom", "releaseName", "targetNamespace", "storageNamespace",
	"dependsOn", "serviceAccountName", "kubeConfig", "suspend", "test", "healthCheckExprs",
}

// ReadOptions reads the file of --helm-release, which holds a HelmRelease or only its spec field. Without a file they
// are Flux's defaults, with drift correction.
func ReadOptions(path string) (Options, error) {
	options := Options{IsAlone: true}
	if path == "" {
		options.Spec.DriftDetection = &helmv2.DriftDetection{Mode: helmv2.DriftDetectionEnabled}
		return options, nil
	}

	written, _, err := manifest.ReadOne(path, helmv2.HelmReleaseKind)
	if err != nil {
		return options, err
	}
	if err := decode(written, &helmv2.HelmRelease{}); err != nil {
		return options, fmt.Errorf("%s: %w. Correct the HelmRelease", path, err)
	}

	spec := object.Map(written, "spec")
	for _, field := range ofRepository {
		if _, isSet := spec[field]; isSet {
			options.unused = append(options.unused, field)
			delete(spec, field)
		}
	}

	options.Spec = *object.Convert[helmv2.HelmReleaseSpec](spec)
	if err := checkChoices(written); err != nil {
		return options, fmt.Errorf("%s: %w", path, err)
	}
	return options, nil
}

// Unused says which of the file's fields have played no part.
func (o Options) Unused() []string {
	if len(o.unused) == 0 {
		return nil
	}

	const format = "of the HelmRelease, these were not used: %s. `rehearse walk` plays it whole"
	return []string{fmt.Sprintf(format, strings.Join(o.unused, ", "))}
}
