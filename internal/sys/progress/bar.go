package progress

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// Bar shows how far a list of jobs has got. Each job that ends leaves a line.
type Bar struct {
	out   io.Writer
	live  bool
	label string
	start time.Time
}

// NewBar returns a Bar. If live is true, as on a terminal, the bar is drawn; otherwise only the lines are printed.
func NewBar(out io.Writer, live bool) *Bar { return &Bar{out: out, live: live} }

// Begin shows that a job starts. ended is the number of jobs that have ended, and of is the total.
func (b *Bar) Begin(ended, of int, name string) {
	const width = 24
	b.label = fmt.Sprintf("%*d/%d  %s", len(fmt.Sprint(of)), ended+1, of, name)
	b.start = time.Now()

	filled := width * ended / of
	if b.live {
		bar := strings.Repeat("=", filled) + strings.Repeat(" ", width-filled)
		fmt.Fprintf(b.out, "\r\x1b[K[%s] %.50s", bar, b.label)
	}
}

// End shows how the current job ended.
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
