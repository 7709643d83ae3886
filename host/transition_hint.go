package host

import (
	"context"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// The methods in this file let an engine save reads and conflicts. None of them changes what a
// transition commits: a wrong hint is a conflict, and the transition runs again without it.

// ExpectMissing says that a key is seldom there. The next Get of it then reads nothing, and
// leaves it to the commit to find out. So call it only where finding nothing leads to a write.
// It reports false if it made no guess.
//
// For wasmbus's own use; it may change.
func (t *Transition) ExpectMissing(key transport.Key) bool {
	if !t.mayGuess(key) {
		return false
	}
	t.effects.State.Read(transport.Entry{Key: key})
	return true
}

// Expect is [Transition.ExpectMissing] for a key that is likely to have a certain short value,
// which is no integer. The value may come from a transition that has yet to commit, and the
// two can then share a commit. It reports false if it made no guess, as on a store that cannot
// check a value.
//
// For wasmbus's own use; it may change.
func (t *Transition) Expect(key transport.Key, value abi.Value) bool {
	store := t.run.bus.top.State
	if store == nil || !store.Can.Guess || len(value) > transport.MaxGuessSize || !t.mayGuess(key) {
		return false
	}
	t.effects.State.Guess(key, value)
	t.guessed = append(t.guessed, key)
	return true
}

// mayGuess reports false after any conflict, as a store need not name every key at fault.
func (t *Transition) mayGuess(key transport.Key) bool { return !t.run.conflicted && t.mustRead(key) }

// mustRead reports whether a Get of the key would go to the store.
func (t *Transition) mustRead(key transport.Key) bool {
	_, known := t.known(key)
	return !known && !slices.ContainsFunc(t.run.readAhead, func(e transport.Entry) bool { return e.Key == key })
}

// conflictIfGuessed returns a conflict if Expect has made a guess, so that the transition runs again
// and reads the key. That is for what no commit would check: an error, or a list, which could miss
// the writes of the uncommitted transition that the guess came from.
func (t *Transition) conflictIfGuessed() error {
	if len(t.guessed) == 0 {
		return nil
	}
	return &transport.ConflictError{Keys: t.guessed}
}

// checkGuessesWritten is conflictIfGuessed for a guess that led to no write, and so perhaps to no commit.
func (t *Transition) checkGuessesWritten() error {
	for _, key := range t.guessed {
		if _, written := t.effects.State.Pending(key); !written {
			return t.conflictIfGuessed()
		}
	}
	return nil
}

// ExpectContention says that other transitions are likely to be changing a key. Those of this
// process then take turns from their first try, and not only after a conflict.
//
// For wasmbus's own use; it may change.
func (t *Transition) ExpectContention(key transport.Key) {
	if t.run.contended == nil {
		t.run.contended = map[transport.Key]bool{}
	}
	t.run.contended[key] = true
}

// ReadTogether reads keys in one round trip, where a Get of each would take one of its own.
//
// For wasmbus's own use; it may change.
func (t *Transition) ReadTogether(ctx context.Context, keys ...transport.Key) error {
	r := t.run
	keys = slices.DeleteFunc(slices.Clone(keys), func(key transport.Key) bool { return !t.mustRead(key) })
	if len(keys) < 2 || r.bus.top.State == nil || r.conflicted {
		return nil // each Get then reads, and takes its turn if it must
	}
	entries, err := r.bus.top.Reader.GetAll(ctx, keys...)
	if err != nil {
		return &StoreError{"reading state", err}
	}
	for i, entry := range entries {
		entry.Key = keys[i]
		r.readAhead = append(r.readAhead, entry)
	}
	return nil
}
