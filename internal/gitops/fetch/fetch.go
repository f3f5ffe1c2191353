// Package fetch makes private copies on disk of the sources that Applications point to. A copy comes from the local
// repository, from a replacement, or from a git server, chart repository or registry with the user's credentials.
// The package renders nothing and talks to no cluster.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	argogit "github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// Address is a source as an Application names it.
type Address struct {
	RepoURL, Chart, TargetRevision string
	// Layer is the media type of the layer to take of an OCI artifact, or FirstLayer. If it is empty, that is the one
	// which Argo CD takes.
	Layer string
}

// FirstLayer stands for an artifact's first layer, whatever its type.
const FirstLayer = "*"

func (a Address) String() string {
	text := argogit.SanitizeRepoURL(a.RepoURL)
	if a.Chart != "" {
		text = "the chart " + a.Chart + " in " + text
	}
	return text + " at " + cmp.Or(a.TargetRevision, "HEAD")
}

// Shown is a URL without its credentials.
func Shown(url string) string { return argogit.SanitizeRepoURL(url) }

// IsGit reports whether the address is that of a git repository.
func (a Address) IsGit() bool { return a.Chart == "" && !strings.HasPrefix(a.RepoURL, "oci://") }

// Origin says where a copy came from.
type Origin string

// The origins.
const (
	WorkingTree Origin = "working-tree"
	Commit      Origin = "commit"
	Replaced    Origin = "replaced"
	Fetched     Origin = "fetched"
)

// Copy is a source on disk. Renders may write into it.
type Copy struct {
	Address
	Root   string
	Origin Origin
	// Use is the replacement, as the Sources file gives it.
	Use string
	// Revision is a commit, a version or a digest. SHA256 is the digest of the files' names and contents.
	Revision, SHA256 string
	// Whole is true if Root is the chart's own folder, so that a source's path is ignored.
	Whole bool
}

// Dir is the folder of a source with that path.
func (c *Copy) Dir(path string) string {
	if c.Whole {
		return c.Root
	}
	return filepath.Join(c.Root, filepath.Clean("/"+path))
}

// Options say where sources come from.
type Options struct {
	// Repo is the local repository, if there is one. URLs are its addresses beside those of its remotes.
	Repo *git.Repo
	URLs []string
	// Commit, if set, is used in place of Repo's working tree.
	Commit       string
	Replacements []Replacement
	// Aliases are the URLs of chart repositories by name, beside those that Helm knows.
	Aliases   map[string]string
	Offline   bool
	PlainHTTP bool
}

// Fetcher makes each copy once. It is safe for concurrent use.
type Fetcher struct {
	Options
	scratch string

	mu      sync.Mutex
	once    map[string]func() (*Copy, error)
	copies  []*Copy
	mirrors []string
	// folders are the replacements that Folder has made.
	folders []Replacement

	// identities holds the Identity of each URL that has been asked about.
	identities sync.Map
	// generators holds the outcome of ReplaceKSOPS, by file.
	generators sync.Map

	remotes func() ([]string, error)
	refs    func() (git.Refs, error)
}

// NewFetcher keeps its copies under scratch.
func NewFetcher(ctx context.Context, options Options, scratch string) *Fetcher {
	f := &Fetcher{Options: options, scratch: scratch, once: map[string]func() (*Copy, error){}}
	f.remotes = sync.OnceValues(func() ([]string, error) { return f.Repo.Remotes(ctx) })
	f.refs = sync.OnceValues(func() (git.Refs, error) { return f.Repo.Refs(ctx) })
	return f
}

// Fetch returns the copy of a source.
func (f *Fetcher) Fetch(ctx context.Context, address Address) (*Copy, error) {
	key := fmt.Sprintf("%q", []string{address.RepoURL, address.Chart, address.TargetRevision, address.Layer})

	return f.memo(key, func() (*Copy, error) {
		found, err := f.find(ctx, address)
		if err != nil {
			return nil, err
		}

		// Several addresses may share one folder, so each gets a Copy value of its own.
		c := *found
		c.Address = address

		f.mu.Lock()
		defer f.mu.Unlock()
		f.copies = append(f.copies, &c)
		return &c, nil
	})
}

