package facts

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// variant is what matters here of a Variant of ConfigHub's helm-expt.
type variant struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Recipe      string                     `json:"recipe"`
		Namespace   string                     `json:"namespace"`
		TargetFacts map[string]json.RawMessage `json:"targetFacts"`
	} `json:"spec"`
}

// targetFact has the fields of every sort of fact that a Variant lists.
type targetFact struct {
	DeliveryLanes []string `json:"deliveryLanes"`
	StageFor      []string `json:"stageFor"`

	Namespace        string   `json:"namespace"`
	Name             string   `json:"name"`
	Keys             []string `json:"keys"`
	ProvisioningMode string   `json:"provisioningMode"`
	SourcePath       string   `json:"sourcePath"`
	SourceSHA256     string   `json:"sourceSHA256"`
	ServiceName      string   `json:"serviceName"`
	Credentials      struct {
		Name      string `json:"name"`
		AccessKey string `json:"accessKey"`
		SecretKey string `json:"secretKey"`
	} `json:"credentialsSecret"`
	MinimumNodes int `json:"minimumSchedulableNodes"`
}

// lanes maps a Variant's names to legs. Argo CD runs a chart's hooks as Helm does, so it gets what Helm gets.
var lanes = map[string][]string{
	"regularHelm": {
		"helm",
		"argocd",
	},
	"helm":                  {"helm", "argocd"},
	"configHubKubectlApply": {"apply"},
	"configHubOciArgo":      {"oci"},
	"cubInstallerApply":     {"apply", "oci"},
	"installer":             {"apply", "oci"},
	"config-only":           {"apply", "oci"},
}

var isVariant = regexp.MustCompile(`(?m)^\s*"?kind"?:\s*["']?Variant\b|"kind":\s*"Variant"`)

// readVariant turns a Variant's target facts into ours.
func readVariant(path string, text []byte) (f Facts, err error) {
	var v variant
	if err := sigsyaml.Unmarshal(text, &v); err != nil {
		return f, fmt.Errorf("%s: %w. Correct the YAML", path, err)
	}

	f.Variant = cmp.Or(v.Metadata.Name, "default")
	if v.Spec.Recipe != "" {
		f.Recipe = filepath.Join(filepath.Dir(path), v.Spec.Recipe)
	}

	for _, sort := range slices.Sorted(maps.Keys(v.Spec.TargetFacts)) {
		list := v.Spec.TargetFacts[sort]
		if bytes.HasPrefix(list, []byte("{")) {
			list = slices.Concat([]byte("["), list, []byte("]"))
		}

		var items []targetFact
		if err := json.Unmarshal(list, &items); err != nil {
			return f, fmt.Errorf("%s: spec.targetFacts.%s: %w", path, sort, err)
		}

		for i, item := range items {
			item.Namespace = cmp.Or(item.Namespace, v.Spec.Namespace)
			one, err := item.facts(sort, filepath.Dir(path))
			for _, lane := range slices.Concat(item.DeliveryLanes, item.StageFor) {
				one.Legs = append(one.Legs, lanes[lane]...)
				if lanes[lane] == nil {
					err = fmt.Errorf(
						"there is no lane %q. %s",
						lane,
						userfile.Suggest(lane, slices.Sorted(maps.Keys(lanes))),
					)
				}
			}

			if err = cmp.Or(err, one.validate()); err != nil {
				return f, fmt.Errorf("%s: spec.targetFacts.%s[%d]: %w", path, sort, i, err)
			}

			if one.Legs == nil {
				f.Require(one)
			} else {
				f.ByLeg = append(f.ByLeg, one)
			}
		}
	}

	return f, nil
}

func (t targetFact) facts(sort, dir string) (f Facts, err error) {
	switch sort {
	case "requiredNamespaces":
		f.Namespaces = []string{t.Name}
	case "requiredTopology":
		f.MinimumNodes = t.MinimumNodes
	case "requiredSecrets":
		if len(t.Keys) == 0 {
			return f, fmt.Errorf(
				"the Secret %s lists no keys, and copying one from a stored render is not supported. List its keys",
				t.Name,
			)
		}
		f.Secrets = []Secret{NewSecret(t.Namespace, t.Name, t.Keys)}
		if t.ProvisioningMode == "lifecycle-action" {
			f.Notes = []string{
				fmt.Sprintf(
					"the script that makes the Secret %s/%s was not run; its values were made up",
					t.Namespace,
					t.Name,
				),
			}
		}
	case "requiredCRDs":
		if file := findAbove(dir, t.SourcePath); file != "" {
			return f, f.takeCRD(t, file)
		}
		return f, f.NameCRD(t.Name)
	case "requiredObjectStores":
		c := t.Credentials
		if c.Name != "" {
			f.Secrets = []Secret{
				NewSecret(
					t.Namespace,
					c.Name,
					[]string{cmp.Or(c.AccessKey, "accessKey"), cmp.Or(c.SecretKey, "secretKey")},
				),
			}
		}
		service := &corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: t.Namespace,
				Name:      cmp.Or(t.ServiceName, t.Name),
			},
			Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 9000}}},
		}
		f.Namespaces = []string{t.Namespace}
		f.Extra = []*object.Object{object.From(service)}
		f.Notes = []string{
			fmt.Sprintf(
				"the object store %s is a stand-in, the Service %s/%s with made-up credentials: its bucket is not covered",
				t.Name,
				t.Namespace,
				service.Name,
			),
		}
	default:
		return f, errors.New(
			"this sort of fact is not supported. Those that are: requiredSecrets, requiredCRDs, requiredNamespaces, requiredObjectStores, requiredTopology",
		)
	}

	return f, nil
}

// NewSecret is a Secret of the type that its keys suggest.
func NewSecret(namespace, name string, keys []string) Secret {
	secret := Secret{Namespace: namespace, Name: name, Keys: keys}
	if others := slices.DeleteFunc(
		slices.Sorted(slices.Values(keys)),
		func(key string) bool { return key == "ca.crt" },
	); slices.Equal(
		others,
		requiredKeys[corev1.SecretTypeTLS],
	) {
		secret.Type = string(corev1.SecretTypeTLS)
	}
	return secret
}

// findAbove resolves a path against a folder or the nearest above it, as a Variant's may count from the top of its
// repository.
func findAbove(dir, path string) string {
	for dir, _ = filepath.Abs(dir); path != ""; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, path)); err == nil && !info.IsDir() {
			return filepath.Join(dir, path)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}

func (f *Facts) takeCRD(t targetFact, file string) error {
	data, err := userfile.ReadBytes(file)
	if err != nil {
		return err
	}
	if t.SourceSHA256 != "" && strings.TrimPrefix(t.SourceSHA256, "sha256:") != fmt.Sprintf("%x", sha256.Sum256(data)) {
		return fmt.Errorf("%s does not have the sourceSHA256 that is given", t.SourcePath)
	}

	manifests, err := manifest.Parse(file, string(data))
	if i := slices.IndexFunc(
		manifests,
		func(m manifest.Manifest) bool { return m.Key().IsCRD() && m.Key().Name == t.Name },
	); i >= 0 {
		f.Extra = append(f.Extra, manifests[i].Object)
		return nil
	}
	return cmp.Or(err, fmt.Errorf("%s does not hold the CRD %s", t.SourcePath, t.Name))
}
