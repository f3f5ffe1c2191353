// Package buildinfo reads the versions of rehearse and of what it embeds from the binary itself,
// so that no linker flag is needed for them to be right.
package buildinfo

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

// Rehearse is the version of this program.
func Rehearse() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Kubernetes is the version of the embedded control plane.
func Kubernetes() string { return module("k8s.io/kubernetes") }

// Helm is the version of the embedded Helm.
func Helm() string { return module("helm.sh/helm/v4") }

// ArgoCD is the version of the embedded Argo CD.
func ArgoCD() string { return module("github.com/argoproj/argo-cd/v3") }

// FluxLibraries names the controllers whose libraries and API types are embedded.
func FluxLibraries() string {
	return fmt.Sprintf("as in helm-controller %s and kustomize-controller %s",
		module("github.com/fluxcd/helm-controller/api"), module("github.com/fluxcd/kustomize-controller/api"))
}

// Kustomize is the version of the embedded Kustomize.
func Kustomize() string { return module("sigs.k8s.io/kustomize/kustomize/v5") }

// Etcd is the version of the embedded etcd.
func Etcd() string { return module("go.etcd.io/etcd/server/v3") }

// KubeMinors are the releases that the control plane can act as, oldest first.
var KubeMinors = []string{"1.34", "1.35", "1.36", "1.37"}

// KubeVersion turns what a user wrote ("1.35", "v1.35.2", or nothing) into the version that a cluster reports.
func KubeVersion(asked string) (string, error) {
	newest := KubeMinors[len(KubeMinors)-1]
	if strings.Contains(asked, ",") {
		return "", errors.New("only chart, walk and suite take a list. Give one version")
	}

	asked = strings.TrimPrefix(asked, "v")
	if asked == "" || asked == newest {
		return Kubernetes(), nil
	}
	if slices.Contains(KubeMinors, asked) {
		return "v" + asked + ".0", nil
	}

	var major, minor, patch uint
	_, err := fmt.Sscanf(asked, "%d.%d.%d", &major, &minor, &patch)
	if err == nil && slices.Contains(KubeMinors, fmt.Sprintf("%d.%d", major, minor)) {
		return "v" + asked, nil
	}

	return "", fmt.Errorf("the embedded cluster cannot act as Kubernetes %q: choose %s to %s",
		asked, KubeMinors[0], newest)
}

func module(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == path {
				return dep.Version
			}
		}
	}
	return "unknown"
}

// Build identifies this binary, so that any two builds that may differ can be told apart. The version is enough for
// a build of a clean commit. For any other build, the file's size and modification time are added.
func Build() string {
	version := Rehearse()
	if version != "devel" && !strings.HasSuffix(version, "+dirty") {
		return version
	}

	self, err := os.Executable()
	if err != nil {
		return version
	}
	info, err := os.Stat(self)
	if err != nil {
		return version
	}
	return fmt.Sprint(version, info.Size(), info.ModTime().UnixNano())
}
