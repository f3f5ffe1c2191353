package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/test/stock"
)

// containerMeasures set --containers beside a new kind cluster for each of three legs, on the same node image.
// There are none without an engine, which test/guest gives.
func (b *bench) containerMeasures() ([]measure, error) {
	image := os.Getenv("REHEARSE_TEST_NODE_IMAGE")
	if image == "" {
		return nil, nil
	}

	chart, err := stock.PodinfoChart(".")
	if err != nil {
		return nil, err
	}

	ours := b.cold("kind once", finding.Pass, false,
		chart, "--containers", "--helm-test", "--facts", "kind", "--node-image", image, "--timeout", "30m")
	peer := func() (float64, error) {
		return b.stock.threeKinds(image, release{"podinfo", "default", []string{chart}})
	}
	return append(ours, measure{"kind thrice", peer}), nil
}

// threeKinds is the seconds that the peers' way takes. It does less than they do: the third leg applies the render
// again, and installs no Argo CD.
func (s programs) threeKinds(image string, r release) (float64, error) {
	installAndTest := func(p *peerCluster, r release) error {
		if err := p.helmInstallWithHooks(r); err != nil {
			return err
		}

		_, err := p.run(nil, "helm", "test", r.name, "-n", r.namespace, "--timeout=10m")
		return err
	}

	start := time.Now()
	for _, deliver := range []func(*peerCluster, release) error{
		installAndTest, (*peerCluster).kubectlApply, (*peerCluster).kubectlApply,
	} {
		if err := s.onNewKind(image, func(p *peerCluster) error { return deliver(p, r) }); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds(), nil
}

func (p *peerCluster) helmInstallWithHooks(r release) error {
	_, err := p.run(nil, "helm", append([]string{"install", r.name, "-n", r.namespace, "--wait", "--timeout=10m"},
		r.chart...)...)
	return err
}

// onNewKind is `kind create cluster --wait`, some work, and `kind delete cluster`.
func (s programs) onNewKind(image string, work func(*peerCluster) error) (err error) {
	const name = "bench-peer"

	folder, err := stock.New(s.bin)
	if err != nil {
		return err
	}
	defer folder.Stop()

	provider := kind.NewProvider()
	kubeconfig := filepath.Join(folder.Dir, "kubeconfig")
	defer func() { err = errors.Join(err, provider.Delete(name, kubeconfig)) }()

	// Without these two, kind does not start on every machine. Neither makes it slower.
	config := &v1alpha4.Cluster{KubeadmConfigPatches: []string{
		"{kind: KubeletConfiguration, failCgroupV1: false}",
		"{kind: InitConfiguration, timeouts: {kubernetesAPICall: 4m}}",
	}}
	err = provider.Create(name,
		kind.CreateWithV1Alpha4Config(config),
		kind.CreateWithNodeImage(image),
		kind.CreateWithKubeconfigPath(kubeconfig),
		kind.CreateWithWaitForReady(10*time.Minute),
	)
	if err != nil {
		return err
	}
	return work(&peerCluster{Plane: folder})
}
