package receipt

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// FileName is the receipt's name in a folder.
const FileName = "receipt.yaml"

const artifactDir = "artifacts"

// artifactName matches the file names that NewArtifact gives.
var artifactName = regexp.MustCompile(`^[a-z-]+-(objects|events|staged|argocd-(status|tree|root))-[0-9a-f]{12}\.yaml$`)

// IsArtifact reports whether a path is that of a receipt's artifact.
func IsArtifact(path string) bool {
	return filepath.Base(filepath.Dir(path)) == artifactDir && artifactName.MatchString(filepath.Base(path))
}

// NewArtifact returns an artifact whose path includes the digest of its content. Writing one run's artifacts therefore
// never overwrites those of an earlier receipt.
func NewArtifact(kind string, leg legs.Name, phase delivery.Phase, content []byte) Artifact {
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	return Artifact{
		Path:    fmt.Sprintf("%s/%s-%s-%s-%s.yaml", artifactDir, leg, phase, kind, digest[:12]),
		SHA256:  digest,
		Kind:    kind,
		Leg:     leg,
		Phase:   phase,
		Content: content,
	}
}

// Prepare makes sure, before a run, that its receipt can be written, and withdraws an earlier one.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return unwritable(dir, err)
	}

	unlock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer unlock()

	markErr := markUnfinished(dir)
	removeErr := userfile.Remove(filepath.Join(dir, FileName))
	if err := errors.Join(markErr, removeErr); err != nil {
		return unwritable(dir, err)
	}
	return userfile.Remove(filepath.Join(dir, asideFile))
}

// lockFolder locks a receipt's folder. It fails if the folder has a receipt.yaml that rehearse did not write.
func lockFolder(dir string) (unlock func(), err error) {
	unlock, err = userfile.LockIfAble(dir)
	if err != nil {
		return nil, err
	}

	if err := checkReplaceable(dir); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func unwritable(dir string, err error) error {
	return fmt.Errorf("--out %s: %w. Give a folder that you can write", dir, err)
}

// Write stores the artifacts, then the receipt, and then removes the artifacts of an earlier receipt.
// Wherever it is interrupted, the folder holds either a complete receipt or none.
func Write(dir string, whole any, artifacts []Artifact) error {
	text, err := userfile.YAML(whole)
	if err != nil {
		return err
	}

	// Without the lock, another run that writes here would remove this run's artifacts as stale.
	unlock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer unlock()

	for _, artifact := range artifacts {
		if err := userfile.WriteAtomic(filepath.Join(dir, artifact.Path), artifact.Content, 0o644); err != nil {
			return err
		}
	}

	if err := userfile.WriteAtomic(filepath.Join(dir, FileName), text, 0o644); err != nil {
		return err
	}
	return removeStale(dir, artifacts)
}

// removeStale removes the unfinished marker, partly written files, and every artifact that is not among kept.
func removeStale(dir string, kept []Artifact) error {
	isKept := map[string]bool{}
	for _, artifact := range kept {
		isKept[artifact.Path] = true
	}

	entries, err := os.ReadDir(filepath.Join(dir, artifactDir))
	for _, entry := range entries {
		path := artifactDir + "/" + entry.Name()
		isStaleArtifact := artifactName.MatchString(entry.Name()) && !isKept[path]
		if path == unfinishedFile || isStaleArtifact {
			err = errors.Join(err, userfile.Remove(filepath.Join(dir, path)))
		}
	}

	return errors.Join(err, userfile.RemovePartial(filepath.Join(dir, artifactDir)))
}

// IsFolder reports whether dir is a folder that receipts are written into: it has an artifacts folder, and is not a
// chart.
func IsFolder(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, artifactDir))
	hasArtifacts := err == nil && info.IsDir()

	_, err = os.Stat(filepath.Join(dir, "Chart.yaml"))
	isChart := err == nil

	return hasArtifacts && !isChart
}

// StoredIn records the working directory as a path relative to dir, the receipt's folder.
func (c *Command) StoredIn(dir string) {
	from, _ := filepath.Abs(dir)
	here, _ := os.Getwd()
	c.Dir, _ = filepath.Rel(from, here)
}
