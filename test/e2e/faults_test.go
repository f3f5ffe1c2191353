package e2e

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/test/proctree"
)

// faulty is a run that must be blocked, so that a pass is never right.
func faulty(t *testing.T) *process {
	t.Helper()
	return command(t, chartOf(t, deployment("web", mountsSecret("gone")...), configMap("c", "a: b")), "chart", "chart",
		"-o", "json", "--legs", "helm,argocd", "--out", "out")
}

// survives requires the right verdict or none, and a whole receipt or none. It reports whether there was a verdict.
func (p *process) survives(killed bool) bool {
	p.t.Helper()
	r := p.finish()
	if _, err := os.Stat(filepath.Join(p.Dir, "out", "receipt.yaml")); err == nil {
		succeeds(p.t, p.Dir, "verify", "out")
		contains(p.t, contentOf(p.t, p.Dir+"/out")["receipt.yaml"], "missing-secret")
	}

	if r.code == 1 {
		r.verdict().is(finding.ResultBlocked, rules.MissingSecret)
	} else if (r.code != 2 || !strings.Contains(r.stderr, "rehearse: ")) && !killed {
		p.t.Errorf("exit code %d:\n%s%s", r.code, r.stdout, r.stderr)
	}
	return r.code == 1
}

// REHEARSE_SEEDS plays more rounds.
func TestLong_KillsAtRandomMoments(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		lacks(t, "/proc")
	}

	whole := faulty(t)
	start := time.Now()
	must(t, whole.Start())
	whole.survives(false)
	length := time.Since(start)
	rounds, _ := strconv.Atoi(os.Getenv("REHEARSE_SEEDS"))
	random := rand.New(rand.NewPCG(9, 9))
	hits := map[string]int{}
	for range max(rounds, 2) {
		for _, victim := range []string{"parent", "__child cluster", "__child argocd", "helm template"} {
			p := faulty(t)
			must(t, p.Start())
			if victim != "helm template" { // that one lives only for a moment
				time.Sleep(time.Duration(random.Float64() * 0.8 * float64(length)))
			}

			running := func() bool {
				return p.stdout.String() == "" && !strings.Contains(p.stderr.String(), "rehearse: ")
			}
			isVictim := func(c proctree.Process) bool { return strings.Contains(c.Args, victim) }
			for pid := p.Process.Pid; running(); time.Sleep(5 * time.Millisecond) {
				children := proctree.Under(p.tmp)
				if i := slices.IndexFunc(children, isVictim); i >= 0 {
					pid = children[i].PID
				} else if victim != "parent" {
					continue
				}
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
				hits[victim]++
				break
			}

			p.survives(victim == "parent")
		}
	}

	t.Log(hits)
	if hits["parent"] == 0 {
		t.Error("no kill came in time")
	}
}

func TestLong_FullDisk(t *testing.T) {
	t.Parallel()
	if exec.Command("unshare", "--mount", "--map-root-user", "mount", "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		lacks(t, "user namespaces, in which a small file system can be mounted")
	}

	unshare, _ := exec.LookPath("unshare")
	verdicts := 0
	for _, full := range []struct{ folder, size string }{
		{"$TMPDIR", "4k"},
		{"$TMPDIR", "9m"},
		{"$TMPDIR", "18m"},
		{"$TMPDIR", "26m"},
		{"$TMPDIR", "200m"},
		{"out", "16k"},
	} {
		p := faulty(t).withGit()
		script := `mkdir -p out; mount -t tmpfs -o size=` + full.size + ` none "` + full.folder +
			`" && "$@"; code=$?; test $code = 1 -o ! -e out/receipt.yaml -a -z "$(ls "$TMPDIR")" || exit 9; exit $code`
		p.Path = unshare
		p.Args = append([]string{"unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh"}, p.Args...)
		must(t, p.Start())
		if p.survives(false) {
			verdicts++
		} else {
			contains(t, p.stderr.String(), "space")
		}
	}

	if verdicts == 0 || verdicts > 4 {
		t.Errorf("%d runs had room", verdicts)
	}
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	reader, closed, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	defer closed.Close()
	outputs := []*os.File{closed}
	if full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0); err == nil {
		defer full.Close()
		outputs = append(outputs, full)
	}

	dir := chartOf(t, configMap("c", "a: b"))
	for _, output := range outputs {
		for _, args := range [][]string{
			{"chart", "chart", "--legs", "apply"},
			{"render", "chart", "--out", "rendered"},
			{"explain"},
		} {
			p := command(t, dir, args...)
			p.Stdout = output
			p.run().refused("write")
		}
	}
}

func TestLong_FourRunsAtOnceInAHomeThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	var runs sync.WaitGroup
	first := faulty(t)
	for i, home := range []string{"/proc", "/nonexistent", "", "/dev/null"} {
		p := first
		if i > 0 {
			p = faulty(t)
			p.Dir = first.Dir
			p.Args[len(p.Args)-1] = "out" + strconv.Itoa(i)
		}

		p.Env = []string{"HOME=" + home, "TMPDIR=" + p.tmp}
		must(t, p.Start())
		runs.Go(func() { _ = p.Wait() }) // finish reads how it ended
		defer func() {
			runs.Wait()
			p.finish().verdict().is(finding.ResultBlocked, rules.MissingSecret)
		}()
	}
}

func TestLong_RunsThatShareAnOutFolder(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"))
	var all []*process
	for range 4 {
		all = append(all, command(t, dir, "chart", "chart", "--legs", "apply", "--out", "out"))
		must(t, all[len(all)-1].Start())
	}

	for _, p := range all {
		p.finish().exits(0)
	}

	succeeds(t, dir, "verify", "out")
}
