package fetch

import (
	"net"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// remoteURL matches every form in which git and Argo CD take a repository: with a scheme or without, and with a
// slash or a colon before the path.
var remoteURL = regexp.MustCompile(`^(?:([a-z+]+)://)?(?:[^/]*@)?(\[[^\]]*\]|[^:/]*)(?::(\d+)(?:/|$))?[:/]*(.*)$`)

// hostAliases are the hosts on which a forge serves the same repositories over SSH.
var hostAliases = map[string]string{
	"ssh.github.com":       "github.com",
	"altssh.gitlab.com":    "gitlab.com",
	"altssh.bitbucket.org": "bitbucket.org",
	"ssh.dev.azure.com":    "dev.azure.com",
}

// forgePaths matches what Azure DevOps and Bitbucket Server put into a path under only one of SSH and HTTPS.
var forgePaths = regexp.MustCompile(`^v3/|^scm/|\b_git/`)

// location is a remote repository's URL, taken apart.
type location struct{ scheme, host, port, path string }

func locationOf(address string) location {
	match := remoteURL.FindStringSubmatch(strings.ToLower(strings.TrimSpace(address)))
	if match == nil {
		return location{path: address}
	}

	l := location{scheme: match[1], host: strings.TrimPrefix(match[2], "www."), port: match[3], path: match[4]}
	if alias := hostAliases[l.host]; alias != "" {
		l.host = alias
	}

	// In git's short form for SSH, a number after the colon starts the path.
	if l.scheme == "" && strings.Contains(address, "@") && l.port != "" {
		l.path = l.port + "/" + l.path
		l.port = ""
	}

	l.path = strings.TrimRight(strings.TrimSuffix(strings.TrimRight(l.path, "/"), ".git"), "/")
	return l
}

// Identity normalizes a repository's URL, so that all its spellings are equal, over SSH and HTTPS alike.
func Identity(address string) string {
	if isLocal(address) {
		path := strings.TrimPrefix(address, "file://")
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		return strings.TrimSuffix(strings.TrimSuffix(filepath.Clean(path), ".git"), "/")
	}

	l := locationOf(address)
	host := l.host
	overHTTP := !strings.Contains(l.scheme, "ssh") && l.scheme != "git"
	if overHTTP && !slices.Contains([]string{"", "80", "443"}, l.port) {
		host += ":" + l.port
	}
	return path.Join(host, forgePaths.ReplaceAllString(l.path, ""))
}

// isInCluster reports whether the host is a Service: NAME, NAME.NAMESPACE on a port, or a name under .svc.
func (l location) isInCluster() bool {
	if net.ParseIP(strings.Trim(l.host, "[]")) != nil || l.host == "localhost" {
		return false
	}

	labels := strings.Split(l.host, ".")
	_, isPublic := publicsuffix.PublicSuffix(l.host)
	isShortName := len(labels) == 2 && !isPublic && (l.port != "" || l.scheme == "http")
	return len(labels) == 1 || isShortName || (len(labels) > 2 && labels[2] == "svc")
}

// Recognize takes a URL for a mirror or the upstream of the local repository, if the local repository has one of the
// paths that a source names in it. The URL must also end in the same name as a remote's, or lie inside the cluster.
func (f *Fetcher) Recognize(address Address, paths ...string) {
	if f.Repo == nil || !address.IsGit() || isLocal(address.RepoURL) || f.ReplacementOf(address) != nil {
		return
	}
	if known, _ := f.IsLocalRepo(address); known || looksLikeTag.MatchString(address.TargetRevision) {
		return
	}

	l := locationOf(address.RepoURL)
	remotes, _ := f.remotes()
	hasName := func(remote string) bool { return path.Base(Identity(remote)) == path.Base(l.path) }
	isHere := func(name string) bool {
		return filepath.Clean("/"+name) != "/" && userfile.Exists(filepath.Join(f.Repo.Dir, filepath.Clean("/"+name)))
	}

	if (l.isInCluster() || slices.ContainsFunc(remotes, hasName)) && slices.ContainsFunc(paths, isHere) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.mirrors = append(f.mirrors, address.RepoURL)
	}
}

// Mirrors are the URLs that Recognize has taken for the local repository's.
func (f *Fetcher) Mirrors() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.mirrors)
}
