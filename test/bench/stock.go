package main

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/child"
	"github.com/rehearse/rehearse/internal/selfsign"
)

// stock is where the unmodified programs are.
type stock struct{ bin, stages string }

// plane is stock programs that run in one folder, on loopback.
type plane struct {
	stock
	dir     string
	running []*exec.Cmd
}

// boot is B: the seconds that etcd and then kube-apiserver take to be ready, started as envtest starts them.
func (s stock) boot() (float64, error) {
	p, err := s.newPlane()
	if err != nil {
		return 0, err
	}
	defer p.stop()
	start := time.Now()
	err = p.startAPIServer(nil, nil)
	return time.Since(start).Seconds(), err
}

func (s stock) newPlane() (*plane, error) {
	dir, err := os.MkdirTemp("", "stock-")
	if err != nil {
		return nil, err
	}
	if s.bin, err = filepath.Abs(s.bin); err != nil {
		return nil, err
	}
	return &plane{stock: s, dir: dir}, nil
}

func (p *plane) startAPIServer(etcdFlags, apiFlags []string) error {
	cert, key, err := selfsign.New("stock")
	if err != nil {
		return err
	}
	token, clients, peers, port := rand.Text(), "http://127.0.0.1:"+freePort(), "http://127.0.0.1:"+freePort(), freePort()
	server := "https://127.0.0.1:" + port
	if err := errors.Join(p.write("cert", cert), p.write("key", key), p.write("tokens", []byte(token+",admin,1,system:masters\n")),
		clientcmd.WriteToFile(child.Kubeconfig(server, cert, token, "default"), filepath.Join(p.dir, "kubeconfig"))); err != nil {
		return err
	}
	if err := p.start("etcd", append(etcdFlags, "--data-dir=etcd", "--listen-client-urls="+clients, "--advertise-client-urls="+clients, "--listen-peer-urls="+peers)...); err != nil {
		return err
	}
	if err := awaitOK(clients+"/health", cert); err != nil {
		return err
	}
	if err := p.start("kube-apiserver", append(apiFlags, "--etcd-servers="+clients, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", "--secure-port="+port, "--tls-cert-file=cert", "--tls-private-key-file=key", "--token-auth-file=tokens",
		"--authorization-mode=RBAC", "--service-account-key-file=cert", "--service-account-signing-key-file=key",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=127.96.0.0/16")...); err != nil {
		return err
	}
	return awaitOK(server+"/readyz", cert)
}

func (p *plane) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.bin, program), args...)
	command.Dir, command.Env = p.dir, []string{"HOME=" + p.dir, "KUBECONFIG=" + filepath.Join(p.dir, "kubeconfig")}
	return command
}

func (p *plane) start(program string, args ...string) error {
	command := p.command(program, args...)
	if err := command.Start(); err != nil {
		return fmt.Errorf("%w. `make bench` installs the stock programs", err)
	}
	p.running = append(p.running, command)
	return nil
}

func (p *plane) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(p.dir, name), data, 0o600)
}

func (p *plane) stop() {
	for _, command := range p.running {
		_, _ = command.Process.Kill(), command.Wait()
	}
	_ = os.RemoveAll(p.dir)
}

func freePort() string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func awaitOK(url string, ca []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := client.Get(url); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
	return fmt.Errorf("%s did not answer within a minute", url)
}
