package confighub

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// evidence reads the artifacts of one leg's install.
type evidence struct {
	artifacts []receipt.Artifact
	readFile  func(path string) ([]byte, error)
	// unread names the kinds of artifact that were asked for in vain.
	unread []string
}

// evidenceOf takes the artifacts from the cluster where containers ran, if the leg was played on two.
func evidenceOf(ours receipt.ChartSpec, leg legs.Name, readFile func(string) ([]byte, error)) *evidence {
	var on clusters.Name
	if ours.Containers != nil && ours.Containers.Legs[leg].Result != "" {
		on = ours.Containers.Cluster
	}

	e := &evidence{readFile: readFile}
	for _, artifact := range ours.Artifacts {
		if artifact.Leg == leg && artifact.Phase == delivery.Install && artifact.Cluster == on {
			e.artifacts = append(e.artifacts, artifact)
		}
	}
	return e
}

// read decodes the artifact of a kind, and reports whether that is there and intact.
func (e *evidence) read(kind string, into any) (artifact receipt.Artifact, isRead bool) {
	for _, artifact := range e.artifacts {
		if artifact.Kind != kind {
			continue
		}

		text, err := e.readFile(artifact.Path)
		isIntact := err == nil && fmt.Sprintf("%x", sha256.Sum256(text)) == artifact.SHA256
		if isIntact && yaml.Unmarshal(text, into) == nil {
			return artifact, true
		}
	}

	e.unread = append(e.unread, kind)
	return artifact, false
}

// addEvidence adds the parts that come from artifacts. What it cannot read is left out, and listed as not covered.
func (s *Spec) addEvidence(ours receipt.ChartSpec, readFile func(string) ([]byte, error)) {
	for _, name := range legNames {
		leg, ran := s.Legs[name.key]
		if !ran {
			continue
		}

		e := evidenceOf(ours, name.leg, readFile)

		var held struct{ Items []*object.Object }
		if artifact, isRead := e.read("objects", &held); isRead {
			containersRan := cmp.Or(artifact.Cluster, ours.Cluster).Traits().RunsContainers
			leg.Runtime.value = runtimeOf(held.Items, containersRan)
		}

		var staged receipt.Staged
		if _, isRead := e.read("staged", &staged); isRead {
			s.addStaged(name.key, staged)
			if name.leg.SyncsArtifact() {
				leg.SeparatedSecrets.value = new(secretFiles(staged.SeparatedSecrets))
			}
		}

		if name.leg.Reconciles() {
			leg.ArgoStatus.value = e.argoStatus("argocd-status")
		}
		if name.leg.SyncsArtifact() {
			leg.RootArgoStatus.value = e.argoStatus("argocd-root")
		}

		s.Legs[name.key] = leg
		if len(e.unread) > 0 {
			s.NotCovered = append(s.NotCovered, fmt.Sprintf(
				"%s lacks what these artifacts hold, which are missing or damaged: %s. A run with --out keeps them",
				name.key, strings.Join(e.unread, ", ")))
		}
	}
}

// secretFiles names Secrets as the installer names their files.
func secretFiles(secrets []object.Ref) []string {
	files := []string{}
	for _, secret := range secrets {
		files = append(files, fmt.Sprintf("secret-%s-%s.yaml", secret.Namespace, secret.Name))
	}
	return files
}
