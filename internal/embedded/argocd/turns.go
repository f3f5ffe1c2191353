package argocd

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Argo CD works on an Application in passes: one compares it with its cluster, another takes a sync one
// step further. It has no API that says when a pass runs, but it opens a trace span around each.
const (
	refreshPass   = "controller.Refresh"
	operationPass = "controller.Operation"
)

// turns makes each pass wait for its turn. The parent then knows that Argo CD is not writing while it lets
// pods start or reads a cluster, and Argo CD does not compare again at every event. No pass is changed.
type turns struct {
	noop.TracerProvider

	mu    sync.Mutex
	lanes map[lane]*queue
}

type lane struct{ app, pass string }

type queue struct {
	// waiting is offered by a pass that wants its turn. It closes the offered channel when it ends.
	waiting chan chan struct{}
	// free is closed once the Application's passes need no turn.
	free    chan struct{}
	release sync.Once
}

func (t *turns) queue(app, pass string) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lanes == nil {
		t.lanes = map[lane]*queue{}
	}
	if t.lanes[lane{app, pass}] == nil {
		t.lanes[lane{app, pass}] = &queue{waiting: make(chan chan struct{}), free: make(chan struct{})}
	}
	return t.lanes[lane{app, pass}]
}

// give lets one pass run and returns when it has ended. If none is waiting, summon must cause one.
func (t *turns) give(ctx context.Context, app, pass string, summon func() error) error {
	waiting := t.queue(app, pass).waiting
	var ended chan struct{}
	select {
	case ended = <-waiting:
	default:
		if err := summon(); err != nil {
			return err
		}
		select {
		case ended = <-waiting:
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release lets Argo CD work on the Application at its own pace from now on.
func (t *turns) release(app string) {
	for _, pass := range []string{refreshPass, operationPass} {
		q := t.queue(app, pass)
		q.release.Do(func() { close(q.free) })
	}
}

func (t *turns) Tracer(string, ...trace.TracerOption) trace.Tracer { return tracer{turns: t} }

type tracer struct {
	noop.Tracer
	turns *turns
}

func (t tracer) Start(ctx context.Context, name string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	if name != refreshPass && name != operationPass {
		return ctx, noop.Span{}
	}
	return ctx, &passSpan{turns: t.turns, pass: name, ended: make(chan struct{})}
}

type passSpan struct {
	noop.Span
	turns *turns
	pass  string
	ended chan struct{}
	named bool
}

func (s *passSpan) IsRecording() bool { return true }

// SetAttributes is the first thing that a pass does, and tells which Application it is for.
func (s *passSpan) SetAttributes(attributes ...attribute.KeyValue) {
	for _, a := range attributes {
		if a.Key == "argocd.app.name" && !s.named {
			s.named = true
			q := s.turns.queue(a.Value.AsString(), s.pass)
			select {
			case q.waiting <- s.ended:
			case <-q.free:
			}
		}
	}
}

func (s *passSpan) End(...trace.SpanEndOption) { close(s.ended) }
