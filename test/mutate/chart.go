package mutate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Write makes a chart of a render. Without a mutant it is the render as it is.
func Write(dir string, objects []*object.Object, mutant *Mutant) (err error) {
	files := map[string][]byte{"Chart.yaml": []byte("apiVersion: v2\nname: mutant\nversion: 1.0.0\n")}
	// Objects lie in plain files, so that nothing in them is taken for a template.
	keep := func(name string, o *object.Object) string {
		data, notJSON := json.Marshal(o.Object)
		text, notYAML := yaml.JSONToYAML(data)
		files[name] = text
		err = errors.Join(err, notJSON, notYAML)
		return fmt.Sprintf("{{ .Files.Get %q }}", name)
	}

	for i, o := range objects {
		name := fmt.Sprintf("%03d.yaml", i)
		mutated := mutant != nil && mutant.Index == i
		switch {
		case !mutated && object.KeyOf(o).IsCRD():
			keep("crds/"+name, o)
		case !mutated:
			files["templates/"+name] = []byte(keep("objects/"+name, o))
		case mutant.Sort == OneLeg:
			files["templates/"+name] = []byte(
				`{{ if lookup "v1" "Namespace" "" "default" }}` + keep("objects/helm.yaml", mutant.Changed) +
					"{{ else }}" + keep("objects/"+name, o) + "{{ end }}",
			)
		case mutant.Changed != nil:
			files["templates/"+name] = []byte(keep("objects/"+name, mutant.Changed))
		}
	}

	if mutant != nil && mutant.Beside != nil {
		files["templates/beside.yaml"] = []byte(keep("objects/beside.yaml", mutant.Beside))
	}

	for name, data := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600))
	}

	return err
}

// Args writes the charts of the nth mutant of a render into a folder, and returns the arguments that play it.
func (m Mutant) Args(dir string, objects []*object.Object, n int) ([]string, error) {
	args := []string{filepath.Join(dir, "new"), "--legs", m.Legs(n), "--phases", "install"}
	if err := Write(args[0], objects, &m); err != nil || m.Before == nil {
		return args, err
	}

	older := m
	older.Changed = m.Before
	return append(args, "--from", filepath.Join(dir, "old")), Write(filepath.Join(dir, "old"), objects, &older)
}

// Legs are those that play the nth mutant. The legs take turns, the slower ones less often.
func (m Mutant) Legs(n int) string {
	leg := []string{"apply", "helm", "apply", "oci", "helm", "apply", "argocd"}[n%7]
	if m.Sort != OneLeg {
		return leg
	} else if leg == "helm" {
		return "helm,apply"
	}
	return "helm," + leg
}
