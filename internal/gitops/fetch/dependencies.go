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

// Broken is an error in a source itself, at which Argo CD would fail too, as in `helm dependency build`.
type Broken struct{ error }

// Complete does what `helm dependency build` would, if dir holds a chart that lacks a dependency. Each dependency is
// fetched like any other source, so replacements, credentials and --offline apply to it.
func (f *Fetcher) Complete(ctx context.Context, c *Copy, dir string) error {
	_, err := f.memo("complete "+dir, func() (*Copy, error) {
		if !userfile.Exists(filepath.Join(dir, "Chart.yaml")) || leadsOut(c.Root, dir) {
			return nil, nil
		}
		return nil, f.complete(ctx, c, dir, false, func(*helmchart.Chart) (string, error) { return dir, nil })
	})
	return err
}

// Completed returns the path of a chart that has all its dependencies. That is path itself, or the path of a
// completed copy if a dependency is missing or outdated.
func (f *Fetcher) Completed(ctx context.Context, path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}

	completed := path
	copyChart := func(loaded *helmchart.Chart) (_ string, err error) {
		if leadsOut(dir, dir) {
			return "", errors.New("it has a link that leads out of its folder. Run `helm dependency build` in it")
		}

		if completed, err = os.MkdirTemp(f.scratch, "chart-"); err != nil {
			return "", err
		}
		return completed, writeFiles(completed, rawFiles(loaded))
	}

	err = f.complete(ctx, &Copy{Root: wholeDisk}, dir, true, copyChart)
	return completed, err
}

// wholeDisk is the Root for a chart that lies in the user's own folder, and in no copy of a repository.
const wholeDisk = "/"

