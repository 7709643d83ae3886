package wasmbus

import (
	"context"
	"iter"

	"github.com/wasmbus/wasmbus/flow/keys"
)

// ListQueued is like [host.Bus.List], but goes on to the messages that wait for their key, which
// are in no queue yet.
func (b *Bus) ListQueued(ctx context.Context, q keys.Query) iter.Seq2[keys.Entry, error] {
	return b.app.Keys.List(ctx, q, "")
}

// CountWaiting returns how many of a transport's messages wait for their key. [host.Bus.Count]
// leaves them out.
func (b *Bus) CountWaiting(ctx context.Context, transport string) (int, error) {
	return b.app.Keys.Count(ctx, transport)
}

// HeldKeys returns the keys that parked messages hold, longest held first.
func (b *Bus) HeldKeys(ctx context.Context) ([]keys.Status, error) { return b.app.Keys.Held(ctx) }

// ActiveKeys is like [Bus.HeldKeys], but adds each key whose front message is not parked. One
// whose front message has been lost comes to stand first.
func (b *Bus) ActiveKeys(ctx context.Context) ([]keys.Status, error) { return b.app.Keys.Active(ctx) }

// ReleaseKeys lets keys go on without their front message, which is parked or has been lost, and
// returns those that it released. See [keys.Engine.Release].
func (b *Bus) ReleaseKeys(ctx context.Context, transport string, names ...string) ([]string, error) {
	return b.app.Keys.Release(ctx, transport, names...)
}

// SelectQueued counts the messages that [Bus.Purge] would remove, and changes nothing. The
// selection's own Purge then removes those and no others.
func (b *Bus) SelectQueued(ctx context.Context, q keys.Query) (*keys.Selection, error) {
	return b.app.Keys.Select(ctx, q)
}

// Purge removes the messages that match for good, and returns how many. It covers those that
// wait for their key, and leaves those that a worker holds. A flow whose step is purged fails.
func (b *Bus) Purge(ctx context.Context, q keys.Query) (int, error) {
	selection, err := b.SelectQueued(ctx, q)
	if err != nil {
		return 0, err
	}
	return selection.Purge(ctx, nil)
}
