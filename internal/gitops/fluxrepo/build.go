package fluxrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	securefs "github.com/fluxcd/pkg/kustomize/filesys"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/render/sops"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// build is the work of Kustomize on one Kustomization. It is also the disk as Kustomize sees it: with the
// kustomization that Flux writes, and with made-up values in the place of encrypted ones.
type build struct {
	filesys.FileSystem
	*artifact
	// path is the folder that is built. Its kustomization is generated, under the name generatedFile.
	path, generatedFile string
	generated           []byte
	// keepsOrigins is true if the user has asked for the annotation by which we learn an object's file.
	keepsOrigins bool

	read []string
	// decrypted has the made-up text of each encrypted file.
	decrypted map[string][]byte
	// unreadable is why nothing can stand in for such a file.
	unreadable error
}

func (r *rendering) renderKustomization(ctx context.Context) {
	source := r.sourceOf(r.self)
	if source == nil {
		return
	}

	files := r.filesOf(ctx, source, pathOf(r.self))
	if files == nil {
		return
	}

	b := &build{artifact: files, path: filepath.Join(files.dir, pathOf(r.self)), decrypted: map[string][]byte{}}
	r.Dir = r.shownIn(files, b.path)
	if !userfile.IsDir(b.path) {
		r.failToRender(fmt.Sprintf("%s has no folder %s, or ignores all that is in it",
			object.KeyOf(source), pathOf(r.self)))
		r.Faults[len(r.Faults)-1].Path = object.Fields("spec", "path")
		return
	}

	built, err := r.run(b)
	for _, name := range b.read {
		if shown := r.shownIn(files, name); shown != "" && !slices.Contains(r.Files, shown) {
			r.Files = append(r.Files, shown)
		}
	}

	if err != nil {
		r.failToBuild(b, err)
		return
	}
	r.takeObjects(ctx, b, built.Resources())
}

func (r *rendering) run(b *build) (_ resmap.ResMap, err error) {
	// Kustomize clones a remote base into the temporary folder.
	if b.FileSystem, err = securefs.MakeFsOnDiskSecureBuild(b.dir); err != nil {
		return nil, err
	}
	if err := r.generate(b); err != nil {
		return nil, err
	}

	run := func(files filesys.FileSystem) (resmap.ResMap, error) { return fluxkustomize.Build(files, b.path) }

	built, err := kustomize.Offline(b, run)
	remote, isRemote := errors.AsType[kustomize.Remote](err)
	r.remoteBase = remote.Address

	if isRemote && !r.Fetcher.Offline {
		r.assume("the remote base " + remote.Address + " as it is today")
		if built, err = run(b); err != nil {
			return nil, errors.Join(remote, err)
		}
	}
	return built, err
}

// generate makes the kustomization: the folder's own or one of all its files, with what the Kustomization adds.
func (r *rendering) generate(b *build) (err error) {
	k := &kustomizetypes.Kustomization{}

	if r.unit.IsImplied && r.entry.resources != nil {
		b.generatedFile = filepath.Join(b.path, kustomize.Names[0])
		for _, name := range r.entry.resources {
			relative, _ := filepath.Rel("/"+r.entry.Dir, "/"+name)
			k.Resources = append(k.Resources, relative)
		}
	} else {
		generator := fluxkustomize.NewGenerator(b.dir, *r.self)
		if b.generated, b.generatedFile, _, err = generator.GenerateManifest(b.path); err != nil {
			return err
		}
		if err := yaml.Unmarshal(b.generated, k); err != nil {
			return err
		}
	}

	b.keepsOrigins = slices.Contains(k.BuildMetadata, kustomizetypes.OriginAnnotations)
	if !b.keepsOrigins {
		k.BuildMetadata = append(k.BuildMetadata, kustomizetypes.OriginAnnotations)
	}

	b.generated, err = yaml.Marshal(k)
	return err
}

var decryptionDisabled = []byte(toolkit.KustomizeGroup + "/decrypt: disabled")

func (b *build) ReadFile(name string) ([]byte, error) {
	if name == b.generatedFile {
		b.read = append(b.read, name)
		return b.generated, nil
	}

	data, err := b.FileSystem.ReadFile(name)
	if err != nil {
		return nil, err
	}
	b.read = append(b.read, name)

	plain, isEncrypted, err := sops.MakeUp(data)
	switch {
	case !isEncrypted || bytes.Contains(bytes.ToLower(data), decryptionDisabled):
		return data, nil
	case err != nil:
		b.unreadable = fmt.Errorf("%s: %w", name, err)
		return nil, b.unreadable
	}

	b.decrypted[name] = plain
	return plain, nil
}

