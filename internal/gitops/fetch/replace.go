package fetch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Sources is the file that --sources names.
type Sources struct {
	userfile.Header `yaml:",inline"`
	Sources         []Replacement `yaml:"sources"`
}

// Replacement takes a source from disk. What it leaves out of the address matches anything.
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
				return nil, fmt.Errorf(
					"%s: sources[%d] uses %s, which does not exist. Paths are relative to the file",
					file,
					i,
					r.Use,
				)
			}

			all = append(all, r)
		}
	}
	return all, nil
}

// ReplacementOf returns the entry that says most about an address, or nil.
func (o Options) ReplacementOf(address Address) (best *Replacement) {
	detail := func(r *Replacement) int { return min(len(r.Chart), 1) + 2*min(len(r.TargetRevision), 1) }
	for i := range o.Replacements {
		r := &o.Replacements[i]
		if Identity(r.RepoURL) == Identity(address.RepoURL) && (r.Chart == "" || r.Chart == address.Chart) &&
			(r.TargetRevision == "" || r.TargetRevision == address.TargetRevision) && (best == nil || detail(r) > detail(best)) {
			best = r
		}
	}
	return best
}

func (f *Fetcher) replace(ctx context.Context, address Address, r *Replacement) (*Copy, error) {
	from := r.Path
	// An older revision of the repository gets the older replacement too.
	if f.Commit != "" {
		if inside, is := f.Repo.Rel(from); is {
			tree, err := f.Tree(ctx)
			if err != nil {
				return nil, err
			}
			if userfile.Exists(filepath.Join(tree.Root, inside)) {
				from = filepath.Join(tree.Root, inside)
			}
		}
	}

	if named := filepath.Join(
		from,
		address.Chart,
	); address.Chart != "" && r.Chart == "" &&
		userfile.Exists(filepath.Join(named, "Chart.yaml")) {
		from = named
	}

	c, err := f.memo(fmt.Sprint("use ", from, address.Chart != ""), func() (*Copy, error) {
		return f.fill(Replaced, func(c *Copy) error {
			c.Use = r.Use
			if info, err := os.Stat(from); address.Chart == "" && err == nil && info.IsDir() {
				return copyFolder(from, c.Root)
			}
			return f.unpackChart(ctx, from, c)
		})
	})

	if err != nil {
		return nil, fmt.Errorf("the replacement of %s: %w", address, err)
	}

	return c, nil
}
