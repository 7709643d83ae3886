package host

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/hotkey"
	"github.com/wasmbus/wasmbus/transport"
)

// What the handlers of one flow may dispatch, routed or not.
const (
	maxDeferred     = 100_000
	maxDeferredSize = 256 << 20
)

// A flow is all that one delivery or one Dispatch runs, up to its settle: the
// message, and then whatever it defers, in order. It runs on one goroutine, and a
// state conflict replaces it with a new one.
type flow struct {
	*session

	deferred     []deferred
	deferredSize int
	sends        []send
	state        stateLog
	keys         hotkey.Run
	events       []Event

	// afterwards holds the hooks that wait for the settle, where no queue can hold them.
	afterwards []job
	// errs holds the failures that no transport took.
	errs   []error
	inline int
	// overflow, once set, voids the flow.
	overflow *InvalidError
	// outage is a store's error that a handler met, and may have failed from.
	outage error
	failed bool
}

// A session is what the flows of one delivery or Dispatch have in common.
type session struct {
	bus *Bus
	// home is the delivery's transport, and nil in a Dispatch.
	home *endpoint
	// seat is nil outside a worker.
	seat *delivery
	// queueOnly makes inline messages wait in home instead.
	queueOnly bool
	// origin is where the delivery was first parked from, if it is in a failure transport.
	origin string
	// baseDepth is the Call.Depth of the nested message whose hook this runs, if any.
	baseDepth int
	// contended holds the keys that earlier flows conflicted on.
	contended map[transport.Key]bool
	// gaveUp holds the nested messages whose hooks and parkings are already settled.
	gaveUp map[string]bool
}

func (s *session) newFlow() *flow {
	f := &flow{session: s}
	if s.bus.state != nil {
		f.keys.Table = &s.bus.state.hot
	}
	return f
}

// A deferred message waits for the attempt that it stems from to end.
type deferred struct {
	env *abi.Envelope
	// values is the context of that attempt, which OnDispatch gets the values of.
	values context.Context
	hook   bool
}

// A mark is a point in a flow's effects to go back to.
type mark struct{ deferred, writes int }

func (f *flow) mark() mark { return mark{len(f.deferred), len(f.state.writes)} }

func (f *flow) rewind(to mark) {
	f.deferred = f.deferred[:to.deferred]
	f.state.rewind(to.writes)
}

// drain launches the deferred messages, and those that they defer in turn. It is a
// loop, so that a chain's length costs no stack.
func (f *flow) drain(ctx context.Context) {
	for i := 0; i < len(f.deferred) && !f.void(); i++ {
		d := f.deferred[i]
		f.deferred[i] = deferred{}
		if d.hook && f.seat == nil {
			// The caller may have given up, which is often why the message failed.
			ctx = context.WithoutCancel(ctx)
		}
		f.launch(ctx, d)
	}
}

// void reports whether the flow will be discarded. Its failures then say nothing
// about its messages, so it must go no further, least of all to a hook.
func (f *flow) void() bool {
	return f.overflow != nil || f.seat != nil && (f.seat.ctx.Err() != nil || f.failed && f.outage != nil)
}

// launch routes a deferred message. One that cannot go out fails for good like any
// other, so it is parked or reported, and its siblings go on.
func (f *flow) launch(ctx context.Context, d deferred) {
	j := job{env: d.env, deferred: true, hook: d.hook, depth: f.baseDepth}
	to, err := f.bus.admit(withValues(ctx, d.values), d.env)
	if err == nil {
		err = f.deliver(ctx, j, to)
	}
	if err != nil {
		j.doomed = FailureOf(Permanent(err))
		f.run(ctx, j)
	}
}

// admit shows env to OnDispatch and routes it.
func (b *Bus) admit(ctx context.Context, env *abi.Envelope) ([]*endpoint, error) {
	if err := b.announce(ctx, env); err != nil {
		return nil, err
	}
	to, err := b.route(env, env.HasSteps())
	if err != nil {
		return nil, err
	}
	return to, nil
}

func (b *Bus) announce(ctx context.Context, env *abi.Envelope) error {
	if len(b.onDispatch) == 0 {
		return nil
	}
	// The functions get a map that is there, and that is not the sender's.
	headers := make(map[string]string, len(env.Headers)+1)
	maps.Copy(headers, env.Headers)
	env.Headers = headers
	for _, see := range b.onDispatch {
		if err := guard(func() error { return see(ctx, env) }); err != nil {
			return err
		}
	}
	return nil
}

// deliver sends j's message to the queues among to, and runs it for the rest. It
// returns an error, having done neither, if a queue cannot take it.
func (f *flow) deliver(ctx context.Context, j job, to []*endpoint) error {
	if err := f.sendAll(j.env, to, j.receipt); err != nil {
		return err
	}
	if len(to) == 0 {
		f.runInline(ctx, j)
	}
	for _, e := range to {
		if e.sync() {
			j.from = e.Name
			f.runInline(ctx, j)
		}
	}
	return nil
}

func (f *flow) runInline(ctx context.Context, j job) {
	// A failure that came after a state read stands only once the settle has checked that read.
	unsure := j.hook && len(f.state.reads) > 0
	if (f.queueOnly || unsure) && f.hasQueue() && f.requeue(j.stored(j.env), 0) == nil {
		return
	}
	if unsure && f.seat == nil {
		f.afterwards = append(f.afterwards, j)
		return
	}
	if j.deferred || j.nested != nil {
		if f.inline++; f.inline > MaxInline {
			f.overflow = cmp.Or(f.overflow, overLimit("", "more than the limit of %d messages ran inline; route some of them", MaxInline))
			return
		}
	}
	f.run(ctx, j)
}

func (s *session) hasQueue() bool { return s.home != nil && !s.home.sync() }

func (f *flow) idle(wait func()) {
	if f.seat == nil {
		wait()
		return
	}
	f.seat.idle(wait)
}

// note keeps an event until the settle has committed.
func (f *flow) note(e Event) {
	if e.Kind == Failed || len(f.bus.observers.all()) > 0 {
		f.events = append(f.events, e)
	}
}

// publish reports what a committed flow did.
func (f *flow) publish() {
	skipped := f.duplicates()
	for _, e := range f.events {
		if e.Kind == Sent && skipped[sentTo{e.Envelope, e.Transport}] {
			continue
		}
		if f.seat != nil {
			f.bus.logEvent(e)
		}
		f.bus.emit(e)
	}
}

// withValues returns ctx with the values of another context, which may have ended.
func withValues(ctx, values context.Context) context.Context {
	if values == nil {
		return ctx
	}
	return valuesContext{ctx, context.WithoutCancel(values)}
}

type valuesContext struct {
	context.Context
	values context.Context
}

func (c valuesContext) Value(key any) any { return c.values.Value(key) }

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
