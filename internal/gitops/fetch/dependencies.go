package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// BrokenChart is a fault of the chart's own, at which Argo CD's `helm dependency build` would fail too.
type BrokenChart struct{ error }

// Complete does what `helm dependency build` would for the chart in dir, if there is one and it lacks any
// dependency. Each is a source like any other, so replacements, credentials and --offline hold for it.
func (f *Fetcher) Complete(ctx context.Context, c *Copy, dir string) error {
	_, err := f.memo("complete "+dir, func() (*Copy, error) {
		if !userfile.Exists(filepath.Join(dir, "Chart.yaml")) || leadsOut(c.Root, dir) {
			return nil, nil
		}
		return nil, f.complete(ctx, c, dir, false, func(*helmchart.Chart) (string, error) { return dir, nil })
	})
	return err
}

// Completed returns a chart's path, or if a dependency is missing or outdated, that of a copy that has the right one.
func (f *Fetcher) Completed(ctx context.Context, path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}

	err = f.complete(ctx, &Copy{Root: "/"}, dir, true, func(loaded *helmchart.Chart) (_ string, err error) {
		if leadsOut(dir, dir) {
			return "", errors.New("it has a link that leads out of its folder. Run `helm dependency build` in it")
		}
		if path, err = os.MkdirTemp(f.scratch, "chart-"); err != nil {
			return "", err
		}
		return path, writeFiles(path, rawFiles(loaded))
	})
	return path, err
}

// complete asks where the dependencies go only if any is missing. Argo CD takes whatever archive is there, and so does
// not renew.
func (f *Fetcher) complete(
	ctx context.Context,
	c *Copy,
	dir string,
	renew bool,
	where func(*helmchart.Chart) (string, error),
) error {
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil //nolint:nilerr // the render says so
	}
	if renew {
		dropOutdated(loaded, dir)
	}

	lacks := func(wanted *helmchart.Dependency) bool {
		return !slices.ContainsFunc(
			loaded.Dependencies(),
			func(have *helmchart.Chart) bool { return have.Name() == wanted.Name },
		)
	}
	if !slices.ContainsFunc(loaded.Metadata.Dependencies, lacks) {
		return nil
	}

	wanted, err := locked(loaded)
	if err != nil {
		return BrokenChart{err}
	}

	into, err := where(loaded)
	if err != nil {
		return err
	}

	for i, dependency := range wanted {
		if lacks(dependency) {
			if err := f.addDependency(
				ctx,
				c,
				dir,
				dependency,
				filepath.Join(into, "charts", fmt.Sprint(filepath.Base(dependency.Name), suffix(wanted, i))),
			); err != nil {
				return err
			}
		}
	}

	return nil
}

func rawFiles(c *helmchart.Chart) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, file := range c.Raw {
			if !yield(file.Name, file.Data) {
				return
			}
		}
	}
}

// suffix tells two versions of one dependency apart.
func suffix(all []*helmchart.Dependency, i int) string {
	if slices.ContainsFunc(
		all[:i],
		func(d *helmchart.Dependency) bool { return d.Name == all[i].Name && d.Version != all[i].Version },
	) {
		return fmt.Sprint("-", i)
	}
	return ""
}

// locked returns the versions to fetch. Helm refuses a lock whose digest is not that of both lists.
func locked(c *helmchart.Chart) ([]*helmchart.Dependency, error) {
	if c.Lock == nil {
		return c.Metadata.Dependencies, nil
	}
	both, err := json.Marshal([2][]*helmchart.Dependency{c.Metadata.Dependencies, c.Lock.Dependencies})
	if err == nil && c.Metadata.APIVersion != helmchart.APIVersionV1 &&
		c.Lock.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256(both)) &&
		!slices.ContainsFunc(c.Metadata.Dependencies, isAlias) {
		err = errors.New(
			"Chart.lock is out of sync with Chart.yaml. Run `helm dependency update`",
		) //nolint:staticcheck // a name
	}
	return c.Lock.Dependencies, err
}

func isAlias(d *helmchart.Dependency) bool {
	return strings.HasPrefix(d.Repository, "@") || strings.HasPrefix(d.Repository, "alias:")
}

func (f *Fetcher) addDependency(ctx context.Context, c *Copy, dir string, d *helmchart.Dependency, into string) error {
	if userfile.Exists(into) {
		return nil // under another alias
	}

	path, local := strings.CutPrefix(d.Repository, "file://")
	switch {
	case d.Repository == "":
		return BrokenChart{fmt.Errorf("the dependency %s has no repository, and is not in charts/", d.Name)}
	case !local:
		url := d.Repository
		if isAlias(d) {
			name := strings.TrimPrefix(strings.TrimPrefix(url, "@"), "alias:")
			url = cmp.Or(f.Aliases[name], chart.RepositoryURL(name))
			if url == "" {
				return fmt.Errorf(
					"the dependency %s is in the repository %s, which Helm does not know here. Run `helm repo add`",
					d.Name,
					d.Repository,
				)
			}
		}

		fetched, err := f.Fetch(
			ctx,
			Address{RepoURL: strings.TrimPrefix(url, "oci://"), Chart: d.Name, TargetRevision: d.Version},
		)
		if err != nil {
			return err
		}
		return copyFolder(fetched.Root, into)
	case c.Root == "/" && userfile.IsDir(filepath.Join(dir, path)) && leadsOut(filepath.Join(dir, path), filepath.Join(dir, path)):
		return BrokenChart{
			fmt.Errorf("the dependency %s has a link that leads out of its folder. Copy the file in", d.Name),
		}
	case filepath.IsAbs(path) || leadsOut(c.Root, filepath.Join(dir, path)):
		return BrokenChart{fmt.Errorf("the dependency %s, at %s, is not in the repository", d.Name, d.Repository)}
	}

	loaded, err := loader.LoadDir(filepath.Join(dir, path))
	if err != nil {
		return BrokenChart{fmt.Errorf("the dependency %s: %w", d.Name, err)}
	}

	wanted, err := semver.NewConstraint(d.Version)
	if have, invalid := semver.NewVersion(
		loaded.Metadata.Version,
	); err != nil || invalid != nil ||
		!wanted.Check(have) {
		return BrokenChart{
			fmt.Errorf(
				"the dependency %s is at version %s, and %q is asked for",
				d.Name,
				loaded.Metadata.Version,
				d.Version,
			),
		}
	}

	return writeFiles(into, rawFiles(loaded))
}

// leadsOut reports whether a folder is missing, lies outside root, or holds a link that leads there.
func leadsOut(root, dir string) (out bool) {
	root, _ = filepath.EvalSymlinks(root)
	_ = filepath.WalkDir(dir+"/", func(path string, _ os.DirEntry, _ error) error {
		target, err := filepath.EvalSymlinks(path)
		if inside, _ := filepath.Rel(root, target); err != nil || !filepath.IsLocal(inside) {
			out = true
			return filepath.SkipAll
		}
		return nil
	})
	return out
}
