package fetch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Sources is the file that --sources names.
type Sources struct {
	userfile.Header `yaml:",inline"`
	Sources         []Replacement `yaml:"sources"`
}

// Replacement takes a source from disk. An empty Chart or TargetRevision matches any.
type Replacement struct {
	RepoURL        string `yaml:"repoURL"`
	Chart          string `yaml:"chart,omitempty"`
	TargetRevision string `yaml:"targetRevision,omitempty"`
	// Use is a chart's folder or archive, or the top folder of a repository or an artifact.
	Use string `yaml:"use"`

	// Path is Use, resolved against the file.
	Path string `yaml:"-"`
}

// ReadReplacements reads a Sources file.
func ReadReplacements(file string) ([]Replacement, error) {
	documents, err := userfile.Decode[Sources](file, "Sources")
	if err != nil {
		return nil, err
	}

	var all []Replacement
	for _, document := range documents {
		for i, r := range document.Sources {
			if r.RepoURL == "" || r.Use == "" {
				return nil, fmt.Errorf("%s: sources[%d] needs both repoURL and use", file, i)
			}

			r.Path = r.Use
			if !filepath.IsAbs(r.Use) {
				r.Path, _ = filepath.Abs(filepath.Join(filepath.Dir(file), r.Use))
			}
			if _, err := os.Stat(r.Path); err != nil {
				return nil, fmt.Errorf("%s: sources[%d] uses %s, which does not exist. Paths are relative to the file",
					file, i, r.Use)
			}

			all = append(all, r)
		}
	}

	return all, nil
}

// ReplacementOf returns the most specific replacement that matches an address, or nil. The first one wins a tie.
func (f *Fetcher) ReplacementOf(address Address) (best *Replacement) {
	f.mu.Lock()
	all := slices.Concat(f.Replacements, f.folders)
	f.mu.Unlock()

	for i := range all {
		r := &all[i]
		if f.identity(r.RepoURL) != f.identity(address.RepoURL) || !r.fits(address) {
			continue
		}
		if best == nil || r.specificity() > best.specificity() {
			best = r
		}
	}
	return best
}

// Folder returns an address under which a folder on disk is a source, whether or not it is in a repository.
func (f *Fetcher) Folder(dir string) (repoURL string) {
	f.mu.Lock()
	defer f.mu.Unlock()

	f.folders = append(f.folders, Replacement{RepoURL: dir, Path: dir})
	return dir
}

// fits reports whether a replacement is for the chart and the revision of an address.
func (r *Replacement) fits(address Address) bool {
	return (r.Chart == "" || r.Chart == address.Chart) &&
		(r.TargetRevision == "" || r.TargetRevision == address.TargetRevision)
}

// specificity ranks replacements. Naming a revision counts for more than naming a chart.
func (r *Replacement) specificity() (rank int) {
	if r.Chart != "" {
		rank++
	}
	if r.TargetRevision != "" {
		rank += 2
	}
	return rank
}

func (f *Fetcher) replace(ctx context.Context, address Address, r *Replacement) (*Copy, error) {
	from, err := f.pathAtCommit(ctx, r.Path)
	if err != nil {
		return nil, err
	}

	// A replacement for a whole chart repository may hold each chart in a folder of the chart's name.
	isChart := address.Chart != ""
	chartDir := filepath.Join(from, address.Chart)
	if isChart && r.Chart == "" && userfile.Exists(filepath.Join(chartDir, "Chart.yaml")) {
		from = chartDir
	}

	write := func(c *Copy) error {
		c.Use = r.Use
		if info, err := os.Stat(from); !isChart && err == nil && info.IsDir() {
			return copyFolder(from, c.Root)
		}
		return f.unpackChart(ctx, from, c)
	}

	c, err := f.memo(fmt.Sprint("use ", from, isChart), func() (*Copy, error) { return f.newCopy(Replaced, write) })
	if err != nil {
		return nil, fmt.Errorf("the replacement of %s: %w", address, err)
	}
	return c, nil
}

// pathAtCommit returns where a path is in the copy of Options.Commit, so that an older revision of the repository
// gets the older replacement too. It returns the path itself if there is no such commit, or the commit lacks it.
func (f *Fetcher) pathAtCommit(ctx context.Context, path string) (string, error) {
	if f.Commit == "" {
		return path, nil
	}

	relative, inRepo := f.Repo.Rel(path)
	if !inRepo {
		return path, nil
	}

	tree, err := f.Tree(ctx)
	if err != nil {
		return "", err
	}

	if older := filepath.Join(tree.Root, relative); userfile.Exists(older) {
		return older, nil
	}
	return path, nil
}
