// Package fuzz feeds the readers that we wrote with whatever a file may hold. `make test` runs the seeds, and
// `make fuzz` searches further.
package fuzz

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// A file either reads, and can then be used without a panic, or is refused by its name.
func FuzzFiles(f *testing.F) {
	for _, seed := range []string{
		"nodes: [{count: 2, labels: {a: b}, taints: [{key: k, effect: NoSchedule}], allocatable: {cpu: '2'}}]\n" +
			"secrets: [{namespace: a, name: b, keys: [tls.crt]}]\ncrds: [{group: a.b, kind: C, versions: [v1]}]",
		"waivers: [{rule: no-cause, reason: r, object: {name: '*'}}]\ncharts: {a: {legs: [helm]}}",
		"name: p\nchart: {ref: c, sha256: d}\nbases: [{name: a, default: true}]",
		"kind: Variant\nspec: {targetFacts: {requiredSecrets: [{name: a, keys: [b]}]}}",
		"\xff\xfek\x00:\x00",
		"apiVersion: rehearse/v1\nkind: ChartReceipt\nspec: {result: pass}",
		"kind: Render\nobjects: [{file: ../x}]",
	} {
		f.Add([]byte(seed))
	}

	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		named := func(name string, read func(path string) error) {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			if err := read(path); err != nil && !strings.Contains(err.Error(), dir) {
				t.Errorf("the error does not name %s: %v", name, err)
			}
		}

		named("facts.yaml", func(path string) error {
			given, _, err := facts.Load([]string{path})
			given.Objects("v1.37.0")
			return err
		})

		named(waiver.FileName, func(path string) error {
			_, err := waiver.Read(path)
			return err
		})
		named(packagefile.FileName, func(path string) error {
			_, err := packagefile.Select(path, packagefile.Choice{})
			return err
		})
		named(bundle.IndexFile, func(string) error {
			_, _, err := bundle.Read(dir)
			return err
		})
		named(receipt.FileName, func(path string) error {
			stored, err := receipt.Open(path)
			if err == nil && len(verify.Receipt(stored)) == 0 {
				t.Error("a made-up receipt verifies")
			}
			return err
		})
	})
}

func FuzzManifests(f *testing.F) {
	f.Add(
		"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, annotations: {helm.sh/hook: test}}\n" +
			"spec: {replicas: 2, " +
			"template: {spec: {containers: [{name: a, volumeMounts: [{subPathExpr: $(A)}]}]}}}\n---\n" +
			"{kind: List, items: [{apiVersion: v1, kind: Secret, data: {a: Yg==}, stringData: {b: 1}}, " +
			"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {versions: [{name: v1}]}}]}",
	)
	f.Fuzz(func(t *testing.T, text string) {
		manifests, _ := manifest.Parse("f", text)
		secrets := redact.New()
		for _, m := range manifest.PlaceOffline(manifests, "n") {
			if m.Object.Object == nil {
				t.Fatal("an object is empty")
			}

			m.ArgoPhases()
			manifest.APIVersionsOf(m.Object)
			manifest.Document{Text: m.Text, Line: 1}.LineOf(object.Fields("metadata", "name"))
			secrets.Learn(m.Object)
			secrets.Object(object.AsStored(m.Object))
			if template := workload.TemplateOf(m.Object); template != nil {
				template.Needs()
				for _, container := range template.Containers() {
					template.Fault(container, func(object.Key) (map[string]string, bool) { return nil, false })
				}
			}
		}
	})
}

func FuzzArchives(f *testing.F) {
	sound, _ := oci.Archive([]oci.File{{Name: "a/b.yaml", Data: []byte("c")}})
	f.Add(sound)
	f.Fuzz(func(t *testing.T, data []byte) {
		files, _ := oci.Unpack(bytes.NewReader(data))
		for _, file := range files {
			if !filepath.IsLocal(file.Name) {
				t.Errorf("%q leads out", file.Name)
			}
		}
	})
}

func FuzzMasking(f *testing.F) {
	f.Add("before ", "hunter2&'hunter2", " after")
	f.Fuzz(func(t *testing.T, before, password, after string) {
		secrets := redact.New()
		secrets.LearnValues(map[string]any{"password": password})
		whole := before + password + after
		encoded := base64.StdEncoding.EncodeToString([]byte(whole))
		if len(password) > len(redact.Mask) && len(password) < 200 && !strings.ContainsAny(password, "()") &&
			(secrets.Text(whole) == whole || secrets.Text(encoded) == encoded) {
			t.Errorf("%q is not masked in %q", password, whole)
		}
	})
}
