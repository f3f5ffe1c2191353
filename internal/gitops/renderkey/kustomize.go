package renderkey

import (
	"cmp"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	argogit "github.com/argoproj/argo-cd/v3/util/git"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/git"
)

func (t *tracer) kustomize(dir string) {
	root := t.kustomization(Place{Path: dir}, nil)
	if t.source.Kustomize != nil {
		t.edits(dir, root)
	}

	// A plugin or a chart that could not be followed may write anywhere.
	options := t.request.KustomizeOptions
	if t.Incomplete && options != nil && strings.Contains(options.BuildOptions, "--enable-") {
		t.Edits = true
	}
}

// editsKustomization reports whether Argo CD runs `kustomize edit` for these settings. It names those that are
// known not to, so that a new one counts.
func editsKustomization(settings v1alpha1.ApplicationSourceKustomize) bool {
	settings.Version = ""
	settings.KubeVersion = ""
	settings.APIVersions = nil
	return !reflect.ValueOf(settings).IsZero()
}

// edits follows the Application's own Kustomize settings, which Argo CD writes into the kustomization.
func (t *tracer) edits(dir string, root Place) {
	if editsKustomization(*t.source.Kustomize) {
		t.Edits = true
	}

	for _, patch := range t.source.Kustomize.Patches {
		t.load(root, patch.Path)
	}

	for _, component := range t.source.Kustomize.Components {
		if strings.ContainsAny(component, "*?[") {
			t.lost("the component " + component + " is a pattern")
		}
		t.resource(Place{Path: dir}, component, nil) // Argo CD looks here whether it is missing
		t.resource(root, component, nil)
	}
}

type kustomization struct {
	kustomizetypes.Kustomization
	err error
}

func parseKustomization(data []byte) *kustomization {
	k := &kustomization{}
	k.err = k.Unmarshal(data)
	k.FixKustomization()
	return k
}

// kustomization follows the one in a folder, and returns where that really is. If user is set, its resources
// configure the plugins of the kustomization there.
func (t *tracer) kustomization(written Place, user *Place) Place {
	root, _ := t.locate(written)
	if !t.first("kustomization for "+cmp.Or(user, &Place{}).Path, root) {
		return root
	}

	for _, name := range kustomize.Names {
		k := derive(t, "kustomization", root, t.probe(root.join(name)), parseKustomization)
		if k == nil || !t.check(root.join(name).Path, k.err) {
			continue
		}
		if user != nil &&
			!reflect.DeepEqual(
				k.Kustomization,
				kustomizetypes.Kustomization{TypeMeta: k.TypeMeta, Resources: k.Resources},
			) {
			t.lost(root.join(name).Path + " edits the configuration of plugins")
		}

		for _, entry := range slices.Concat(k.Resources, k.Components) {
			t.resource(root, entry, user)
		}

		for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
			if !t.plugins(root, entry) {
				t.resource(root, entry, &root)
			}
		}

		for _, file := range k.files() {
			t.load(root, file)
		}

		t.inflate(root, k)
	}

	return root
}

func (k *kustomization) files() []string {
	files := slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // it still works
		files = append(files, patch.Path)
	}

	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // it still works
		files = append(files, string(patch))
	}

	for _, replacement := range k.Replacements {
		files = append(files, replacement.Path)
	}

	var sources []kustomizetypes.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		sources = append(sources, generator.KvPairSources)
	}

	for _, generator := range k.SecretGenerator {
		sources = append(sources, generator.KvPairSources)
	}

	for _, source := range sources {
		files = append(files, source.EnvSources...)
		for _, file := range source.FileSources {
			files = append(files, withoutKey(file))
		}
	}

	return files
}

func withoutKey(source string) string { return source[strings.Index(source, "=")+1:] }

// atCommit reports whether Kustomize clones a remote entry at a full commit ID. It first tries to get an HTTP
// address as a file, and to that server the query may mean nothing.
func atCommit(entry string) bool {
	address, query, _ := strings.Cut(entry, "?")
	values, err := url.ParseQuery(query)
	ref := cmp.Or(values.Get("ref"), values.Get("version"))
	return err == nil && argogit.IsCommitSHA(ref) && !manifestFile.MatchString(address)
}

