package images_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/rehearse/rehearse/internal/diagnose/images"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// pod takes its image and its pull policy.
const pod = `
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: main, image: %q, imagePullPolicy: %s}]}
`

// serve starts a registry on loopback, and returns its address. It has web:amd64 and web:arm64, and refuses all
// requests for the repository "private".
func serve(t *testing.T) string {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", withoutLogins(t))

	open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	mux := http.NewServeMux()
	mux.Handle("/", open)
	mux.HandleFunc("/v2/private/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })

	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	host := server.Listener.Addr().String()
	push(t, host, "amd64")
	push(t, host, "arm64")
	return host
}

// withoutLogins is a folder of Docker's settings that keeps the user's own from being read.
func withoutLogins(t *testing.T) string {
	t.Helper()

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func push(t *testing.T, host, architecture string) {
	t.Helper()

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture})
	if err != nil {
		t.Fatal(err)
	}

	tag, err := name.NewTag(host + "/web:" + architecture)
	if err != nil {
		t.Fatal(err)
	}
	if err := remote.Write(tag, image); err != nil {
		t.Fatal(err)
	}
}

// check looks up the image of a pod on a cluster of amd64 nodes.
func check(t *testing.T, image, pullPolicy string) []finding.Finding {
	t.Helper()

	record := ruletest.Delivery{Render: fmt.Sprintf(pod, image, pullPolicy)}.Record(t)
	return images.Check(t.Context(), oci.Access{}, []*delivery.Record{record})
}

func TestMissingImage(t *testing.T) {
	host := serve(t)

	ruletest.Fires(t, rules.MissingImage, check(t, host+"/web:typo", "Always"),
		"Pod shop/web", "/web:typo, which does not exist")
	ruletest.Fires(t, rules.MissingImage, check(t, host+"/web:arm64", "Always"),
		"Pod shop/web may run on linux/amd64", "only for [linux/arm64]")

	ruletest.Quiet(t, rules.MissingImage, check(t, host+"/web:amd64", "Always"))
	ruletest.Quiet(t, rules.MissingImage, check(t, host+"/web:typo", "Never"))
}

func TestUncheckedImage(t *testing.T) {
	host := serve(t)

	refused := check(t, host+"/private:amd64", "Always")
	ruletest.Fires(t, rules.UncheckedImage, refused, "/private:amd64 of Pod shop/web could not be checked", "403")
	ruletest.Quiet(t, rules.MissingImage, refused)

	ruletest.Quiet(t, rules.UncheckedImage, check(t, host+"/web:amd64", "Always"))
}