// complete adds the missing dependencies of the chart in dir. Only if any is missing does it call destination, for the
// chart folder to add them to. With renew, an outdated archive counts as missing. Argo CD takes whatever archive is
// there, so renew is false for its sources.
func (f *Fetcher) complete(
	ctx context.Context,
	c *Copy,
	dir string,
	renew bool,
	destination func(*helmchart.Chart) (string, error),
) error {
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil //nolint:nilerr // the render reports a chart that does not load
	}
	if renew {
		dropOutdated(loaded, dir)
	}

	isMissing := func(wanted *helmchart.Dependency) bool {
		sameName := func(have *helmchart.Chart) bool { return have.Name() == wanted.Name }
		return !slices.ContainsFunc(loaded.Dependencies(), sameName)
	}
	if !slices.ContainsFunc(loaded.Metadata.Dependencies, isMissing) {
		return nil
	}

	wanted, err := lockedDependencies(loaded)
	if err != nil {
		return Broken{err}
	}

	chartDir, err := destination(loaded)
	if err != nil {
		return err
	}

	for i, dependency := range wanted {
		if !isMissing(dependency) {
			continue
		}

		into := filepath.Join(chartDir, "charts", filepath.Base(dependency.Name)+folderSuffix(wanted, i))
		if err := f.addDependency(ctx, c, dir, dependency, into); err != nil {
			return err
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

// folderSuffix gives all[i] a folder of its own if another version of the same chart comes before it.
func folderSuffix(all []*helmchart.Dependency, i int) string {
	isOtherVersion := func(d *helmchart.Dependency) bool { return d.Name == all[i].Name && d.Version != all[i].Version }
	if slices.ContainsFunc(all[:i], isOtherVersion) {
		return fmt.Sprint("-", i)
	}
	return ""
}

// lockedDependencies returns the versions to fetch: those of Chart.lock, or without a lock those of Chart.yaml.
// Like Helm, it refuses a lock whose digest is not that of both lists together.
func lockedDependencies(c *helmchart.Chart) ([]*helmchart.Dependency, error) {
	if c.Lock == nil {
		return c.Metadata.Dependencies, nil
	}

	both, err := json.Marshal([2][]*helmchart.Dependency{c.Metadata.Dependencies, c.Lock.Dependencies})
	if err != nil {
		return nil, err
	}

	outOfSync := c.Metadata.APIVersion != helmchart.APIVersionV1 &&
		c.Lock.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256(both)) &&
		!slices.ContainsFunc(c.Metadata.Dependencies, isAlias)
	if outOfSync {
		//nolint:staticcheck // the message starts with a file's name
		return nil, errors.New("Chart.lock is out of sync with Chart.yaml. Run `helm dependency update`")
	}

	return c.Lock.Dependencies, nil
}

// isAlias reports whether a dependency gives its repository by name, and not by URL.
func isAlias(d *helmchart.Dependency) bool {
	return strings.HasPrefix(d.Repository, "@") || strings.HasPrefix(d.Repository, "alias:")
}

// addDependency writes the dependency d of the chart in dir to the folder into.
func (f *Fetcher) addDependency(ctx context.Context, c *Copy, dir string, d *helmchart.Dependency, into string) error {
	if userfile.Exists(into) {
		return nil // it was already added under another alias
	}
	if d.Repository == "" {
		return Broken{fmt.Errorf("the dependency %s has no repository, and is not in charts/", d.Name)}
	}

	if strings.HasPrefix(d.Repository, "file://") {
		return addLocalDependency(c, dir, d, into)
	}
	return f.addRemoteDependency(ctx, d, into)
}

func (f *Fetcher) addRemoteDependency(ctx context.Context, d *helmchart.Dependency, into string) error {
	url := d.Repository
	if isAlias(d) {
		name := strings.TrimPrefix(strings.TrimPrefix(url, "@"), "alias:")
		url = cmp.Or(f.Aliases[name], chart.RepositoryURL(name))
		if url == "" {
			return fmt.Errorf("the dependency %s is in the repository %s, which Helm does not know here. "+
				"Run `helm repo add`", d.Name, d.Repository)
		}
	}

	fetched, err := f.Fetch(ctx, ChartAddress(url, d.Name, d.Version))
	if err != nil {
		return err
	}
	return copyFolder(fetched.Root, into)
}

func addLocalDependency(c *Copy, dir string, d *helmchart.Dependency, into string) error {
	path := strings.TrimPrefix(d.Repository, "file://")
	folder := filepath.Join(dir, path)

	if c.Root == wholeDisk && userfile.IsDir(folder) && leadsOut(folder, folder) {
		err := fmt.Errorf("the dependency %s has a link that leads out of its folder. Copy the file in", d.Name)
		return Broken{err}
	}
	if filepath.IsAbs(path) || leadsOut(c.Root, folder) {
		return Broken{fmt.Errorf("the dependency %s, at %s, is not in the repository", d.Name, d.Repository)}
	}

	loaded, err := loader.LoadDir(folder)
	if err != nil {
		return Broken{fmt.Errorf("the dependency %s: %w", d.Name, err)}
	}

	constraint, constraintErr := semver.NewConstraint(d.Version)
	version, versionErr := semver.NewVersion(loaded.Metadata.Version)
	if constraintErr != nil || versionErr != nil || !constraint.Check(version) {
		return Broken{fmt.Errorf("the dependency %s is at version %s, and %q is asked for",
			d.Name, loaded.Metadata.Version, d.Version)}
	}

	return writeFiles(into, rawFiles(loaded))
}

// leadsOut reports whether a folder is missing, lies outside root, or holds a symlink that leads outside root.
func leadsOut(root, dir string) (out bool) {
	root, _ = filepath.EvalSymlinks(root)

	// The trailing slash makes the walk enter dir even if dir is a symlink.
	_ = filepath.WalkDir(dir+"/", func(path string, _ os.DirEntry, _ error) error {
		target, err := filepath.EvalSymlinks(path)
		relative, _ := filepath.Rel(root, target)
		if err != nil || !filepath.IsLocal(relative) {
			out = true
			return filepath.SkipAll
		}
		return nil
	})

	return out
}
