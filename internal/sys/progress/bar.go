package progress

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// Bar shows how far a list of jobs has got. Each that ends leaves a line.
type Bar struct {
	out   io.Writer
	live  bool
	label string
	start time.Time
}

// NewBar draws the bar itself only if it is live, as on a terminal.
func NewBar(out io.Writer, live bool) *Bar { return &Bar{out: out, live: live} }

// Begin shows that a job starts, after so many have ended.
func (b *Bar) Begin(ended, of int, name string) {
	const width = 24
	b.label = fmt.Sprintf("%*d/%d  %s", len(fmt.Sprint(of)), ended+1, of, name)
	b.start = time.Now()
	if filled := width * ended / of; b.live {
		fmt.Fprintf(
			b.out,
			"\r\x1b[K[%s%s] %.50s",
			strings.Repeat("=", filled),
			strings.Repeat(" ", width-filled),
			b.label,
		)
	}
}

// End shows how it ended.
func (b *Bar) End(outcome string) {
	b.Say(fmt.Sprintf("%s  %s  %.1fs", b.label, outcome, time.Since(b.start).Seconds()))
}

// Say prints a line in the bar's place.
func (b *Bar) Say(line string) {
	if b.live {
		line = "\r\x1b[K" + line
	}
	fmt.Fprintln(b.out, line)
}
