package progress

import (
	"regexp"
	"strings"
	"testing"
)

func TestLiveBoardHasALineForEachLeg(t *testing.T) {
	var screen strings.Builder
	board := &Board{out: &screen, live: true, stop: make(chan struct{})} // drawn by hand, not by its ticker
	_ = board.Do("helm", "install", func() error { return nil })
	_ = board.Do("oci", "resync", func() error { board.draw(); return nil })
	board.Close()

	want := regexp.MustCompile(`(?s)✓ helm +done +[\d.]+s\n.*oci +resync +[\d.]+s\n\x1b\[2A\x1b\[J$`)
	if !want.MatchString(screen.String()) {
		t.Errorf("%q", screen.String())
	}
}

func TestPlainBoardPrintsEachStepOnce(t *testing.T) {
	var log strings.Builder
	board := NewBoard(&log, false)
	_ = board.Do("helm", "install", func() error { return nil })
	board.Close()
	if !regexp.MustCompile(`^helm +install +[\d.]+s\n$`).MatchString(log.String()) || len(board.Steps()) != 1 {
		t.Errorf("%q", log.String())
	}
}

func TestLiveBoardShowsWhatIsToldOnOneLineAndTakesItOff(t *testing.T) {
	var screen strings.Builder
	board := &Board{Width: 20, out: &screen, live: true, stop: make(chan struct{})}
	board.Tell("short")
	board.Tell("a user's\n\x1b[2Jtext that is too long")
	board.draw()
	board.Close()

	want := regexp.MustCompile(`(?s)lshort\x1b.*la user's \[2Jtext th…\x1b.*\n\x1b\[3A\x1b\[J$`)
	if !want.MatchString(screen.String()) {
		t.Errorf("%q", screen.String())
	}
}
