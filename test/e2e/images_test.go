package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
)

func TestCheckImages(t *testing.T) {
	t.Parallel()
	host := guarded(t, newRegistry())
	image := func(architecture string) v1.Image {
		made, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture})
		must(t, err)
		return made
	}

	for tag, content := range map[string]remote.Taggable{
		"one": image("amd64"),
		"arm": image("arm64"),
		"many": mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
			Add:        image("amd64"),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}},
		}),
	} {
		reference, err := name.ParseReference(host + "/web:" + tag)
		must(t, err)
		must(t, remote.Push(reference, content, remote.WithAuth(&authn.Basic{Username: user, Password: password})))
	}

	var pods []string
	for _, tag := range []string{"one", "many", "arm", "absent"} {
		pods = append(pods,
			document("v1", "Pod", tag, "spec:", "  containers:", "  - name: c", "    image: "+host+"/web:"+tag))
	}

	dir := chartOf(t, pods...)
	check := func(login string) result {
		p := command(t, dir, "chart", "chart", "--legs", "apply", "--phases", "install", "--check-images", "-o", "json")
		save(t, p.home, files{".docker/config.json": login})
		return p.run().verdict()
	}

	found := check(dockerLogin(host)).exits(1, "web:absent, which does not exist", "only for [linux/arm64]").serious()
	if len(found) != 2 || !strings.HasPrefix(place(found[0]), "templates/all.yaml:") {
		t.Errorf("want two findings with their lines, got %+v", found)
	}

	check("{}").exits(3, string(rules.UncheckedImage.ID))
}
