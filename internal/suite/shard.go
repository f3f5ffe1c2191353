package suite

import (
	"fmt"
	"os"
	"strconv"
	"strings"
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
		index, count = before, after
	}
	i, _ := strconv.Atoi(index)
	if pod, err := strconv.Atoi(os.Getenv(IndexVariable)); index == "" && err == nil {
		i = pod + 1
	}
	n, _ := strconv.Atoi(count)
	if i < 1 || i > n {
		return Shard{}, fmt.Errorf("--shard %s names no shard. Write I/N with I from 1 to N, or N alone where %s is set and less than N", text, IndexVariable)
	}
	return Shard{i, n}, nil
}

// take deals the jobs out in turn, so that shards differ by at most one, and a heavy chart's runs are spread.
func (s Shard) take(jobs []Job) (own []Job) {
	for i := s.Index - 1; i < len(jobs); i += s.Of {
		own = append(own, jobs[i])
	}
	return own
}

func (s Shard) name() string { return fmt.Sprintf("shard-%d-of-%d", s.Index, s.Of) }
