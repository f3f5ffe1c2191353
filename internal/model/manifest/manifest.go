// Package manifest holds rendered objects, and what is known of where each came from. It knows neither
// Helm's code nor any cluster.
package manifest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/policy"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Manifest is one rendered object.
type Manifest struct {
	Object *object.Object
	// File is its template, relative to the chart, and Text the YAML document that holds it.
	File, Text string
	// InList is true for an item of a `kind: List`.
	InList bool
}

// Key identifies the object.
func (m Manifest) Key() object.Key { return object.KeyOf(m.Object) }

// Ref names the object.
func (m Manifest) Ref() object.Ref { return object.RefOf(m.Object) }

// FromCRDs reports whether the object comes from a chart's crds/ folder, which Helm installs only once.
func (m Manifest) FromCRDs() bool {
	rest := m.File
	for strings.HasPrefix(rest, "charts/") {
		_, rest, _ = strings.Cut(strings.TrimPrefix(rest, "charts/"), "/")
	}
	return strings.HasPrefix(rest, "crds/")
}

// Kept reports whether the chart marks the object to outlive its release.
func Kept(o *object.Object) bool {
	return strings.TrimSpace(strings.ToLower(annotation(o, "helm.sh/resource-policy"))) == "keep"
}

// IsFileName reports whether a file in a folder is taken to hold objects.
func IsFileName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Parse reads a stream of YAML documents from one file, and unwraps Lists as every installer does.
func Parse(file, text string) ([]Manifest, error) {
	var manifests []Manifest
	for _, document := range Split(text) {
		fields, err := decode(document.Text)
		if err != nil {
			return nil, fmt.Errorf("%s: the document at line %d is no Kubernetes object: %w", file, document.Line, err)
		}
		if err := limit.Depth(fmt.Sprintf("%s:%d", file, document.Line), fields); err != nil {
			return nil, err
		}

		manifests = appendObjects(manifests, fields, Manifest{File: file, Text: document.Text})
	}
	return manifests, nil
}

// ReadOne reads a file that holds one object of a kind among others, or a fragment without any kind.
func ReadOne(path, kind string) (_ *object.Object, text []byte, err error) {
	if text, err = userfile.Read(path); err != nil {
		return nil, nil, err
	}

	documents, err := Parse(path, string(text))
	if err != nil {
		return nil, nil, err
	}

	documents = slices.DeleteFunc(
		documents,
		func(m Manifest) bool { return m.Key().Kind != "" && m.Key().Kind != kind },
	)
	if len(documents) != 1 {
		return nil, nil, fmt.Errorf("%s holds %d %ss. Give a file with exactly one", path, len(documents), kind)
	}
	return documents[0].Object, text, nil
}

func decode(document string) (map[string]any, error) {
	data, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		return nil, err
	}

	var fields map[string]any
	err = utiljson.Unmarshal(data, &fields)
	return fields, err
}

// appendObjects appends one object, or each item if the object is a List. origin says where the object came from.
func appendObjects(manifests []Manifest, fields map[string]any, origin Manifest) []Manifest {
	if len(fields) == 0 {
		return manifests
	}

	origin.Object = &object.Object{Object: fields}
	if _, hasItems := fields["items"]; !hasItems || !strings.HasSuffix(origin.Object.GetKind(), "List") {
		return append(manifests, origin)
	}

	origin.InList = true
	for _, item := range object.List(origin.Object, "items") {
		itemFields, _ := item.(map[string]any)
		manifests = appendObjects(manifests, itemFields, origin)
	}
	return manifests
}

// Objects returns the object of each manifest.
func Objects(manifests []Manifest) []*object.Object {
	objects := make([]*object.Object, len(manifests))
	for i, m := range manifests {
		objects[i] = m.Object
	}
	return objects
}

// Document is one YAML document of a stream, and the line at which it starts.
type Document struct {
	Text string
	Line int
}

// Split cuts a stream at each line that starts with three dashes, as Helm and kubectl do.
func Split(text string) []Document {
	var documents []Document
	start := 0
	startLine := 1
	offset := 0
	number := 0

	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(line, "---") {
			documents = append(documents, Document{text[start:offset], startLine})
			start = offset + len("---")
			startLine = number
		}
		offset += len(line)
	}

	documents = append(documents, Document{text[start:], startLine})
	return slices.DeleteFunc(documents, func(d Document) bool { return strings.TrimSpace(d.Text) == "" })
}

// Place returns the manifests with the namespace that each will get in a cluster. namespaced gives the scope of the
// kinds that the cluster knows. The scope of any other kind comes from its CRD among the manifests.
func Place(manifests []Manifest, namespace string, namespaced func(schema.GroupKind) (is, known bool)) []Manifest {
	defined := map[schema.GroupKind]bool{}
	for _, m := range manifests {
		if m.Key().IsCRD() {
			defined[DefinedKind(m.Object)] = object.String(m.Object, "spec", "scope") != "Cluster"
		}
		if m.Key().Group == policy.ConstraintGroup {
			defined[m.Key().GroupKind()] = false // Gatekeeper makes the CRD itself
		}
	}

	placed := slices.Clone(manifests)
	for i, m := range placed {
		isNamespaced, known := namespaced(m.Key().GroupKind())
		if !known {
			isNamespaced, known = defined[m.Key().GroupKind()]
		}

		want := m.Object.GetNamespace()
		if known && !isNamespaced {
			want = ""
		} else if want == "" {
			want = namespace
		}

		if want != m.Object.GetNamespace() {
			placed[i].Object = m.Object.DeepCopy()
			placed[i].Object.SetNamespace(want)
		}
	}

	return placed
}

// DefinedKind is the kind that a CRD defines.
func DefinedKind(crd *object.Object) schema.GroupKind {
	return schema.GroupKind{
		Group: object.String(crd, "spec", "group"),
		Kind:  object.String(crd, "spec", "names", "kind"),
	}
}

func annotation(o *object.Object, name string) string {
	return object.String(o, "metadata", "annotations", name)
}

// APIVersionsOf lists what a CRD adds to .Capabilities.APIVersions.
func APIVersionsOf(crd *object.Object) (all []string) {
	kind := DefinedKind(crd)
	for _, version := range object.List(crd, "spec", "versions") {
		if object.Fields("served").Get(version) == true {
			groupVersion := fmt.Sprint(kind.Group, "/", object.Fields("name").Get(version))
			all = append(all, groupVersion, groupVersion+"/"+kind.Kind)
		}
	}
	return all
}