// Copies lists what has been fetched, sorted by address.
func (f *Fetcher) Copies() []*Copy {
	f.mu.Lock()
	defer f.mu.Unlock()

	byAddress := func(a, b *Copy) int { return strings.Compare(a.String(), b.String()) }
	return slices.SortedFunc(slices.Values(f.copies), byAddress)
}

// find takes a source from the first place that has it: a replacement, the local repository, or its server.
func (f *Fetcher) find(ctx context.Context, address Address) (*Copy, error) {
	if replacement := f.ReplacementOf(address); replacement != nil {
		return f.replace(ctx, address, replacement)
	}

	inLocalRepo, remotesErr := f.IsLocalRepo(address)
	if inLocalRepo {
		return f.fromRepo(ctx, address)
	}
	if f.Offline && !isLocal(address.RepoURL) {
		return nil, offlineError(address, remotesErr)
	}

	c, err := f.newCopy(Fetched, func(c *Copy) error { return f.download(ctx, address, c) })
	if err != nil && noSuchRevision.MatchString(err.Error()) {
		return nil, Missing{fmt.Errorf("%s does not exist: %w. Check the revision", address, err)}
	}
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("cannot fetch %s: %w. Check the address and your credentials, "+
			"or replace it in a --sources file%s", address, err, repoURLHint(address))
	}
	return c, err
}

// Missing is the error for a source whose server has answered that it lacks the revision. Argo CD would fail too.
type Missing struct{ error }

// IsMissing reports whether an error is a Missing.
func IsMissing(err error) bool {
	_, is := errors.AsType[Missing](err)
	return is
}

// noSuchRevision matches that answer from git, a chart repository, a registry, and Argo CD's choice among tags.
var noSuchRevision = regexp.MustCompile(`couldn't find remote ref|not our ref|not found in \S+ repository|` +
	`no chart version found|MANIFEST_UNKNOWN|version matching constraint not found`)

// offlineError refuses a remote source. remotesErr is why the local repository's remotes are unknown, if they are.
func offlineError(address Address, remotesErr error) error {
	remedy := "Replace it in a --sources file"
	if remotesErr != nil {
		remedy = fmt.Sprintf("Whether it is the repository at hand cannot be told (%v). %s", remotesErr, remedy)
	} else {
		remedy += repoURLHint(address)
	}

	return fmt.Errorf("%s is not on this machine, and --offline fetches nothing. %s", address, remedy)
}

func repoURLHint(address Address) string {
	if address.IsGit() {
		return ", or give its URL to --repo-url if it is the repository at hand"
	}
	return ""
}

// memo calls create once for each key, and gives every caller that result. It holds no lock while create runs.
func (f *Fetcher) memo(key string, create func() (*Copy, error)) (*Copy, error) {
	f.mu.Lock()
	if f.once[key] == nil {
		f.once[key] = sync.OnceValues(create)
	}
	result := f.once[key]
	f.mu.Unlock()

	return result()
}

// newCopy makes a folder for a copy, lets write fill it, and takes the digest of its files.
func (f *Fetcher) newCopy(origin Origin, write func(*Copy) error) (_ *Copy, err error) {
	c := &Copy{Origin: origin}
	if c.Root, err = os.MkdirTemp(f.scratch, "source-"); err != nil {
		return nil, err
	}
	if err := write(c); err != nil {
		return nil, err
	}
	if c.SHA256, err = digestOf(c.Root); err != nil {
		return nil, err
	}

	c.Revision = cmp.Or(c.Revision, c.SHA256[:40])
	return c, nil
}

func isLocal(url string) bool { return strings.HasPrefix(url, "file://") || filepath.IsAbs(url) }
