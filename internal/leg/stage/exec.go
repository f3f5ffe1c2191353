package stage

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// tied runs $1, and kills its whole process group once descriptor 3 closes: when we let go of it, or die.
const tied = `(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec 3<&-; /bin/sh -c "$1"`

// keptOutput is how much of the end of a command's output is read.
const keptOutput = 1 << 20

// oneCommand keeps legs that run side by side from meeting in the command's files and ports.
var oneCommand struct {
	sync.Mutex
	spent time.Duration
}

// TimeInCommands waits for the command that is running, and returns how long all have run so far.
func TimeInCommands() time.Duration {
	oneCommand.Lock()
	defer oneCommand.Unlock()
	return oneCommand.spent
}

// isDelivered reports whether each of the releases' own objects has reached the cluster.
func isDelivered(now *snapshot.Snapshot, records []*delivery.Record) bool {
	for _, record := range records {
		isMissing := func(key object.Key) bool { return !now.Has(key) || record.Refused(key) }
		if record.Items == nil || slices.ContainsFunc(record.Keys(delivery.Ordinary), isMissing) {
			return false
		}
	}
	return true
}

// execIfStuck runs the user's command before its turn if a workload is not ready, as that may be waiting for it.
func (s *Stage) execIfStuck(ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record) (bool, error) {
	if s.due.Exec == "" || !isDelivered(now, records) {
		return false, nil
	}

	for _, record := range records {
		for _, key := range record.Keys(delivery.Ordinary) {
			if _, makesPods := workload.TemplatePath(key.GroupKind()); makesPods && now.Unready(key) != "" {
				return true, s.exec(ctx, record)
			}
		}
	}
	return false, nil
}

// execIfDue runs the user's command, unless it has run or the delivery did not finish.
func (s *Stage) execIfDue(ctx context.Context, records []*delivery.Record) error {
	now, err := s.Now(ctx)
	if err != nil || s.due.Exec == "" {
		return err
	}

	if !isDelivered(now, records) {
		s.skip(delivery.Exec, records[0])
		return nil
	}
	return s.exec(ctx, records[0])
}

// exec runs the user's command. That it fails is a result.
func (s *Stage) exec(ctx context.Context, record *delivery.Record) error {
	script := s.due.Exec
	s.due.Exec = ""

	oneCommand.Lock()
	defer oneCommand.Unlock()

	dir, err := os.MkdirTemp(s.scratch, "exec-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// An installer's writes would hold back the pods that the command may wait for.
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(s.Observer().Kubeconfig(record.Namespace), kubeconfig); err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, s.deadline.Timeout)
	defer cancel()

	command := exec.CommandContext(limited, "/bin/sh", "-c", tied, "rehearse", script)
	command.Env = append(os.Environ(),
		"KUBECONFIG="+kubeconfig,
		"KUBECACHEDIR="+filepath.Join(dir, "cache"),
		"REHEARSE_LEG="+string(record.Leg),
		"REHEARSE_PHASE="+string(record.Phase),
		"REHEARSE_NAMESPACE="+record.Namespace,
		"REHEARSE_RELEASE="+s.release,
	)

	start := time.Now()
	output, err := runTied(command, filepath.Join(dir, "output"))
	oneCommand.spent += time.Since(start)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("--exec: %w", err)
	}

	code := command.ProcessState.ExitCode()
	check := delivery.Check{Name: delivery.Exec, Outcome: outcomeOf(code == 0), ExitCode: &code, Output: output}
	check.Message = fmt.Sprintf("exited with code %d", code)
	if limited.Err() != nil {
		check.Message = fmt.Sprintf("had not ended after %s", s.deadline.Timeout)
	}
	s.note(record, start, check)

	clear(s.abandoned) // the command may have brought what they lacked
	return nil
}

// runTied returns the end of a command's output. That goes to a file: a pipe would stay open in what the command
// leaves running.
func runTied(command *exec.Cmd, path string) (string, error) {
	output, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer output.Close()

	theirEnd, ourEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer theirEnd.Close()
	defer ourEnd.Close()

	command.Stdout = output
	command.Stderr = output
	command.ExtraFiles = []*os.File{theirEnd}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Run(); command.ProcessState == nil {
		return "", err
	}

	size, err := output.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}

	text, err := io.ReadAll(io.NewSectionReader(output, max(0, size-keptOutput), keptOutput))
	return string(text), err
}
