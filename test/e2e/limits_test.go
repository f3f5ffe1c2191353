package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/sys/oci"
)

// capped gives each process of a run 4 GiB of memory and 90 seconds of a core, past which it dies without a message.
func capped(t *testing.T, dir string, args ...string) result {
	t.Helper()
	p := command(t, dir, args...)
	p.Path = "/bin/sh"
	p.Args = append([]string{"sh", "-c", `ulimit -d 4194304 && ulimit -t 90 && exec "$@"`, "sh"}, p.Args...)
	r := p.run()
	if strings.Contains(r.stderr, "goroutine ") {
		t.Errorf("it has crashed:\n%.2000s", r.stderr)
	}
	return r
}

const fillsMemory = `{{ $s := "x" }}{{ range until 60 }}{{ $s = cat $s $s }}{{ end }}`

func TestLong_Limits(t *testing.T) {
	t.Parallel()
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s*a%d]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8), i-1)
	}

	deep := strings.Repeat("{a: ", 2000) + "1" + strings.Repeat(" }", 2000)
	bomb, err := oci.Archive([]oci.File{
		{Name: "app/Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		{Name: "app/zeros", Data: make([]byte, 320<<20)},
	})
	must(t, err)
	dir := write(t, files{
		"chart/templates/all.yaml":   configMap("c", "a: b"),
		"laughs.yaml":                laughs,
		"deep.yaml":                  deep,
		"bomb.tgz":                   string(bomb),
		"manifests.yaml":             "manifests: [laughs.yaml]",
		"nodes.yaml":                 "nodes: [{count: 100000}]",
		"laughs/templates/all.yaml":  configMap("c", "") + "\n" + laughs,
		"deep/templates/all.yaml":    configMap("c", "") + "\nspec: " + deep,
		"objects/templates/all.yaml": "{{ range until 10001 }}\n---\n" + configMap("c{{ . }}", "") + "\n{{ end }}",
		"pods/templates/all.yaml":    workload("Deployment", "web", "replicas: 100000,"),
		"seen/templates/all.yaml": workload("Deployment", "web",
			`replicas: {{ if lookup "v1" "Namespace" "" "default" }}100000{{ else }}1{{ end }},`),
		"list/templates/all.yaml":   "{{ until 100000000000 }}",
		"text/templates/all.yaml":   `{{ repeat 100000000000 "x" }}`,
		"memory/templates/all.yaml": fillsMemory,
		"indent/templates/all.yaml": `{{ indent 20000000000 "x" }}`,
		"bytes/templates/all.yaml":  `{{ randBytes 20000000000 }}`,
		"daemons/templates/all.yaml": "{{ range until 12 }}\n---\n" +
			workload("DaemonSet", "d{{ . }}", "") + "\n{{ end }}",
		"many.yaml":                 "nodes: [{count: 500}]",
		"itself/templates/all.yaml": `{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`,
	})

	for args, word := range map[string]string{
		"bomb.tgz":                     "maximum decompressed size",
		"chart -f laughs.yaml":         "aliasing",
		"chart --facts manifests.yaml": "aliasing",
		"laughs":                       "aliasing",
		"chart -f deep.yaml":           "500 levels",
		"deep":                         "500 levels",
		"chart --facts nodes.yaml":     "500",
		"objects":                      "10001 objects",
		"pods":                         "asks for 100000",
		"seen --legs helm":             "asks for 100000",
		"indent":                       "indent",
		"bytes":                        "randBytes",
		"daemons --facts many.yaml":    "asks for 500",
		"chart --set-file a=/dev/zero": "64 MiB",
		"list":                         "until",
		"text":                         "repeat",
		"memory":                       "GiB of memory",
		"itself":                       "nested reference",
	} {
		t.Run(args, func(t *testing.T) {
			capped(t, dir, append([]string{"chart"}, strings.Fields(args)...)...).refused(word)
		})
	}

	capped(t, dir, "suite", "memory", "chart", "--legs", "apply", "-o", "json").exits(2, "GiB of memory").
		ran("chart pass, memory error")
	for name, word := range map[string]string{"memory": "GiB of memory", "pods": "asks for 100000"} {
		save(t, dir, files{
			"apps/all.yaml": application(name, 0),
			"sources.yaml":  "sources: [{repoURL: " + platformURL + ", use: .}]",
		})
		capped(t, dir, "walk", "apps", "--offline", "--sources", "sources.yaml").refused(word)
	}

	capped(t, dir, "walk", "laughs.yaml").refused("aliasing")
}

func TestLong_TemplateThatNeverEnds(t *testing.T) {
	t.Parallel()
	capped(t, chartOf(t, "{{ range 1000000000000000 }}{{ end }}"), "chart", "chart").refused("30s", "never ends")
}
