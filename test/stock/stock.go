// Package stock runs unmodified etcd and Kubernetes on loopback, as a baseline and as a cluster that is not ours.
package stock

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/internal/sys/selfsign"
)

// Plane is a control plane of stock programs. They run in one folder, which also holds their kubeconfig.
type Plane struct {
	Dir, bin string
	// Cert and Key are the API server's. They are made at its start, unless they are set.
	Cert, Key []byte
	// Port and Token are set once it has started.
	Port, Token string

	running []*exec.Cmd
}

// New starts nothing yet. bin holds the programs.
func New(bin string) (*Plane, error) {
	dir, err := os.MkdirTemp("", "stock-")
	if err != nil {
		return nil, err
	}

	bin, err = filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	return &Plane{Dir: dir, bin: bin}, nil
}

// StartAPIServer returns once etcd and then kube-apiserver are ready. The API server's flags overrule the usual ones.
func (p *Plane) StartAPIServer(etcdFlags, apiFlags []string) (err error) {
	if p.Cert == nil {
		if p.Cert, p.Key, err = selfsign.New("stock"); err != nil {
			return err
		}
	}

	p.Token = rand.Text()
	clients := "http://127.0.0.1:" + FreePort()
	peers := "http://127.0.0.1:" + FreePort()
	p.Port = FreePort()
	server := "https://127.0.0.1:" + p.Port

	kubeconfig := child.Access{URL: server, CA: p.Cert, Token: p.Token}.Kubeconfig("default")
	err = errors.Join(
		p.write("cert", p.Cert),
		p.write("key", p.Key),
		p.write("tokens", []byte(p.Token+",admin,1,system:masters\n")),
		clientcmd.WriteToFile(kubeconfig, filepath.Join(p.Dir, "kubeconfig")),
	)
	if err != nil {
		return err
	}

	etcdFlags = append(etcdFlags,
		"--data-dir=etcd",
		"--listen-client-urls="+clients,
		"--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers,
	)
	if err := p.Start("etcd", etcdFlags...); err != nil {
		return err
	}
	if err := p.await("etcd", clients+"/health", p.Cert); err != nil {
		return err
	}

	usual := []string{
		"--etcd-servers=" + clients,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port=" + p.Port,
		"--tls-cert-file=cert",
		"--tls-private-key-file=key",
		"--token-auth-file=tokens",
		"--authorization-mode=RBAC",
		"--service-account-key-file=cert",
		"--service-account-signing-key-file=key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=127.96.0.0/16",
	}
	if err := p.Start("kube-apiserver", append(usual, apiFlags...)...); err != nil {
		return err
	}
	return p.await("kube-apiserver", server+"/readyz", p.Cert)
}

// Command prepares a stock program, or one that is given by its path, to run in the folder, with the kubeconfig.
func (p *Plane) Command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(p.bin, program)
	}

	command := exec.Command(program, args...)
	command.Dir = p.Dir
	command.Env = []string{"HOME=" + p.Dir, "KUBECONFIG=" + filepath.Join(p.Dir, "kubeconfig")}
	return command
}

// Start runs a program until Stop.
func (p *Plane) Start(program string, args ...string) error {
	log, err := os.Create(p.logOf(program))
	if err != nil {
		return err
	}
	defer log.Close()

	command := p.Command(program, args...)
	command.Stderr = log
	if err := command.Start(); err != nil {
		return fmt.Errorf("%w. `make tools` installs the stock programs", err)
	}
	p.running = append(p.running, command)
	return nil
}

func (p *Plane) logOf(program string) string {
	return filepath.Join(p.Dir, filepath.Base(program)+".log")
}

// await returns once a program answers. If it never does, the error holds the end of its log.
func (p *Plane) await(program, url string, ca []byte) error {
	err := AwaitOK(url, ca)
	if err == nil {
		return nil
	}

	log, _ := os.ReadFile(p.logOf(program))
	return fmt.Errorf("%w. The log of %s ends:\n%s", err, program, log[max(0, len(log)-2000):])
}

func (p *Plane) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(p.Dir, name), data, 0o600)
}

// Stop ends every program, and removes the folder.
func (p *Plane) Stop() {
	for _, command := range p.running {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	_ = os.RemoveAll(p.Dir)
}

// lastPort is the last port that FreePort has tried. It starts at random, so that two processes seldom try the same
// ports, and below the range of ephemeral ports.
var lastPort = func() *atomic.Int32 {
	port := &atomic.Int32{}
	port.Store(20000 + mathrand.Int32N(10000))
	return port
}()

// FreePort returns a loopback port that nothing listens on. It does not let the system pick one, because any other
// listener or connection could get such a port before the program has started.
func FreePort() string {
	for {
		port := fmt.Sprint(lastPort.Add(1))

		if listener, err := net.Listen("tcp4", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// AwaitOK returns once a URL answers.
func AwaitOK(url string, ca []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}

	deadline := time.Now().Add(3 * time.Minute)
	for time.Now().Before(deadline) {
		if response, err := client.Get(url); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("%s did not answer within three minutes", url)
}
