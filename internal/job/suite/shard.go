package suite

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// Shard is one of Of parts of a suite, counted from 1.
type Shard struct{ Index, Of int }

// IndexVariable is what Kubernetes gives each pod of an Indexed Job, counted from 0.
const IndexVariable = "JOB_COMPLETION_INDEX"

// ParseShard reads I/N, or N alone in an Indexed Job. The empty text is the whole.
func ParseShard(text string) (Shard, error) {
	if text == "" {
		return Shard{1, 1}, nil
	}

	index, count, _ := strings.Cut("/"+text, "/")
	if before, after, both := strings.Cut(text, "/"); both {
		index = before
		count = after
	}

	i, _ := strconv.Atoi(index)
	if pod, err := strconv.Atoi(os.Getenv(IndexVariable)); index == "" && err == nil {
		i = pod + 1
	}

	n, _ := strconv.Atoi(count)
	if i < 1 || i > n {
		return Shard{}, fmt.Errorf(
			"--shard %s names no shard. Write I/N with I from 1 to N, or N alone where %s is set and less than N",
			text,
			IndexVariable,
		)
	}
	return Shard{i, n}, nil
}

// take deals the jobs out in turn, so that shards differ by at most one, and a heavy chart's runs are spread.
func take[T any](s Shard, jobs []T) (own []T) {
	for i := s.Index - 1; i < len(jobs); i += s.Of {
		own = append(own, jobs[i])
	}
	return own
}

func (s Shard) name() string { return fmt.Sprintf("shard-%d-of-%d", s.Index, s.Of) }

// identity is the same for the shards of one suite, on any machine: the digest of the program's version, the
// flags, and the files of every job.
func (r *suiteRun) identity(jobs []Job) string {
	sum := sha256.New()
	seen := map[string]bool{}
	fmt.Fprintln(
		sum,
		buildinfo.Rehearse(),
		r.Namespace,
		r.Legs,
		r.Phases,
		r.KubeVersion,
		r.Sort(),
		r.CheckImages,
		r.Checks,
		cmp.Or(r.since, &revision{}).commit,
	)
	out, _ := filepath.Abs(r.Out)
	for _, job := range jobs {
		paths, _ := r.reads(job) // its run says what is wrong
		for _, root := range paths {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if absolute, _ := filepath.Abs(
					path,
				); err != nil || seen[path] || absolute == out ||
					entry.Name() == ".git" {
					if err == nil && entry.IsDir() {
						return fs.SkipDir
					}
					return nil
				}

				seen[path] = true
				if entry.Type().IsRegular() {
					fmt.Fprintln(sum, digestOf(path))
				}
				return nil
			})
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
