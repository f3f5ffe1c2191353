package workload

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// processFault finds what keeps the runtime from starting a container's process, whatever the image holds.
func (t *Template) processFault(c Container, read ConfigReader) *Fault {
	if dir := c.WorkingDir; dir != "" && !path.IsAbs(dir) {
		message := fmt.Sprintf("the workingDir %s is no absolute path", dir)
		return &Fault{Reason: RunError, Path: c.Path.Field("workingDir"), Message: message}
	}

	isTooLong := func(argument string) bool { return len(argument) >= longestArgument }
	if slices.ContainsFunc(slices.Concat(c.Command, c.Args), isTooLong) {
		message := "an argument is longer than the 128 KiB that Linux takes"
		return &Fault{Reason: RunError, Path: c.Path.Field("args"), Message: message, Fix: "Mount it as a file."}
	}

	if len(c.Command) == 0 {
		return nil
	}
	return t.programFault(c, c.Command[0], read)
}

// hasArguments reports whether the name of a program is a whole command line. A folder's name may hold a space.
func hasArguments(program string) bool {
	words := strings.Fields(program)
	return len(words) > 1 && (!path.IsAbs(program) || !strings.Contains(words[1], "/") || path.IsAbs(words[1]))
}

func (t *Template) programFault(c Container, program string, read ConfigReader) *Fault {
	fault := func(message, fix string) *Fault {
		return &Fault{Reason: RunError, Path: c.Path.Field("command"), Message: message, Fix: fix}
	}

	if hasArguments(program) {
		message := fmt.Sprintf("its command starts with a whole line, %s …, which is taken for one program's name",
			strings.Fields(program)[0])
		return fault(message, "Give each word as an item of its own, or run the line with sh -c.")
	}

	mount, mounted := enclosing(t.MountsOf(c), path.Clean(program))
	if !mounted || mount.SubPathExpr != "" || strings.Contains(program, "$(") {
		return nil
	}

	written := t.folderOf(mount.Volume, read)
	file, exists := written.files[mount.inVolume(program)]

	switch {
	case !exists && !written.open:
		return fault(fmt.Sprintf("its command %s is not among the files of the volume %s", program, mount.Name),
			"Correct the path or the key, or mount the volume where it hides nothing.")

	case exists && file.Mode&0o111 == 0:
		return fault(fmt.Sprintf("its command %s has the mode %#o, and so may not be run", program, file.Mode),
			fmt.Sprintf("Give the volume %s defaultMode: 0755, or run the file with its shell.", mount.Name))
	}
	return nil
}
