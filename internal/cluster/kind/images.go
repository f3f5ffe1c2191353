package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// published has, for each minor version, the image that was published with our release of kind. An image from another
// release may not work with it, so the digest counts.
var published = map[string]string{
	"1.34": "kindest/node:v1.34.11@sha256:44e222ee2132dab25ff87301682f89eb82c7880ea3a1bf543bfe9708fd08d67d",
	"1.35": "kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0",
	"1.36": "kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed",
	"1.37": defaults.Image,
}

func versionOf(image string) string {
	_, tag, _ := strings.Cut(image, ":")
	version, _, _ := strings.Cut(tag, "@")
	return version
}

// publishedVersion turns --kube-version into the version of an image. A minor version gets the published one.
func publishedVersion(asked string) (string, error) {
	version, err := embedded.Version(asked)
	if err != nil {
		return "", err
	}

	if version == buildinfo.Kubernetes() {
		return versionOf(defaults.Image), nil
	}
	if image, isMinor := published[strings.TrimPrefix(asked, "v")]; isMinor {
		return versionOf(image), nil
	}
	return version, nil
}

// imageOf is kind's image of a Kubernetes version.
func imageOf(version string) string {
	for _, image := range published {
		if versionOf(image) == version {
			return image
		}
	}
	return "kindest/node:" + version
}

// engine runs a command of the container engine, and returns what it prints. kind does not say which engine it uses,
// so this looks in the same order.
func engine(ctx context.Context, args ...string) (string, error) {
	for _, program := range []string{"docker", "nerdctl", "finch", "podman"} {
		if _, err := exec.LookPath(program); err != nil {
			continue
		}

		output, err := exec.CommandContext(ctx, program, args...).Output()
		if failed, is := errors.AsType[*exec.ExitError](err); is {
			err = cmp.Or(context.Cause(ctx), errors.New(lastLines(failed.Stderr)))
		}
		return strings.TrimSpace(string(output)), err
	}
	return "", errNoEngine
}

// versionIn reads the Kubernetes version of a node image.
func versionIn(ctx context.Context, image string) (string, error) {
	version, err := engine(ctx, "run", "--rm", "--network=none", "--entrypoint=cat", "--", image, "/kind/version")
	if err != nil && !errors.Is(err, errNoEngine) {
		return "", fmt.Errorf("--node-image %s: %w. Give an image that `kind create cluster --image` takes", image, err)
	}
	return version, err
}

// localIDs identifies the present content of some images of this machine.
func localIDs(ctx context.Context, images []string) (string, error) {
	if len(images) == 0 {
		return "", nil
	}

	ids, err := engine(ctx, append([]string{"image", "inspect", "--format={{.Id}}", "--"}, images...)...)
	if err != nil && !errors.Is(err, errNoEngine) {
		return "", fmt.Errorf("--load-image: %w. Build or pull it first", err)
	}
	return ids, err
}

// load puts images of this machine on every node, unless the nodes have them as they are now.
func (c *Cluster) load(ctx context.Context, images []string) error {
	ids, err := localIDs(ctx, images)
	if err != nil || ids == c.loaded {
		return err
	}

	all, err := c.provider.ListInternalNodes(c.name)
	if err != nil {
		return err
	}

	// One at a time, because Podman would take further names for tags of the first image.
	for _, image := range images {
		if err := loadOne(ctx, image, all, c.Context.Kubeconfig+".image"); err != nil {
			return fmt.Errorf("--load-image %s: %s. Check that it is built for this machine's platform",
				image, failureText(err))
		}
	}

	c.loaded = ids
	return nil
}

func loadOne(ctx context.Context, image string, all []nodes.Node, scratchFile string) error {
	defer os.Remove(scratchFile)
	if _, err := engine(ctx, "save", "--output="+scratchFile, "--", image); err != nil {
		return err
	}

	var imports errgroup.Group
	for _, node := range all {
		imports.Go(func() error {
			archive, err := os.Open(scratchFile)
			if err != nil {
				return err
			}
			defer archive.Close()

			return nodeutils.LoadImageArchive(node, archive)
		})
	}
	return imports.Wait()
}
