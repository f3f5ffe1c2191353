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

// editsKustomization reports whether Argo CD runs `kustomize edit` for these settings. It lists the settings that are
// known to cause no edit, so that a setting which Argo CD adds later counts as an edit.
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
			t.markIncomplete("the component " + component + " is a pattern")
		}
		t.resource(Place{Path: dir}, component, nil) // Argo CD checks at this path whether the component exists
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

// kustomization follows the kustomization in a folder, and returns the folder's resolved place. If pluginRoot is set,
// this kustomization's resources configure the plugins of the kustomization at pluginRoot.
func (t *tracer) kustomization(written Place, pluginRoot *Place) Place {
	root, _ := t.locate(written)

	purpose := "kustomization for "
	if pluginRoot != nil {
		purpose += pluginRoot.Path
	}
	if !t.firstVisit(purpose, root) {
		return root
	}

	for _, name := range kustomize.Names {
		file := root.join(name)
		k := derive(t, "kustomization", root, t.probe(file), parseKustomization)
		if k == nil || !t.check(file.Path, k.err) {
			continue
		}
		if pluginRoot != nil && !k.onlyListsResources() {
			t.markIncomplete(file.Path + " edits the configuration of plugins")
		}

		for _, entry := range slices.Concat(k.Resources, k.Components) {
			t.resource(root, entry, pluginRoot)
		}

		// Each of these is either a plugin's configuration, written inline, or the path of one.
		for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
			isInline := t.plugins(root, entry)
			if !isInline {
				t.resource(root, entry, &root)
			}
		}

		for _, entry := range kustomize.FilesOf(&k.Kustomization) {
			t.load(root, entry)
		}

		t.inflate(root, k)
	}

	return root
}

func (k *kustomization) onlyListsResources() bool {
	bare := kustomizetypes.Kustomization{TypeMeta: k.TypeMeta, Resources: k.Resources}
	return reflect.DeepEqual(k.Kustomization, bare)
}

// atCommit reports whether Kustomize clones a remote entry at a full commit ID. The address of a manifest does not
// count: Kustomize first tries to get an HTTP address as a file, and that server may ignore the query.
func atCommit(entry string) bool {
	address, query, _ := strings.Cut(entry, "?")
	values, err := url.ParseQuery(query)
	ref := cmp.Or(values.Get("ref"), values.Get("version"))
	return err == nil && argogit.IsCommitSHA(ref) && !manifestFile.MatchString(address)
}

// checkLocal reports whether an entry names a path in the repository. It notes a remote or absolute one in the trace.
func (t *tracer) checkLocal(entry string) bool {
	remote := kustomize.IsRemote(entry)

	switch {
	case remote && atCommit(entry):
		t.Pins = append(t.Pins, sanitized(entry))
		t.SeesCluster = true
	case remote:
		t.markUnpinned(sanitized(entry))
	case path.IsAbs(entry):
		t.check(entry, git.ErrOutside)
	default:
		return entry != "" && !strings.Contains(entry, "\n") // several lines are inline YAML
	}
	return false
}

// load follows an entry that Kustomize loads as a single file.
func (t *tracer) load(root Place, file string) {
	remote := kustomize.IsRemote(file)

	// Kustomize fetches a file only by HTTP, and never clones it. So without a scheme, the name is a local one.
	if remote && strings.Contains(file, "://") {
		t.markUnpinned(sanitized(file))
		return
	}

	if remote || t.checkLocal(file) {
		t.read(root.join(file))
	}
}

// resource follows an entry that is a file or a folder with a kustomization. If pluginRoot is set, the entry
// configures the plugins of the kustomization there.
func (t *tracer) resource(root Place, entry string, pluginRoot *Place) {
	if !t.checkLocal(entry) {
		if pluginRoot != nil {
			t.markIncomplete("its plugins are configured by " + sanitized(entry))
		}
		return
	}

	at, e := t.locate(root.join(entry))
	if e.Kind == git.Folder {
		t.kustomization(at, pluginRoot)
		return
	}

	t.read(at)
	if pluginRoot == nil || e.Kind != git.File {
		return
	}

	configuresPlugins := t.plugins(*pluginRoot, t.text(at, e))
	if !configuresPlugins {
		t.markIncomplete(at.Path + " cannot be followed: it configures no plugin")
	}
}

// pluginFileKeys are the keys, in lower case, under which the configuration of a built-in plugin names files.
var pluginFileKeys = []string{"path", "paths", "files", "binaryfiles", "envs", "env", "targetfilepath"}

// plugins follows the files that built-in plugins load. It reports whether the text configures any plugin.
func (t *tracer) plugins(root Place, text string) bool {
	configs, _ := manifest.Parse("", text)
	configs = slices.DeleteFunc(configs, func(m manifest.Manifest) bool { return m.Object.GetKind() == "" })

	loadIfFile := func(at object.Path, value any) bool {
		key := strings.ToLower(at.Last())
		file, isString := value.(string)
		if !isString || at.Under("fieldSpecs") || !slices.Contains(pluginFileKeys, key) {
			return true
		}

		if key == "files" || key == "binaryfiles" {
			file = kustomize.WithoutKey(file)
		}
		t.load(root, file)
		return true
	}

	for _, config := range configs {
		kind := config.Object.GetKind()
		isBuiltin := config.Object.GetAPIVersion() == "builtin" && kind != "HelmChartInflationGenerator"
		isStoodIn := t.origins[""].MakesUpSecrets && kind == "ksops"
		if !isBuiltin && !isStoodIn {
			t.markIncomplete("it runs the Kustomize plugin " + kind)
		}
		object.Walk(config.Object.Object, loadIfFile)
	}

	return len(configs) > 0
}

// inflate follows a kustomization's helmCharts.
func (t *tracer) inflate(root Place, k *kustomization) {
	globals := cmp.Or(k.HelmGlobals, &kustomizetypes.HelmGlobals{})
	home := cmp.Or(globals.ChartHome, kustomizetypes.HelmDefaultHome)
	if globals.ConfigHome != "" {
		t.Edits = true // Helm keeps its cache there
	}

	hasComma := func(file string) bool { return strings.Contains(file, ",") }
	for _, c := range k.HelmCharts {
		t.SeesCluster = true

		t.load(root, c.ValuesFile)
		t.load(root, path.Join(home, c.Name))
		t.load(root, path.Join(home, c.Name+"-"+c.Version))
		for _, file := range c.AdditionalValuesFiles {
			t.load(root, file)
		}

		if slices.ContainsFunc(c.AdditionalValuesFiles, hasComma) {
			t.markIncomplete("Helm splits a value file of the chart " + c.Name + " at its comma")
		}

		if c.Repo != "" {
			t.pull(root.join(home), c)
			t.Charts = append(t.Charts, RemoteChart{Repo: c.Repo, Name: c.Name, Version: c.Version})
			if !IsVersion(c.Version) {
				t.markUnpinned("the chart " + c.Name + " at " + cmp.Or(c.Version, "any version"))
			}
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
