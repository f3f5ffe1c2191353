package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/test/scenario"
)

// platform is a repository in which a root delivers 100 Applications. Each renders one chart with a values file of its
// own, and reads a ConfigMap of the root's.
type platform struct {
	dir, binary string
	// edits counts the changes so far, so that each is one that no cache has seen.
	edits int
}

const (
	platformSize = 100

	platformApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd}
spec:
  project: default
  source: {repoURL: https://git.example/platform.git, %s}
  destination: {name: in-cluster, namespace: services}
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
`
	platformService = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata: {labels: {app: {{ .Release.Name }} } }
    spec:
      containers:
        - name: main
          image: registry.example/service:{{ .Values.tag }}
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{configMapRef: {name: environment} }]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {app: {{ .Release.Name }} }
  ports: [{port: 80, targetPort: http}]
`
)

func newPlatform(parent, binary string) (*platform, error) {
	p := &platform{dir: filepath.Join(parent, "checked"), binary: binary}
	files := map[string]string{
		"README.md":                    "A platform.\n",
		"root.yaml":                    fmt.Sprintf(platformApplication, "root", "path: apps"),
		"apps/environment.yaml":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: environment}}\n",
		"chart/Chart.yaml":             "apiVersion: v2\nname: service\nversion: 1.0.0\n",
		"chart/templates/service.yaml": platformService,
	}

	for i := range platformSize {
		name := fmt.Sprint("service-", i)
		source := fmt.Sprintf("path: chart, helm: {valueFiles: [/values/%s.yaml]}", name)
		files["apps/"+name+".yaml"] = fmt.Sprintf(platformApplication, name, source)
		files["values/"+name+".yaml"] = "tag: v0\n"
	}

	for name, text := range files {
		if err := p.write(name, text); err != nil {
			return nil, err
		}
	}

	err := p.git("init -q -b main", "remote add origin https://git.example/platform.git", "add -A", "commit -qm base")
	if err != nil {
		return nil, err
	}

	_, err = p.check("README.md", "Edition %d.\n", 0) // fills the cache
	return p, err
}

func (p *platform) write(name, text string) error {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func (p *platform) git(commands ...string) error {
	for _, command := range commands {
		args := append([]string{"-C", p.dir, "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"},
			strings.Fields(command)...)
		if out, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", command, err, out)
		}
	}
	return nil
}

// check commits a new text of a file on a branch of main, and returns the seconds of its check. That must pass, and
// reach so many Applications.
func (p *platform) check(file, format string, reached int) (float64, error) {
	p.edits++
	if err := p.git("switch -qC change main"); err != nil {
		return 0, err
	}
	if err := errors.Join(p.write(file, fmt.Sprintf(format, p.edits)), p.git("commit -qam change")); err != nil {
		return 0, err
	}

	return p.timeCheck(fmt.Sprint("reaches ", reached, " Applications"), func(result *receipt.Check) bool {
		return len(result.Applications) == reached
	})
}

// timeCheck returns the seconds of a check. That must pass, and have the result that want describes.
func (p *platform) timeCheck(want string, isWanted func(*receipt.Check) bool) (float64, error) {
	cache := filepath.Join(p.dir, ".git", "cache")
	outcome, err := scenario.RunCommand(p.binary, false, "check", "--repo", p.dir, "--cache-dir", cache)
	if err != nil {
		return 0, err
	}

	var result receipt.Check
	_ = json.Unmarshal(outcome.Stdout, &result) // without a result there is no pass
	if result.Result != finding.Pass || !isWanted(&result) {
		return 0, fmt.Errorf("want a pass that %s:\n%s%s", want, outcome.Stderr, outcome.Stdout)
	}
	return outcome.Took.Seconds(), nil
}

func (b *bench) checkMeasures() []measure {
	made := sync.OnceValues(func() (*platform, error) { return newPlatform(b.dir, b.binary) })
	changing := func(file, format string, reached int) func() (float64, error) {
		return func() (float64, error) {
			p, err := made()
			if err != nil {
				return 0, err
			}
			return p.check(file, format, reached)
		}
	}

	return []measure{
		{"check tag", changing("values/service-7.yaml", "tag: v%d\n", 1)},
		{"check readme", changing("README.md", "Edition %d.\n", 0)},
	}
}
