package packagefile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
)

// requirement is one of an installer's externalRequires.
type requirement struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Capability string `json:"capability"`
}

// A ClusterFeature describes itself only in the free text of its name. These patterns match the known forms.
var (
	namespaceFeature = regexp.MustCompile(`^Namespace (\S+)$`)
	secretFeature    = regexp.MustCompile(`^Secret (?:(\S+)/)?(\S+)(?: keys? (.+))?$`)
	crdFeature       = regexp.MustCompile(`^CRD (\S+)$`)
	nodesFeature     = regexp.MustCompile(`^minimum schedulable nodes (\d+)$`)
)

// addTo adds a requirement to the facts. If facts cannot express the requirement, the error describes it.
func (r requirement) addTo(f *facts.Facts) error {
	feature := func(pattern *regexp.Regexp) []string {
		if r.Kind != "ClusterFeature" {
			return nil
		}
		return pattern.FindStringSubmatch(r.Name)
	}

	namespace := feature(namespaceFeature)
	secret := feature(secretFeature)
	crd := feature(crdFeature)
	nodes := feature(nodesFeature)

	switch {
	case namespace != nil:
		f.Namespaces = append(f.Namespaces, namespace[1])
	case secret != nil:
		keys := strings.Fields(strings.ReplaceAll(secret[3], ",", " "))
		f.Secrets = append(f.Secrets, facts.NewSecret(cmp.Or(secret[1], r.Namespace, "default"), secret[2], keys))
	case nodes != nil:
		f.MinimumNodes, _ = strconv.Atoi(nodes[1])
	case crd != nil:
		return f.NameCRD(crd[1])
	case r.Kind == "CRD":
		return f.NameCRD(r.Name)
	case r.Kind == "StorageClass" && r.Name != "":
		f.StorageClasses = append(f.StorageClasses, facts.StorageClass{Name: r.Name})
	case r.Kind == "RuntimeClass" && r.Name != "":
		f.Extra = append(f.Extra, &object.Object{Object: map[string]any{
			"apiVersion": "node.k8s.io/v1",
			"kind":       r.Kind,
			"metadata":   map[string]any{"name": r.Name},
			"handler":    "stand-in",
		}})
	case r.Kind == "WebhookCertProvider" && (r.Name == "" || strings.Contains(r.Name, "cert-manager")):
		f.NamedCRDs = append(f.NamedCRDs,
			"certificates.cert-manager.io", "issuers.cert-manager.io", "clusterissuers.cert-manager.io")
	default:
		return fmt.Errorf("the requirement %s %q", r.Kind, cmp.Or(r.Name, r.Capability))
	}

	return nil
}
