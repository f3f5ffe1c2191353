package child

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Marker is the first argument of a child, followed by its role.
const Marker = "__child"

// Process is the parent's handle on a child.
type Process struct {
	// URL is where the child serves. Requests may be sent at once: they wait until it accepts them.
	URL         string
	Credentials Credentials

	role, dir string
	workspace *Workspace
	command   *exec.Cmd
	// stdin is kept open for as long as the child lives. If it closes, the child knows that the parent has died.
	stdin  io.Closer
	client *http.Client
	exited chan struct{}
	stop   sync.Once
}

// startMessage is the first and only thing that a child reads from its standard input.
type startMessage struct {
	Workspace   string
	Credentials Credentials
	Config      json.RawMessage
}

// Start runs this binary in the given role. The child sees only env, beside a HOME, TMPDIR and PATH of its own.
func (w *Workspace) Start(role string, config any, env ...string) (*Process, error) {
	w.mu.Lock()
	defer w.mu.Unlock()

	if w.closed {
		return nil, errors.New("the run has ended")
	}

	process := &Process{role: role, workspace: w, exited: make(chan struct{})}
	if err := process.start(config, env); err != nil {
		return nil, fmt.Errorf("cannot start the embedded %s: %w", role, err)
	}

	w.children[process] = struct{}{}
	return process, nil
}

func (p *Process) start(config any, env []string) (err error) {
	p.Credentials, err = newCredentials()
	if err != nil {
		return err
	}

	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}

	p.dir, err = os.MkdirTemp(p.workspace.dir, p.role+"-")
	if err != nil {
		return err
	}

	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()

	port, err := p.listen()
	if err != nil {
		return err
	}
	defer port.Close()

	self, err := os.Executable()
	if err != nil {
		return err
	}

	p.command = p.newCommand(self, env, log, port)
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return err
	}

	p.stdin = stdin
	if err := p.command.Start(); err != nil {
		return err
	}

	go func() {
		message := startMessage{Workspace: p.workspace.dir, Credentials: p.Credentials, Config: encoded}

		// A failed write means that the child died, which every call to it reports.
		_ = json.NewEncoder(stdin).Encode(message)
		_ = p.command.Wait()
		close(p.exited)
	}()

	return nil
}

// newCommand prepares the child's command. The child inherits port as file descriptor 3.
func (p *Process) newCommand(executable string, env []string, log, port *os.File) *exec.Cmd {
	baseEnv := []string{
		"HOME=" + p.dir,
		"TMPDIR=" + p.dir,
		"PATH=" + filepath.Join(p.dir, "bin"),
		"GOGC=" + os.Getenv("GOGC"),
		profileVariable + "=" + os.Getenv(profileVariable),
	}

	command := exec.Command(executable, Marker, p.role)
	command.Dir = p.dir
	command.Env = append(baseEnv, env...)
	command.Stdout = log
	command.Stderr = log
	command.ExtraFiles = []*os.File{port}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is the parent's to handle
	return command
}

// listen opens the child's port in the parent, so that its address is known at once and nobody can take it.
func (p *Process) listen() (*os.File, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()

	p.URL = "https://" + listener.Addr().String()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.Credentials.Cert)
	p.client = &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
	}
	return listener.File()
}

// Exited is closed once the child has ended, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop kills the child and removes its folder. Nothing in it is worth a graceful end.
func (p *Process) Stop() {
	p.stop.Do(func() {
		p.flushProfile()
		select {
		case <-p.exited:
		default:
			_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}

		p.client.CloseIdleConnections()
		_ = removeAll(p.dir) // the workspace tries again, and reports

		p.workspace.mu.Lock()
		defer p.workspace.mu.Unlock()
		delete(p.workspace.children, p)
	})
}

// ExitError describes how a child that has exited ended, with the end of its log.
func (p *Process) ExitError() error {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	text := string(log)

	// After a crash, the start of the trace says more than the end of the log.
	for _, start := range []string{"\npanic: ", "\nfatal error: "} {
		if _, trace, found := strings.Cut(text, start); found {
			lines := strings.Split(start[1:]+trace, "\n")
			text = strings.Join(lines[:min(len(lines), 12)], "\n")
		}
	}

	lines := strings.Split(strings.TrimSpace(text), "\n")
	tail := strings.Join(lines[max(0, len(lines)-12):], "\n  ")
	return fmt.Errorf("the embedded %s ended (%s). Check free memory and disk space. Its log ends:\n  %s",
		p.role, p.command.ProcessState, tail)
}
