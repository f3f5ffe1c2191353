package receipt

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// FileName is the receipt's name in a folder.
const FileName = "receipt.yaml"

const artifactDir = "artifacts"

var artifactName = regexp.MustCompile(`^[a-z-]+-(objects|events|argocd-status|argocd-tree)-[0-9a-f]{12}\.yaml$`)

// NewArtifact names content by its digest, so that writing one run's files never spoils an earlier receipt's.
func NewArtifact(kind string, leg delivery.Leg, phase delivery.Phase, content []byte) Artifact {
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

	unlock, err := claim(dir)
	if err != nil {
		return err
	}
	defer unlock()

	err = errors.Join(markUnfinished(dir), userfile.Remove(filepath.Join(dir, FileName)))
	if err != nil {
		return unwritable(dir, err)
	}
	return userfile.Remove(filepath.Join(dir, asideFile))
}

// claim locks a folder, unless it has a file of the user's in the receipt's place.
func claim(dir string) (unlock func(), err error) {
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

// Write stores the artifacts, then the receipt, and then removes the artifacts of an earlier one.
// Whenever it is cut off, the folder holds a whole receipt or none.
func Write(dir string, whole any, artifacts []Artifact) error {
	text, err := userfile.YAML(whole)
	if err != nil {
		return err
	}

	// Another run that writes here would take this one's artifacts for an earlier receipt's.
	unlock, err := claim(dir)
	if err != nil {
		return err
	}
	defer unlock()

	for _, artifact := range artifacts {
		if err := userfile.WriteWhole(filepath.Join(dir, artifact.Path), artifact.Content, 0o644); err != nil {
			return err
		}
	}

	if err := userfile.WriteWhole(filepath.Join(dir, FileName), text, 0o644); err != nil {
		return err
	}
	return removeEarlier(dir, artifacts)
}

func removeEarlier(dir string, kept []Artifact) error {
	entries, err := os.ReadDir(filepath.Join(dir, artifactDir))
	for _, entry := range entries {
		path := artifactDir + "/" + entry.Name()
		isKept := slices.ContainsFunc(kept, func(a Artifact) bool { return a.Path == path })
		if path == unfinishedFile || (artifactName.MatchString(entry.Name()) && !isKept) {
			err = errors.Join(err, userfile.Remove(filepath.Join(dir, path)))
		}
	}
	return errors.Join(err, userfile.RemovePartial(filepath.Join(dir, artifactDir)))
}

// IsFolder reports whether receipts are written into the folder.
func IsFolder(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, artifactDir))
	_, isChart := os.Stat(filepath.Join(dir, "Chart.yaml"))
	return err == nil && info.IsDir() && isChart != nil
}

// Digest is the SHA-256 of what a value says.
func Digest(value any) string {
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(value); err != nil {
		fmt.Fprint(sum, value) // values may hold what JSON cannot, such as .inf
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// StoredIn notes the way from a receipt's folder to the working directory.
func (c *Command) StoredIn(dir string) {
	from, _ := filepath.Abs(dir)
	here, _ := os.Getwd()
	c.Dir, _ = filepath.Rel(from, here)
}
