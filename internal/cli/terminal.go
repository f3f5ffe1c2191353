package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// terminal reports whether w writes to a terminal that can show colours and redraw lines, and returns its descriptor.
func terminal(w io.Writer) (fd int, isTerminal bool) {
	if masking, ok := w.(*redact.Writer); ok {
		w = masking.Writer
	}

	file, isFile := w.(*os.File)
	if !isFile {
		return 0, false
	}

	fd = int(file.Fd())
	return fd, term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
}

// styleOf returns the colours and the width that suit w.
func styleOf(w io.Writer) report.Style {
	fd, isTerminal := terminal(w)
	if !isTerminal {
		return report.Style{}
	}

	width, _, _ := term.GetSize(fd)
	return report.Style{Color: os.Getenv("NO_COLOR") == "", Width: min(width, 120)}
}

// newBoard returns the progress display of a run, on stderr.
func newBoard(command *cobra.Command) *progress.Board {
	fd, redraws := terminal(command.ErrOrStderr())

	board := progress.NewBoard(command.ErrOrStderr(), redraws)
	if redraws {
		board.Width, _, _ = term.GetSize(fd)
	}
	return board
}

func newBar(command *cobra.Command) *progress.Bar {
	_, isTerminal := terminal(command.ErrOrStderr())
	return progress.NewBar(command.ErrOrStderr(), isTerminal)
}
