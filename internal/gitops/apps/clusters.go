package apps

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Clusters is the file that --clusters names.
type Clusters struct {
	userfile.Header `yaml:",inline"`
	Clusters        []Cluster `yaml:"clusters"`
}

// Cluster is a destination that Argo CD knows.
type Cluster struct {
	Name        string            `yaml:"name"`
	Server      string            `yaml:"server,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
	// Facts are files and built-in sets that are laid over those of --facts for this cluster.
	Facts []string `yaml:"facts,omitempty"`
}

// InCluster is the cluster that Argo CD itself runs on.
var InCluster = Cluster{Name: v1alpha1.KubernetesInClusterName, Server: v1alpha1.KubernetesInternalAPIServerAddr}

// IsInCluster reports whether Argo CD runs on it.
func (c Cluster) IsInCluster() bool { return c.Server == InCluster.Server }

// ReadClusters reads a Clusters file, or one with Argo CD's cluster Secrets.
func ReadClusters(path string) ([]Cluster, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}

	if bytes.Contains(text, []byte(common.LabelKeySecretType)) &&
		regexp.MustCompile(`kind"?: *["']?Secret`).Match(text) {
		set, err := Read([]Path{{At: path, Name: path}})
		if err != nil {
			return nil, err
		}
		return set.Clusters, nil
	}

	documents, err := userfile.DecodeText[Clusters](path, text, "Clusters")
	if err != nil {
		return nil, err
	}

	var all []Cluster
	for _, document := range documents {
		for i, c := range document.Clusters {
			c = c.completed()
			if c.Name == "" ||
				slices.ContainsFunc(
					all,
					func(have Cluster) bool { return have.Name == c.Name || have.Server == c.Server },
				) {
				return nil, fmt.Errorf("%s: clusters[%d] needs a name and a server of its own", path, i)
			}

			for j, layer := range c.Facts {
				if !slices.Contains(facts.BuiltinNames, layer) && !filepath.IsAbs(layer) {
					c.Facts[j] = filepath.Join(filepath.Dir(path), layer)
				}
			}

			all = append(all, c)
		}
	}

	return all, nil
}

// completed gives a cluster the name or the server that it lacks.
func (c Cluster) completed() Cluster {
	c.Server = strings.TrimRight(c.Server, "/")
	if c.Server == "" && c.Name != "" {
		c.Server = cmp.Or(map[string]string{InCluster.Name: InCluster.Server}[c.Name], "https://"+c.Name+".invalid")
	}
	c.Name = cmp.Or(
		c.Name,
		map[string]string{InCluster.Server: InCluster.Name}[c.Server],
		strings.TrimPrefix(c.Server, "https://"),
	)
	return c
}

// clusterOf reads a cluster Secret, and leaves its credentials.
func clusterOf(secret *object.Object) Cluster {
	entries := object.Entries(secret)
	marks := secret.GetAnnotations()
	delete(marks, corev1.LastAppliedConfigAnnotation)
	return Cluster{
		Name:        entries["name"],
		Server:      entries["server"],
		Labels:      secret.GetLabels(),
		Annotations: marks,
	}.completed()
}

// Resolve finds a destination among the clusters. One that is not listed is a cluster all the same.
func Resolve(clusters []Cluster, to v1alpha1.ApplicationDestination) (_ Cluster, listed bool) {
	for _, c := range append(slices.Clip(clusters), InCluster) {
		if c.Name == to.Name || c.Server == strings.TrimRight(to.Server, "/") {
			return c, true
		}
	}
	return Cluster{Name: to.Name, Server: to.Server}.completed(), false
}

func (c Cluster) secret() corev1.Secret {
	return corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        c.Name,
			Annotations: c.Annotations,
			Labels: labels.Merge(
				c.Labels,
				labels.Set{common.LabelKeySecretType: common.LabelValueSecretTypeCluster},
			),
		},
		Data: map[string][]byte{"name": []byte(c.Name), "server": []byte(c.Server)},
	}
}
