package chart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/cluster/catalogue"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/limit"
)

// pollInterval is how often the inputs are checked. Polling works on every file system, and with editors that save by
// renaming, where change notifications do not.
const pollInterval = 50 * time.Millisecond

// settleInterval is how long files that have changed must stay as they are. If a save takes longer, the run starts
// again.
const settleInterval = 15 * time.Millisecond

// Watcher holds the callbacks of Watch.
type Watcher struct {
	// Rehearse runs once. Its context ends if an input changes meanwhile.
	Rehearse func(context.Context)
	// Warm is called when the clusters for the next run are ready.
	Warm func()
}

// Watch rehearses now and after each change of an input, until ctx ends.
func Watch(ctx context.Context, pool *run.Pool, request *Request, watcher Watcher) error {
	if _, err := buildinfo.KubeVersion(request.KubeVersion); err != nil {
		return fmt.Errorf("--kube-version: %w", err)
	}

	paths := watched(request)
	if resolved, _, err := request.resolve(); err == nil {
		paths = append(paths, watched(resolved)...)
		slices.Sort(paths)
		paths = slices.Compact(paths)
	}

	for ctx.Err() == nil {
		// unchanged ends when an input changes.
		unchanged, changed := context.WithCancel(ctx)
		before := fingerprint(paths)
		go func() {
			defer changed()
			awaitChange(unchanged, paths, before)
		}()

		watcher.Rehearse(unchanged)
		if limit.RenderAbandoned() {
			return errors.New("a template cannot be stopped, so the watch ends. Correct it, and start again")
		}

		go func() {
			if warm(ctx, pool, request) == nil && unchanged.Err() == nil {
				watcher.Warm()
			}
		}()
		<-unchanged.Done()
	}
	return nil
}

// warm starts the clusters and the Argo CD that the next run of the request will need, and returns once they work.
func warm(ctx context.Context, pool *run.Pool, request *Request) error {
	if resolved, _, err := request.resolve(); err == nil {
		request = resolved
	}

	// If the facts cannot be read, the run has said so, and the next save may mend them.
	setup, err := request.Outline(ctx)
	if err != nil {
		return nil //nolint:nilerr // see above
	}

	var starts errgroup.Group
	if request.needsArgoCD() {
		starts.Go(func() error { return pool.WarmHub(ctx, request.argoConfig(setup)) })
	}
	starts.Go(func() error {
		return pool.WarmClusters(ctx, request.Target, setup, min(len(request.Legs), request.SideBySide()))
	})
	return starts.Wait()
}

// watched lists the files and folders that a request reads.
func watched(r *Request) []string {
	paths := []string{r.Chart.Ref, r.From.Ref, r.Application, r.HelmRelease, r.Config, waiver.FileName}
	paths = slices.Concat(paths, r.Values.ValueFiles, r.FromValues)

	named, _ := facts.Files(r.Facts) // the run itself reports what is wrong with the facts
	paths = append(paths, named...)

	for _, location := range r.Schemas.Locations {
		if !catalogue.IsURL(location) {
			paths = append(paths, catalogue.Folder(location))
		}
	}

	for _, assignment := range r.Values.FileValues {
		_, path, _ := strings.Cut(assignment, "=")
		paths = append(paths, path)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// awaitChange returns once the files differ from before and have stopped changing.
func awaitChange(ctx context.Context, paths []string, before string) {
	last := before

	for {
		pause := pollInterval
		if last != before {
			pause = settleInterval
		}

		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}

		now := fingerprint(paths)
		if now != before && now == last {
			return
		}

		last = now
	}
}

// fingerprint is a digest of the name, size and modification time of every file under the paths.
func fingerprint(paths []string) string {
	sum := sha256.New()
	for _, root := range paths {
		if resolved, err := filepath.EvalSymlinks(root); err == nil {
			root = resolved
		}

		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // a path that is missing now may be saved later
			}

			// Neither git's files nor our own results are inputs.
			if entry.IsDir() && (entry.Name() == ".git" || receipt.IsFolder(path)) {
				return fs.SkipDir
			}

			isSwapFile := strings.HasSuffix(path, ".swp")
			if info, err := os.Stat(path); err == nil && !info.IsDir() && !isSwapFile {
				fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		})
	}
	return string(sum.Sum(nil))
}