// isLocal reports whether an entry names a path in the repository.
func (t *tracer) isLocal(entry string) bool {
	switch remote := kustomize.IsRemote(entry); {
	case remote && atCommit(entry):
		t.Pins = append(t.Pins, sanitized(entry))
		t.SeesCluster = true
	case remote:
		t.unpinned(sanitized(entry))
	case path.IsAbs(entry):
		t.check(entry, git.ErrOutside)
	default:
		return entry != "" && !strings.Contains(entry, "\n")
	}
	return false
}

func (t *tracer) load(root Place, file string) {
	switch remote := kustomize.IsRemote(file); {
	case remote && strings.Contains(file, "://"): // a file is fetched only by HTTP, and never cloned
		t.unpinned(sanitized(file))
	case remote || t.isLocal(file):
		t.read(root.join(file))
	}
}

func (t *tracer) resource(root Place, entry string, user *Place) {
	if !t.isLocal(entry) {
		if user != nil {
			t.lost("its plugins are configured by " + sanitized(entry))
		}
		return
	}

	if at, e := t.locate(root.join(entry)); e.Kind == git.Folder {
		t.kustomization(at, user)
	} else if t.read(at); user != nil && e.Kind == git.File && !t.plugins(*user, t.text(at, e)) {
		t.lost(at.Path + " cannot be followed: it configures no plugin")
	}
}

// plugins follows the files that built-in plugins load. It reports whether the text configures any.
func (t *tracer) plugins(root Place, text string) bool {
	configs, _ := manifest.Parse("", text)
	configs = slices.DeleteFunc(configs, func(m manifest.Manifest) bool { return m.Object.GetKind() == "" })
	for _, config := range configs {
		if kind := config.Object.GetKind(); config.Object.GetAPIVersion() != "builtin" ||
			kind == "HelmChartInflationGenerator" {
			t.lost("it runs the Kustomize plugin " + kind)
		}

		object.Walk(config.Object.Object, func(at object.Path, value any) bool {
			key := strings.ToLower(at.Last())
			if file, is := value.(string); is && !at.Under("fieldSpecs") &&
				slices.Contains([]string{"path", "paths", "files", "envs", "env", "targetfilepath"}, key) {
				loaded := file
				if key == "files" {
					loaded = withoutKey(file)
				}
				t.load(root, loaded)
			}
			return true
		})
	}
	return len(configs) > 0
}

// inflate follows helmCharts.
func (t *tracer) inflate(root Place, k *kustomization) {
	globals := cmp.Or(k.HelmGlobals, &kustomizetypes.HelmGlobals{})
	home := cmp.Or(globals.ChartHome, kustomizetypes.HelmDefaultHome)
	if globals.ConfigHome != "" {
		t.Edits = true // Helm keeps its cache there
	}

	for _, c := range k.HelmCharts {
		t.SeesCluster = true
		for _, file := range append([]string{c.ValuesFile, path.Join(home, c.Name), path.Join(home, c.Name+"-"+c.Version)}, c.AdditionalValuesFiles...) {
			t.load(root, file)
		}

		if slices.ContainsFunc(c.AdditionalValuesFiles, func(file string) bool { return strings.Contains(file, ",") }) {
			t.lost("Helm splits a value file of the chart " + c.Name + " at its comma")
		}

		if c.Repo != "" {
			t.pull(root.join(home), c)
		}
		if c.Repo != "" && !IsVersion(c.Version) {
			t.unpinned("the chart " + c.Name + " at " + cmp.Or(c.Version, "any version"))
		}
	}
}

// pull notes that Kustomize unpacks a chart into the checkout, if the repository lacks it.
func (t *tracer) pull(home Place, c kustomizetypes.HelmChart) {
	unpacked := home.join(c.Name)
	if c.Version != "" {
		unpacked = home.join(c.Name + "-" + c.Version).join(c.Name)
	}

	if _, e := t.locate(unpacked); e.Kind != git.Folder {
		t.Edits = true
	}
}
