package fetch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/render/sops"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// This file puts into a copy what a render would otherwise fetch or decrypt by itself.

// Read reads a file of the copy, given its whole path. No link can lead out of the copy.
func (c *Copy) Read(path string) ([]byte, error) {
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	return root.ReadFile(c.inside(path))
}

// inside is a path from the top of the copy.
func (c *Copy) inside(path string) string {
	relative, _ := filepath.Rel(c.Root, path)
	return relative
}

// holds reports whether a path, which need not exist, ends in the copy once its links are followed.
func (c *Copy) holds(path string) bool {
	relative, err := filepath.Rel(git.Resolved(c.Root), git.Resolved(path))
	return err == nil && filepath.IsLocal(relative)
}

// ChartAddress is the address of a chart that a dependency or a kustomization names.
func ChartAddress(repository, name, version string) Address {
	return Address{RepoURL: strings.TrimPrefix(repository, "oci://"), Chart: name, TargetRevision: version}
}

// AddChart puts one of a kustomization's helmCharts where Kustomize would unpack it. It is fetched like any other
// source, so replacements, credentials and --offline apply to it.
func (f *Fetcher) AddChart(ctx context.Context, c *Copy, chart kustomize.Chart) error {
	_, err := f.memo("chart "+chart.Dir, func() (*Copy, error) {
		if chart.Repo == "" || userfile.Exists(chart.Dir) || !c.holds(chart.Dir) {
			return nil, nil
		}

		address := ChartAddress(chart.Repo, chart.Name, chart.Version)
		if address.TargetRevision == "" {
			address.TargetRevision = "*"
		}

		fetched, err := f.Fetch(ctx, address)
		if err != nil {
			return nil, err
		}
		return nil, copyFolder(fetched.Root, chart.Dir)
	})
	return err
}

// MakeUp replaces a file that SOPS has encrypted by one with made-up values. It returns the file's path from the top
// of the copy, or "" for any other file.
func (f *Fetcher) MakeUp(c *Copy, file string) (madeUp string, _ error) {
	replaced, err := f.memo("sops "+file, func() (*Copy, error) {
		data, _ := c.Read(file) // the render reports a file that it needs and cannot read

		plain, encrypted, err := sops.MakeUp(data)
		if err != nil {
			return nil, sopsError(c.inside(file), err)
		}
		if !encrypted {
			return nil, nil
		}
		return c, userfile.WriteAtomic(file, plain, 0o600)
	})

	if replaced == nil || err != nil {
		return "", err
	}
	return c.inside(file), nil
}

// ReplaceKSOPS turns the KSOPS generators of a file into Kustomize's own. It returns the files whose values it has made
// up, by their paths from the top of the copy.
func (f *Fetcher) ReplaceKSOPS(c *Copy, generator kustomize.Generator) ([]string, error) {
	type outcome struct{ madeUp []string }

	replace := sync.OnceValues(func() (o outcome, _ error) {
		config, _ := c.Read(generator.File) // Kustomize reports a file that it cannot read
		read := func(name string) ([]byte, error) { return c.Read(filepath.Join(generator.Dir, name)) }

		replaced, files, err := sops.ReplaceKSOPS(config, read)
		if err != nil {
			return o, sopsError(c.inside(generator.File), err)
		}
		if replaced == nil {
			return o, nil
		}

		for _, name := range files {
			o.madeUp = append(o.madeUp, c.inside(filepath.Join(generator.Dir, name)))
		}
		return o, userfile.WriteAtomic(generator.File, replaced, 0o600)
	})

	first, _ := f.generators.LoadOrStore(generator.File, replace)
	o, err := first.(func() (outcome, error))()
	return o.madeUp, err
}

// sopsError tells a file that cannot be stood in for from one that the real tools would refuse too.
func sopsError(file string, err error) error {
	err = fmt.Errorf("%s: %w", file, err)
	if errors.Is(err, sops.ErrUnreadable) {
		return err
	}
	return Broken{err}
}
