package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// These tests have Flux's real controllers deliver to `rehearse up`, and compare the outcome with that of a walk.

var fluxControllers = []string{"source-controller", "kustomize-controller", "helm-controller"}

// realFlux is a cluster on which they run.
type realFlux struct {
	client.Client
	t          *testing.T
	config     *rest.Config
	kubeconfig string
}

// fluxCRDs are those of the controllers' own modules.
func fluxCRDs(t *testing.T) (texts []string) {
	t.Helper()

	for _, controller := range fluxControllers {
		args := []string{"list", "-C", "../../tools/flux", "-m", "-f", "{{.Dir}}", "github.com/fluxcd/" + controller}
		dir, err := exec.CommandContext(t.Context(), "go", args...).Output()
		must(t, err)

		names, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "config/crd/bases/*.yaml"))
		for _, name := range names {
			text, err := os.ReadFile(name)
			must(t, err)
			texts = append(texts, string(text))
		}
	}
	return texts
}

func startRealFlux(t *testing.T, flags map[string][]string) realFlux {
	t.Helper()
	theirs(t, fluxControllers[0])

	f := realFlux{t: t, config: up(t, "."), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	f.config.QPS = -1
	f.config.WarningHandler = rest.NoWarnings{}

	access := child.Access{URL: f.config.Host, Token: f.config.BearerToken, CA: f.config.CAData}
	must(t, clientcmd.WriteToFile(access.Kubeconfig("default"), f.kubeconfig))

	var err error
	f.Client, err = client.New(f.config, client.Options{})
	must(t, err)

	key, err := os.ReadFile("testdata/flux/age.agekey")
	must(t, err)

	f.apply(fluxCRDs(t)...)
	f.apply(
		document("v1", "Namespace", "flux-system"),
		secret("sops-age, namespace: flux-system", "age.agekey: "+strconv.Quote(string(key))),
	)

	storage := freeAddress(t)
	f.start(
		"source-controller",
		"--storage-path",
		t.TempDir(),
		"--storage-addr",
		storage,
		"--storage-adv-addr",
		storage,
	)
	for _, controller := range fluxControllers[1:] {
		f.start(controller, flags[controller]...)
	}
	return f
}

// start runs a controller that listens on nothing but what args name, and tries again soon.
func (f realFlux) start(controller string, args ...string) {
	t := f.t
	t.Helper()

	args = append(args, "--metrics-addr=0", "--health-addr=0", "--requeue-dependency=1s", "--max-retry-delay=2s")
	process := exec.CommandContext(t.Context(), theirs(t, controller), args...)
	process.Env = []string{"KUBECONFIG=" + f.kubeconfig, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}

	var log syncBuffer
	process.Stderr = &log
	must(t, process.Start())

	t.Cleanup(func() {
		_ = process.Wait() // the end of the test has killed it
		if text := log.String(); t.Failed() {
			t.Logf("%s ends with:\n%s", controller, text[max(0, len(text)-1500):])
		}
	})
}

// apply waits for a kind that is not served yet.
func (f realFlux) apply(documents ...string) {
	f.t.Helper()
	manifests, err := manifest.Parse("", join(documents...))
	must(f.t, err)

	for _, m := range manifests {
		eventually(f.t, "the cluster takes "+m.Key().String(), func() bool {
			applied := client.ApplyConfigurationFromUnstructured(m.Object)
			return f.Apply(f.t.Context(), applied, client.FieldOwner("flux"), client.ForceOwnership) == nil
		})
	}
}

func (f realFlux) list(kind schema.GroupVersionKind) (objects []*object.Object) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	must(f.t, f.List(f.t.Context(), list))

	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

// readiness says of each unit whether it is ready. A Kustomization must also have applied the last commit.
func (f realFlux) readiness(revision string) map[string]bool {
	var set toolkit.Set
	for _, o := range slices.Concat(
		f.list(schema.GroupVersionKind{Group: toolkit.KustomizeGroup, Version: "v1", Kind: "Kustomization"}),
		f.list(schema.GroupVersionKind{Group: toolkit.HelmGroup, Version: "v2", Kind: "HelmRelease"}),
	) {
		set = append(set, &toolkit.Unit{Object: o})
	}
	set.Name()

	ready := map[string]bool{}
	for _, u := range set {
		o := u.Object
		isOfGit := object.String(o, "spec", "sourceRef", "kind") == "GitRepository"
		isCurrent := !isOfGit || strings.HasSuffix(object.String(o, "status", "lastAppliedRevision"), revision)
		ready[u.Label] = isCurrent && u.IsReady()
	}
	return ready
}

// settle waits until readiness has stood still for longer than any of the controllers' polls and retries takes.
func (f realFlux) settle(revision string) (ready map[string]bool) {
	since := time.Now()

	for deadline := since.Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(500 * time.Millisecond) {
		if now := f.readiness(revision); !maps.Equal(now, ready) {
			ready = now
			since = time.Now()
		}

		patience := 5 * time.Second
		if slices.Contains(slices.Collect(maps.Values(ready)), false) {
			patience = 30 * time.Second
		}
		if time.Since(since) > patience {
			return ready
		}
	}

	f.t.Fatalf("Flux never settles: %v", ready)
	return nil
}

// ownerOf names the unit that has applied an object, or empty.
func ownerOf(o *object.Object) string {
	owners := toolkit.OwnersOf(o)
	if len(owners) == 0 || o.GetDeletionTimestamp() != nil || len(o.GetOwnerReferences()) > 0 {
		return ""
	}
	return owners[0].String()
}

// delivered is all that Flux has labelled.
func (f realFlux) delivered() map[object.Key]*object.Object {
	served, _ := discovery.NewDiscoveryClientForConfigOrDie(f.config).ServerPreferredResources() // APIServices are down

	objects := map[object.Key]*object.Object{}
	for _, group := range served {
		for _, resource := range group.APIResources {
			// helm-controller asks source-controller for a chart through a HelmChart.
			if !slices.Contains(resource.Verbs, "watch") || resource.Kind == "HelmChart" {
				continue
			}

			for _, o := range f.list(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)) {
				if ownerOf(o) != "" {
					objects[object.KeyOf(o)] = o
				}
			}
		}
	}
	return objects
}

