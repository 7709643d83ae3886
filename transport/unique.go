package transport

import (
	"context"
	"time"
)

// A UniqueKey is a [Message.Unique] that a queue still remembers.
//
// For wasmbus's own use; it may change.
type UniqueKey struct {
	Type, Key string
	// ID is that of the message that was stored with the key.
	ID string
	// For is the time that the key has left.
	For time.Duration
}

// A UniqueLister is a store whose unique keys can go along when a queue moves out of it.
//
// For wasmbus's own use; it may change.
type UniqueLister interface {
	// ListUnique calls visit with some of a queue's keys at a time, until it has seen all that
	// have not expired or visit fails. No call has none, or the same key twice. visit may change
	// the slice.
	ListUnique(ctx context.Context, queue string, visit func([]UniqueKey) error) error
}

// A UniqueSetter is a store that can take unique keys without their messages.
//
// For wasmbus's own use; it may change.
type UniqueSetter interface {
	// SetUnique creates or replaces unique keys of a queue. No key is given twice.
	SetUnique(ctx context.Context, queue string, keys []UniqueKey) error
}
