package child

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// profileVariable names a folder into which every process of a run writes a CPU profile.
const profileVariable = "REHEARSE_PROFILE"

const stopProfile Call[None, None] = "stop-profile"

// Profile starts a CPU profile of this process if the environment asks for one, and returns what ends it.
func Profile(role string) (stop func()) {
	dir := os.Getenv(profileVariable)
	if dir == "" {
		return func() {}
	}

	path := filepath.Join(dir, fmt.Sprintf("%s-%d.pprof", role, os.Getpid()))
	if err := startProfile(path); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", profileVariable, err)
	}
	return pprof.StopCPUProfile
}

func startProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}

// NewMux returns the routes that every child has.
func NewMux() *http.ServeMux {
	mux := http.NewServeMux()
	stopProfile.Serve(mux, func(context.Context, None) (None, error) {
		pprof.StopCPUProfile()
		return None{}, nil
	})
	return mux
}

// flushProfile lets a child finish its profile before it is killed, and saves the child's log beside the profile.
func (p *Process) flushProfile() {
	dir := os.Getenv(profileVariable)
	if dir == "" {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	_, _ = stopProfile.Do(ctx, p, None{})

	if log, err := os.ReadFile(filepath.Join(p.dir, "log")); err == nil {
		_ = os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.log", p.role, p.command.Process.Pid)), log, 0o600)
	}
}
