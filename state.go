package wasmbus

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/text/units"
	"github.com/wasmbus/wasmbus/transport"
)

// statePage is how many keys List asks a store for at a time.
const statePage = 200

// State is one plugin's keys, seen from outside any handler. Each write commits at once, under
// the same limits as a handler's. A handler that has read the old value runs again. If no store
// keeps state, every method returns [host.ErrNoState]. To change several keys in one commit,
// use [host.Bus.Transact].
type State struct {
	bus    *Bus
	plugin string
}

// A StateEntry is a key and its value.
type StateEntry struct {
	Key string
	// Value is read as that of [State.Get] is.
	Value abi.Value
	// TTL is the time left, or 0 if the key never expires.
	TTL time.Duration
}

// State returns the keys of a plugin, which need not be loaded. A Go handler's keys are under
// its name, up to any slash.
func (b *Bus) State(plugin string) State { return State{b, plugin} }

// Get returns a key's value, or nil if it has none. Read it with [abi.Value.DecodeState], as a
// plugin's SDK does. Decode can misread a type that has JSON methods, and is right only for what
// a Go handler wrote with [host.State.Set].
func (s State) Get(ctx context.Context, key string) (value abi.Value, err error) {
	err = s.transact(ctx, key, func(t *host.Transition, key transport.Key) (err error) {
		value, err = t.Get(ctx, key)
		return err
	})
	return value, err
}

// Set gives a key a value: anything but nil that [abi.StateValueOf] accepts, of up to
// [host.MaxStateValue] bytes. With a ttl of 0 it never expires.
//
// That is the form that a plugin reads. For a Go handler that reads the key with
// [abi.Value.Decode], pass a type that has JSON methods through [abi.ValueOf] first.
func (s State) Set(ctx context.Context, key string, v any, ttl time.Duration) error {
	value, err := abi.StateValueOf(v)
	if err == nil && value != nil {
		err = value.Check()
	}
	switch {
	case err != nil:
		return &host.InvalidError{Field: "value", Reason: err.Error()}
	case value == nil:
		return &host.InvalidError{Field: "value", Reason: "there is none; delete the key instead"}
	case len(value) > host.MaxStateValue:
		return &host.InvalidError{Field: "value", Reason: "it is over the limit of " + units.FormatSize(host.MaxStateValue), TooLarge: true}
	case ttl < 0:
		return &host.InvalidError{Field: "ttl", Reason: "it is negative"}
	}
	return s.transact(ctx, key, func(t *host.Transition, key transport.Key) error {
		t.Set(key, value, ttl)
		return nil
	})
}

// Delete removes a key, if it is there.
func (s State) Delete(ctx context.Context, key string) error {
	return s.transact(ctx, key, func(t *host.Transition, key transport.Key) error {
		t.Delete(key)
		return nil
	})
}

// List yields the keys that start with prefix, in byte order, reading a page at a time. An
// error is the last thing that it yields.
func (s State) List(ctx context.Context, prefix string) iter.Seq2[StateEntry, error] {
	return func(yield func(StateEntry, error) bool) {
		store, ok := s.bus.app.State.(transport.StateStore)
		if !ok {
			yield(StateEntry{}, host.ErrNoState)
			return
		}
		for after := ""; ; {
			page, err := store.ListState(ctx, s.plugin, prefix, after, statePage)
			if err != nil {
				yield(StateEntry{}, &host.StoreError{Op: "listing state", Err: err})
				return
			}
			for _, e := range page {
				entry := StateEntry{Key: e.Key.Name, Value: e.Data, TTL: e.TTL}
				if e.Data == nil {
					entry.Value = abi.IntValue(e.Int)
				}
				if !yield(entry, nil) {
					return
				}
			}
			if len(page) < statePage {
				return
			}
			after = page[len(page)-1].Key.Name
		}
	}
}

// transact checks the plugin's name and the key's, and runs change on that key.
func (s State) transact(ctx context.Context, name string, change func(*host.Transition, transport.Key) error) error {
	// Names that start with a dot hold the bus's own keys, such as those of schedules.
	if abi.CheckName(s.plugin) != nil || strings.HasPrefix(s.plugin, ".") || strings.Contains(s.plugin, "/") {
		return &host.InvalidError{Reason: fmt.Sprintf("%q is not a plugin's name", s.plugin)}
	}
	if err := abi.CheckName(name); err != nil {
		return &host.InvalidError{Field: "key", Reason: err.Error()}
	}
	return s.bus.Transact(ctx, func(t *host.Transition) error {
		return change(t, transport.Key{Scope: s.plugin, Name: name})
	})
}
