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

// passScheduler is a trace provider that blocks each pass at its start until the parent gives it a turn. The parent
// then knows that Argo CD is not writing while the parent lets pods start or reads a cluster, and Argo CD does not
// compare again at every event. What a pass does is not changed.
type passScheduler struct {
	noop.TracerProvider

	mu     sync.Mutex
	queues map[passKey]*passQueue
}

type passKey struct{ app, pass string }

type passQueue struct {
	// A pass that wants its turn sends a channel on waiting, and closes that channel when it ends.
	waiting chan chan struct{}
	// released is closed once the Application's passes need no turn.
	released    chan struct{}
	releaseOnce sync.Once
}

func (p *passScheduler) queue(app, pass string) *passQueue {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.queues == nil {
		p.queues = map[passKey]*passQueue{}
	}

	key := passKey{app, pass}
	if p.queues[key] == nil {
		p.queues[key] = &passQueue{waiting: make(chan chan struct{}), released: make(chan struct{})}
	}
	return p.queues[key]
}

// runOne lets one pass run and returns when it has ended. If none is waiting it calls trigger, which must cause one.
func (p *passScheduler) runOne(ctx context.Context, app, pass string, trigger func() error) error {
	waiting := p.queue(app, pass).waiting

	var ended chan struct{}
	select {
	case ended = <-waiting:
	default:
		if err := trigger(); err != nil {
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
func (p *passScheduler) release(app string) {
	for _, pass := range []string{refreshPass, operationPass} {
		q := p.queue(app, pass)
		q.releaseOnce.Do(func() { close(q.released) })
	}
}

func (p *passScheduler) Tracer(string, ...trace.TracerOption) trace.Tracer { return tracer{passes: p} }

type tracer struct {
	noop.Tracer
	passes *passScheduler
}

func (t tracer) Start(ctx context.Context, name string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	if name != refreshPass && name != operationPass {
		return ctx, noop.Span{}
	}
	return ctx, &passSpan{passes: t.passes, pass: name, ended: make(chan struct{})}
}

// passSpan is the span around one pass.
type passSpan struct {
	noop.Span
	passes *passScheduler
	pass   string
	ended  chan struct{}
	named  bool
}

func (s *passSpan) IsRecording() bool { return true }

// SetAttributes blocks until the pass may run. It is the first thing that a pass calls, and the attributes say
// which Application the pass is for.
func (s *passSpan) SetAttributes(attributes ...attribute.KeyValue) {
	for _, a := range attributes {
		if a.Key != "argocd.app.name" || s.named {
			continue
		}

		s.named = true
		q := s.passes.queue(a.Value.AsString(), s.pass)
		select {
		case q.waiting <- s.ended:
		case <-q.released:
		}
	}
}

func (s *passSpan) End(...trace.SpanEndOption) { close(s.ended) }
