package house

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func required(t *testing.T, path string) map[string]string {
	t.Helper()
	file, err := modfile.Parse(path, []byte(textOf(t, path)), nil)
	if err != nil {
		t.Fatal(err)
	}

	versions := map[string]string{}
	for _, r := range file.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

// argoFile is a file of the Argo CD that we embed.
func argoFile(t *testing.T, name string) string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/argoproj/argo-cd/v3").Output()
	if err != nil {
		t.Fatal(err)
	}
	return textOf(t, filepath.Join(strings.TrimSpace(string(dir)), name))
}

func TestStockProgramsAreAtTheProductsVersions(t *testing.T) {
	product := required(t, "../../go.mod")
	for module, version := range required(t, "../../tools/stock/go.mod") {
		if ours, shared := product[module]; shared && ours != version {
			t.Errorf("tools/stock has %s %s, and the product %s", module, version, ours)
		}
	}
}

func TestFluxControllersUseOurLibraries(t *testing.T) {
	product := required(t, "../../go.mod")
	for module, version := range required(t, "../../tools/flux/go.mod") {
		isCompared := strings.HasPrefix(module, "github.com/fluxcd/") || module == "helm.sh/helm/v4"
		if ours, shared := product[module]; shared && isCompared && ours != version {
			t.Errorf("tools/flux has %s %s, and the product %s", module, version, ours)
		}
	}
}

// kustomizeInPlaceOf names releases of Kustomize that we cannot link, and what stands in. 5.8.3 needs a kube-openapi
// with which Kubernetes 1.37 does not compile. It renders as 5.8.2 does.
var kustomizeInPlaceOf = map[string]string{"5.8.3": "5.8.2"}

func TestHelmAndKustomizeAreThoseOfArgoCD(t *testing.T) {
	product := required(t, "../../go.mod")
	tools := argoFile(t, "hack/tool-versions.sh")
	shipped := func(tool string) string {
		match := regexp.MustCompile(`(?im)^` + tool + `_version=(\S+)`).FindStringSubmatch(tools)
		if match == nil {
			t.Fatalf("Argo CD names no version of %s", tool)
		}
		return match[1]
	}

	if ours := product["helm.sh/helm/v4"]; ours != "v"+shipped("helm") {
		t.Errorf("we have Helm %s, and Argo CD ships %s", ours, shipped("helm"))
	}

	ours := strings.TrimPrefix(product["sigs.k8s.io/kustomize/kustomize/v5"], "v")
	if theirs := shipped("kustomize"); ours != theirs && ours != kustomizeInPlaceOf[theirs] {
		t.Errorf("we have Kustomize %s, and Argo CD ships %s", ours, theirs)
	}
}

func TestServeCarriesTheStockSettings(t *testing.T) {
	// docs/serve.md says that these are not read.
	notRead := []string{"LOG", "LISTEN", "TLS", "CLIENT_CA", "REDIS", "OTLP", "DEFAULT_CACHE"}
	ours := textOf(t, "../../deploy/serve/settings.yaml")
	stock := argoFile(t, "manifests/base/repo-server/argocd-repo-server-deployment.yaml")

	variables := regexp.MustCompile(`name: (ARGOCD_\w+)`).FindAllStringSubmatch(stock, -1)
	if len(variables) == 0 {
		t.Fatal("the stock Deployment has no variables")
	}

	for _, match := range variables {
		isLeftOut := slices.ContainsFunc(notRead, func(word string) bool { return strings.Contains(match[1], word) })
		if !isLeftOut && !strings.Contains(ours, match[0]+"\n") {
			t.Errorf("deploy/serve lacks %s", match[1])
		}
	}
}
