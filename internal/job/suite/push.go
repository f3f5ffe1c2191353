package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

const shardType = "application/vnd.rehearse.suite.v1+json"

var shardName = regexp.MustCompile(`^shard-\d+-of-\d+$`)

// push stores the shard's index and receipts as one OCI artifact, tagged with the shard's name.
func (r *suiteRun) push(ctx context.Context, index *receipt.Suite) error {
	repository, err := publish.Open(ctx, r.Push, r.PlainHTTP)
	if err != nil {
		return err
	}

	roots := []string{r.Shard.name() + ".yaml"}
	for _, entry := range index.Runs {
		if entry.Result != "" {
			roots = append(roots, entry.Name)
		}
	}

	content := oci.Content{Type: shardType, Config: []byte("{}")}
	addFile := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(r.Out, name))
		content.Files = append(content.Files, oci.File{Name: name, Data: data})
		return err
	}
	for _, root := range roots {
		err = errors.Join(err, fs.WalkDir(os.DirFS(r.Out), root, addFile))
	}
	if err != nil {
		return err
	}

	artifact, err := content.Pack()
	if err != nil {
		return err
	}
	if err := repository.Store.Push(artifact); err != nil {
		return err
	}
	return repository.Store.Tag(artifact.Manifest, r.Shard.name())
}

// pull writes every shard of an OCI repository under a new folder, and returns that folder.
func pull(ctx context.Context, ref string, plainHTTP bool, scratch string) (string, error) {
	repository, err := publish.Open(ctx, ref, plainHTTP)
	if err != nil {
		return "", err
	}

	dir, dirErr := os.MkdirTemp(scratch, "shards-")
	tags, tagsErr := repository.Store.Tags()
	if err := cmp.Or(tagsErr, dirErr); err != nil {
		return "", err
	}

	for _, tag := range tags {
		if !shardName.MatchString(tag) {
			continue
		}
		manifest, err := repository.Store.Manifest(tag)
		if err != nil {
			return "", err
		}

		files, err := oci.Files(repository.Store, manifest)
		for _, file := range files {
			path := filepath.Join(dir, tag, file.Name)
			mkdirErr := os.MkdirAll(filepath.Dir(path), 0o700)
			writeErr := os.WriteFile(path, file.Data, 0o600)
			err = errors.Join(err, mkdirErr, writeErr)
		}
		if err != nil {
			return "", fmt.Errorf("%s:%s: %w", ref, tag, err)
		}
	}

	return dir, nil
}
