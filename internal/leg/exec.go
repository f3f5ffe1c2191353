package leg

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/model/delivery"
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
	if err := clientcmd.WriteToFile(s.own.Kubeconfig(record.Namespace), filepath.Join(dir, "kubeconfig")); err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	command := exec.CommandContext(limited, "/bin/sh", "-c", tied, "rehearse", script)
	command.Env = append(
		os.Environ(),
		"KUBECONFIG="+filepath.Join(dir, "kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(dir, "cache"),
		"REHEARSE_LEG="+string(
			record.Leg,
		),
		"REHEARSE_PHASE="+string(record.Phase),
		"REHEARSE_NAMESPACE="+record.Namespace,
		"REHEARSE_RELEASE="+s.release,
	)
	start := time.Now()
	output, err := runTied(command, filepath.Join(dir, "output"))
	oneCommand.spent += time.Since(start)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("--exec: %w", err)
	}

	code := command.ProcessState.ExitCode()
	message := fmt.Sprintf("exited with code %d", code)
	if limited.Err() != nil {
		message = fmt.Sprintf("had not ended after %s", s.timeout)
	}

	check := s.note(delivery.Exec, record, start, code == 0, message)
	check.ExitCode = &code
	check.Output = output
	clear(s.abandoned)
	return nil
}

// runTied writes the output to a file: a pipe would stay open in what the command leaves running.
func runTied(command *exec.Cmd, path string) (string, error) {
	output, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer output.Close()
	lifeline, held, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer lifeline.Close()
	defer held.Close()
	command.Stdout = output
	command.Stderr = output
	command.ExtraFiles = []*os.File{lifeline}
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