// delivered is the same of a walk.
func (w fluxWalk) delivered(t *testing.T) map[object.Key]*object.Object {
	t.Helper()

	isObjects := func(a receipt.Artifact) bool { return a.Kind == "objects" && a.Phase == w.phase }
	text, err := os.ReadFile(filepath.Join(w.out, w.spec.Artifacts[slices.IndexFunc(w.spec.Artifacts, isObjects)].Path))
	must(t, err)
	manifests, err := manifest.Parse("", string(text))
	must(t, err)

	objects := map[object.Key]*object.Object{}
	for _, m := range manifests {
		if ownerOf(m.Object) != "" {
			objects[m.Key()] = m.Object
		}
	}
	return objects
}

// inCommon is what two clusters can have in common of an object. A receipt masks secrets, and Flux's controllers and
// CRDs add to Flux's own objects.
func inCommon(o *object.Object) *object.Object {
	key := object.KeyOf(o)
	o = o.DeepCopy()

	if key.IsSecret() {
		o.Object["data"] = strings.Join(slices.Sorted(maps.Keys(object.Map(o, "data"))), ",")
	}
	if toolkit.IsOfFlux(key) {
		delete(o.Object, "spec")
		o.SetFinalizers(nil)
	}
	return o
}

// agrees requires that a walk has come to what the controllers have. It returns how many objects it has compared.
func (f realFlux) agrees(w fluxWalk, revision string) (compared int) {
	t := f.t
	t.Helper()

	// A unit that the cluster lacks is not ready either.
	ready := f.settle(revision)
	for _, row := range w.spec.Applications {
		if ours := !slices.Contains(w.unready(), row.Name); ours != ready[row.Name] {
			t.Errorf("%s: ready is %t for Flux, and %t for us", row.Name, ready[row.Name], ours)
		}
		delete(ready, row.Name)
	}
	if len(ready) > 0 {
		t.Errorf("only Flux has %v", ready)
	}

	theirs := f.delivered()
	ours := w.delivered(t)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(theirs)), maps.Keys(ours))
	slices.SortFunc(keys, object.Key.Compare)

	for _, key := range slices.Compact(keys) {
		a := theirs[key]
		b := ours[key]
		if a == nil || b == nil {
			t.Errorf("%s of %s: Flux has it: %t, we have it: %t", key, ownerOf(cmp.Or(a, b)), a != nil, b != nil)
			continue
		}

		changes, _ := compare.Meaningful(inCommon(a), inCommon(b))
		for _, change := range changes {
			if !strings.Contains(fmt.Sprint(change.B), redact.Mask) {
				t.Errorf("%s: %s is %v for Flux, and %v for us", key, change.Path, change.A, change.B)
			}
		}
		if ownerOf(a) != ownerOf(b) {
			t.Errorf("%s belongs to %s for Flux, and to %s for us", key, ownerOf(a), ownerOf(b))
		}
		compared++
	}
	return compared
}

