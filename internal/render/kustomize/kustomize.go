// Package kustomize builds a kustomization in this process, from files that it is handed and from nothing else.
package kustomize

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Names lists the file names that a kustomization may have.
var Names = konfig.RecognizedKustomizationFileNames()

// Remote is the error for a kustomization that would load something from a remote address.
type Remote struct{ File, Address string }

func (r Remote) Error() string { return fmt.Sprintf("%s loads %s, which is remote", r.File, r.Address) }

// buildLock admits one build at a time, as Kustomize keeps its schemas in globals.
var buildLock sync.Mutex

// Build is `kustomize build` without plugins or Helm. anywhere is --load-restrictor LoadRestrictionsNone.
// It fetches nothing: if a kustomization would, the error is a Remote.
func Build(files filesys.FileSystem, dir string, anywhere bool) ([]byte, error) {
	buildLock.Lock()
	defer buildLock.Unlock()

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	if anywhere {
		options.LoadRestrictions = kustomizetypes.LoadRestrictionsNone
	}

	built, err := Offline(files, func(files filesys.FileSystem) (resmap.ResMap, error) {
		return krusty.MakeKustomizer(options).Run(files, dir)
	})
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// Offline runs a build that can fetch nothing. If it would, the error is a Remote.
func Offline(files filesys.FileSystem, build func(filesys.FileSystem) (resmap.ResMap, error)) (resmap.ResMap, error) {
	offline := &offlineFS{FileSystem: files}

	built, err := build(offline)
	if offline.remote != nil {
		return nil, *offline.remote
	}
	return built, err
}

// offlineFS refuses to give Kustomize any file that would make it use the network, and remembers the refusal.
type offlineFS struct {
	filesys.FileSystem
	remote *Remote
}

// remote matches what Kustomize takes for a URL or a git repository. Only the start of the text decides.
var remote = regexp.MustCompile(`(?i)^([^=\s]+=)?(git::|(https?|ssh|file)://|github\.com[/:]|[a-z][a-z0-9-]*@)`)

// pathKeys lists the keys whose values name files to load, in a kustomization or in a built-in plugin's configuration.
var pathKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesStrategicMerge", "patches", "path", "paths", "files", "envs", "env", "targetFilePath",
}

func (o *offlineFS) ReadFile(name string) ([]byte, error) {
	data, err := o.FileSystem.ReadFile(name)
	if err != nil {
		return data, err
	}

	isKustomization := slices.Contains(Names, filepath.Base(name))
	mayConfigurePlugin := bytes.Contains(data, []byte("builtin"))
	if !isKustomization && !mayConfigurePlugin {
		return data, nil
	}

	if address := remoteIn(string(data), isKustomization); address != "" {
		o.remote = &Remote{File: strings.TrimPrefix(name, "/"), Address: address}
		return nil, o.remote
	}
	return data, nil
}

// remoteIn returns a remote address that a kustomization or a built-in plugin's configuration would load, or "".
func remoteIn(text string, isKustomization bool) (address string) {
	documents, _ := manifest.Parse("", text) // Kustomize reports a text that does not parse
	for _, document := range documents {
		if !isKustomization && document.Object.GetAPIVersion() != "builtin" {
			continue
		}

		object.Walk(document.Object.Object, func(at object.Path, value any) bool {
			if !slices.Contains(pathKeys, at.Last()) {
				return true
			}

			entry, _ := value.(string)
			isInlinePlugin := strings.Contains(entry, "builtin") && strings.Contains(entry, ":")
			if remote.MatchString(entry) {
				address = entry
			} else if isInlinePlugin && address == "" {
				address = remoteIn(entry, false)
			}
			return true
		})
	}
	return address
}

// IsRemote reports whether Kustomize would fetch an entry.
func IsRemote(entry string) bool { return remote.MatchString(entry) }
