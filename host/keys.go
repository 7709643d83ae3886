package host

import (
	"context"

	"github.com/wasmbus/wasmbus/abi"
)

// A lineKeeper is an [Engine] that keeps messages outside any queue, until their key is free.
type lineKeeper interface {
	RemoveWaiting(ctx context.Context, transport, key string, ids []string, match func(*abi.Envelope) bool) (int, error)
}

// RemoveWaiting removes messages that wait in the line of one key: for each of ids, the first that
// has that id and that match accepts. It reads the line only as far as it must, and passes over
// what does not decode.
//
// For wasmbus's own use; it may change.
func (b *Bus) RemoveWaiting(ctx context.Context, name, key string, ids []string, match func(*abi.Envelope) bool) (int, error) {
	for _, e := range b.engines {
		if keeper, ok := e.(lineKeeper); ok {
			return keeper.RemoveWaiting(ctx, name, key, ids, match)
		}
	}
	return 0, nil
}

// MayBeForwarding reports whether messages may be on their way to a transport: it is outside the
// state store, and the outbox is not empty. See [Bus.Forward].
//
// For wasmbus's own use; it may change.
func (b *Bus) MayBeForwarding(ctx context.Context, name string) (bool, error) {
	queue, err := b.queue(name)
	if err != nil || b.top.Outbox == nil || queue.Store == b.top.State {
		return false, err
	}
	counts, err := b.top.State.Count(ctx, b.top.Outbox.Name)
	if err != nil {
		return false, &StoreError{"counting the outbox", err}
	}
	return counts.Total() > 0, nil
}

// A rejectedTurn tells the engine of keys that the message at the front of a line was rejected.
// Otherwise its key would be held, and would not be listed as held.
type rejectedTurn struct{ end *Ending }

// apply implements transitionTask.
func (r rejectedTurn) apply(ctx context.Context, t *Transition) error {
	for _, i := range t.run.bus.owners(&abi.Envelope{Turn: r.end.Envelope.Turn}) {
		writes, _ := t.effects.State.Writes()
		sends, events := len(t.effects.Sends), len(t.events)
		err := t.as(i, func(e Engine) error { return e.Record(ctx, t, r.end) })
		if isStoreError(err) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			// This engine's own records may be why the message was rejected. It is parked all the same.
			t.effects.State.Rewind(writes)
			t.effects.Sends, t.events = t.effects.Sends[:sends], t.events[:events]
		}
	}
	return nil
}
