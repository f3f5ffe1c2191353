package suite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

func (s Shard) indexIn(dir string) string { return filepath.Join(dir, s.name()+".yaml") }

// unfinishedIndex returns an index without a result, so that no report takes the shard for finished.
func (s Shard) unfinishedIndex() *receipt.Suite {
	return &receipt.Suite{
		APIVersion: userfile.APIVersion, Kind: receipt.SuiteKind,
		Shard: s.Index, Shards: s.Of,
		Planned: []string{}, Runs: []receipt.SuiteRun{},
	}
}

// indexesIn lists the files of a folder that are named like a shard's index.
func indexesIn(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if shardName.MatchString(strings.TrimSuffix(entry.Name(), ".yaml")) && !entry.IsDir() {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, err
}

func readIndex(file string) (*receipt.Suite, error) {
	damaged := fmt.Errorf("%s is damaged. Run that shard again", file)
	text, err := userfile.Read(file)
	if err != nil {
		return nil, damaged
	}

	index := &receipt.Suite{}
	err = yaml.Unmarshal(text, index)
	if err != nil || index.Kind != receipt.SuiteKind || userfile.HasMoreDocuments(text) {
		return nil, damaged
	}
	return index, nil
}

// isIndex reports whether a text is an index, even one that is damaged or was cut off within its first line.
func isIndex(text []byte) bool {
	start := []byte("apiVersion: " + userfile.APIVersion)
	return bytes.Contains(text, start) || bytes.HasPrefix(start, text)
}

func writeIndex(file string, index *receipt.Suite) error {
	if err := userfile.CheckReplaceable(file, isIndex); err != nil {
		return err
	}

	text, err := userfile.YAML(index)
	if err != nil {
		return err
	}
	return userfile.WriteAtomic(file, text, 0o644)
}

// Withdraw keeps what an earlier suite left in a folder from being taken for the results of a new run.
// shard is the value of --shard. If it is invalid, any shard may have been meant, so all are withdrawn.
func Withdraw(dir, shard string) error {
	files, err := indexesIn(dir)
	if len(files) == 0 {
		return errors.Join(err, receipt.Withdraw(dir))
	}

	if own, err := ParseShard(shard); err == nil {
		return own.begin(dir)
	}

	for _, file := range files {
		if index, readErr := readIndex(file); readErr == nil {
			err = errors.Join(err, Shard{index.Shard, index.Shards}.begin(dir))
		}
	}
	return err
}

// begin marks the shard as unfinished, and sets its earlier receipts aside until their inputs prove unchanged.
func (s Shard) begin(dir string) error {
	earlier, readErr := readIndex(s.indexIn(dir))
	err := writeIndex(s.indexIn(dir), s.unfinishedIndex())

	if readErr == nil {
		for _, entry := range earlier.Runs {
			// If the folder holds a file that rehearse did not write, the job's run reports that.
			_ = receipt.SetAside(filepath.Join(dir, filepath.Base(entry.Name)))
		}
	}
	return err
}
