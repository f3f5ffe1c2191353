package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/test/proctree"
)

// midRun starts a rehearsal, and returns once a leg has a cluster.
func midRun(t *testing.T) *process {
	t.Helper()
	if runtime.GOOS != "linux" {
		lacks(t, "/proc")
	}
	p := command(t, chartOf(t, `{{ range until 40 }}`+"\n---\n"+deployment("web-{{ . }}")+"\n{{ end }}"), "chart",
		"chart", "--legs", "oci", "--out", "out")
	must(t, p.Start())
	eventually(t, "Argo CD has started", func() bool { return strings.Contains(p.stderr.String(), "wait for Argo CD") })
	return p
}

func TestInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		p := midRun(t)
		must(t, p.Process.Signal(signal))
		r := p.finish()

		_, err := os.Stat(filepath.Join(p.Dir, "out", "receipt.yaml"))
		gaveVerdict := err == nil || r.stdout != ""
		wrongCode := r.code != 2 && signal != syscall.SIGKILL
		if gaveVerdict || wrongCode {
			t.Errorf("%s: exit code %d, receipt: %v\n%s", signal, r.code, err, r.stdout)
		}
	}
}

func TestDeathOfAChildIsNoVerdict(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"cluster", "argocd"} {
		p := midRun(t)
		children := proctree.Under(p.tmp)
		i := slices.IndexFunc(children,
			func(c proctree.Process) bool { return strings.Contains(c.Args, "__child "+role) })
		must(t, syscall.Kill(children[i].PID, syscall.SIGKILL))
		r := p.finish()
		contains(t, r.stderr, "the embedded "+role+" ended")
		if r.code != 2 || r.stdout != "" {
			t.Errorf("%s: exit code %d\n%s", role, r.code, r.stdout)
		}
	}
}

func TestLong_LongTemporaryFolderAndNoHome(t *testing.T) {
	t.Parallel()
	p := command(t, chartOf(t, deployment("web")), "chart", "chart", "-o", "json")
	p.tmp = filepath.Join(p.tmp, strings.Repeat("a long näme ", 15)+"x")
	must(t, os.Mkdir(p.tmp, 0o700))
	p.Env = []string{"TMPDIR=" + p.tmp, "HTTPS_PROXY=http://127.0.0.1:1"}
	p.run().verdict().is(finding.Pass)
}

const nobody = 65534

func TestLong_UserOtherThanRoot(t *testing.T) {
	t.Parallel()
	p := command(t, chartOf(t, deployment("web")), "chart", "chart", "-o", "json")
	if os.Geteuid() == 0 {
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(t, os.Chmod(filepath.Dir(p.tmp), 0o755))
		must(t, os.Chown(p.tmp, nobody, nobody))
	}
	p.run().verdict().is(finding.Pass)
}
