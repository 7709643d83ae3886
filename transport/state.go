package transport

import (
	"context"
	"time"
)

// A StateStore keeps handlers' keys. They are written only through [Store.Commit].
type StateStore interface {
	// GetState returns a key's entry. That of a missing or expired key has Version 0.
	GetState(ctx context.Context, key Key) (Entry, error)

	// ListState returns up to limit entries of a scope whose names start with prefix
	// and sort after the name after, in byte order.
	ListState(ctx context.Context, scope, prefix, after string, limit int) ([]Entry, error)
}

// A StateBatcher is a [StateStore] that can read many keys more quickly than one at a time.
type StateBatcher interface {
	// GetStates returns what GetState would for each key, in order. A key may be there twice.
	GetStates(ctx context.Context, keys []Key) ([]Entry, error)
}

// A Key names one piece of state. Both parts are UTF-8 with no control characters.
type Key struct {
	// Scope is its owner, usually a plugin.
	Scope string
	Name  string
}

// An Entry is a key's value. Integers are kept apart, so that a store can add to
// them without decoding anything.
type Entry struct {
	Key Key
	// Data is nil when the value is the integer Int.
	Data []byte
	Int  int64
	// Version changes with each write and is never reused, even after a delete.
	Version uint64
	// TTL is the time left, or 0 if it never expires.
	TTL time.Duration
}

// A Read is what a settle takes a key to be: the version that it saw, 0 if the key was missing,
// or a guess at its value.
type Read struct {
	Key     Key
	Version uint64
	// Guess, if not empty, is what the key was taken to hold, with no look at it. A store with
	// [Features.Guess] checks that its Data is exactly this, and ignores Version. A guess of
	// more than [MaxGuessSize] bytes never holds.
	Guess string
}

// MaxGuessSize bounds the values that a commit must load to check a [Read].
const MaxGuessSize = 128

// A Write changes one key.
type Write struct {
	Key Key
	Op  Op
	// Data is the value to set, or nil to set or add Int.
	Data []byte
	Int  int64
	// TTL, if above 0, makes the key expire. Add uses it only when it creates the key.
	TTL time.Duration
}

// Op is what a [Write] does.
type Op uint8

// The kinds of write.
const (
	Set Op = iota
	Add
	Delete
)
