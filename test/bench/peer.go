package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/test/stock"
)

// programs is where the unmodified programs are, and kwok's stages.
type programs struct{ bin, stages string }

// peerCluster is the control plane of one of the peer's legs.
type peerCluster struct {
	*stock.Plane
	stages string
}

// boot is B: the seconds that etcd and then kube-apiserver take to be ready, started as envtest starts them.
func (s programs) boot() (float64, error) {
	p, err := stock.New(s.bin)
	if err != nil {
		return 0, err
	}
	defer p.Stop()
	start := time.Now()
	err = p.StartAPIServer(nil, nil)
	return time.Since(start).Seconds(), err
}

type release struct {
	name, namespace string
	// chart is the chart and its values flags.
	chart []string
}

// peer is the seconds that the fastest script of stock programs takes for the legs helm and apply, side by side.
// It gets every advantage that a flag can give, and does less: kwok readies any pod, no hook runs, no webhook is
// called, and nothing is compared.
func (s programs) peer(r release) (float64, error) {
	var legs errgroup.Group
	var clusters []*peerCluster
	start := time.Now()
	for _, deliver := range []func(*peerCluster, release) error{
		(*peerCluster).helmInstall,
		(*peerCluster).kubectlApply,
	} {
		started, err := stock.New(s.bin)
		if err != nil {
			return 0, err
		}

		p := &peerCluster{started, s.stages}
		clusters = append(clusters, p)
		legs.Go(func() error {
			if err := p.startCluster(r.namespace); err != nil {
				return err
			}
			return deliver(p, r)
		})
	}

	err := legs.Wait()
	took := time.Since(start)
	for _, p := range clusters {
		p.Stop()
	}
	return took.Seconds(), err
}

func (p *peerCluster) startCluster(namespace string) error {
	etcdFlags := []string{"--unsafe-no-fsync", "--heartbeat-interval=5", "--election-timeout=25"}
	apiServerFlags := []string{
		"--enable-priority-and-fairness=false",
		"--allow-privileged",
		"--disable-admission-plugins=TaintNodesByCondition,MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
	}
	if err := p.StartAPIServer(etcdFlags, apiServerFlags); err != nil {
		return err
	}

	alone := []string{
		"--kubeconfig=kubeconfig",
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=1000",
	}
	kwok := []string{"--kubeconfig=kubeconfig", "--manage-all-nodes", "--cidr=127.128.0.1/16", "--node-ip=127.0.0.1"}
	for _, stage := range []string{
		"node/fast/node-initialize",
		"pod/fast/pod-ready",
		"pod/fast/pod-complete",
		"pod/fast/pod-delete",
	} {
		kwok = append(kwok, "--config="+filepath.Join(p.stages, "kustomize", "stage", stage+".yaml"))
	}

	for program, args := range map[string][]string{
		"kube-controller-manager": append(slices.Clone(alone),
			"--controllers=serviceaccount,deployment,replicaset,statefulset,daemonset,job,"+
				"persistentvolume-binder,garbagecollector"),
		"kube-scheduler": alone,
		"kwok":           kwok,
	} {
		if err := p.Start(program, args...); err != nil {
			return err
		}
	}

	facts := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", namespace)
	for i := range 3 {
		facts += fmt.Sprintf(
			"---\n{apiVersion: v1, kind: Node, "+
				"metadata: {name: n%d, labels: {kubernetes.io/hostname: n%[1]d, kubernetes.io/os: linux}}}\n"+
				"---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: v%[1]d}, "+
				"spec: {capacity: {storage: 1Ti}, accessModes: [ReadWriteOnce], hostPath: {path: /none}}}\n",
			i,
		)
	}

	_, err := p.run([]byte(facts), "kubectl", "apply", "--server-side", "--validate=false", "-f", "-")
	return err
}

func (p *peerCluster) helmInstall(r release) error {
	_, err := p.run(nil, "helm", slices.Concat(
		[]string{"install", r.name, "-n", r.namespace, "--wait", "--timeout=2m", "--qps=1000", "--burst-limit=1000",
			"--disable-openapi-validation", "--no-hooks"},
		r.chart,
	)...)
	return err
}

func (p *peerCluster) kubectlApply(r release) error {
	render, err := p.run(nil, "helm",
		slices.Concat([]string{"template", r.name, "-n", r.namespace, "--include-crds", "--no-hooks"}, r.chart)...)
	if err != nil {
		return err
	}

	_, err = p.run(render, "kubectl", "apply", "--server-side", "--validate=false", "-n", r.namespace, "-f", "-")
	if err != nil {
		return err
	}

	manifests, err := manifest.Parse("", string(render))
	if err != nil {
		return err
	}

	wait := []string{"rollout", "status", "--timeout=10m", "-n", r.namespace}
	for _, m := range manifests {
		if key := m.Key(); key.Group == "apps" {
			wait = append(wait, strings.ToLower(key.Kind)+"/"+key.Name)
		}
	}

	_, err = p.run(nil, "kubectl", wait...)
	return err
}

func (p *peerCluster) run(stdin []byte, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := p.Command(program, args...)
	command.Stdin = bytes.NewReader(stdin)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &stderr)
	}
	return stdout, nil
}
