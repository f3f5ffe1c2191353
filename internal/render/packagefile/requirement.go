package packagefile

import (
	"cmp"
	"fmt"
	"maps"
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

// A ClusterFeature says what it is only in its name.
var (
	namespaceFeature = regexp.MustCompile(`^Namespace (\S+)$`)
	secretFeature    = regexp.MustCompile(`^Secret (?:(\S+)/)?(\S+)(?: keys? (.+))?$`)
	crdFeature       = regexp.MustCompile(`^CRD (\S+)$`)
	nodesFeature     = regexp.MustCompile(`^minimum schedulable nodes (\d+)$`)
)

// addTo turns a requirement into facts. The error names one that cannot be.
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
	class := func(apiVersion string, fields map[string]any) {
		maps.Copy(
			fields,
			map[string]any{"apiVersion": apiVersion, "kind": r.Kind, "metadata": map[string]any{"name": r.Name}},
		)
		f.Extra = append(f.Extra, &object.Object{Object: fields})
	}
	switch {
	case namespace != nil:
		f.Namespaces = append(f.Namespaces, namespace[1])
	case secret != nil:
		f.Secrets = append(
			f.Secrets,
			facts.NewSecret(
				cmp.Or(secret[1], r.Namespace, "default"),
				secret[2],
				strings.Fields(strings.ReplaceAll(secret[3], ",", " ")),
			),
		)
	case nodes != nil:
		f.MinimumNodes, _ = strconv.Atoi(nodes[1])
	case crd != nil:
		return f.NameCRD(crd[1])
	case r.Kind == "CRD":
		return f.NameCRD(r.Name)
	case r.Kind == "StorageClass" && r.Name != "":
		f.StorageClasses = append(f.StorageClasses, facts.StorageClass{Name: r.Name})
	case r.Kind == "RuntimeClass" && r.Name != "":
		class("node.k8s.io/v1", map[string]any{"handler": "stand-in"})
	case r.Kind == "WebhookCertProvider" && strings.Contains(cmp.Or(r.Name, "cert-manager"), "cert-manager"):
		f.NamedCRDs = append(
			f.NamedCRDs,
			"certificates.cert-manager.io",
			"issuers.cert-manager.io",
			"clusterissuers.cert-manager.io",
		)
	default:
		return fmt.Errorf("the requirement %s %q", r.Kind, cmp.Or(r.Name, r.Capability))
	}

	return nil
}
