package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/confighub"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Gather reads receipts, folders of receipts to any depth, and OCI repositories of shards. It fails if a suite
// among them is incomplete.
func Gather(ctx context.Context, places []string, plainHTTP bool, scratch string) (runs []receipt.Run, err error) {
	shards := map[string]*receipt.Suite{}
	var loose []string
	for _, place := range places {
		root := place
		if strings.HasPrefix(place, "oci://") {
			if root, err = pull(ctx, place, plainHTTP, scratch); err != nil {
				return nil, err
			}
		}

		if !userfile.IsDir(root) {
			loose = append(loose, root)
			continue
		}

		foundBefore := len(shards) + len(loose)
		if err := search(root, shards, &loose); err != nil {
			return nil, err
		}
		if len(shards)+len(loose) == foundBefore {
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

// search adds the indexes under a folder to shards, by file name, and the receipts that belong to no suite to loose.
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
		// In a suite's folder the indexes say which receipts are current, so any others are discarded.
		loose = new([]string)
	} else if userfile.Exists(filepath.Join(dir, receipt.FileName)) || receipt.IsUnfinished(dir) {
		*loose = append(*loose, dir)
		return nil
	}

	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			searchErr := search(filepath.Join(dir, entry.Name()), shards, loose)
			err = cmp.Or(err, searchErr)
		}
	}

	return err
}

// merge returns the runs of all shards, sorted by name. The shards must be exactly those of one finished suite.
func merge(shards map[string]*receipt.Suite) (runs []receipt.Run, _ error) {
	files := slices.Sorted(maps.Keys(shards))
	if len(files) == 0 {
		return nil, nil
	}

	first := shards[files[0]]
	seen := map[int]string{}
	for _, file := range files {
		index := shards[file]
		switch {
		case index.Result == "":
			return nil, fmt.Errorf("shard %d/%d has not finished (%s). Run it again, and it goes on where it stopped",
				index.Shard, index.Shards, file)
		case !isComplete(index):
			return nil, fmt.Errorf("%s is damaged. Run that shard again", file)
		case !sameSuite(index, first):
			return nil, fmt.Errorf("%s and %s are of different charts, flags or versions. "+
				"Run the older again, or remove it", files[0], file)
		case seen[index.Shard] != "":
			return nil, fmt.Errorf("%s and %s are the same shard. Give only one", seen[index.Shard], file)
		}

		seen[index.Shard] = file
		shardRuns, err := runsOf(index, filepath.Dir(file))
		if err != nil {
			return nil, err
		}
		runs = append(runs, shardRuns...)
	}

	for i := 1; i <= first.Shards; i++ {
		if seen[i] == "" {
			return nil, fmt.Errorf("shard %d/%d is missing. Run it, or add its folder", i, first.Shards)
		}
	}

	slices.SortFunc(runs, func(a, b receipt.Run) int { return strings.Compare(a.Name, b.Name) })
	return runs, nil
}

func sameSuite(a, b *receipt.Suite) bool {
	return a.Shards == b.Shards && slices.Equal(a.Planned, b.Planned) && a.InputsSHA256 == b.InputsSHA256
}

// isComplete reports whether an index has an outcome for each of its shard's runs.
func isComplete(index *receipt.Suite) bool {
	if index.Shard < 1 || index.Shard > index.Shards {
		return false
	}

	planned := take(Shard{index.Shard, index.Shards}, index.Planned)
	isOutcomeOf := func(name string, r receipt.SuiteRun) bool {
		return r.Name == name && (r.Result != "" || r.Error != "" || r.Skipped != "")
	}
	return slices.EqualFunc(planned, index.Runs, isOutcomeOf)
}

// runsOf reads the receipts that an index in a folder lists.
func runsOf(index *receipt.Suite, folder string) (runs []receipt.Run, _ error) {
	for _, entry := range index.Runs {
		one := receipt.Run{SuiteRun: entry, InSuite: true, ChangedSince: index.ChangedSince}
		dir := filepath.Join(folder, filepath.Base(entry.Name))
		if entry.Result != "" {
			if err := read(&one, dir); err != nil {
				return nil, err
			}
			if one.Result != entry.Result {
				return nil, fmt.Errorf("%s is not the receipt that its shard lists. Run that shard again", dir)
			}
		}

		runs = append(runs, one)
	}
	return runs, nil
}

// read fills a run from its receipt, and fails if the receipt does not verify.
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
