// Package bundle is a render that can be kept: one object a file, Secrets apart, and an index with digests.
// It lives in a folder or, without its Secrets, in an OCI artifact.
package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// The names in a render's folder.
const (
	IndexFile    = "index.yaml"
	ManifestsDir = "manifests"
	SecretsDir   = "secrets"
)

// Kind is the kind of an index.
const Kind = "Render"

// Index describes a render. Every later release must read it, so fields are added and never changed.
type Index struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Release    string `json:"release"`
	Namespace  string `json:"namespace"`
	Origin     Origin `json:"origin"`
	// SHA256 is the digest of what the render says, less the values of its Secrets. A receipt names the render by it.
	SHA256 string `json:"sha256"`
	// Objects are in the order of the render.
	Objects []Entry  `json:"objects"`
	Secrets []Secret `json:"secrets,omitempty"`
	// Requires is what its package says that the cluster must have, as the text of a Facts file.
	Requires      string   `json:"requires,omitempty"`
	Canonicalized []Change `json:"canonicalized,omitempty"`
	// Exposed is noted at the render, as it cannot be told once the Secrets are apart.
	Exposed []Exposure `json:"exposed,omitempty"`
	// Sensitive is what commands on the render must mask.
	Sensitive []Sensitive `json:"sensitive,omitempty"`
	// IndexSHA256 is the digest of all else in the index.
	IndexSHA256 string `json:"indexSHA256"`

	// changed is true of an index that was read and does not have that digest.
	changed bool
}

// sealed is the index as JSON, with its own digest.
func (i Index) sealed() ([]byte, error) {
	plain, err := json.Marshal(i)
	if err != nil {
		return nil, err
	}
	i.IndexSHA256 = sealOf(plain)
	return json.Marshal(i)
}

// sealOf goes by the text and not by our type, so that it covers keys which that lacks.
func sealOf(index []byte) string {
	var fields map[string]any
	_ = yaml.Unmarshal(userfile.EscapeJSON(index), &fields) // it has been parsed before
	delete(fields, "indexSHA256")
	text, _ := json.Marshal(fields)
	return sum(string(text))
}

// Origin is what was rendered, and how.
type Origin struct {
	Name        string   `json:"name"`
	Version     string   `json:"version,omitempty"`
	SHA256      string   `json:"sha256,omitempty"`
	Package     string   `json:"package,omitempty"`
	Base        string   `json:"base,omitempty"`
	KubeVersion string   `json:"kubeVersion,omitempty"`
	Hooks       string   `json:"hooks,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
}

// Entry is one file of manifests/.
type Entry struct {
	object.Ref
	File   string `json:"file"`
	SHA256 string `json:"sha256"`
	// Generated names, by field, the template functions that make it anew at each render.
	Generated map[string][]string `json:"generated,omitempty"`
}

// Secret is one file of secrets/, by all that may be told of it.
type Secret struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Type      string   `json:"type,omitempty"`
	Keys      []string `json:"keys"`
	File      string   `json:"file"`
	// After is how many objects come before it in the render.
	After int `json:"after"`
	// Generated is as an entry's, by key.
	Generated map[string][]string `json:"generated,omitempty"`
}

// Key identifies the Secret.
func (s Secret) Key() object.Key { return object.Core("Secret", s.Namespace, s.Name) }

// Change is a field that was set to what the API server makes of it. Without a value it was removed.
type Change struct {
	Object object.Ref `json:"object"`
	Field  string     `json:"field"`
	Value  any        `json:"value,omitempty"`
}

// Bundle is an index, and the objects that are at hand. Each one's File is its path in the folder, and its Text that
// file's.
type Bundle struct {
	Index
	Manifests []manifest.Manifest
}

const header = "# Written by rehearse render"

// New lays a render out. index need only say what was rendered, and given are the credentials among the values.
func New(index Index, rendered []manifest.Manifest, given []redact.Credential) (*Bundle, error) {
	index.APIVersion = userfile.APIVersion
	index.Kind = Kind
	index.Objects = []Entry{}
	index.Secrets = nil
	b := &Bundle{Index: index, Manifests: manifest.PlaceOffline(rendered, index.Namespace)}
	taken := map[string]bool{}
	for i := range b.Manifests {
		m := &b.Manifests[i]
		text, err := userfile.YAML(m.Object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Ref(), err)
		}

		m.Text = header + ".\n" + string(text)
		if m.File != "" {
			m.Text = fmt.Sprintf("%s, from %q.\n%s", header, m.File, text)
		}

		m.File = fileName(m.Object, taken)
		if key := m.Key(); key.IsSecret() {
			b.Secrets = append(b.Secrets, describeSecret(*m, len(b.Objects)))
		} else {
			b.Objects = append(b.Objects, Entry{Ref: m.Ref(), File: m.File, SHA256: sum(m.Text)})
		}
	}

	b.SHA256 = Digest(index.Namespace, b.Manifests)
	b.Exposed = exposures(b.Manifests, given, redact.Credentials)
	return b, nil
}

func describeSecret(m manifest.Manifest, after int) Secret {
	return Secret{
		Namespace: m.Key().Namespace,
		Name:      m.Key().Name,
		Type:      object.String(m.Object, "type"),
		File:      m.File,
		After:     after,
		Keys:      append([]string{}, slices.Sorted(maps.Keys(object.Entries(m.Object)))...),
	}
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9.]+`)

