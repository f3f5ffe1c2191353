// Package apps reads what teams keep for Argo CD: Applications, ApplicationSets, AppProjects and clusters.
// It expands ApplicationSets with Argo CD's own generators, and builds the tree of parent and child Applications.
// It talks to no cluster, and leaves rendering to its caller.
package apps

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	argoutil "github.com/argoproj/argo-cd/v3/util/argo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Group is the API group of Argo CD's kinds.
const Group = "argoproj.io"

// APIVersion is the only version in which Argo CD serves its kinds.
const APIVersion = Group + "/v1alpha1"

// APIVersions are what a cluster serves because Argo CD runs on it.
var APIVersions = []string{
	APIVersion, APIVersion + "/Application", APIVersion + "/ApplicationSet", APIVersion + "/AppProject",
}

var (
	argoCDKinds = []string{"Application", "ApplicationSet", "AppProject"}
	// otherArgoKinds share the API group, but belong to Argo Rollouts and Argo Workflows.
	otherArgoKinds = []string{"Rollout", "Workflow", "Experiment"}
)

// Set is Argo CD's objects among some files, or in one Application's render.
type Set struct {
	Applications []*Application
	Generators   []*ApplicationSet
	Projects     []*v1alpha1.AppProject
	Clusters     []Cluster
	// Files are the files that hold any of these objects.
	Files []File
	// Gaps are the objects that are invalid.
	Gaps []Gap
}

// Join adds the objects of another set.
func (s *Set) Join(other *Set) {
	s.Applications = append(s.Applications, other.Applications...)
	s.Generators = append(s.Generators, other.Generators...)
	s.Projects = append(s.Projects, other.Projects...)
	s.Clusters = append(s.Clusters, other.Clusters...)
	s.Files = append(s.Files, other.Files...)
	s.Gaps = append(s.Gaps, other.Gaps...)
}

// Holders are the keys of the set's Applications and ApplicationSets.
func (s *Set) Holders() (keys []object.Key) {
	for _, app := range s.Applications {
		keys = append(keys, app.Holder)
	}
	for _, set := range s.Generators {
		keys = append(keys, set.Key())
	}
	return keys
}

// keys are the Holders, and a key for each project and each cluster.
func (s *Set) keys() []object.Key {
	keys := s.Holders()
	for _, project := range s.Projects {
		keys = append(keys, object.Key{Group: Group, Kind: "AppProject", Name: project.Name})
	}
	for _, c := range s.Clusters {
		keys = append(keys, object.Key{Group: Group, Kind: "cluster", Name: c.Name})
	}
	return keys
}

// File is a file's path, and those of its objects that are Argo CD's.
type File struct {
	Path    string
	Objects []*object.Object
}

// Application is one Application, and where it comes from.
type Application struct {
	*v1alpha1.Application
	// File is the file or the parent that holds it, for messages.
	File string
	// Holder is the object that a parent delivers for the Application: the Application itself, or its ApplicationSet.
	Holder object.Key
	// Wave is its own sync wave, and HolderWave that of Holder.
	Wave, HolderWave int
	// Adapted says in which ways it is rendered otherwise than it asks for.
	Adapted []string
}

// ApplicationSet is one ApplicationSet, and the file or the parent that holds it.
type ApplicationSet struct {
	*v1alpha1.ApplicationSet
	File string
}

// Key identifies the ApplicationSet as an object.
func (s *ApplicationSet) Key() object.Key {
	return object.Key{Group: Group, Kind: "ApplicationSet", Namespace: s.Namespace, Name: s.Name}
}

// ID tells Applications apart.
func (a *Application) ID() string { return a.Namespace + "/" + a.Name }

// SetName is the name of the ApplicationSet that generated the Application, or empty if none did.
func (a *Application) SetName() string {
	if a.Holder.Kind == "ApplicationSet" {
		return a.Holder.Name
	}
	return ""
}

// AddressOf is a source as the fetcher takes it.
func AddressOf(s v1alpha1.ApplicationSource) fetch.Address {
	return fetch.Address{RepoURL: s.RepoURL, Chart: s.Chart, TargetRevision: s.TargetRevision}
}

// Add adds an object to the set if it is one of Argo CD's, and reports whether it has. An invalid one becomes a gap.
// file and text are the name and the content of the object's file, for messages.
func (s *Set) Add(o *object.Object, file string, text []byte) bool {
	added, err := s.add(o, file, text)
	if err == nil {
		return added
	}

	gap := InvalidFile(file, err)
	gap.Object = object.KeyOf(o)
	gap.Object.Namespace = cmp.Or(gap.Object.Namespace, argo.Namespace)
	gap.Definition = o.Object["spec"]
	gap.Reads = readsOfUndecoded(o)
	s.Gaps = append(s.Gaps, gap)
	return false
}

