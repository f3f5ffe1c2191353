// Package progress shows on standard error what a run is doing, and times each step.
package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// Board has a line for each leg. On a terminal it redraws them in place; elsewhere it prints a line
// as each step ends.
type Board struct {
	// Width is the terminal's, or 0 if that is not known.
	Width int

	out   io.Writer
	live  bool
	start time.Time
	stop  chan struct{}
	ended sync.WaitGroup

	mu    sync.Mutex
	steps []*Step
	// told are the lines that stand under those of the legs, until the board is closed.
	told  []string
	drawn int
}

// Step is one timed piece of work.
type Step struct {
	// Line is the leg that it belongs to, or "" for what the legs share.
	Line, Name   string
	Start, Taken time.Duration
	done         bool
}

// NewBoard starts the clock.
func NewBoard(out io.Writer, live bool) *Board {
	b := &Board{out: out, live: live, start: time.Now(), stop: make(chan struct{})}
	if live {
		b.ended.Go(b.redrawUntilClosed)
	}
	return b
}

func (b *Board) redrawUntilClosed() {
	tick := time.Tick(100 * time.Millisecond)
	for {
		select {
		case <-tick:
			b.draw()
		case <-b.stop:
			return
		}
	}
}

// Do runs work as a step.
func (b *Board) Do(line, name string, work func() error) error {
	step := &Step{Line: line, Name: name, Start: b.Elapsed()}
	b.mu.Lock()
	b.steps = append(b.steps, step)
	b.mu.Unlock()

	err := work()

	b.mu.Lock()
	defer b.mu.Unlock()

	step.Taken = b.Elapsed() - step.Start
	step.done = true
	if !b.live && line != "" && err == nil {
		fmt.Fprintf(b.out, "%-7s %-22s %5.1fs\n", line, name, step.Taken.Seconds())
	}
	return err
}

// Tell shows a text on one line, at once. Control characters in it become spaces.
func (b *Board) Tell(text string) {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")

	b.mu.Lock()
	defer b.mu.Unlock()

	if !b.live {
		fmt.Fprintln(b.out, text)
		return
	}

	if b.Width > 0 {
		text = runewidth.Truncate(text, b.Width, "…")
	}
	b.told = append(b.told, text)
}

// Elapsed is the time since the board was made.
func (b *Board) Elapsed() time.Duration { return time.Since(b.start) }

// Steps lists the steps in the order of their start.
func (b *Board) Steps() []Step {
	b.mu.Lock()
	defer b.mu.Unlock()

	steps := make([]Step, len(b.steps))
	for i, step := range b.steps {
		steps[i] = *step
	}
	return steps
}

// Close takes the live lines off the terminal.
func (b *Board) Close() {
	close(b.stop)
	b.ended.Wait()
	if b.drawn > 0 {
		fmt.Fprintf(b.out, "\x1b[%dA\x1b[J", b.drawn)
	}
}

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

func (b *Board) draw() {
	steps := b.Steps()
	now := b.Elapsed()

	var lines []string
	for _, step := range steps {
		if step.Line != "" && !slices.Contains(lines, step.Line) {
			lines = append(lines, step.Line)
		}
	}

	if len(lines) == 0 {
		lines = []string{""}
	}

	var screen strings.Builder
	if b.drawn > 0 {
		fmt.Fprintf(&screen, "\x1b[%dA", b.drawn)
	}

	for _, line := range lines {
		mark := '✓'
		doing := "done"
		until := time.Duration(0)
		for _, step := range steps {
			if step.Line != line {
				continue
			}

			if step.done {
				until = max(until, step.Start+step.Taken)
			} else {
				mark = spinner[int(now/(100*time.Millisecond))%len(spinner)]
				doing = step.Name
				until = now
			}
		}

		fmt.Fprintf(&screen, "\r\x1b[K%c %-7s %-22s %5.1fs\n", mark, line, doing, until.Seconds())
	}

	b.mu.Lock()
	told := b.told
	b.mu.Unlock()

	// A line that wrapped could not be taken off again, so wrapping is off for each.
	for _, line := range told {
		fmt.Fprintf(&screen, "\r\x1b[K\x1b[?7l%s\x1b[?7h\n", line)
	}

	b.drawn = len(lines) + len(told)
	fmt.Fprint(b.out, screen.String())
}
