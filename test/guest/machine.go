package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rehearse/rehearse/test/stock"
)

// proxyPort is the agent's, in the guest.
const proxyPort = "3128"

// machine is what differs between the guest's roles.
type machine struct {
	// target is the systemd target that it boots into, and environment that of all its units.
	target      string
	environment []string
	// slowClock makes its time pass four to six times slower than ours.
	slowClock bool
	// forwards are qemu's hostfwd and guestfwd options: the only ways through its network.
	forwards []string
}

func toGuest(ourPort, itsPort string) string {
	return fmt.Sprintf("hostfwd=tcp:127.0.0.1:%s-:%s", ourPort, itsPort)
}

// boot starts the machine. What it writes to its disk is thrown away.
func (m machine) boot(plane *stock.Plane) error {
	qemu, err := exec.LookPath("qemu-system-x86_64")
	if err != nil {
		return fmt.Errorf("%w. Install Debian's qemu-system-x86", err)
	}

	files, err := filepath.Abs(built)
	if err != nil {
		return err
	}

	// Without random addresses, qemu translates each program only once.
	kernel := "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 selinux=0 apparmor=0 audit=0 " +
		"mitigations=off norandmaps nokaslr tsc=reliable systemd.default_standard_error=journal+console " +
		"systemd.unit=" + m.target
	if m.slowClock {
		kernel += " tsc_early_khz=12000000 no_timer_check" // it takes the processor's counter for one of 12 GHz
	}
	for _, setting := range m.environment {
		kernel += " systemd.setenv=" + setting
	}

	return plane.Start(qemu,
		"-nodefaults", "-display", "none", "-no-reboot",
		"-accel", "tcg,thread=multi,tb-size=2048", "-cpu", "Westmere", "-smp", "2", "-m", "6G",
		"-kernel", files+"/vmlinuz", "-initrd", files+"/initrd.img", "-append", kernel,
		"-drive", "if=virtio,format=raw,snapshot=on,file="+files+"/disk.img",
		"-device", "virtio-rng-pci",
		"-serial", "file:console.log",
		"-nic", strings.Join(append([]string{"user,model=virtio-net-pci,restrict=on,ipv6=off"}, m.forwards...), ","),
	)
}

// console is the end of what the machine has printed.
func console(plane *stock.Plane) error {
	text, _ := os.ReadFile(filepath.Join(plane.Dir, "console.log"))
	return fmt.Errorf("its console ends:\n%s", text[max(0, len(text)-3000):])
}

// await runs a command again and again, until it succeeds.
func await(ctx context.Context, what string, command func() *exec.Cmd) error {
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(time.Second) {
		output, err := command().CombinedOutput()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w: %s", what, err, output)
		}
	}
}
