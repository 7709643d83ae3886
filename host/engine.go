package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/topology"
)

// An Engine is a feature that keeps records of its own about messages, such as flows.
// Middleware sees an attempt and can only propose. An engine sees a message from its send to
// its end, and changes its records in the same commits, through a [Transition].
//
// A method that is given a Transition may be called again after a conflict. It must leave
// its other arguments unchanged, except where it says otherwise, and do nothing that lasts
// but through the Transition. If it fails in a worker, with an error that is no [*StoreError],
// the delivered message is parked as it came. Only the engine that keeps its key is told of
// that, by Record.
//
// A program can list the engines of flow and flow/keys in [Config.Engines], but should not
// implement Engine or call its methods. For wasmbus's own use; it may change.
type Engine interface {
	// Name labels the engine's timers. It is a stored format.
	Name() string
	// Attach is called once, by [New].
	Attach(b *Bus) error

	// Takes reports whether env must be sent through this engine.
	Takes(env *abi.Envelope) bool
	// Owns reports whether it has been, and so carries the engine's stamp.
	Owns(env *abi.Envelope) bool

	// Admit is asked about each message that the engine takes or owns, before it is checked. It may
	// stamp env or refuse it. If the message must not run inline, Admit returns the
	// transport to queue it on when its route has no queue.
	Admit(env *abi.Envelope) (fallback string, err error)
	// Send is called in place of storing the message. To store it after all, it calls t.Send.
	Send(ctx context.Context, t *Transition, out Outgoing) error

	// Before is called before each attempt of a message that the engine owns. It may return
	// [ErrSkip] to ack the message unhandled, or a [*StoreError] to have the delivery tried
	// again. Any other error fails the message for good.
	Before(ctx context.Context, b *Beginning) error
	// After is called as the attempt ends. It may stamp end.Step, or set that or end.Hook to
	// nil so that the bus does not send it.
	After(end *Ending)
	// Record is called in the settle, for each attempt in order. It may set end.Dropped.
	Record(ctx context.Context, t *Transition, end *Ending) error

	// Retry is called when a parked message that the engine owns is retried by hand. It may
	// change env. An error leaves the message parked.
	Retry(ctx context.Context, t *Transition, env *abi.Envelope, force bool) error
	// Remove is called when a message that the engine owns is removed by hand.
	Remove(ctx context.Context, t *Transition, env *abi.Envelope) error
	// Fire is called with the data of a timer that the engine set, once that is due.
	Fire(ctx context.Context, t *Transition, data abi.Value) error
}

// ErrSkip is how [Engine.Before] says that a message must be acked without an attempt.
//
// For wasmbus's own use; it may change.
var ErrSkip = errors.New("the message is skipped")

// An Outgoing message has been admitted, and is on its way to one queue.
//
// For wasmbus's own use; it may change.
type Outgoing struct {
	Envelope  *abi.Envelope
	Transport string
	// Delay is what is left of the envelope's delay.
	Delay time.Duration
	// Receipt is the sender's answer, which an engine may fill in. It is never nil.
	Receipt *abi.Receipt
}

// needsEngine reports whether env has a stamp that only an engine can honour.
func needsEngine(env *abi.Envelope) bool {
	return env.Key != "" || env.Turn != nil || abi.IsBuiltinType(env.Type) || env.IsFlow()
}

func (b *Bus) engineTakes(env *abi.Envelope) bool {
	return slices.ContainsFunc(b.engines, func(e Engine) bool { return e.Takes(env) || e.Owns(env) })
}

// awaitedEngine returns the index of the first engine that a stored message should have
// passed through and did not, or -1.
func (b *Bus) awaitedEngine(env *abi.Envelope) int {
	return slices.IndexFunc(b.engines, func(e Engine) bool { return !e.Owns(env) && e.Takes(env) })
}

// owners returns the indexes of the engines that own env.
func (b *Bus) owners(env *abi.Envelope) []int {
	var owners []int
	for i, e := range b.engines {
		if e.Owns(env) {
			owners = append(owners, i)
		}
	}
	return owners
}

// offerToEngines calls Admit on each engine that takes or owns env. It returns the queue for a
// message that must not run inline, or nil.
func (b *Bus) offerToEngines(env *abi.Envelope) (fallback *topology.Transport, err error) {
	for _, e := range b.engines {
		if !e.Takes(env) && !e.Owns(env) {
			continue
		}
		name, err := e.Admit(env)
		if err != nil {
			return nil, err
		}
		if name != "" {
			if fallback, err = b.queue(name); err != nil {
				return nil, err
			}
		}
	}
	return fallback, nil
}