func fileName(o *object.Object, taken map[string]bool) string {
	stem := strings.Trim(
		unsafeInName.ReplaceAllString(strings.ToLower(o.GetKind()+"-"+o.GetNamespace()+"-"+o.GetName()), "-"),
		"-.",
	)
	dir := ManifestsDir
	if object.KeyOf(o).IsSecret() {
		dir = SecretsDir
	}

	stem = path.Join(dir, cmp.Or(stem[:min(len(stem), 200)], "object"))
	name := stem + ".yaml"
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s_%d.yaml", stem, n)
	}

	taken[name] = true
	return name
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Digest is that of what a render says. A Secret counts by its name, type and keys, and a credential that
// another object repeats is masked, so that no short one can be guessed from it.
func Digest(namespace string, rendered []manifest.Manifest) string {
	placed := manifest.PlaceOffline(rendered, namespace)
	exposed := map[object.Key][]Exposure{}
	for _, e := range exposures(placed, nil, redact.Evident) {
		exposed[e.In.Key()] = append(exposed[e.In.Key()], e)
	}

	lines := make([]string, len(placed))
	for i, m := range placed {
		var said any = m.Object.Object
		if m.Key().IsSecret() {
			said = describeSecret(manifest.Manifest{Object: m.Object}, 0)
		}
		for _, e := range exposed[m.Key()] {
			said = object.MapStrings(
				said,
				func(_ object.Path, text string) string { return strings.ReplaceAll(text, e.value, redact.Mask) },
			)
		}
		text, _ := json.Marshal(said) // it was read from JSON
		lines[i] = sum(string(text))
	}

	slices.Sort(lines)
	return sum(namespace + "\n" + strings.Join(lines, "\n"))
}

// Withheld lists the Secrets of the index that are not at hand.
func (b *Bundle) Withheld() []Secret {
	atHand := map[object.Key]bool{}
	for _, m := range b.Manifests {
		atHand[m.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(b.Secrets), func(s Secret) bool { return atHand[s.Key()] })
}

// Whole is the objects, and for each withheld Secret one with made-up values.
func (b *Bundle) Whole() []manifest.Manifest {
	var all []manifest.Manifest
	for _, s := range b.Withheld() {
		made := facts.Secret{Namespace: s.Namespace, Name: s.Name, Type: s.Type, Keys: s.Keys}.Object()
		if s.Type == "" {
			delete(made.Object, "type")
		}
		all = append(all, manifest.Manifest{Object: made, File: s.File})
	}
	return append(all, b.Manifests...)
}

// Requirements are the facts that the index asks of a cluster.
func (b *Bundle) Requirements() (facts.Facts, error) {
	documents, err := userfile.DecodeText[facts.Facts](IndexFile+" (requires)", []byte(b.Requires), "Facts")
	return append(documents, facts.Facts{})[0], err
}

// MarkGenerated notes in the index what each of the manifests has that cannot be reproduced.
func (b *Bundle) MarkGenerated(fields []map[string][]string) {
	objects := b.Objects
	secrets := b.Secrets
	for i, m := range b.Manifests {
		if m.Key().IsSecret() {
			secrets[0].Generated, secrets = fields[i], secrets[1:]
		} else {
			objects[0].Generated, objects = fields[i], objects[1:]
		}
	}
}

// SameContent reports whether two renders differ at most in the values of their Secrets, and in where they came from.
func (i *Index) SameContent(other *Index) bool {
	return i.SHA256 == other.SHA256 && i.Requires == other.Requires &&
		slices.EqualFunc(i.Objects, other.Objects, func(x, y Entry) bool { return x.SHA256 == y.SHA256 })
}
