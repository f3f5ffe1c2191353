package sops

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/render/kustomize"
)

const generatorHead = `apiVersion: viaduct.ai/v1
kind: ksops
metadata:
  name: secrets
  annotations:
    config.kubernetes.io/function: "exec: {path: ksops}"
`

func readSample(path string) ([]byte, error) { return os.ReadFile(filepath.Join("testdata", path)) }

// build runs Kustomize on a file of generators, and returns the Secrets by name, and all that was built.
func build(t *testing.T, generators, kustomization string) (map[string]corev1.Secret, string) {
	t.Helper()

	replaced, _, err := ReplaceKSOPS([]byte(generators), readSample)
	if err != nil {
		t.Fatal(err)
	}

	files := filesys.MakeFsInMemory()
	err = errors.Join(
		files.WriteFile("/app/generators.yaml", replaced),
		files.WriteFile("/app/kustomization.yaml", []byte("generators: [generators.yaml]\n"+kustomization)),
	)
	if err != nil {
		t.Fatal(err)
	}
	built, err := kustomize.Build(files, "/app", false)
	if err != nil {
		t.Fatalf("%v\n%s", err, replaced)
	}

	return secretsIn(t, string(built)), string(built)
}

func secretsIn(t *testing.T, text string) map[string]corev1.Secret {
	t.Helper()

	secrets := map[string]corev1.Secret{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		if !strings.Contains(document, "kind: Secret") {
			continue
		}

		var secret corev1.Secret
		if err := yaml.UnmarshalStrict([]byte(document), &secret); err != nil {
			t.Fatal(err)
		}
		secrets[secret.Name] = secret
	}
	return secrets
}

func keysOf(secret corev1.Secret) string {
	return strings.Join(slices.Sorted(maps.Keys(secret.Data)), " ")
}

// checkParsed parses the Secrets tls and pull as the API server does.
func checkParsed(t *testing.T, secrets map[string]corev1.Secret) {
	t.Helper()

	pair := secrets["tls"]
	if _, err := tls.X509KeyPair(pair.Data["tls.crt"], pair.Data["tls.key"]); err != nil {
		t.Error(err)
	}
	if pair.Type != corev1.SecretTypeTLS {
		t.Errorf("the type is %s", pair.Type)
	}

	var registries map[string]json.RawMessage
	if err := json.Unmarshal(secrets["pull"].Data[".dockerconfigjson"], &registries); err != nil {
		t.Error(err)
	}
}

func TestKSOPSFilesKeepTheirObjects(t *testing.T) {
	other := "---\napiVersion: builtin\nkind: SecretGenerator\nmetadata: {name: other}\nliterals: [a=b]\n"
	secrets, built := build(t, generatorHead+"files: [secrets.yaml]\n"+other, "")
	checkParsed(t, secrets)

	db := secrets["db"]
	keptMetadata := db.Namespace == "shop" && db.Labels["app"] == "shop" && db.Annotations["team"] == "blue"
	if !keptMetadata || db.Immutable == nil || keysOf(db) != "password user" {
		t.Errorf("db lost something:\n%s", built)
	}

	direct := secretsIn(t, madeUp(t, sample(t, "secrets.yaml")))["db"]
	if string(db.Data["password"]) != string(direct.Data["password"]) {
		t.Errorf("the password is %q, and %q without KSOPS", db.Data["password"], direct.Data["password"])
	}
	if !strings.Contains(built, "name: settings\n") || !strings.Contains(built, "name: other-") {
		t.Errorf("an object is missing:\n%s", built)
	}
}

const fromFiles = generatorHead + `secretFrom:
- metadata: {name: app}
  files: [./values.json]
  binaryFiles: [token=token.bin]
  envs: [app.env]
- metadata: {name: tls}
  type: kubernetes.io/tls
  files: [tls.crt=token.bin, tls.key=token.bin]
- metadata: {name: pull}
  files: [.dockerconfigjson=token.bin]
`

func TestKSOPSFillsSecretsFromFiles(t *testing.T) {
	secrets, built := build(t, fromFiles, "")
	checkParsed(t, secrets)

	if keysOf(secrets["app"]) != "EMPTY PASSWORD REGION_unencrypted token values.json" {
		t.Errorf("got:\n%s", built)
	}
}

func TestKSOPSTakesFilesThatAreAlreadyMadeUp(t *testing.T) {
	config := []byte(fromFiles + "files: [secrets.yaml]\n")
	want, _, _ := ReplaceKSOPS(config, readSample)

	got, files, err := ReplaceKSOPS(config, func(path string) ([]byte, error) {
		return []byte(madeUp(t, sample(t, path))), nil
	})
	if err != nil || string(got) != string(want) {
		t.Errorf("%v\ngot:\n%s\nwant:\n%s", err, got, want)
	}
	if !slices.Equal(files, []string{"secrets.yaml", "token.bin", "./values.json", "app.env"}) {
		t.Errorf("read %v", files)
	}
}

func TestKSOPSHonoursBehaviorAndHash(t *testing.T) {
	secrets, built := build(t, generatorHead+`secretFrom:
- metadata: {name: merged, annotations: {kustomize.config.k8s.io/behavior: merge}}
  files: [token.bin]
- metadata: {name: hashed, annotations: {kustomize.config.k8s.io/needs-hash: "true"}}
  files: [token.bin]
`, "secretGenerator: [{name: merged, literals: [a=b], options: {disableNameSuffixHash: true}}]\n")

	isHashed := strings.Contains(built, "name: hashed-")
	if keysOf(secrets["merged"]) != "a token.bin" || !isHashed || strings.Contains(built, "config.k8s.io") {
		t.Errorf("got:\n%s", built)
	}
}

func TestKSOPSFaults(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"

	for _, c := range []struct {
		file, says string
		unreadable bool
	}{
		{file: string(sample(t, "whole.yaml")), says: "a.yaml: its apiVersion is encrypted", unreadable: true},
		{file: "apiVersion: v1\nkind: Service\n", says: "a.yaml: it holds Service", unreadable: true},
		{file: secret + "stringData: {port: 5432}\n", says: "port is not text"},
		{file: secret + "data: {a: not base64}\n", says: "a is not base64"},
		{file: "apiVersion: v1\nkind: Secret\n", says: "has no name"},
	} {
		read := func(string) ([]byte, error) { return []byte(c.file), nil }

		_, files, err := ReplaceKSOPS([]byte(generatorHead+"files: [a.yaml]\n"), read)
		if err == nil || !strings.Contains(err.Error(), c.says) || errors.Is(err, ErrUnreadable) != c.unreadable {
			t.Errorf("want %q, got %v", c.says, err)
		}
		if len(files) != 1 {
			t.Errorf("%s: read %v", c.says, files)
		}
	}

	_, _, err := ReplaceKSOPS([]byte(generatorHead+"files: [gone.yaml]\n"), readSample)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestAFileWithoutKSOPSIsNotReplaced(t *testing.T) {
	for _, text := range []string{"", "generators: [ksops.yaml]\n", "ksops: [\n"} {
		replaced, files, err := ReplaceKSOPS([]byte(text), readSample)
		if replaced != nil || files != nil || err != nil {
			t.Errorf("%q: got %q, %v, %v", text, replaced, files, err)
		}
	}
}
