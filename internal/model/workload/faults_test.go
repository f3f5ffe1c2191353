package workload

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
)

// around has the ConfigMaps conf, more and binary, and the claims files and block.
var around = Surroundings{
	Config: func(key object.Key) (map[string]string, bool) {
		entries, exists := map[string]map[string]string{
			"conf":   {"app.conf": "a", "run.sh": "b"},
			"more":   {"more.conf": "c"},
			"binary": {"KEY": "a\x00b"},
		}[key.Name]
		return entries, exists
	},
	Claim: func(_, name string) *corev1.PersistentVolumeClaim {
		mode := map[string]corev1.PersistentVolumeMode{"files": "Filesystem", "block": "Block"}[name]
		return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeMode: &mode}}
	},
	Driver: func(string) *storagev1.CSIDriver { return nil },
}

// faultOf is what a node says of a pod with one container, and with the volume v beside a few that are sound.
func faultOf(t *testing.T, container, volume, pod string) string {
	t.Helper()

	text := fmt.Sprintf(
		`{metadata: {name: web, namespace: shop}, spec: {containers: [{name: main, image: web, %s}], volumes: [
  {name: conf, configMap: {name: conf}}, {name: more, configMap: {name: more}}, {name: tmp, emptyDir: {}},
  {name: v, %s}], %s}}`,
		container,
		volume,
		pod,
	)

	var parsed corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}

	template := OfPod(&parsed)
	fault := cmp.Or(
		template.SetUpFault(around),
		template.SandboxFault(),
		template.Fault(template.Containers()[0], around.Config),
	)
	return cmp.Or(fault, &Fault{}).Message
}

func TestWhatANodeRefuses(t *testing.T) {
	mounts := func(all ...string) string { return "volumeMounts: [{" + strings.Join(all, "}, {") + "}]" }
	const (
		conf     = "name: conf, mountPath: /etc/web"
		v        = "name: v, mountPath: /v"
		hugePage = ", resources: {limits: {hugepages-2Mi: 4Mi}}"
	)

	for _, c := range []struct{ container, volume, pod, want string }{
		{container: mounts("name: conf, mountPath: //"), want: "over the root"},
		{container: mounts("name: tmp, mountPath: /proc/sys"), want: "inside /proc"},
		{container: mounts("name: v, mountPath: /proc"), volume: "hostPath: {path: /proc}"},

		{
			container: mounts(conf, "name: more, mountPath: /etc/web/more.conf, subPath: more.conf"),
			want:      "inside the volume conf",
		},
		{container: mounts(conf, "name: more, mountPath: /etc/web/conf.d")},
		{
			container: mounts(conf, "name: tmp, mountPath: /etc/web/d", "name: more, mountPath: /etc/web/d/x, subPath: more.conf"),
		},
		{container: mounts(conf, "name: more, mountPath: /etc/web.conf, subPath: more.conf")},
		{container: mounts(conf+", subPath: app.conf", "name: tmp, mountPath: /etc/web/tmp"), want: "which is a file"},

		{container: mounts(v), volume: "emptyDir: {medium: memory}", want: "unknown storage medium"},
		{container: mounts(v), volume: "emptyDir: {medium: HugePages}", want: "request huge pages"},
		{container: mounts(v) + hugePage, volume: "emptyDir: {medium: HugePages-1Gi}", want: "request huge pages"},
		{container: mounts(v) + hugePage, volume: "emptyDir: {medium: HugePages-2Mi}"},
		{volume: "emptyDir: {medium: memory}"},

		{container: mounts(v), volume: "gitRepo: {repository: x}", want: "no longer mounts gitRepo"},
		{container: mounts(v), volume: "persistentVolumeClaim: {claimName: block}", want: "belongs in volumeDevices"},
		{
			container: "volumeDevices: [{name: v, devicePath: /dev/v}]",
			volume:    "persistentVolumeClaim: {claimName: block}",
		},
		{
			container: "volumeDevices: [{name: v, devicePath: /dev/v}]",
			volume:    "persistentVolumeClaim: {claimName: files}",
			want:      "volumeMounts",
		},
		{
			container: mounts(v),
			volume:    "downwardAPI: {items: [{path: cpu, resourceFieldRef: {containerName: app}}]}",
			want:      "the pod lacks",
		},

		{
			container: mounts("name: tmp, mountPath: /v, subPathExpr: $(POD)") + ", envFrom: [{configMapRef: {name: conf}}]",
			want:      "POD",
		},
		{
			container: mounts("name: tmp, mountPath: /v, subPathExpr: $(POD)") + ", envFrom: [{configMapRef: {name: unread}}]",
		},
		{container: "envFrom: [{configMapRef: {name: binary}}]", want: "zero byte"},
		{container: "env: [{name: A, value: " + strings.Repeat("a", 128<<10) + "}]", want: "128 KiB"},

		{container: "workingDir: app", want: "no absolute path"},
		{container: "command: [serve --port 80]", want: "a whole line"},
		{container: "command: [/bin/sh /run.sh]", want: "a whole line"},
		{container: "command: [/opt/My App/serve]"},
		{container: "command: [serve --port 80]", pod: "os: {name: windows}"},
		{container: "command: [/etc/web/run.sh], " + mounts(conf), want: "the mode 0644"},
		{container: "command: [/etc/web/start.sh], " + mounts(conf), want: "not among the files"},
		{container: "command: [/v/run.sh], " + mounts(v), volume: "configMap: {name: conf, defaultMode: 0755}"},
		{container: "command: [sh, /etc/web/run.sh], " + mounts(conf)},

		{pod: "setHostnameAsFQDN: true, subdomain: " + strings.Repeat("a", 40), want: "67 characters"},
		{pod: "setHostnameAsFQDN: true, subdomain: peers"},
	} {
		got := faultOf(t, c.container, c.volume, c.pod)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%.200s %s %s: got %q, want %q", c.container, c.volume, c.pod, got, c.want)
		}
	}
}
