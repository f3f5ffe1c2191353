package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// behindProxy returns the flags for a way to a cluster on which intercept sees each request first, and may answer it.
func behindProxy(
	t *testing.T,
	admin *rest.Config,
	intercept func(http.ResponseWriter, *http.Request) (answered bool),
) []string {
	t.Helper()
	target, err := url.Parse(admin.Host)
	must(t, err)

	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	proxy.Transport, err = rest.TransportFor(admin)
	must(t, err)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))

	t.Cleanup(server.Close)

	config := clientcmdapi.NewConfig()
	file := filepath.Join(t.TempDir(), "kubeconfig")
	config.Clusters["proxy"] = &clientcmdapi.Cluster{Server: server.URL}
	config.Contexts["proxy"] = &clientcmdapi.Context{Cluster: "proxy"}
	must(t, clientcmd.WriteToFile(*config, file))
	return []string{"--kubeconfig", file, "--context", "proxy"}
}

// answering fails the requests whose method and path hold a text.
func answering(code int, requests string) func(http.ResponseWriter, *http.Request) bool {
	method, path, _ := strings.Cut(requests, " ")
	return func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(method, r.Method) || !strings.Contains(r.URL.Path, path) {
			return false
		}

		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "not now"}`,
			code)
		return true
	}
}

func TestLong_ApplyFollowsJobsToTheirEnd(t *testing.T) {
	t.Parallel()
	dir, admin := liveCluster(t, "")
	const gone = "ttlSecondsAfterFinished: 0,"
	failing := job("migrate", gone+" activeDeadlineSeconds: 3,", "schedulingGates: [{name: never}]")

	applying(t, dir, "admin", rendered(t, "good", job("migrate", gone))).run().exits(0)
	applying(t, dir, "admin", rendered(t, "bad", failing)).run().exits(1, "Job bad/migrate", "deadline")

	unreadable := behindProxy(t, admin, answering(http.StatusForbidden, "GET /jobs"))
	command(t, dir, append([]string{"apply", rendered(t, "blind", failing), "--timeout", "2s"}, unreadable...)...).
		run().
		exits(3, "cannot be read back")

	eventually(t, "the finished Jobs are gone", func() bool {
		left, err := kubernetes.NewForConfigOrDie(admin).BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{})
		return err == nil && len(left.Items) == 0
	})
}

func TestLong_DryRunExcusesOnlyWhatTheRenderBrings(t *testing.T) {
	t.Parallel()
	lacksSettings := policy("Validating", "settings", "deployments",
		`validations: [{expression: "false", message: 'configmap "app" not found'}]`, "")
	dir, _ := liveCluster(t, "", needsOwner("services", "required label team not found"), lacksSettings)
	dryRun := func(documents ...string) result {
		return applying(t, dir, "admin", rendered(t, "default", documents...), "--dry-run").run()
	}

	dryRun(configMap("app", ""), service("app", "app")).exits(1, "label team not found")
	dryRun(deployment("web")).exits(1, "not found")
	dryRun(configMap("app", ""), deployment("web")).exits(0)
	dryRun(document("v1", "ServiceAccount", "own"),
		document("v1", "Pod", "p", "spec: {serviceAccountName: own, containers: [{name: a, image: a}]}")).exits(0)
}

func TestLong_ApplyThatIsCutOffSaysWhatItWrote(t *testing.T) {
	t.Parallel()
	dir, admin := liveCluster(t, "")
	reached := make(chan struct{})
	stalling := behindProxy(t, admin, func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/second") || r.URL.Query().Has("dryRun") {
			return false
		}
		close(reached)
		<-t.Context().Done()
		return true
	})

	render := rendered(t, "default", configMap("first", ""), configMap("second", ""), configMap("third", ""))
	p := command(t, dir, append([]string{"apply", render}, stalling...)...)
	must(t, p.Start())
	<-reached
	must(t, p.Process.Signal(os.Interrupt))

	r := p.finish().exits(2, "applied ConfigMap default/first", "sent ConfigMap default/second")
	if strings.Contains(r.stderr, "third") {
		t.Errorf("it names what it never sent:\n%s", r.stderr)
	}
}

func TestLong_OutageIsNotTheChartsFault(t *testing.T) {
	t.Parallel()
	dir, admin := liveCluster(t, "namespaces: [argocd]", argoCRD("Application"), application("web", 0))
	render := rendered(t, "shop", configMap("c", ""), deployment("web"))
	chart := chartOf(t, configMap("c", "")) + "/chart"

	for _, code := range []int{http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		try := func(requests string, args ...string) {
			t.Helper()
			command(t, dir, append(args, behindProxy(t, admin, answering(code, requests))...)...).run().refused()
		}

		try("PATCH /configmaps", "apply", render)
		try("PATCH /configmaps", "apply", render, "--dry-run")
		try("GET /secrets", "apply", render)
		try("GET /pods", "status")
		try("GET /nodes", "facts")
		for _, leg := range []string{"helm", "apply", "oci"} {
			try("POST,PATCH /namespaces/shop/configmaps", "chart", chart, "-n", "shop", "--cluster", "existing",
				"--legs", leg, "--phases", "install")
		}
	}
}
