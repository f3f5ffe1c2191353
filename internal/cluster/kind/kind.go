// Package kind creates and deletes throwaway clusters with kind's library, and runs legs on them through
// cluster/existing. It never reads or writes the user's kubeconfig.
package kind

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/exec"

	"github.com/rehearse/rehearse/internal/cluster/read"
)

// Cluster is a running kind cluster.
type Cluster struct {
	// Context reaches it through a kubeconfig of its own.
	Context  read.Context
	name     string
	provider *cluster.Provider
}

// Version is that of kind's own node image.
func Version() string {
	_, tag, _ := strings.Cut(defaults.Image, ":")
	version, _, _ := strings.Cut(tag, "@")
	return version
}

func image(version string) string {
	if version == Version() {
		return defaults.Image
	}
	return "kindest/node:" + version
}

// Create returns once the cluster has the nodes, and they are ready. Its kubeconfig goes into dir.
func Create(ctx context.Context, dir, version string, nodes []*corev1.Node, say func(string)) (*Cluster, error) {
	name := "rehearse-" + strings.ToLower(rand.Text()[:6])
	plan, err := planNodes(name, nodes)
	if err != nil {
		return nil, err
	}

	runtime, err := cluster.DetectNodeProvider()
	if err != nil {
		return nil, errors.New("--cluster kind needs Docker, Podman or nerdctl, and none is on PATH. " +
			"Install one, or leave the flag out to use the embedded cluster")
	}

	c := &Cluster{
		name:     name,
		provider: cluster.NewProvider(runtime),
		Context:  read.Context{Kubeconfig: filepath.Join(dir, name+".kubeconfig"), Name: "kind-" + name},
	}
	if _, err := c.provider.List(); err != nil {
		return nil, fmt.Errorf("--cluster kind needs Docker or its like, and that does not answer: %s. "+
			"Start it, or leave the flag out to use the embedded cluster", failureText(err))
	}

	say(fmt.Sprintf("Making the kind cluster %s, with %d nodes.", name, len(plan)))
	if err := c.create(ctx, plan, version); err != nil {
		return nil, errors.Join(err, c.Delete())
	}
	if err := c.prepareNodes(ctx, plan); err != nil {
		return nil, errors.Join(err, c.Delete())
	}
	return c, nil
}

func (c *Cluster) create(ctx context.Context, plan []node, version string) error {
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = c.provider.Create(
			c.name,
			cluster.CreateWithV1Alpha4Config(config(plan)),
			cluster.CreateWithNodeImage(image(version)),
			cluster.CreateWithKubeconfigPath(c.Context.Kubeconfig),
		)
	}()

	select {
	case <-ended:
		if err != nil {
			return fmt.Errorf("kind cannot make a cluster from %s: %s. "+
				"Check that kind has an image for --kube-version, and that the machine has room",
				image(version), failureText(err))
		}
		return nil
	case <-ctx.Done():
		// kind takes no context, but it stops once its containers are gone.
		_ = c.Delete() // the caller deletes again, and reports
		select {
		case <-ended:
		case <-time.After(10 * time.Second):
		}
		return context.Cause(ctx)
	}
}

// Delete removes the cluster's containers.
func (c *Cluster) Delete() error {
	if err := c.provider.Delete(c.name, c.Context.Kubeconfig); err != nil {
		return fmt.Errorf("cannot delete the kind cluster: %s. Run `kind delete cluster --name %s`",
			failureText(err), c.name)
	}
	return nil
}

// failureText returns the last five lines that the failed command printed, or else the error's text.
func failureText(err error) string {
	if run := exec.RunErrorForError(err); run != nil && len(run.Output) > 0 {
		lines := strings.Split(strings.TrimSpace(string(run.Output)), "\n")
		return strings.Join(lines[max(0, len(lines)-5):], " ")
	}
	return err.Error()
}
