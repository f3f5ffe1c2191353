// Package chart finds, loads and renders Helm charts with Helm's own code. It never talks to a cluster,
// and it leaves the user's Helm state as it is.
package chart

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	anychart "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/rehearse/rehearse/internal/model/redact"
)

// Chart is a chart's files, in memory and never changed.
type Chart struct {
	Name, Version string
	// Ref is how the user named it.
	Ref string
	// SHA256 is the digest of the archive, or of a folder's file names and contents.
	SHA256 string
	// Packaged is true for an archive, whether from a file, a repository or a registry.
	Packaged bool

	files []*archive.BufferedFile
	// aliases maps a subchart's folder, as Helm names it in a render, to its folder in the chart.
	aliases map[string]string
	// text returns what templateText collects. wholeText has the text between the actions too. Each is computed on
	// first use.
	text, wholeText func() string
	// defaults holds the values of the chart and of each subchart.
	defaults []Values
}

// open loads the chart from a local folder or archive.
func open(source Source, location string) (*Chart, error) {
	ref := source.Ref
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}

	loaded, err := loader.Load(location)
	if err != nil {
		return nil, fmt.Errorf("%s is no chart that Helm can load: %w. "+
			"Give a folder with a Chart.yaml, or a .tgz from `helm package`", ref, err)
	}
	if loaded.Metadata.Type == "library" && !source.AnyChart {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed. Rehearse a chart that uses it", ref)
	}
	if err := checkDependencies(loaded); err != nil && !source.AnyChart {
		return nil, fmt.Errorf("%s: %w. Run `helm dependency build %s`", ref, err, ref)
	}

	c := newChart(ref, loaded)
	if !info.IsDir() {
		data, err := os.ReadFile(location)
		c.SHA256 = fmt.Sprintf("%x", sha256.Sum256(data))
		c.Packaged = true
		return c, err
	}

	c.files = withoutReceipts(c.files)
	c.SHA256 = folderDigest(withoutGit(withoutRenders(c.files)))

	if source.AnyChart {
		return c, nil
	}
	return c, c.checkLinks(location)
}

// newChart fills in everything but the digest.
func newChart(ref string, loaded *helmchart.Chart) *Chart {
	c := &Chart{Name: loaded.Name(), Version: loaded.Metadata.Version, Ref: ref, aliases: map[string]string{"": ""}}
	c.defaults = defaultsOf(loaded)
	c.noteAliases(loaded, "")
	c.text = sync.OnceValue(func() string {
		var text strings.Builder
		templateText(loaded, &text)
		return text.String()
	})
	c.wholeText = sync.OnceValue(func() string { return c.text() + wholeTemplates(loaded) })

	for _, file := range loaded.Raw {
		c.files = append(c.files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	slices.SortStableFunc(c.files, func(a, b *archive.BufferedFile) int { return strings.Compare(a.Name, b.Name) })

	return c
}

func folderDigest(files []*archive.BufferedFile) string {
	digest := sha256.New()
	for _, file := range files {
		fmt.Fprintf(digest, "%x  %s\n", sha256.Sum256(file.Data), file.Name)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Credentials lists the credentials among the default values of the chart and its subcharts.
func (c *Chart) Credentials() (all []redact.Credential) {
	for _, values := range c.defaults {
		all = append(all, redact.Defaults(values)...)
	}
	return all
}

// CredentialsIn is Credentials for a folder. It ignores errors, because rendering the folder reports them.
func CredentialsIn(dir string) []redact.Credential {
	loaded, err := loader.Load(dir)
	if err != nil {
		return nil
	}
	return (&Chart{defaults: defaultsOf(loaded)}).Credentials()
}

func defaultsOf(c *helmchart.Chart) []Values {
	all := []Values{c.Values}
	for _, subchart := range c.Dependencies() {
		all = append(all, defaultsOf(subchart)...)
	}
	return all
}

// noteAliases fills c.aliases for the subcharts of parent. rendered is the folder of parent in a render.
func (c *Chart) noteAliases(parent *helmchart.Chart, rendered string) {
	for _, subchart := range parent.Dependencies() {
		names := []string{subchart.Name()}
		for _, dependency := range parent.Metadata.Dependencies {
			if dependency.Name == subchart.Name() && dependency.Alias != "" {
				names = append(names, dependency.Alias)
			}
		}

		for _, name := range names {
			dir := rendered + "charts/" + name + "/"
			c.aliases[dir] = c.aliases[rendered] + "charts/" + subchart.Name() + "/"
			c.noteAliases(subchart, dir)
		}
	}
}

// RealPath is a template's path in the chart. In a render, Helm calls a subchart by its alias.
func (c *Chart) RealPath(rendered string) string {
	longest := ""
	for dir := range c.aliases {
		if strings.HasPrefix(rendered, dir) && len(dir) > len(longest) {
			longest = dir
		}
	}
	return c.aliases[longest] + rendered[len(longest):]
}

func checkDependencies(loaded *helmchart.Chart) error {
	var wanted []anychart.Dependency
	for _, dependency := range loaded.Metadata.Dependencies {
		wanted = append(wanted, dependency)
	}
	return action.CheckDependencies(loaded, wanted)
}

// checkLinks refuses a folder whose links would put other files of this machine into a render.
func (c *Chart) checkLinks(dir string) error {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}

	for _, file := range c.files {
		target, err := filepath.EvalSymlinks(filepath.Join(root, file.Name))
		if err != nil {
			return err
		}

		inside, err := filepath.Rel(root, target)
		if err != nil || !filepath.IsLocal(inside) {
			return fmt.Errorf("%s is a link to a place outside the chart. "+
				"Copy the file in, or rehearse the archive from `helm package`", filepath.Join(c.Ref, file.Name))
		}
	}
	return nil
}

// Helm returns a new copy of the chart for Helm, which changes what it is given.
func (c *Chart) Helm() (*helmchart.Chart, error) {
	return loader.LoadFiles(c.files)
}

// With returns the chart with one file replaced or added. It keeps the digest.
func (c *Chart) With(name string, data []byte) (*Chart, error) {
	files := slices.DeleteFunc(slices.Clone(c.files), func(f *archive.BufferedFile) bool { return f.Name == name })

	loaded, err := loader.LoadFiles(append(files, &archive.BufferedFile{Name: name, Data: data}))
	if err != nil {
		return nil, err
	}

	changed := newChart(c.Ref, loaded)
	changed.SHA256 = c.SHA256
	changed.Packaged = c.Packaged
	return changed, nil
}

// Files returns the chart's files by their paths inside it.
func (c *Chart) Files() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, file := range c.files {
			if !yield(file.Name, file.Data) {
				return
			}
		}
	}
}

// Empty is a chart without templates, which stands for objects that no chart renders.
func Empty(ref, name, version, digest string) *Chart {
	return &Chart{
		Name:      name,
		Version:   version,
		Ref:       ref,
		SHA256:    digest,
		text:      func() string { return "" },
		wholeText: func() string { return "" },
		files: []*archive.BufferedFile{
			{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: empty, version: 0.0.0}")},
		},
	}
}
