// Package embedded is the parent's handle on an embedded cluster: it starts one, and holds the calls that
// one answers. It does not import the control plane, which runs in a child.
package embedded

import (
	"context"

	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Cluster is a running, throwaway control plane.
type Cluster struct {
	*child.Process
}

// Start returns once the cluster works.
func Start(ctx context.Context, workspace *child.Workspace, config Config) (*Cluster, error) {
	process, err := workspace.Start(Role, config)
	if err != nil {
		return nil, err
	}
	if _, err := ReadyCall.Do(ctx, process, child.None{}); err != nil {
		process.Stop()
		return nil, err
	}
	return &Cluster{process}, nil
}

// Installer is the access for Helm, kubectl and Argo CD. Its writes hold back the start of pods.
func (c *Cluster) Installer() child.Access { return c.Access(c.Credentials.InstallerToken) }

// Observer is the access for rehearse's own reads and for stand-ins.
func (c *Cluster) Observer() child.Access { return c.Access(c.Credentials.ObserverToken) }

// Seal ends the set-up.
func (c *Cluster) Seal(ctx context.Context, cloud Cloud) error {
	_, err := SealCall.Do(ctx, c.Process, cloud)
	return err
}

// Settle returns once the cluster is quiet.
func (c *Cluster) Settle(ctx context.Context, wait Wait) (Activity, error) {
	return SettleCall.Do(ctx, c.Process, wait)
}

// Actors lists the workloads whose pods have started and have permissions.
func (c *Cluster) Actors(ctx context.Context) ([]workload.Actor, error) {
	return ActorsCall.Do(ctx, c.Process, child.None{})
}
