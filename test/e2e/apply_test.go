package e2e

import (
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func TestApply(t *testing.T) {
	t.Parallel()
	dir, admin := liveCluster(t, "apiVersion: rehearse/v1\nkind: Facts")
	client := kubernetes.NewForConfigOrDie(admin)
	save(t, dir,
		files{"chart/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n", "chart/templates/all.yaml": join(
			widget("first"), crd("example.com", "Widget"), secret("db", "password: {{ randAlphaNum 20 | quote }}"),
			deployment("web", mountsSecret(`{{ .Values.secret | default "db" }}`)...))},
	)
	apply := func(args ...string) result {
		p := command(t, dir, append([]string{"apply", "--context", "admin"}, args...)...)
		p.Env = append(p.Env, "KUBECONFIG=kubeconfig")
		return p.run()
	}

	password := func() string {
		live, err := client.CoreV1().Secrets("shop").Get(t.Context(), "db", metav1.GetOptions{})
		must(t, err)
		return string(live.Data["password"])
	}

	succeeds(t, dir, "render", "chart", "-n", "shop", "--set", "secret=absent", "--out", "needy")
	succeeds(t, dir, "render", "chart", "-n", "shop", "--out", "first")
	succeeds(t, dir, "render", "chart", "-n", "shop", "--out", "second")

	apply("needy").exits(1, "Secret shop/absent")
	succeeds(t, dir, "render",
		filepath.Join(chartOf(t, deployment("web", "runtimeClassName: gvisor", "priorityClassName: urgent")), "chart"),
		"-n", "shop", "--out", "classy")
	apply("classy").exits(1, "RuntimeClass gvisor", "PriorityClass urgent")
	apply("first", "--dry-run").exits(0)
	if _, err := client.CoreV1().Namespaces().Get(t.Context(), "shop", metav1.GetOptions{}); err == nil {
		t.Fatal("a refused run or a dry run changed the cluster")
	}

	apply("first").exits(0, "PASS")
	live := password()
	apply("first").exits(0)
	apply("second").exits(1, "Secret shop/db", "--generated-secrets")
	apply("second", "--generated-secrets", "keep").exits(0)
	if password() != live {
		t.Error("the live password was replaced")
	}

	succeeds(t, dir, "publish", "first", "./layout")
	apply("./layout").exits(0)
	edit(t, dir+"/first/manifests/deployment-shop-web.yaml", "name: web", "name: wex")
	apply("first").refused("deployment-shop-web.yaml")
}
