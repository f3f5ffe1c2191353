package apps

import (
	"fmt"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Parse reads Argo CD's objects from the text of a file. Each one that is invalid is left out, and is a gap.
func Parse(file string, text []byte) *Set {
	s := &Set{}
	manifests, err := manifest.Parse(file, string(text))
	if err != nil {
		s.Gaps = []Gap{InvalidFile(file, fmt.Errorf("%w. Correct the YAML", err))}
		return s
	}

	read := File{Path: file}
	for _, m := range manifests {
		if s.Add(m.Object, file, text) {
			read.Objects = append(read.Objects, m.Object)
		}
	}

	if len(read.Objects) > 0 {
		s.Files = []File{read}
	}
	return s
}

// FromRender collects Argo CD's objects from a render. namespace is that of an object which names none.
func FromRender(rendered []*object.Object, origin, namespace string) *Set {
	s := &Set{}
	for _, o := range rendered {
		key := object.KeyOf(o)
		if key.Group == "" && key.Kind != "Secret" {
			continue // the sync refuses an Application without its API group
		}

		if key.Group == Group && key.Namespace == "" {
			o = o.DeepCopy()
			o.SetNamespace(namespace)
		}
		s.Add(o, origin, nil)
	}
	return s
}
