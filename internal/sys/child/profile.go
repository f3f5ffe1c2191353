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

	file, err := os.Create(filepath.Join(dir, fmt.Sprintf("%s-%d.pprof", role, os.Getpid())))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", profileVariable, err)
	}
	return pprof.StopCPUProfile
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

// flushProfile lets a child write its profile, and keeps its log beside that, before it is killed.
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
