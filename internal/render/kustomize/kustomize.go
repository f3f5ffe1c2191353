// Package kustomize builds a kustomization in this process, from files that it is handed and from nothing else.
package kustomize

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Names are those that a kustomization's file may have.
var Names = konfig.RecognizedKustomizationFileNames()

// Remote is an address outside the files that a kustomization loads from.
type Remote struct{ File, Address string }

func (r Remote) Error() string { return fmt.Sprintf("%s loads %s, which is remote", r.File, r.Address) }

// building admits one build at a time, as Kustomize keeps its schemas in globals.
var building sync.Mutex

// Build is `kustomize build` without plugins or Helm. anywhere is --load-restrictor LoadRestrictionsNone.
// It fetches nothing: if a kustomization would, the error is a Remote.
func Build(files filesys.FileSystem, dir string, anywhere bool) ([]byte, error) {
	building.Lock()
	defer building.Unlock()
	options := krusty.MakeDefaultOptions()
	guard := &guarded{FileSystem: files}
	options.Reorder = krusty.ReorderOptionUnspecified
	if anywhere {
		options.LoadRestrictions = kustomizetypes.LoadRestrictionsNone
	}

	built, err := krusty.MakeKustomizer(options).Run(guard, dir)
	if guard.remote != nil {
		return nil, *guard.remote
	} else if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// guarded keeps from Kustomize each file that would make it dial.
type guarded struct {
	filesys.FileSystem
	remote *Remote
}

// remote matches what Kustomize takes for a URL or a git repository. It goes by the start alone.
var remote = regexp.MustCompile(`(?i)^([^=\s]+=)?(git::|(https?|ssh|file)://|github\.com[/:]|[a-z][a-z0-9-]*@)`)

// loading lists the keys, in a kustomization and in the configuration of a built-in plugin, under which stand files to
// load.
var loading = []string{
	"resources",
	"bases",
	"components",
	"crds",
	"configurations",
	"generators",
	"transformers",
	"validators",
	"patchesStrategicMerge",
	"patches",
	"path",
	"paths",
	"files",
	"envs",
	"env",
	"targetFilePath",
}

func (g *guarded) ReadFile(name string) ([]byte, error) {
	data, err := g.FileSystem.ReadFile(name)
	if err == nil && (slices.Contains(Names, filepath.Base(name)) || bytes.Contains(data, []byte("builtin"))) {
		if address := remoteIn(string(data), slices.Contains(Names, filepath.Base(name))); address != "" {
			g.remote = &Remote{File: strings.TrimPrefix(name, "/"), Address: address}
			return nil, g.remote
		}
	}
	return data, err
}

func remoteIn(text string, isKustomization bool) (address string) {
	documents, _ := manifest.Parse("", text) // Kustomize says what is wrong with it
	for _, document := range documents {
		if !isKustomization && document.Object.GetAPIVersion() != "builtin" {
			continue
		}

		object.Walk(document.Object.Object, func(at object.Path, value any) bool {
			if word, _ := value.(string); slices.Contains(loading, at.Last()) && remote.MatchString(word) {
				address = word
			} else if slices.Contains(loading, at.Last()) && strings.Contains(word, "builtin") && strings.Contains(word, ":") {
				address = cmp.Or(address, remoteIn(word, false))
			}
			return true
		})
	}
	return address
}

// IsRemote reports whether Kustomize would fetch an entry.
func IsRemote(entry string) bool { return remote.MatchString(entry) }
