// Package bundle stores a render: one file for each object, the Secrets in a folder of their own, and an index with
// digests. A bundle lives in a folder or, without its Secrets, in an OCI artifact. The package knows neither Helm nor
// a cluster.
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

// Bundle is an index together with the objects that are available. In each manifest, File is the path in the render's
// folder, and Text is the content of that file.
type Bundle struct {
	Index
	Manifests []manifest.Manifest
}

// header starts every object's file. It shows that a later render may replace the file.
const header = "# Written by rehearse render"

// New assigns each rendered object its file, and completes the index. The index passed in need only say what was
// rendered. given lists the credentials among the chart's values.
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
		if m.Key().IsSecret() {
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

// fileName picks a path for an object's file that is not taken yet, and marks it as taken.
func fileName(o *object.Object, taken map[string]bool) string {
	stem := strings.ToLower(o.GetKind() + "-" + o.GetNamespace() + "-" + o.GetName())
	stem = strings.Trim(unsafeInName.ReplaceAllString(stem, "-"), "-.")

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

// Digest is the digest of a render's content. A Secret counts only by its name, type and keys, and a credential that
// another object repeats is masked, so that a short credential cannot be guessed from the digest.
func Digest(namespace string, rendered []manifest.Manifest) string {
	placed := manifest.PlaceOffline(rendered, namespace)
	exposed := map[object.Key][]Exposure{}
	for _, e := range exposures(placed, nil, redact.Evident) {
		exposed[e.In.Key()] = append(exposed[e.In.Key()], e)
	}

	lines := make([]string, len(placed))
	for i, m := range placed {
		var content any = m.Object.Object
		if m.Key().IsSecret() {
			content = describeSecret(manifest.Manifest{Object: m.Object}, 0)
		}
		for _, e := range exposed[m.Key()] {
			mask := func(_ object.Path, text string) string { return strings.ReplaceAll(text, e.value, redact.Mask) }
			content = object.MapStrings(content, mask)
		}

		text, _ := json.Marshal(content) // the content was read from JSON
		lines[i] = sum(string(text))
	}

	slices.Sort(lines)
	return sum(namespace + "\n" + strings.Join(lines, "\n"))
}

// Withheld lists the Secrets that the index names and the bundle does not hold.
func (b *Bundle) Withheld() []Secret {
	held := map[object.Key]bool{}
	for _, m := range b.Manifests {
		held[m.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(b.Secrets), func(s Secret) bool { return held[s.Key()] })
}

// Whole returns the bundle's objects, preceded by a Secret with made-up values for each withheld one.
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
	if len(documents) == 0 {
		return facts.Facts{}, err
	}
	return documents[0], err
}

// MarkGenerated records in the index which fields cannot be reproduced. fields has one element for each manifest.
func (b *Bundle) MarkGenerated(fields []map[string][]string) {
	var nextObject, nextSecret int
	for i, m := range b.Manifests {
		if m.Key().IsSecret() {
			b.Secrets[nextSecret].Generated = fields[i]
			nextSecret++
		} else {
			b.Objects[nextObject].Generated = fields[i]
			nextObject++
		}
	}
}
