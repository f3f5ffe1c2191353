// Package limit holds the bounds on what an input may ask for. Each is far above what real charts bring, and past
// one comes a refusal, never a result.
package limit

import (
	"context"
	"fmt"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"
)

// The bounds.
const (
	Objects = 10000
	Pods    = 5000
	Nesting = 500
	// Items bounds a list or a text that one call of a template function makes.
	Items = 10_000_000

	renderTime   = 30 * time.Second
	renderMemory = 1 << 30
)

// Words are in the message of every Error, by which it is known once it has become text.
const Words = "is past a limit of rehearse's"

// Error says that an input asks for too much.
type Error struct{ What, Limit, Remedy string }

func (e Error) Error() string { return fmt.Sprintf("%s %s, %s. %s", e.What, Words, e.Limit, e.Remedy) }

// Depth refuses data that is nested too deeply.
func Depth(what string, value any) error {
	if deeper(value, Nesting) {
		return Error{
			"the nesting of " + what,
			fmt.Sprint(Nesting, " levels"),
			"Look for a template or an anchor that includes itself",
		}
	}
	return nil
}

func deeper(value any, levels int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if levels == 0 || deeper(inner, levels-1) {
				return true
			}
		}
	case []any:
		for _, inner := range value {
			if levels == 0 || deeper(inner, levels-1) {
				return true
			}
		}
	}
	return false
}

var ranAway atomic.Bool

// RanAway reports whether a render has been given up. Nothing can stop a template, so the process must end soon.
func RanAway() bool { return ranAway.Load() }

// Render returns a context that ends, with an Error as its cause, if this process goes on working for too long or
// takes too much more memory. It counts the time in which the process runs, so that a busy machine refuses nothing.
func Render(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	start := time.Now()
	worked := processorTime()
	held := heap()
	go func() {
		for tick := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}

			refusal := Error{What: "the render", Remedy: "Look for a loop or an include that never ends"}
			if time.Since(start) > renderTime && processorTime()-worked > renderTime {
				refusal.Limit = renderTime.String()
			} else if heap() > renderMemory+4*held { // between two collections, garbage makes the heap some times its size
				refusal.Limit = fmt.Sprint(renderMemory>>30, " GiB of memory")
			} else {
				continue
			}

			ranAway.Store(true)
			cancel(refusal)
		}
	}()

	return ctx, func() { cancel(nil) }
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func heap() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
