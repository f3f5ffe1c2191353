package argo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// AppOptions is what the argocd leg takes from the user's own Application. The oci leg takes its ignoreDifferences
// too, because those describe the chart and not the way it is delivered. Receipts hold a digest of these fields.
type AppOptions struct {
	SyncOptions       []string
	Prune, SelfHeal   bool
	IgnoreDifferences v1alpha1.IgnoreDifferences
	CompareOptions    string
	NamespaceMetadata *v1alpha1.ManagedNamespaceMetadata
	SkipCRDs          bool
}

// CompareOptionsAnnotation holds an Application's options for its diff.
const CompareOptionsAnnotation = "argocd.argoproj.io/compare-options"

// DefaultAppOptions sync automatically, prune, heal and create the namespace.
func DefaultAppOptions() AppOptions {
	return AppOptions{SyncOptions: []string{"CreateNamespace=true"}, Prune: true, SelfHeal: true}
}

// ReadAppOptions reads an Application, or just the parts of one that matter here.
func ReadAppOptions(path string) (AppOptions, error) {
	app, err := readApplication(path)
	if err != nil {
		return AppOptions{}, err
	}

	policy := cmp.Or(app.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	options := DefaultAppOptions()
	options.IgnoreDifferences = app.Spec.IgnoreDifferences
	options.CompareOptions = app.Annotations[CompareOptionsAnnotation]
	options.NamespaceMetadata = policy.ManagedNamespaceMetadata
	if helm := app.Spec.GetSource().Helm; helm != nil {
		options.SkipCRDs = helm.SkipCrds
	}

	// A whole Application means what it says. A fragment changes only what it names.
	isWhole := app.Kind != ""
	if isWhole || policy.SyncOptions != nil {
		options.SyncOptions = policy.SyncOptions
	}
	if isWhole || policy.Automated != nil {
		options.Prune = policy.Automated != nil && policy.Automated.GetPrune()
		options.SelfHeal = policy.Automated != nil && policy.Automated.GetSelfHeal()
	}
	return options, nil
}

func readApplication(path string) (*v1alpha1.Application, error) {
	written, text, err := manifest.ReadOne(path, "Application")
	if err != nil {
		return nil, err
	}

	fields := written.Object
	delete(fields, "status")

	app := &v1alpha1.Application{}
	canonical, err := userfile.YAML(fields)
	if err == nil {
		err = yaml.UnmarshalStrict(canonical, app)
	}
	if err != nil {
		return nil, userfile.RewordJSON(path, text, err, app)
	}
	return app, nil
}

var (
	syncOptions = []string{
		"ApplyOutOfSyncOnly", "ClientSideApplyMigration", "CreateNamespace", "Delete", "FailOnSharedResource", "Force",
		"Prune", "PruneLast", "PrunePropagationPolicy", "Replace", "RespectIgnoreDifferences", "ServerSideApply",
		"SkipDryRunOnMissingResource", "Validate",
	}
	syncOptionValues = []string{"true", "false", "confirm", "foreground", "background", "orphan"}
)

// SetSyncOption adds an option, in place of an earlier one of that name. Argo CD itself ignores a misspelt one.
func (o *AppOptions) SetSyncOption(option string) error {
	name, value, _ := strings.Cut(option, "=")
	if !slices.Contains(syncOptions, name) {
		return fmt.Errorf(
			"--sync-option %s: Argo CD has no such option. %s",
			option,
			userfile.Suggest(name, syncOptions),
		)
	}
	if !slices.Contains(syncOptionValues, value) {
		return fmt.Errorf("--sync-option %s: Argo CD takes no such value. Write it as %s=true", option, name)
	}

	hasName := func(have string) bool { return strings.HasPrefix(have, name+"=") }
	o.SyncOptions = append(slices.DeleteFunc(slices.Clone(o.SyncOptions), hasName), option)
	return nil
}
