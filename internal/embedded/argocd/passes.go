package argocd

import (
	"context"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"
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
// compare again at every event. What a pass that runs does is not changed.
type passScheduler struct {
	noop.TracerProvider

	mu     sync.Mutex
	queues map[passKey]*passQueue
}

type passKey struct{ app, pass string }

type passQueue struct {
	// A pass that wants its turn sends itself on waiting.
	waiting chan *passSpan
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
		p.queues[key] = &passQueue{waiting: make(chan *passSpan), released: make(chan struct{})}
	}
	return p.queues[key]
}

// runOne lets one pass run and returns when it has ended. If none is waiting it calls trigger, which must cause one.
func (p *passScheduler) runOne(ctx context.Context, app, pass string, trigger func() error) error {
	waiting := p.queue(app, pass).waiting

	var next *passSpan
	select {
	case next = <-waiting:
	default:
		if err := trigger(); err != nil {
			return err
		}
		select {
		case next = <-waiting:
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	next.mayRun <- true
	select {
	case <-next.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// supersede calls trigger, which must cause a pass. A pass that was waiting before then ends without any work: it holds
// an older copy of the Application, and the new one would do all of its work again.
func (p *passScheduler) supersede(app, pass string, trigger func() error) error {
	select {
	case old := <-p.queue(app, pass).waiting:
		defer func() { old.mayRun <- false }()
	default:
	}
	return trigger()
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
	return ctx, &passSpan{passes: t.passes, pass: name, mayRun: make(chan bool, 1), ended: make(chan struct{})}
}

// passSpan is the span around one pass.
type passSpan struct {
	noop.Span
	passes *passScheduler
	pass   string
	mayRun chan bool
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
		case q.waiting <- s:
			if !<-s.mayRun {
				panic(superseded) // the controller recovers, and takes the next item of its queue
			}
		case <-q.released:
		}
	}
}

func (s *passSpan) End(...trace.SpanEndOption) { close(s.ended) }

// superseded is what ends a pass that need not run.
const superseded = "a later pass supersedes this one"

// quietOnSuperseded keeps the controller's report of such a pass out of the log, whose end a user sees after a crash.
type quietOnSuperseded struct{ logrus.Formatter }

func (f quietOnSuperseded) Format(entry *logrus.Entry) ([]byte, error) {
	if strings.Contains(entry.Message, superseded) {
		return nil, nil
	}
	return f.Formatter.Format(entry)
}
