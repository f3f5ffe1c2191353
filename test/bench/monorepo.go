package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/test/reposerver"
)

// monorepo is a generated repository. Its Applications are, in turn, a shared chart with a value file each,
// overlays of a shared base, and plain folders.
type monorepo struct {
	dir     string
	sources []v1alpha1.ApplicationSource
	// head and before are its last two commits.
	head, before string
}

const workload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %v
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
`

func newMonorepo(parent string, applications int) (*monorepo, error) {
	m := &monorepo{dir: filepath.Join(parent, fmt.Sprint("monorepo-", applications))}
	content := map[string]string{
		"chart/Chart.yaml":         "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"chart/templates/all.yaml": fmt.Sprintf(workload, "{{ .Values.replicas }}"),
		"base/kustomization.yaml":  "resources: [all.yaml]",
		"base/all.yaml":            fmt.Sprintf(workload, 1),
	}
	for i := range applications {
		source := v1alpha1.ApplicationSource{RepoURL: "file://" + m.dir, Path: fmt.Sprint("services/", i)}
		switch i % 3 {
		case 0:
			content[source.Path+"/values.yaml"] = fmt.Sprint("replicas: ", i)
			source.Helm = &v1alpha1.ApplicationSourceHelm{ValueFiles: []string{"../" + source.Path + "/values.yaml"}}
			source.Path = "chart"
		case 1:
			content[source.Path+"/kustomization.yaml"] = fmt.Sprintf(
				"resources: [../../base]\nreplicas: [{name: web, count: %d}]",
				i,
			)
		default:
			content[source.Path+"/all.yaml"] = fmt.Sprintf(workload, i)
		}

		spec, err := yaml.Marshal(map[string]v1alpha1.ApplicationSpec{
			"spec": {
				Project:     "default",
				Source:      &source,
				Destination: v1alpha1.ApplicationDestination{Name: "in-cluster", Namespace: appName(i)},
			},
		})
		if err != nil {
			return nil, err
		}

		content["apps/"+appName(i)+".yaml"] = fmt.Sprintf(
			"apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s}\n%s", appName(i), spec,
		)
		m.sources = append(m.sources, source)
	}

	for name, text := range content {
		path := filepath.Join(m.dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
		if err != nil {
			return nil, err
		}
	}

	_, err := m.git("init", "-q")
	return m, errors.Join(err, m.commit())
}

func appName(i int) string { return fmt.Sprint("app-", i) }

func (m *monorepo) git(args ...string) (string, error) {
	options := []string{
		"-C", m.dir,
		"-c", "user.name=bench",
		"-c", "user.email=bench@example.invalid",
		"-c", "gc.auto=0",
	}
	out, err := exec.Command("git", append(options, args...)...).Output()
	return strings.TrimSpace(string(out)), err
}

// commit changes a file that no Application reads.
func (m *monorepo) commit() (err error) {
	failed := os.WriteFile(filepath.Join(m.dir, "README.md"), []byte(m.head), 0o644)
	for _, args := range [][]string{{"add", "-A"}, {"commit", "-q", "-m", "unrelated"}} {
		_, err = m.git(args...)
		failed = errors.Join(failed, err)
	}
	m.before = m.head
	m.head, err = m.git("rev-parse", "HEAD")
	return errors.Join(failed, err)
}

// affected times a run on an unrelated commit. Its first call fills the cache.
func (m *monorepo) affected(binary string) (float64, error) {
	for {
		if err := m.commit(); err != nil {
			return 0, err
		}

		start := time.Now()
		out, err := exec.Command(binary, "affected", "--repo", m.dir, "--base", m.before, "--head", m.head,
			"--cache-dir", m.dir+".cache").CombinedOutput()
		took := time.Since(start).Seconds()
		if err != nil {
			return 0, fmt.Errorf("affected failed (%w): %.500s", err, out)
		}
		if !strings.HasPrefix(string(out), fmt.Sprintf("0 of %d Applications", len(m.sources))) {
			return 0, fmt.Errorf("affected said: %.500s", out)
		}

		if strings.Contains(string(out), ", 0 rendered") {
			return took, nil
		}

		// Only the first run may render. A marker file records that it has happened.
		marker := m.dir + ".warm"
		_, err = os.Stat(marker)
		wasWarm := err == nil
		if wasWarm || os.WriteFile(marker, nil, 0o600) != nil {
			return 0, fmt.Errorf("a warm run rendered: %s", out)
		}
	}
}

// askAll makes the calls of Argo CD's controller for each Application, 20 at a time as the controller does, and
// returns the seconds. The first call asks the git server for the branch, and the others use the cached revision.
func (m *monorepo) askAll(server *reposerver.Server, annotated bool) (float64, error) {
	ask := func(i int) error {
		q := reposerver.Request(appName(i), m.sources[i])
		ctx := context.Background()
		q.NoRevisionCache = i == 0
		if annotated {
			_, err := server.UpdateRevisionForPaths(ctx, &apiclient.UpdateRevisionForPathsRequest{
				Repo:              q.Repo,
				Revision:          q.Revision,
				SyncedRevision:    m.before,
				NoRevisionCache:   q.NoRevisionCache,
				Paths:             []string{fmt.Sprint("services/", i), "chart", "base"},
				AppLabelKey:       q.AppLabelKey,
				AppName:           q.AppName,
				Namespace:         q.Namespace,
				ApplicationSource: q.ApplicationSource,
				KubeVersion:       q.KubeVersion,
				TrackingMethod:    q.TrackingMethod,
			})
			if err != nil {
				return err
			}
		}

		response, err := server.GenerateManifest(ctx, q)
		if err == nil && (response.Revision != m.head || len(response.Manifests) != 2) {
			err = fmt.Errorf("%s got %d objects at %s", q.AppName, len(response.Manifests), response.Revision)
		}
		return err
	}

	start := time.Now()
	var group errgroup.Group
	group.SetLimit(20)
	first := ask(0)
	for i := 1; i < len(m.sources); i++ {
		group.Go(func() error { return ask(i) })
	}

	err := errors.Join(first, group.Wait())
	return time.Since(start).Seconds(), err
}

// monorepoMeasures set up what they need when they are first taken.
func (b *bench) monorepoMeasures() []measure {
	small := sync.OnceValues(func() (*monorepo, error) { return newMonorepo(b.dir, 500) })
	large := sync.OnceValues(func() (*monorepo, error) { return newMonorepo(b.dir, 5000) })
	shared := sync.OnceValues(func() (*monorepo, error) { return newMonorepo(filepath.Join(b.dir, "served"), 500) })
	stock := sync.OnceValues(func() (*reposerver.Server, error) {
		dir, err := os.MkdirTemp(b.dir, "stock-")
		if err != nil {
			return nil, err
		}
		return b.kept(reposerver.Stock(b.binary, dir, func(name, value string) { _ = os.Setenv(name, value) }))
	})

	serve := sync.OnceValues(func() (*reposerver.Server, error) {
		return b.kept(
			reposerver.Serve(exec.Command(b.binary, "serve", "--cache-dir", filepath.Join(b.dir, "serve.cache"))),
		)
	})
	afterCommit := func(start func() (*reposerver.Server, error), annotated bool) func() (float64, error) {
		return func() (float64, error) {
			m, noRepo := shared()
			server, err := start()
			if err = errors.Join(noRepo, err); err != nil {
				return 0, err
			}

			// Without the annotation, stock has no use for what it rendered before.
			if annotated || server.HTTP != "" {
				_, err = m.askAll(server, false)
			}
			if err = errors.Join(err, m.commit()); err != nil {
				return 0, err
			}
			return m.askAll(server, annotated)
		}
	}

	affected := func(generated func() (*monorepo, error)) func() (float64, error) {
		return func() (float64, error) {
			m, err := generated()
			if err != nil {
				return 0, err
			}
			return m.affected(b.binary)
		}
	}

	return []measure{
		{"monorepo stock", afterCommit(stock, false)},
		{"monorepo annotated", afterCommit(stock, true)},
		{"monorepo serve", afterCommit(serve, false)},
		{"affected 500", affected(small)},
		{"affected 5000", affected(large)},
	}
}

// kept notes a server that is to be stopped at the end.
func (b *bench) kept(server *reposerver.Server, err error) (*reposerver.Server, error) {
	if err == nil {
		b.stops = append(b.stops, server.Stop)
	}
	return server, err
}