func (r *rendering) failToBuild(b *build, err error) {
	inside := strings.NewReplacer(b.dir+"/", "", b.dir, ".", "\n", " ")
	remote, isRemote := errors.AsType[kustomize.Remote](err)

	switch {
	case isRemote && r.Fetcher.Offline:
		r.leaveOut(fmt.Sprintf("it loads %s, and --offline fetches nothing", remote.Address), "Run without --offline.")
	case isRemote:
		r.leaveOut(inside.Replace(err.Error()), "Check the address, and what else the message names.")
	default:
		r.failToRender(inside.Replace(cmp.Or(b.unreadable, err).Error()))
	}
}

// takeObjects substitutes variables, and keeps the objects with their origins.
func (r *rendering) takeObjects(ctx context.Context, b *build, resources []*resource.Resource) {
	origins := make([]string, len(resources))
	for i, res := range resources {
		origins[i] = b.originOf(res)
	}

	objects, err := objectsOf(resources)
	if err != nil {
		r.failToRender(err.Error())
		return
	}

	isSubstituted := true
	if r.Kustomization.Spec.PostBuild != nil {
		objects, isSubstituted = r.substitute(ctx, resources, objects)
	}

	r.Origins = map[object.Key]string{}
	r.secret = map[object.Key]bool{}
	for i, o := range objects {
		if r.unit.IsImplied && o.GetNamespace() == "" && isInput(o) {
			o.SetNamespace("default")
		}

		key := object.KeyOf(o)
		r.Origins[key] = r.shownIn(b.artifact, origins[i])
		r.secret[key] = b.isEncrypted(o, origins[i])
	}

	r.checkDecryption(b, objects, origins)
	if !isSubstituted {
		return
	}

	r.IsPlayable = true
	for _, o := range objects {
		r.Manifests = append(r.Manifests, manifest.Manifest{Object: o})
	}
}

// originOf is the file that holds an object, or the kustomization that generates it.
func (b *build) originOf(res *resource.Resource) string {
	origin, _ := res.GetOrigin()
	if !b.keepsOrigins {
		_ = res.SetOrigin(nil) // that only deletes an annotation
	}

	if origin == nil || origin.Repo != "" {
		return ""
	}
	return filepath.Join(b.path, cmp.Or(origin.Path, origin.ConfiguredIn))
}

func objectsOf(resources []*resource.Resource) (objects []*object.Object, _ error) {
	for _, res := range resources {
		data, err := res.MarshalJSON()
		if err != nil {
			return nil, err
		}

		o := &object.Object{}
		if err := o.UnmarshalJSON(data); err != nil || o.GetAPIVersion() == "" || o.GetName() == "" {
			return nil, fmt.Errorf("the %s %s lacks its apiVersion, kind or name", res.GetKind(), res.GetName())
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// isEncrypted reports whether an object is written in an encrypted file, or generated of one.
func (b *build) isEncrypted(o *object.Object, origin string) bool {
	if b.decrypted[origin] != nil || len(b.decrypted) == 0 {
		return b.decrypted[origin] != nil
	}

	isGenerated := slices.Contains(kustomize.Names, filepath.Base(origin))
	for key, value := range object.Entries(object.AsStored(o)) {
		for _, plain := range b.decrypted {
			if isGenerated && (string(plain) == value || bytes.Contains(plain, []byte(key+"="+value))) {
				return true
			}
		}
	}
	return false
}

func (r *rendering) checkDecryption(b *build, objects []*object.Object, origins []string) {
	var files []string
	for _, name := range slices.Sorted(maps.Keys(b.decrypted)) {
		files = append(files, strings.TrimPrefix(name, b.dir+"/"))
	}

	if len(files) > 0 && (r.Kustomization.Spec.Decryption != nil || r.unit.IsImplied) {
		r.assume("made-up values for " + strings.Join(files, ", ") + ", which Flux is taken to decrypt")
		return
	}

	for i, o := range objects {
		if !r.secret[object.KeyOf(o)] {
			continue
		}

		found, isRefused := rules.Undecrypted(object.KeyOf(r.self), o, b.decrypted[origins[i]] == nil)
		r.report(rules.NotDecrypted, found)
		r.Fails = r.Fails || isRefused
	}
}