// statusAgrees requires that `rehearse status` passes what a walk passes, and none that Flux does not call ready.
func (f realFlux) statusAgrees(c fluxCase, w fluxWalk) {
	t := f.t
	t.Helper()

	var status receipt.Status
	command(t, ".", "status", "--kubeconfig", f.kubeconfig, "--context", "rehearse", "-o", "json").run().decode(&status)
	text := report.Status(&status, report.Style{})
	t.Log(text)

	if w.Result == finding.Pass && status.Spec.Result != cmp.Or(c.status, finding.Pass) {
		t.Errorf("the walk passes, and status does not:\n%s", text)
	}
	for _, row := range status.Spec.Applications {
		if slices.Contains(w.unready(), row.Name) && row.Result == finding.Pass {
			t.Errorf("status passes %s, which is not ready:\n%s", row.Name, text)
		}
	}
}

// playForReal delivers a case's commits with the controllers, and compares the last with a walk.
func playForReal(t *testing.T, c fluxCase) (realFlux, fluxWalk) {
	t.Helper()
	s := c.serve(t)
	revision := runGit(t, s.dir, "rev-parse", "HEAD")

	f := startRealFlux(t, c.flags)
	f.apply(bootstrapOf("./cluster", s.gitURL))
	if len(c.next) > 0 {
		f.settle(revision)
		revision = s.commit(t, c.next)
	}

	w := c.walk(t, s)
	if c.loses != "" {
		eventually(t, "Flux deletes the namespace "+c.loses, func() bool {
			namespace := &corev1.Namespace{}
			err := f.Get(t.Context(), client.ObjectKey{Name: c.loses}, namespace)
			return apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil
		})
		return f, w
	}

	t.Logf("%d objects compared, not ready: %v", f.agrees(w, revision), w.unready())
	return f, w
}

func TestLong_RealFluxOnCases(t *testing.T) {
	t.Parallel()

	for _, c := range fluxCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f, w := playForReal(t, c)
			f.statusAgrees(c, w)
		})
	}
}

func TestLong_RealFluxOnCharts(t *testing.T) {
	t.Parallel()

	for _, chart := range []string{
		"podinfo-6.14.1", "cert-manager-v1.21.1", "ingress-nginx-4.15.1", "metrics-server-3.13.1", "traefik-41.3.0",
		"sealed-secrets-2.18.5", "node-feature-discovery-0.19.0",
	} {
		t.Run(chart, func(t *testing.T) {
			t.Parallel()
			archive, err := os.ReadFile(filepath.Join(os.Getenv("REHEARSE_CHARTS"), chart+".tgz"))
			if err != nil {
				t.Skip("it needs the real charts of the data folder:", err)
			}

			release := fluxReleaseOf("real", "./chart.tgz", "targetNamespace: real", "install: {createNamespace: true}")
			_, w := playForReal(
				t,
				fluxCase{first: files{"cluster/release.yaml": release, "chart.tgz": string(archive)}},
			)
			if len(w.unready()) > 0 {
				t.Errorf("%v is not ready:\n%s", w.unready(), w.describe())
			}
		})
	}
}
