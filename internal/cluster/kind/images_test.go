package kind

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

func TestEachMinorVersionHasAPublishedImage(t *testing.T) {
	for _, minor := range buildinfo.KubeMinors {
		version, err := publishedVersion(minor)
		image := imageOf(version)

		if err != nil || !strings.HasPrefix(image, "kindest/node:v"+minor+".") || !strings.Contains(image, "@sha256:") {
			t.Errorf("%s has the image %s: %v", minor, image, err)
		}
	}

	if version, _ := publishedVersion("1.36.1"); imageOf(version) != "kindest/node:v1.36.1" {
		t.Errorf("1.36.1 has the image %s", imageOf(version))
	}
}

func TestOnlyTheClusterOfAnEndedRunIsAnOrphan(t *testing.T) {
	ended := exec.Command("/bin/sh", "-c", "")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}

	for name, want := range map[string]bool{
		fmt.Sprintf("rehearse-%s-%d-abcd", place(), ended.Process.Pid): true,
		fmt.Sprintf("rehearse-00000000-%d-abcd", ended.Process.Pid):    false,
		newName():       false,
		"rehearse-demo": false,
		"kind":          false,
	} {
		if isOrphan(name) != want {
			t.Errorf("%s: got %t", name, !want)
		}
	}

	if !ownedName.MatchString(newName()) {
		t.Errorf("%s would never be known as a name of ours", newName())
	}
}

func TestAFailureOfKubeadmIsToldByItsCause(t *testing.T) {
	output := "[init] Using Kubernetes\nerror: error execution phase addon/coredns: no answer\n" +
		strings.Repeat("main.main\n\tkubeadm.go:25\n", 5)

	if got := lastLines([]byte(output)); got != "error execution phase addon/coredns: no answer" {
		t.Errorf("got %q", got)
	}
}
