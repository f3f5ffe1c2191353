// Package kind creates and deletes throwaway clusters with kind's library, and runs legs on them through
// cluster/existing. It never reads or writes the user's kubeconfig.
package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	// loaded identifies the user's images that its nodes have.
	loaded string
}

var errNoEngine = errors.New("kind needs Docker, Podman or nerdctl, and none is on PATH. " +
	"Install one, or use the embedded cluster alone")

// create returns once a new cluster has the nodes, and they are ready. It first deletes the clusters of runs that were
// killed.
func (p *provider) create(ctx context.Context, image string, nodes []*corev1.Node) (*Cluster, error) {
	name := newName()
	plan, err := planNodes(name, nodes)
	if err != nil {
		return nil, err
	}

	runtime, err := cluster.DetectNodeProvider()
	if err != nil {
		return nil, errNoEngine
	}

	c := &Cluster{
		name:     name,
		provider: cluster.NewProvider(runtime),
		Context:  read.Context{Kubeconfig: filepath.Join(p.Workspace.Dir(), name+".kubeconfig"), Name: "kind-" + name},
	}
	if err := c.deleteOrphans(p.Say); err != nil {
		return nil, err
	}

	p.Say(fmt.Sprintf("Making the kind cluster %s.", name))
	if err := c.boot(ctx, plan, image); err != nil {
		return nil, errors.Join(err, c.Delete())
	}
	if err := c.prepare(ctx, plan, p.Timeout); err != nil {
		return nil, errors.Join(err, c.Delete())
	}
	return c, nil
}

func (c *Cluster) deleteOrphans(say func(string)) error {
	names, err := c.provider.List()
	if err != nil {
		return fmt.Errorf("kind needs Docker or its like, and that does not answer: %s. "+
			"Start it, or use the embedded cluster alone", failureText(err))
	}

	for _, name := range names {
		if !isOrphan(name) {
			continue
		}

		// Another run may be deleting it too, so a failure is no reason to stop.
		say(fmt.Sprintf("Deleting the kind cluster %s, which a killed run has left.", name))
		if err := c.delete(name); err != nil {
			say(err.Error())
		}
	}
	return nil
}

func (c *Cluster) boot(ctx context.Context, plan []node, image string) error {
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = c.provider.Create(
			c.name,
			cluster.CreateWithV1Alpha4Config(config(plan)),
			cluster.CreateWithNodeImage(image),
			cluster.CreateWithKubeconfigPath(c.Context.Kubeconfig),
		)
	}()

	select {
	case <-ended:
		if err != nil {
			return fmt.Errorf("kind cannot make a cluster from %s: %s. "+
				"Check that the image exists, and that the machine has room",
				image, failureText(err))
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
func (c *Cluster) Delete() error { return c.delete(c.name) }

func (c *Cluster) delete(name string) error {
	if err := c.provider.Delete(name, c.Context.Kubeconfig); err != nil {
		return fmt.Errorf("cannot delete the kind cluster: %s. Run `kind delete cluster --name %s`",
			failureText(err), name)
	}
	return nil
}

// failureText returns the last lines that the failed command printed, or else the error's text.
func failureText(err error) string {
	if run := exec.RunErrorForError(err); run != nil && len(run.Output) > 0 {
		return lastLines(run.Output)
	}
	return err.Error()
}

// kubeadmError is the line that kubeadm prints before a long stack trace.
var kubeadmError = regexp.MustCompile(`error execution phase .*`)

func lastLines(output []byte) string {
	if cause := kubeadmError.Find(output); cause != nil {
		output = cause
	}

	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.TrimSuffix(strings.Join(lines[max(0, len(lines)-5):], " "), ".")
}
