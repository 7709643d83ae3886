// Package keys runs the messages that share a key one at a time, in the order sent, across
// all workers. docs/keys.md describes keys as their users see them.
//
// Each key has a line, in the bus's state. Only the message at its front is in the
// transport's queue, and the rest wait in state. When that message ends, the same commit
// queues the next. So a retry keeps its place with no further help, any store or broker
// keeps the order, and a busy key has no more messages in the queue than a quiet one.
//
//	keys.go      the Engine, and what it does at each point of a message's life
//	record.go    the stored format
//	line.go      joining a line, and leaving it
//	delayed.go   messages that take their place when they are due
//	browse.go    counting, listing and removing the messages in lines
//	queued.go    the same, together with those in queues
//	held.go      keys that do not move on, and releasing them
package keys

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/transport"
)

// A Policy says how one transport runs each key's messages. The zero value runs them one at a
// time, in order, and stops at one that is parked.
type Policy struct {
	// Concurrency above 1 lets so many of a key's messages run at once, in no certain order.
	Concurrency int
	// Rate, if not zero, spaces the starts of a key's messages.
	Rate transport.Rate
	// ContinueOnParked lets the next message go when one is parked.
	ContinueOnParked bool
}

// An Engine keeps the keys of one bus. List it in [host.Config.Engines], after the flow engine.
// It is safe for concurrent use.
//
// [Engine.Count], [Engine.List], [Engine.Select], [Engine.Held], [Engine.Active] and
// [Engine.Release] are for operators. Its other methods are for the bus.
type Engine struct {
	policies map[string]Policy
	bus      *host.Bus
	// sent breaks ties between messages that are sent in the same microsecond.
	sent atomic.Uint32
}

// New returns an engine that is not on a bus yet. policies is by the transport's name, and
// may leave out any.
func New(policies map[string]Policy) *Engine { return &Engine{policies: policies} }

// Name implements [host.Engine].
func (e *Engine) Name() string { return "keys" }

// Attach implements [host.Engine]. It checks the policies against the bus.
func (e *Engine) Attach(bus *host.Bus) error {
	e.bus = bus
	queues := map[string]bool{}
	for _, t := range bus.Transports() {
		queues[t.Name] = t.Store != nil
	}
	for name, p := range e.policies {
		var err error
		switch {
		case !queues[name]:
			err = errors.New("it is not defined, or is sync and so has no queue to keep an order in")
		case !bus.KeepsState():
			err = host.ErrNoState
		case p.Concurrency < 0 || p.Rate != transport.Rate{} && (p.Rate.Count <= 0 || p.Rate.Per <= 0):
			err = errors.New("its concurrency and its rate cannot be negative")
		}
		if err != nil {
			return fmt.Errorf("transport %q: per_key: %w", name, err)
		}
	}
	return nil
}

// Takes implements [host.Engine].
func (e *Engine) Takes(env *abi.Envelope) bool { return env.Key != "" }

// Owns implements [host.Engine].
func (e *Engine) Owns(env *abi.Envelope) bool { return env.Turn != nil }

// Admit implements [host.Engine]. The bus itself refuses a key on an inline message. A step that
// was parked by a sync transport is retried in the queue whose key it held.
func (e *Engine) Admit(env *abi.Envelope) (fallback string, err error) {
	if !e.Owns(env) || env.Replays == 0 {
		return "", nil
	}
	turn, err := turnOf(env)
	return turn.Transport, err
}

// Send implements [host.Engine]. It puts the message at the end of its key's line.
func (e *Engine) Send(ctx context.Context, t *host.Transition, out host.Outgoing) error {
	if !e.bus.KeepsState() {
		return &host.InvalidError{Field: "key", Reason: host.ErrNoState.Error()}
	}
	if e.Owns(out.Envelope) {
		return t.Send(ctx, out) // it has its turn already, and has only now become a flow
	}
	l := e.line(ctx, t, out.Transport, out.Envelope.Key)
	if out.Delay > 0 {
		return l.joinLater(out)
	}
	if err := l.joinOverdue(); err != nil {
		return err
	}
	return l.join(out)
}

// Before implements [host.Engine]. It skips a message whose turn is over.
func (e *Engine) Before(ctx context.Context, begin *host.Beginning) error {
	env := begin.Envelope
	turn, err := turnOf(env)
	switch {
	case err != nil:
		return err
	case turn.Later != "":
		return host.ErrSkip // Record gives it its place
	case begin.Inline || !begin.MayRepeat || env.Origin != "":
		// A worker that is told to consume a failure transport runs what it finds there.
		return nil
	}
	return begin.Transact(ctx, func(t *host.Transition) error {
		if ok, err := e.lineOf(ctx, t, turn).mayRun(turn); ok || err != nil {
			return err
		}
		return host.ErrSkip
	})
}

// After implements [host.Engine].
func (e *Engine) After(*host.Ending) {}

// Record implements [host.Engine]. It lets the next message go once this one is finished.
func (e *Engine) Record(ctx context.Context, t *host.Transition, end *host.Ending) error {
	env := end.Envelope
	stored, err := storedTurnOf(env)
	if err != nil {
		return nil // Before has failed it, so it is parked with that reason
	}
	turn := stored.turn
	l := e.lineOf(ctx, t, turn)
	switch {
	case turn.Later != "":
		return l.joinDue(turn.Later)
	case end.StepInline, end.WillRetry && !end.Requeued:
		return nil // this delivery goes on
	case end.Requeued && !end.Dropped:
		if current, err := l.carryOn(turn, env); current || err != nil {
			return err
		}
		released, err := l.wasReleased(turn)
		end.Dropped = !released && env.Origin == ""
		return err
	case end.Parked && !end.Dropped && !l.policy.ContinueOnParked:
		return l.hold(turn, env)
	case end.Skipped || end.Dropped:
		// An earlier engine may have found it to be a repeat.
		if taken, err := l.isElsewhere(turn, env); taken || err != nil {
			return err
		}
	}
	if env.Replays > 0 { // it may have come straight from its failure transport
		t.Delete(l.key("held", turn.Token))
	}
	f, err := l.frontAtEnd(stored)
	if err != nil {
		return err
	}
	return l.passOn(f, turn, e.bus.Now().Add(-end.Duration))
}

// Retry implements [host.Engine]. A message that holds its key keeps its place. One that
// let the next go joins the line again.
func (e *Engine) Retry(ctx context.Context, t *host.Transition, env *abi.Envelope, _ bool) error {
	turn, err := turnOf(env)
	if err != nil {
		env.Turn = nil
		return nil
	}
	if turn.Later != "" {
		return nil // its copy joins the line when a worker takes it
	}
	l := e.lineOf(ctx, t, turn)
	t.Delete(l.key("held", turn.Token))
	current, err := l.has(turn)
	if !current {
		env.Turn, env.Key = nil, turn.Key
	}
	return err
}

// Remove implements [host.Engine].
func (e *Engine) Remove(ctx context.Context, t *host.Transition, env *abi.Envelope) error {
	turn, err := turnOf(env)
	if err != nil {
		return nil // it can be removed, although its line cannot be told
	}
	l := e.lineOf(ctx, t, turn)
	if turn.Later != "" {
		_, err := l.takeCopy(l.key("later", turn.Later).Name)
		return err
	}
	t.Delete(l.key("held", turn.Token))
	return l.leave(turn)
}

// Fire implements [host.Engine]. The engine sets no timers.
func (e *Engine) Fire(context.Context, *host.Transition, abi.Value) error { return nil }
