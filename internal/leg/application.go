package leg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Application is what the argocd leg takes from the user's own Application. The oci leg takes its
// ignoreDifferences too, because those describe the chart and not the way it is delivered.
type Application struct {
	SyncOptions       []string
	Prune, SelfHeal   bool
	IgnoreDifferences v1alpha1.IgnoreDifferences
	CompareOptions    string
	NamespaceMetadata *v1alpha1.ManagedNamespaceMetadata
	SkipCRDs          bool
}

const compareOptions = "argocd.argoproj.io/compare-options"

// DefaultApplication syncs automatically, prunes, heals and creates the namespace.
func DefaultApplication() Application {
	return Application{SyncOptions: []string{"CreateNamespace=true"}, Prune: true, SelfHeal: true}
}

// ReadApplication reads an Application, or just the parts of one that matter here.
func ReadApplication(path string) (Application, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return Application{}, err
	}

	documents, err := manifest.Parse(path, string(text))
	if err != nil {
		return Application{}, err
	}

	documents = slices.DeleteFunc(
		documents,
		func(m manifest.Manifest) bool { return m.Key().Kind != "" && m.Key().Kind != "Application" },
	)
	if len(documents) != 1 {
		return Application{}, fmt.Errorf("%s holds %d Applications. Give a file with exactly one", path, len(documents))
	}

	var app v1alpha1.Application
	delete(documents[0].Object.Object, "status")
	canonical, err := userfile.YAML(documents[0].Object.Object)
	if err == nil {
		err = yaml.UnmarshalStrict(canonical, &app)
	}
	if err != nil {
		return Application{}, userfile.RewordJSON(path, text, err, &app)
	}

	options := DefaultApplication()
	options.IgnoreDifferences = app.Spec.IgnoreDifferences
	options.CompareOptions = app.Annotations[compareOptions]
	if helm := app.Spec.GetSource().Helm; helm != nil {
		options.SkipCRDs = helm.SkipCrds
	}

	// A whole Application means what it says; a fragment changes only what it names.
	whole := app.Kind != ""
	policy := app.Spec.SyncPolicy
	if policy == nil {
		policy = &v1alpha1.SyncPolicy{}
	}

	options.NamespaceMetadata = policy.ManagedNamespaceMetadata
	if whole || policy.SyncOptions != nil {
		options.SyncOptions = policy.SyncOptions
	}

	if whole || policy.Automated != nil {
		options.Prune = policy.Automated != nil && policy.Automated.GetPrune()
		options.SelfHeal = policy.Automated != nil && policy.Automated.GetSelfHeal()
	}

	return options, nil
}

var syncOptions = []string{
	"ApplyOutOfSyncOnly",
	"ClientSideApplyMigration",
	"CreateNamespace",
	"Delete",
	"FailOnSharedResource",
	"Force",
	"Prune",
	"PruneLast",
	"PrunePropagationPolicy",
	"Replace",
	"RespectIgnoreDifferences",
	"ServerSideApply",
	"SkipDryRunOnMissingResource",
	"Validate",
}

// SetSyncOption adds an option, in place of an earlier one of that name. Argo CD itself ignores a misspelt one.
func (a *Application) SetSyncOption(option string) error {
	name, value, _ := strings.Cut(option, "=")
	if !slices.Contains(syncOptions, name) {
		return fmt.Errorf(
			"--sync-option %s: Argo CD has no such option. %s",
			option,
			userfile.Suggest(name, syncOptions),
		)
	}
	if values := []string{
		"true",
		"false",
		"confirm",
		"foreground",
		"background",
		"orphan",
	}; !slices.Contains(
		values,
		value,
	) {
		return fmt.Errorf("--sync-option %s: Argo CD takes no such value. Write it as %s=true", option, name)
	}
	a.SyncOptions = append(
		slices.DeleteFunc(
			slices.Clone(a.SyncOptions),
			func(have string) bool { return strings.HasPrefix(have, name+"=") },
		),
		option,
	)
	return nil
}
