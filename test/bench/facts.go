package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const crdCount = 200

// withCRDs measures a chart on the facts of a cluster that has many CRDs. The first round writes those.
func (b *bench) withCRDs(name, chart string) measure {
	file := filepath.Join(b.dir, "crds.yaml")
	export := sync.OnceValue(func() error { return b.exportFacts(file) })

	// Sampling the memory takes time. The run without CRDs does it, so this one must too.
	timed := b.cold(name, finding.Pass, true, chart, "--facts", file)[0]

	return measure{name, func() (float64, error) {
		if err := export(); err != nil {
			return 0, err
		}
		return timed.take()
	}}
}

// exportFacts has `rehearse facts` read a cluster with real CRDs.
func (b *bench) exportFacts(file string) error {
	given, err := b.factsWithCRDs()
	if err != nil {
		return err
	}

	kubeconfig := filepath.Join(b.dir, "crds.kubeconfig")
	up := exec.Command(b.binary, "up", "--facts", given, "--kubeconfig", kubeconfig)
	said, _ := up.StderrPipe()
	if err := up.Start(); err != nil {
		return err
	}
	defer func() {
		_ = up.Process.Signal(os.Interrupt)
		_ = up.Wait()
	}()

	// Its first line says that it is up, or why not.
	first, _ := bufio.NewReader(said).ReadString('\n')

	export := exec.Command(b.binary, "facts", "--kubeconfig", kubeconfig, "--context", "rehearse", "--out", file)
	if output, err := export.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s%s", err, first, output)
	}

	if written, _ := filepath.Glob(filepath.Join(b.dir, "crds.d/crds/*")); len(written) != crdCount {
		return fmt.Errorf("the facts have %d CRDs", len(written))
	}
	return nil
}

// crdFolders add to the corpus, whose charts have too few. Each is in a module that a go.mod of ours pins.
var crdFolders = []struct{ pinnedIn, module, folder string }{
	{"tools/kyverno", "github.com/kyverno/kyverno", "config/crds/*"},
	{"tools/gator", "github.com/open-policy-agent/gatekeeper/v3", "charts/gatekeeper/crds"},
	{".", "k8s.io/kubernetes", "cluster/addons/calico-policy-controller"},
	{".", "k8s.io/kubernetes", "cluster/addons/volumesnapshots/crd"},
}

// realManifests are what the corpus's charts render, and the files of crdFolders and of kwok's CRDs.
func (b *bench) realManifests() (texts []string, _ error) {
	charts, _ := filepath.Glob(b.data.Chart("*"))
	for _, chart := range charts {
		// A chart that needs values gives none.
		text, _ := exec.Command(filepath.Join(b.stock.bin, "helm"), "template", chart, "--include-crds").Output()
		texts = append(texts, string(text))
	}

	files, _ := filepath.Glob(filepath.Join(b.stock.stages, "kustomize/crd/bases/*.yaml"))
	for _, source := range crdFolders {
		var module struct{ Dir string }

		described, err := exec.Command("go", "mod", "download", "-C", source.pinnedIn, "-json", source.module).Output()
		if err := errors.Join(err, json.Unmarshal(described, &module)); err != nil {
			return nil, fmt.Errorf("downloading %s: %w", source.module, err)
		}

		more, _ := filepath.Glob(filepath.Join(module.Dir, source.folder, "*.yaml"))
		files = append(files, more...)
	}

	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		texts = append(texts, string(text))
	}
	return texts, nil
}

// factsWithCRDs writes facts with the first real CRDs by name, and returns their file.
func (b *bench) factsWithCRDs() (string, error) {
	texts, err := b.realManifests()
	if err != nil {
		return "", err
	}

	byName := map[string]manifest.Manifest{}
	for _, text := range texts {
		parsed, _ := manifest.Parse("", text) // the count below shows if too much is lost
		for _, m := range parsed {
			if m.Key().IsCRD() {
				byName[m.Key().Name] = m
			}
		}
	}
	if len(byName) < crdCount {
		return "", fmt.Errorf("there are only %d CRDs", len(byName))
	}

	var all []byte
	for _, name := range slices.Sorted(maps.Keys(byName))[:crdCount] {
		text, failed := userfile.YAML(byName[name].Object.Object)
		all = append(append(all, "---\n"...), text...)
		err = errors.Join(err, failed)
	}

	file := filepath.Join(b.dir, "given.yaml")
	return file, errors.Join(err,
		os.WriteFile(filepath.Join(b.dir, "given-crds.yaml"), all, 0o644),
		os.WriteFile(file, []byte("manifests: [given-crds.yaml]"), 0o644),
	)
}
