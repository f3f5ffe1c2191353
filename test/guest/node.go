package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/util/cert"

	"github.com/rehearse/rehearse/test/stock"
)

// apiAddress is where the guest finds the API server, which runs on this machine's loopback.
const apiAddress = "10.0.2.100"

// throughGuest has the API server dial kubelets, webhooks and aggregated APIs from inside the guest, and never by
// itself.
const throughGuest = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
  - name: controlplane
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// startNode starts a stock control plane at this machine's speed, and the guest as its node.
func startNode(ctx context.Context, plane *stock.Plane) ([]string, error) {
	proxy := stock.FreePort()
	if err := startControlPlane(plane, proxy); err != nil {
		return nil, err
	}

	agent, err := filepath.Abs("bin/stock/bin/agent")
	if err != nil {
		return nil, err
	}

	server := apiAddress + ":" + plane.Port
	node := machine{
		target:      "node.target",
		environment: []string{"SERVER=" + server, "TOKEN=" + plane.Token},
		forwards: []string{
			toGuest(proxy, proxyPort),
			fmt.Sprintf("guestfwd=tcp:%s-cmd:%s 127.0.0.1:%s", server, agent, plane.Port),
		},
	}
	if err := node.boot(plane); err != nil {
		return nil, err
	}

	storage, err := filepath.Abs("test/guest/node/default-storage.yaml")
	if err != nil {
		return nil, err
	}

	for _, args := range [][]string{
		{"wait", "node/guest", "--for=condition=Ready"},
		{"apply", "--filename", storage},
		{"rollout", "status", "--namespace=local-path-storage", "deployment", "--timeout=30s"},
	} {
		if err := await(ctx, "the node", func() *exec.Cmd { return plane.Command("kubectl", args...) }); err != nil {
			return nil, err
		}
	}
	return []string{"REHEARSE_TEST_CLUSTER=" + filepath.Join(plane.Dir, "kubeconfig")}, nil
}

func startControlPlane(plane *stock.Plane, proxy string) (err error) {
	addresses := []net.IP{net.ParseIP(apiAddress), net.ParseIP("10.96.0.1")}
	names := []string{"kubernetes.default", "kubernetes.default.svc"}
	if plane.Cert, plane.Key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", addresses, names); err != nil {
		return err
	}

	// Over TCP the API server talks to a proxy only with TLS.
	socket := filepath.Join(plane.Dir, "proxy")
	if err := relay(
		"unix",
		socket,
		func() (net.Conn, error) { return net.Dial("tcp4", "127.0.0.1:"+proxy) },
	); err != nil {
		return err
	}

	egress := filepath.Join(plane.Dir, "egress.yaml")
	if err := os.WriteFile(egress, fmt.Appendf(nil, throughGuest, socket), 0o600); err != nil {
		return err
	}

	err = plane.StartAPIServer([]string{"--unsafe-no-fsync"}, []string{
		"--advertise-address=" + apiAddress,
		"--endpoint-reconciler-type=lease",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--egress-selector-config-file=" + egress,
		"--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged",
	})
	if err != nil {
		return err
	}

	alone := []string{"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		plane.Start("kube-scheduler", alone...),
		plane.Start("kube-controller-manager", append(alone,
			"--root-ca-file=cert",
			"--service-account-private-key-file=key",
			"--node-monitor-grace-period=5m",
			"--kube-api-qps=200",
			"--kube-api-burst=200",
		)...),
	)
}
