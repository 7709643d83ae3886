package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// DefaultKeep is how long a flow is kept after it ends, and a signal after it is sent.
const DefaultKeep = 7 * 24 * time.Hour

// maxInlineSteps is how many steps may follow each other inline before one is queued. That
// keeps each settle small in a loop that has no route.
const maxInlineSteps = 100

// Config describes an [Engine]. Every field is optional.
type Config struct {
	// Keep defaults to [DefaultKeep].
	Keep time.Duration
	// Record lists types or patterns whose messages are flows even if they use nothing of flows.
	Record []string
	// Transport is where a first message with no route is queued. It defaults to the first
	// transport that is neither sync nor a failure transport.
	Transport string
}

// An Engine runs the flows of one bus. List it in [host.Config.Engines], and then start,
// signal and cancel flows by dispatching messages. It is safe for concurrent use.
//
// Use [Engine.Show], [Engine.Wait], [Engine.History], [Engine.List] and [Engine.Observe] to
// see flows. Most of its other methods are for the bus, and implement [host.Engine].
type Engine struct {
	cfg Config
	bus *host.Bus
	// queues has the transports that a flow's message may fall back on.
	queues    []string
	observers observers
	waiters   waiters
	headers   recent[header]
	places    recent[place]
	tallies   plannedTallies
	windows   windowSizer
}

// New returns an engine that is not on a bus yet.
func New(cfg Config) *Engine {
	cfg.Keep = cmp.Or(cfg.Keep, DefaultKeep)
	return &Engine{cfg: cfg, windows: windowSizer{bits: maxWindowBits}}
}

// Name implements [host.Engine].
func (e *Engine) Name() string { return "flow" }

// Attach implements [host.Engine]. It checks the config against the bus.
func (e *Engine) Attach(bus *host.Bus) error {
	e.bus = bus
	for _, t := range bus.Transports() {
		if t.Store != nil && !slices.Contains(bus.FailureTransports(), t.Name) {
			e.queues = append(e.queues, t.Name)
		}
	}
	if e.cfg.Keep < 0 {
		return fmt.Errorf("flows.keep: %v is negative", e.cfg.Keep)
	}
	if name := e.cfg.Transport; name != "" && !slices.Contains(e.queues, name) {
		return fmt.Errorf("flows.transport: %q is not defined, or is sync or a failure transport; it could be one of %q", name, e.queues)
	}
	if len(e.queues) > 0 {
		e.cfg.Transport = cmp.Or(e.cfg.Transport, e.queues[0])
	}
	for _, pattern := range e.cfg.Record {
		if err := cmp.Or(abi.CheckPattern(pattern), e.checkBus()); err != nil {
			return fmt.Errorf("flows.record: %w", err)
		}
	}
	return nil
}

// checkBus says why the bus can run no flow.
func (e *Engine) checkBus() error {
	switch {
	case !e.bus.KeepsState():
		return &host.InvalidError{Reason: "a flow needs state, and " + host.ErrNoState.Error()}
	case e.cfg.Transport == "":
		return &host.InvalidError{Reason: "a flow needs a queue; add a transport that is neither sync nor a failure transport"}
	}
	return nil
}

// Takes implements [host.Engine].
func (e *Engine) Takes(env *abi.Envelope) bool {
	return env.Signal != "" || env.Cancel != "" || env.IsFlow() || e.records(env)
}

// records reports whether env is a flow by the config alone. A step or a hook is not, and
// nor is a message that has run before.
func (e *Engine) records(env *abi.Envelope) bool {
	if len(e.cfg.Record) == 0 || env.Step > 0 || env.Failed != nil || env.Turn != nil {
		return false
	}
	if env.Attempt > 1 || env.Snoozed > 0 || env.Replays > 0 {
		return false
	}
	return slices.ContainsFunc(e.cfg.Record, func(pattern string) bool { return abi.MatchType(pattern, env.Type) })
}

// Owns implements [host.Engine].
func (e *Engine) Owns(env *abi.Envelope) bool { return env.Place != nil }

// Admit implements [host.Engine]. It names a new flow, and says which messages must be queued.
func (e *Engine) Admit(env *abi.Envelope) (fallback string, err error) {
	if err := e.checkBus(); err != nil {
		return "", err
	}
	if env.Place == nil {
		if env.Signal == "" && env.Cancel == "" {
			env.Flow = nameOf(env)
		}
		return e.cfg.Transport, nil
	}
	p, err := e.placeOf(env)
	if err != nil {
		return "", err
	}
	// A step with an undo is queued too. Inline, it could run and leave no trace: a crash
	// would go back to the step before it, where a cancel could stop the flow.
	mustQueue := abi.IsBuiltinType(env.Type) || env.Undo != nil || env.Key != "" || env.Delay > 0 ||
		env.Replays > 0 || p.Step%maxInlineSteps == 0
	if !mustQueue {
		return "", nil
	}
	return e.queueFor(p), nil
}

// queueFor returns the transport that a branch was last on, unless that has left the config.
func (e *Engine) queueFor(p place) string {
	if slices.Contains(e.queues, p.Transport) {
		return p.Transport
	}
	return e.cfg.Transport
}

// nameOf returns the name of the flow that env starts. A chain that becomes a flow on its
// way is named after the message whose handler made it one.
func nameOf(env *abi.Envelope) string {
	if env.Flow != "" {
		return env.Flow
	}
	id := env.ID
	if env.Step > 0 {
		id = env.Cause
	}
	switch {
	case env.Nonce == "":
		return id
	case len(id)+1+len(env.Nonce) > abi.MaxNameSize:
		return env.Nonce
	}
	return id + "." + env.Nonce
}

// Send implements [host.Engine].
func (e *Engine) Send(ctx context.Context, t *host.Transition, out host.Outgoing) error {
	if err := e.checkBus(); err != nil {
		return err
	}
	env := out.Envelope
	switch {
	case (env.Signal != "" || env.Cancel != "") && out.Delay > 0:
		return t.Send(ctx, out) // it comes back here when a worker takes it
	case env.Signal != "":
		return e.signal(ctx, t, env, out.Receipt)
	case env.Cancel != "":
		return e.cancel(ctx, t, env, out.Receipt)
	case env.Place == nil:
		return e.begin(ctx, t, out)
	}
	return e.change(ctx, t, env, func(f *state, b *branch, p place) error {
		if b.Phase != advancing || b.Step != p.Step {
			return nil // it follows a repeat, and was sent the first time
		}
		return f.enter(b, out)
	})
}
