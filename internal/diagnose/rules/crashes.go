package rules

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Why a real container ends.

// A container's back-off doubles from ten seconds. So its fifth end comes after more than a minute, in which
// whatever it needs may have come. No such thing mends a kill.
const (
	lastingCrashes = 5
	lastingKills   = 3
)

func (c liveContainer) isOutOfMemory() bool { return c.isOOMKilled() || c.seemsOOMKilled() }

func (c liveContainer) isOOMKilled() bool {
	ended := c.lastEnd()
	return ended.Reason == "OOMKilled" || strings.Contains(ended.Message, "OOM-killed")
}

// seemsOOMKilled reports whether a container with a memory limit was killed, and not by its kubelet. containerd misses
// some of the kernel's kills, and then gives the reason Error.
func (c liveContainer) seemsOOMKilled() bool {
	const bySIGKILL = 137

	if c.lastEnd().ExitCode != bySIGKILL || c.spec.Resources.Limits.Memory().IsZero() {
		return false
	}
	return !c.isKilledByProbe() && len(c.Now.Events(c.id(), "Killing")) == 0
}

func (c liveContainer) outOfMemory() Finding {
	limit := "It has no memory limit, so its node ran out"
	at := c.field("resources")
	if memory := c.spec.Resources.Limits.Memory(); !memory.IsZero() {
		limit = "Its memory limit is " + memory.String()
		at = c.field("resources", "limits", "memory")
	}

	what := "was killed for its memory (OOMKilled)"
	if !c.isOOMKilled() {
		what = "was killed (exit code 137), most likely for its memory"
	}

	f := c.finding(at, fmt.Sprintf("%s, and has restarted %d times. %s", what, c.status.RestartCount, limit))
	f.Patience = c.patienceUntil(lastingKills)
	return f
}

// crashes is about a container that ends by itself. reason is the kubelet's word for its state.
func (c liveContainer) crashes(reason string) Finding {
	ended := c.lastEnd()
	what := fmt.Sprintf("crashes (%s): it has restarted %d times, and last exited with code %d. %s",
		reason, c.status.RestartCount, ended.ExitCode, ended.Message)
	if c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		what = fmt.Sprintf("has exited with code %d. %s", ended.ExitCode, ended.Message)
	}

	f := c.finding(c.field(), what)
	f.Patience = c.patienceUntil(lastingCrashes)
	c.blameEnd(&f)
	return f
}

// blameEnd adds to a finding what the log shows of why the container has ended.
func (c liveContainer) blameEnd(f *Finding) {
	if c.blameReadOnly(f) || c.blameSetting(f) {
		return
	}

	if len(c.spec.Args) > 0 {
		f.Path = c.field("args")
	} else if len(c.spec.Command) > 0 {
		f.Path = c.field("command")
	}

	switch code := c.lastEnd().ExitCode; {
	case code == 0 && c.mustKeepRunning():
		f.Fix = "Its program ends, and its pod is meant to run for ever. Keep it in the foreground, or make this a Job."
	case code == 126 || code == 127:
		f.Fix = "A shell ends so if it cannot find or run a program. Name one that the image has."
	case f.Log == "":
		f.Fix = "It has logged nothing that could be read. Check its command and its settings."
	}
}

var (
	readOnlyLine = regexp.MustCompile(`(?im)^.*read-only file ?system.*$`)
	absolutePath = regexp.MustCompile(`(?:^|[\s"'‘(])(/[^\s"'’:,)]+)`)
)

// blameReadOnly explains a container that has failed to write a file.
func (c liveContainer) blameReadOnly(f *Finding) bool {
	lines := readOnlyLine.FindAllString(f.Log, -1)
	if len(lines) == 0 {
		return false
	}

	// A line may start with the program's own path.
	file := ""
	for _, match := range absolutePath.FindAllStringSubmatch(lines[len(lines)-1], -1) {
		file = path.Clean(match[1])
	}

	if mount, mounted := c.template.MountOver(c.spec, file); mounted && c.spec.Path != nil {
		f.Message += fmt.Sprintf(" It writes %s, and the volume %s there is read-only.", file, mount.Name)
		f.Path = mount.Path
		f.Fix = "Mount a volume there that can be written, or have it write elsewhere."
		return true
	}

	security := c.spec.SecurityContext
	if security == nil || security.ReadOnlyRootFilesystem == nil || !*security.ReadOnlyRootFilesystem {
		return false
	}

	f.Message += fmt.Sprintf(" It writes %s, and its root file system is read-only.", cmp.Or(file, "a file"))
	f.Path = c.field("securityContext", "readOnlyRootFilesystem")
	f.Fix = "Mount an emptyDir where it writes, or set readOnlyRootFilesystem to false."
	return true
}

var (
	complaint = regexp.MustCompile(`(?im)^.*(error|fatal|panic|invalid|unknown|unrecognized|not defined|illegal` +
		`|missing|required|must |not set|cannot).*$`)
	settingName = regexp.MustCompile(`[\w.-]+`)
)

// blameSetting points at the flag or the variable that a complaint in the log names. A text on usage may follow the
// complaint, and names them all, so lines that are indented do not count.
func (c liveContainer) blameSetting(f *Finding) bool {
	if c.spec.Path == nil {
		return false
	}

	for _, line := range slices.Backward(complaint.FindAllString(f.Log, -1)) {
		if strings.TrimLeft(line, " \t") != line {
			continue
		}

		for _, word := range settingName.FindAllString(line, -1) {
			word = strings.TrimRight(word, ".")
			if at, text, isSet := c.setting(word); isSet {
				f.Message += fmt.Sprintf(" Its log complains of %s.", word)
				f.Path = at
				f.Text = text
				f.LogEnd = strings.LastIndex(f.Log, line) + len(line)
				return true
			}
		}
	}
	return false
}

// setting finds a flag or a variable of the container in its workload. text is the part of a flag that a value gives.
func (c liveContainer) setting(name string) (at object.Path, text string, isSet bool) {
	declared, _ := containerNamed(c.template, c.status.Name)

	for field, words := range map[string][]string{"command": declared.Command, "args": declared.Args} {
		for i, word := range words {
			flag, value, _ := strings.Cut(word, "=")
			areFlags := strings.HasPrefix(flag, "-") && strings.HasPrefix(name, "-")
			if areFlags && strings.TrimLeft(flag, "-") == strings.TrimLeft(name, "-") {
				return c.field(field).Item(i, ""), value, true
			}
		}
	}

	for i, variable := range declared.Env {
		if variable.Name == name {
			return c.field("env").Item(i, "").Field("value"), "", true
		}
	}
	return nil, "", false
}
