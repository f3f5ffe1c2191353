package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rehearse/rehearse/test/stock"
)

// renders times `render` of a small and a large generated chart, and stock Helm's template of the large one.
func (b *bench) renders() ([]measure, error) {
	small, noSmall := generate(b.dir, 500)
	large, noLarge := generate(b.dir, 5000)
	out := filepath.Join(b.dir, "rendered")

	timed := func(name, program string, args ...string) measure {
		return measure{name, func() (float64, error) {
			defer os.RemoveAll(out)
			start := time.Now()
			err := exec.Command(program, args...).Run()
			return time.Since(start).Seconds(), err
		}}
	}

	return []measure{
		timed("render 500", b.binary, "render", small, "--out", out),
		timed("render 5000", b.binary, "render", large, "--out", out),
		timed("render by helm", filepath.Join(b.stock.bin, "helm"), "template", large),
	}, errors.Join(noSmall, noLarge)
}

// ship times a render of Consul and its publishing to an empty docker-registry.
func (b *bench) ship() (float64, error) {
	dir, err := os.MkdirTemp(b.dir, "ship-")
	if err != nil {
		return 0, err
	}

	address := "127.0.0.1:" + stock.FreePort()
	config := filepath.Join(dir, "config.yml")
	registry := exec.Command("docker-registry", "serve", config)
	settings := fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n",
		dir, address)
	if err := errors.Join(os.WriteFile(config, settings, 0o600), registry.Start()); err != nil {
		return 0, fmt.Errorf("%w. Install Debian's docker-registry", err)
	}
	defer func() {
		_ = registry.Process.Kill()
		_ = registry.Wait()
	}()

	if err := stock.AwaitOK("http://"+address+"/v2/", nil); err != nil {
		return 0, err
	}

	out := filepath.Join(dir, "out")
	start := time.Now()
	for _, args := range [][]string{
		append([]string{"render", "--out", out}, b.data.Consul(b.data.ConsulSecrets())...),
		{"publish", out, "oci://" + address + "/consul"},
	} {
		if output, err := exec.Command(b.binary, args...).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s: %w: %s", args[0], err, output)
		}
	}
	return time.Since(start).Seconds(), nil
}
