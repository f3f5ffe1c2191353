package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/confighub"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const shardType = "application/vnd.rehearse.suite.v1+json"

var shardName = regexp.MustCompile(`^shard-\d+-of-\d+$`)

// push stores the shard's files as an artifact, under its name as a tag.
func (r *suiteRun) push(ctx context.Context, index *receipt.Suite) error {
	repository, err := publish.Open(ctx, r.Push, r.PlainHTTP)
	if err != nil {
		return err
	}

	content := oci.Content{Type: shardType, Config: []byte("{}")}
	roots := []string{r.Shard.name() + ".yaml"}
	for _, entry := range index.Runs {
		if entry.Result != "" {
			roots = append(roots, entry.Name)
		}
	}

	for _, root := range roots {
		err = errors.Join(err, fs.WalkDir(os.DirFS(r.Out), root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(filepath.Join(r.Out, name))
			content.Files = append(content.Files, oci.File{Name: name, Data: data})
			return err
		}))
	}

	artifact, notPacked := content.Pack()
	err = cmp.Or(err, notPacked)
	if err == nil {
		err = repository.Store.Push(artifact)
	}
	if err != nil {
		return err
	}

	return repository.Store.Tag(artifact.Manifest, r.Shard.name())
}

// pull writes every shard of a repository under a new folder.
func pull(ctx context.Context, ref string, plainHTTP bool, scratch string) (string, error) {
	repository, err := publish.Open(ctx, ref, plainHTTP)
	if err != nil {
		return "", err
	}

	dir, noDir := os.MkdirTemp(scratch, "shards-")
	tags, err := repository.Store.Tags()
	if err = cmp.Or(err, noDir); err != nil {
		return "", err
	}

	for _, tag := range slices.DeleteFunc(tags, func(tag string) bool { return !shardName.MatchString(tag) }) {
		manifest, err := repository.Store.Manifest(tag)
		if err != nil {
			return "", err
		}

		files, err := oci.Files(repository.Store, manifest)
		for _, file := range files {
			path := filepath.Join(dir, tag, file.Name)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, file.Data, 0o600))
		}

		if err != nil {
			return "", fmt.Errorf("%s:%s: %w", ref, tag, err)
		}
	}

	return dir, nil
}

// Gather reads receipts, folders of them to any depth, and repositories of shards. It fails unless each suite
// among them is whole.
func Gather(ctx context.Context, places []string, plainHTTP bool, scratch string) (runs []receipt.Run, err error) {
	shards := map[string]*receipt.Suite{}
	var loose []string
	for _, place := range places {
		root := place
		before := len(shards) + len(loose)
		if strings.HasPrefix(place, "oci://") {
			if root, err = pull(ctx, place, plainHTTP, scratch); err != nil {
				return nil, err
			}
		}

		if !userfile.IsDir(root) {
			loose = append(loose, root)
		} else if err := search(root, shards, &loose); err != nil {
			return nil, err
		} else if len(shards)+len(loose) == before {
			return nil, fmt.Errorf("%s holds no receipt. Give what --out or --push wrote", place)
		}
	}

	if runs, err = merge(shards); err != nil {
		return nil, err
	}

	for _, path := range loose {
		one := receipt.Run{}
		if err := read(&one, path); err != nil {
			return nil, err
		}
		runs = append(runs, one)
	}

	return runs, nil
}

// search takes no loose receipt from a suite's folder, whose indexes say which are current.
func search(dir string, shards map[string]*receipt.Suite, loose *[]string) error {
	files, err := indexesIn(dir)
	if err != nil {
		return err
	}

	for _, file := range files {
		shards[file], err = readIndex(file)
		if err != nil {
			return err
		}
	}

	if len(files) > 0 {
		loose = new([]string)
	} else if userfile.Exists(filepath.Join(dir, receipt.FileName)) || receipt.IsUnfinished(dir) {
		*loose = append(*loose, dir)
		return nil
	}

	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = cmp.Or(err, search(filepath.Join(dir, entry.Name()), shards, loose))
		}
	}

	return err
}

func merge(shards map[string]*receipt.Suite) (runs []receipt.Run, _ error) {
	files := slices.Sorted(maps.Keys(shards))
	if len(files) == 0 {
		return nil, nil
	}

	first := shards[files[0]]
	seen := map[int]string{}
	for _, file := range files {
		switch index := shards[file]; {
		case index.Result == "":
			return nil, fmt.Errorf(
				"shard %d/%d has not finished (%s). Run it again, and it goes on where it stopped",
				index.Shard,
				index.Shards,
				file,
			)
		case !isWhole(index):
			return nil, fmt.Errorf("%s is damaged. Run that shard again", file)
		case index.Shards != first.Shards || !slices.Equal(index.Planned, first.Planned) || index.InputsSHA256 != first.InputsSHA256:
			return nil, fmt.Errorf(
				"%s and %s are of different charts, flags or versions. Run the older again, or remove it",
				files[0],
				file,
			)
		case seen[index.Shard] != "":
			return nil, fmt.Errorf("%s and %s are the same shard. Give only one", seen[index.Shard], file)
		}

		seen[shards[file].Shard] = file
		own, err := runsOf(shards[file], filepath.Dir(file))
		runs = append(runs, own...)
		if err != nil {
			return nil, err
		}
	}

	for i := 1; i <= first.Shards; i++ {
		if seen[i] == "" {
			return nil, fmt.Errorf("shard %d/%d is missing. Run it, or add its folder", i, first.Shards)
		}
	}

	slices.SortFunc(runs, func(a, b receipt.Run) int { return strings.Compare(a.Name, b.Name) })
	return runs, nil
}

// isWhole reports whether an index has an outcome for each of its shard's runs.
func isWhole(index *receipt.Suite) bool {
	return index.Shard >= 1 && index.Shard <= index.Shards &&
		slices.EqualFunc(take(Shard{index.Shard, index.Shards}, index.Planned), index.Runs,
			func(name string, r receipt.SuiteRun) bool {
				return r.Name == name && string(r.Result)+r.Error+r.Skipped != ""
			})
}

// runsOf reads the receipts that an index in a folder lists.
func runsOf(index *receipt.Suite, folder string) (runs []receipt.Run, _ error) {
	for _, entry := range index.Runs {
		one := receipt.Run{SuiteRun: entry, InSuite: true, ChangedSince: index.ChangedSince}
		dir := filepath.Join(folder, filepath.Base(entry.Name))
		if entry.Result != "" {
			if err := read(&one, dir); err != nil {
				return nil, err
			} else if one.Result != entry.Result {
				return nil, fmt.Errorf("%s is not the receipt that its shard lists. Run that shard again", dir)
			}
		}

		runs = append(runs, one)
	}
	return runs, nil
}

// read fills a run from its receipt, which must be sound.
func read(one *receipt.Run, path string) (err error) {
	if one.Chart, one.Walk, err = confighub.Read(path); err != nil {
		return err
	}

	stored, err := receipt.Open(path)
	if err != nil {
		return err
	}

	check := verify.ReceiptAlone
	remedy := "The receipt is damaged, so it has no result to show. Run it again"
	if one.InSuite {
		check = verify.Receipt
		remedy = "Run that shard again"
	}

	hasDigests := stored.Kind() != confighub.Kind
	if hasDigests {
		if problems := check(stored); len(problems) > 0 {
			return fmt.Errorf("%w\n%s", errors.Join(problems...), remedy)
		}
	}

	one.Describe(stored)
	return nil
}
