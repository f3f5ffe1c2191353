package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

func TestNoCommandReplacesAUsersFile(t *testing.T) {
	t.Parallel()
	ref := serveRegistry(t, func() bool { return false })
	for file, args := range map[string]string{
		"out/secrets/.gitignore":                        "render chart --out out",
		"out/manifests/configmap-default-settings.yaml": "render chart --out out",
		"out/index.yaml":                                "render chart --out out",
		"out/receipt.yaml":                              "chart chart --legs apply --phases install --out out",
		"apps/app.yaml":                                 "publish red " + ref + " --applications apps",
		"apps/app-root.yaml":                            "publish red " + ref + " --applications apps",
	} {
		dir := coloured(t, "red")
		save(t, dir, files{file: "precious: true\n"})
		command(t, dir, strings.Fields(args)...).run().refused(filepath.Base(file))
		if now := contentOf(t, dir)[file]; now != "precious: true\n" {
			t.Errorf("%s has made %q of %s", args, now, file)
		}
	}
}

func TestLong_KilledRenderIsClearedByTheNext(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, "{{ range until (int .Values.count) }}\n---\n"+configMap("c{{ . }}", "")+"\n{{ end }}")
	p := command(t, dir, "render", "chart", "--set", "count=3000", "--out", "out")
	must(t, p.Start())
	eventually(t, "it writes", func() bool {
		_, err := os.Stat(dir + "/out/manifests/configmap-default-c5.yaml")
		return err == nil
	})
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()

	succeeds(t, dir, "render", "chart", "--set", "count=1", "--out", "out")
	succeeds(t, dir, "verify", "out")
	if left := contentOf(t, dir+"/out"); len(left) != 2 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestLong_ReceiptIsNeverTakenForWhatItIsNot(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red")
	succeeds(t, dir, "chart", "chart", "--legs", "apply", "--phases", "install", "--out", "good")
	good := contentOf(t, dir+"/good")
	copyWith := func(text string) string {
		copied := write(t, good)
		save(t, copied, files{"receipt.yaml": text})
		return copied
	}

	text := good["receipt.yaml"]
	succeeds(t, dir, "verify", copyWith(strings.ReplaceAll(text, "\n", "\r\n")))
	for what, edited := range map[string]string{
		"another name":   strings.Replace(text, "name: app", "name: other", 1),
		"another date":   strings.Replace(text, `"20`, `"19`, 1),
		"an appendix":    text + "---\nresult: pass\n",
		"only its start": text[:strings.Index(text, "  findings:")],
		"half of it":     text[:len(text)/2],
	} {
		copied := copyWith(edited)
		if command(t, dir, "verify", copied).run().code == 0 || command(t, dir, "report", copied).run().code == 0 {
			t.Errorf("a receipt with %s is taken", what)
		}
	}

	for _, failure := range []string{
		"chart absent",
		"chart chart --no-such-flag",
		"chart chart --set a",
		"walk absent",
	} {
		out := copyWith(text)
		command(t, dir, append(strings.Fields(failure), "--out", out)...).run().refused()
		if contentOf(t, out)["receipt.yaml"] != "" || command(t, dir, "report", out).run().code == 0 {
			t.Errorf("%s leaves the earlier result", failure)
		}
	}

	for name, add := range map[string]func(path string) error{
		"extra.yaml":   func(path string) error { return os.WriteFile(path, []byte(configMap("extra", "")), 0o644) },
		".hidden.json": func(path string) error { return os.WriteFile(path, []byte("{}"), 0o644) },
		"link.yaml":    func(path string) error { return os.Symlink(dir+"/chart/Chart.yaml", path) },
		"folder":       func(path string) error { return os.Symlink(dir+"/chart", path) },
	} {
		render := write(t, contentOf(t, dir+"/red"))
		must(t, add(filepath.Join(render, "manifests", name)))
		command(t, dir, "verify", render).run().exits(1, name)
	}
}

func TestLong_OutInsideTheChartAndALinkedTemporaryFolder(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, configMap("c", `a: "x\Ny"`))
	digests := map[string]bool{}
	for range 2 {
		p := command(t, dir, "chart", "chart", "--legs", "helm,argocd,oci", "--phases", "install", "--out", "chart/out",
			"-o", "json")
		link := filepath.Join(t.TempDir(), "link")
		must(t, os.Symlink(p.tmp, link))
		p.Env = append(p.Env, "TMPDIR="+link)

		digests[fmt.Sprint(p.run().verdict().is(finding.Pass).Inputs.Chart)] = true
		succeeds(t, dir, "verify", "chart/out")
	}

	if len(digests) != 1 {
		t.Errorf("the results have changed the chart: %v", digests)
	}

	succeeds(t, dir, "render", "chart", "--out", "rendered")
	succeeds(t, dir, "verify", "rendered")
	contains(t, contentOf(t, dir)["rendered/manifests/configmap-default-c.yaml"], `x\Ny`)
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, configMap("c", ""))
	for _, args := range []string{
		"walk - --offline",
		"chart chart -f -",
		"render chart -f - --out out",
		"chart chart --set-file a=-",
		"status --kubeconfig /dev/stdin --context a",
		"verify /dev/stdin",
	} {
		p := command(t, dir, strings.Fields(args)...)
		input, err := p.StdinPipe()
		must(t, err)
		must(t, p.Start())

		// That is more than a pipe holds, so the command is reading once it is written.
		_, err = input.Write([]byte(strings.Repeat("# more\n", 30_000)))
		must(t, err)
		must(t, p.Process.Signal(os.Interrupt))
		p.finish().refused("interrupt")
	}
}

func TestInterruptEndsAWaitForALock(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red")
	succeeds(t, dir, "publish", "red", "./layout")

	for folder, args := range map[string]string{
		"red":    "render chart --out red",
		"layout": "publish red ./layout:other",
	} {
		unlock, err := userfile.Lock(filepath.Join(dir, folder))
		must(t, err)
		p := command(t, dir, strings.Fields(args)...)
		must(t, p.Start())

		waiting := regexp.MustCompile(fmt.Sprintf(`-> FLOCK +\w+ +\w+ +%d `, p.Process.Pid))
		eventually(t, "it waits for the lock", func() bool { return waiting.MatchString(contentsOf("/proc/locks")) })
		must(t, p.Process.Signal(os.Interrupt))
		p.finish().refused("interrupt")
		unlock()
	}
}

func TestLong_PrintedFlagsSurviveAShell(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/values.yaml": `config: {"a;b.password": ""}`,
		"chart/templates/all.yaml": secret("s",
			`password: {{ index .Values.config "a;b.password" | default (randAlphaNum 16) | quote }}`),
	})
	_, after, _ := strings.Cut(command(t, dir, "chart", "chart", "--legs", "apply").run().exits(1).stdout,
		"add the flags")
	flags := strings.Split(after, "\n")[1]

	p := command(t, dir)
	p.Path = "/bin/sh"
	p.Args = []string{"sh", "-c", `"$0" chart chart --legs apply ` + flags, binary}
	p.run().exits(0)
}

func TestLong_SchemaThatHelmRefusesDoesNotPass(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": configMap("c", ""),
		"chart/values.yaml":        "port: 80",
		"chart/port.json":          `{"type": "integer"}`,
		"chart/values.schema.json": `{"properties": {"port": {"$ref": "port.json"}}}`,
	})
	command(t, dir, "chart", "chart").run().refused("port.json", "--skip-schema-validation")
	rehearse(t, dir, "chart", "--skip-schema-validation", "--legs", "helm,argocd", "--phases", "install").
		is(finding.Pass)
}