func (s *Set) add(o *object.Object, file string, text []byte) (bool, error) {
	switch key := object.KeyOf(o); {
	case key.Is(Group, "Application"):
		return true, s.addApplication(o, file, text)

	case key.Is(Group, "ApplicationSet"):
		set := &v1alpha1.ApplicationSet{}
		if err := decode(o, file, text, set); err != nil {
			return false, err
		}
		s.Generators = append(s.Generators, &ApplicationSet{set, file})
		return true, nil

	case key.Is(Group, "AppProject"):
		project := &v1alpha1.AppProject{}
		if err := decode(o, file, text, project); err != nil {
			return false, err
		}
		s.Projects = append(s.Projects, project)
		return true, nil

	case key.IsSecret() && o.GetLabels()[common.LabelKeySecretType] == common.LabelValueSecretTypeCluster:
		s.Clusters = append(s.Clusters, clusterOf(o))
		return true, nil

	case key.Group == "" && slices.Contains(argoCDKinds, key.Kind):
		return false, fmt.Errorf("%s: the %s %s needs \"apiVersion: %s\"", file, key.Kind, key.Name, APIVersion)

	case key.Group == Group && key.Kind == "" && key.Name != "":
		return false, fmt.Errorf("%s: %s has no kind. Write it, as in \"kind: Application\"", file, key.Name)

	case key.Group == Group && !slices.Contains(otherArgoKinds, key.Kind):
		if meant, near := userfile.Nearest(key.Kind, argoCDKinds); near {
			return false, fmt.Errorf("%s: %s is of the kind %s. Did you mean %q?", file, key.Name, key.Kind, meant)
		}
	}
	return false, nil
}

func (s *Set) addApplication(o *object.Object, file string, text []byte) error {
	decoded := &v1alpha1.Application{}
	if err := decode(o, file, text, decoded); err != nil {
		return err
	}

	app, err := newApplication(decoded, file)
	if err != nil {
		return err
	}
	s.Applications = append(s.Applications, app)
	return nil
}

// decode converts an object to its Go type, as strictly as the API server does with Argo CD's CRDs.
func decode(o *object.Object, file string, text []byte, into metav1.Object) error {
	if o.GetAPIVersion() != APIVersion {
		return fmt.Errorf("%s: the %s %s has the apiVersion %s, which Argo CD does not serve. Write %s",
			file, o.GetKind(), o.GetName(), o.GetAPIVersion(), APIVersion)
	}

	fields := maps.Clone(o.Object)
	delete(fields, "status")
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}

	unknown, err := kjson.UnmarshalStrict(data, into)
	if err == nil {
		err = errors.Join(unknown...)
	}
	if err != nil {
		return fmt.Errorf("the %s %s: %w", o.GetKind(), o.GetName(), userfile.RewordJSON(file, text, err, into))
	}

	into.SetNamespace(cmp.Or(into.GetNamespace(), argo.Namespace))
	return nil
}

func newApplication(app *v1alpha1.Application, file string) (*Application, error) {
	app.APIVersion = APIVersion
	app.Kind = "Application"
	app.Spec = *argoutil.NormalizeApplicationSpec(&app.Spec)

	wave := waveOf(app.Annotations)
	a := &Application{
		Application: app,
		File:        file,
		Holder:      object.Key{Group: Group, Kind: app.Kind, Namespace: app.Namespace, Name: app.Name},
		Wave:        wave,
		HolderWave:  wave,
	}

	if problem := a.problem(); problem != "" {
		return a, fmt.Errorf("%s: the Application %s %s", file, cmp.Or(app.Name, "in it"), problem)
	}
	return a, nil
}

// problem says what makes the Application invalid, as the end of a sentence. It is empty for a valid one.
func (a *Application) problem() string {
	to := a.Spec.Destination
	wave, hasWave := a.Annotations["argocd.argoproj.io/sync-wave"]
	_, waveErr := strconv.Atoi(wave)

	switch {
	case len(validation.IsDNS1123Subdomain(a.Name)) > 0:
		return "has no valid metadata.name. Use lower-case letters, digits, dashes and dots"
	case hasWave && waveErr != nil:
		return fmt.Sprintf("has the sync-wave %q, which Argo CD silently takes for 0. "+
			"Write a whole number in quotes", wave)
	case (to.Server == "") == (to.Name == ""):
		return "needs exactly one of spec.destination.server and spec.destination.name"
	case a.Spec.SourceHydrator != nil:
		return ""
	case a.Spec.Source == nil && len(a.Spec.Sources) == 0:
		return "has no source. Give spec.source or spec.sources"
	}

	for _, s := range a.Spec.GetSources() {
		if _, err := s.ExplicitType(); err != nil {
			return fmt.Sprintf("has %v. Keep one", err)
		}
		switch {
		case s.RepoURL == "":
			return "has a source without repoURL. Add it"
		case s.Chart != "" && s.TargetRevision == "":
			return fmt.Sprintf("names the chart %s without a targetRevision. Add its version", s.Chart)
		}
	}

	return ""
}

func waveOf(annotations map[string]string) int {
	marked := manifest.Manifest{Object: &object.Object{}}
	marked.Object.SetAnnotations(annotations)
	return marked.Wave()
}

// ArgoNamespace is the namespace that the user's Argo CD runs in, as far as the set shows.
func (s *Set) ArgoNamespace() string {
	inDefaultNamespace := func(a *Application) bool { return a.Namespace == argo.Namespace }

	switch {
	case len(s.Projects) > 0:
		return s.Projects[0].Namespace
	case len(s.Generators) > 0:
		return s.Generators[0].Namespace
	case len(s.Applications) == 0 || slices.ContainsFunc(s.Applications, inDefaultNamespace):
		return argo.Namespace
	}
	return s.Applications[0].Namespace
}
