package run

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// Up keeps a cluster with the facts running until ctx ends. It hands ready the cluster's kubeconfig,
// and the path of a private copy that goes away with the cluster.
func Up(
	ctx context.Context,
	supply *Supply,
	target Target,
	ready func(kubeconfig []byte, path string) error,
	assumed func(delivery.Assumption),
) error {
	setup, err := ReadSetup(ctx, target, supply.Dir(), redact.New())
	if err != nil {
		return err
	}

	c, err := supply.clusters.take(ctx, embedded.Config{Version: setup.KubeVersion, Live: true})
	if err != nil {
		return err
	}

	stage := leg.OnEmbedded(c, leg.Limits{})
	if err := stage.SetUp(ctx, setup.For("", nil)); err != nil {
		return err
	}

	kubeconfig, err := clientcmd.Write(c.Installer().Kubeconfig("default"))
	if err != nil {
		return err
	}

	path := filepath.Join(supply.workspace.Dir(), "kubeconfig")
	if err := os.WriteFile(path, kubeconfig, 0o600); err != nil {
		return err
	}
	if err := ready(kubeconfig, path); err != nil {
		return err
	}

	// What people put there may keep it from being read for a while, and must not end it.
	for {
		_ = stage.StandBy(ctx, assumed)
		select {
		case <-ctx.Done():
			return nil
		case <-c.Exited():
			return c.Death()
		case <-time.After(time.Second):
		}
	}
}
