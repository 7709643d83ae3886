package testharness

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// State is one plugin's keys.
type State struct {
	h     *Harness
	scope string
	// ofPlugin is set if the keys are a Wasm plugin's, and not those of Go handlers.
	ofPlugin bool
}

// State returns a plugin's keys. The name may be empty if there is one plugin. That of
// Go handlers is the part of their name before the slash.
func (h *Harness) State(plugin string) State {
	h.t.Helper()
	h.requireOwnBus("state")
	var scopes []string
	for _, handler := range h.bus.Handlers() {
		if scope, _, _ := strings.Cut(handler.Name, "/"); !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	s := State{h: h, scope: h.pickPlugin(plugin, scopes)}
	for _, p := range h.app.LoadedPlugins() {
		s.ofPlugin = s.ofPlugin || p.Name() == s.scope
	}
	return s
}

// asStored returns v in the form that the keys' owner writes. A plugin's SDK encodes state with
// [abi.StateValueOf], and a Go handler as any other value.
func (s State) asStored(key string, v any) any {
	s.h.t.Helper()
	if !s.ofPlugin || v == nil {
		return v
	}
	if p, ok := v.(partial); ok {
		return partial{s.asStored(key, p.value)}
	}
	encoded, err := abi.StateValueOf(v)
	if err != nil {
		s.h.refuse("the value of %s cannot be encoded: %v", quote(key), err)
	}
	return encoded
}

// Set gives a key a value, encoded as its handlers would encode it, or deletes it given nil.
// With a ttl of 0 it never expires.
func (s State) Set(key string, value any, ttl time.Duration) {
	h := s.h
	h.t.Helper()
	encoded := h.encode("the value of "+quote(key), s.asStored(key, value))
	w := transport.Write{Key: transport.Key{Scope: s.scope, Name: key}, Data: encoded, TTL: ttl}
	if n, ok := encoded.Int(); ok {
		w.Data, w.Int = nil, n
	} else if encoded == nil {
		w.Op = transport.Delete
	}
	h.stopOn(h.app.State.Commit(h.t.Context(), []transport.Settle{{Writes: []transport.Write{w}}})[0].Err)
	h.record.note("state", func() string { return s.scope + " " + quote(key) + " = " + show(encoded) })
}

// Get returns a key's value, or nil if it has none. Read a plugin's with [abi.Value.DecodeState],
// and a Go handler's with Decode.
func (s State) Get(key string) abi.Value {
	s.h.t.Helper()
	entry, err := s.store().GetState(s.h.t.Context(), transport.Key{Scope: s.scope, Name: key})
	s.h.stopOn(err)
	if entry.Version != 0 && entry.Data == nil {
		return abi.IntValue(entry.Int)
	}
	return entry.Data
}

// store is the one beneath the faults, as the test's own reads must not fail.
func (s State) store() transport.StateStore { return s.h.store.Store }

// Assert asserts a key's value, which is compared as [Match.Body] is. A nil want means
// that the key is absent.
func (s State) Assert(key string, want any, msgAndArgs ...any) bool {
	h := s.h
	h.t.Helper()
	var d differences
	switch got := s.Get(key); {
	case want == nil && got != nil:
		d.add("value", nothing, show(got))
	case want != nil && got == nil:
		entries, err := s.store().ListState(h.t.Context(), s.scope, "", "", 1000)
		h.stopOn(err)
		d.add("value", "one", "nothing; the keys are "+listOf(entries, func(e transport.Entry) string { return quote(e.Key.Name) }))
	default:
		d = h.diffValue("value", s.asStored(key, want), got)
	}
	return len(d) == 0 || h.fail(errors.New("the state of "+s.scope+" differs at "+quote(key)+indent(d)), msgAndArgs...)
}
