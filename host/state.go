package host

import (
	"context"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/internal/text/units"
	"github.com/wasmbus/wasmbus/transport"
)

// MaxStateValue is the most bytes that one key's value may have, as CBOR.
const MaxStateValue = 1 << 20

// Limits on state for one run. Reads and writes each get as much.
const (
	maxStateOps  = 10_000
	maxStateSize = 32 << 20
)

// State is a plugin's private keys, as one [Call] sees them: with its own writes
// and those of the handlers that succeeded before it in the same delivery.
//
// Writes commit with the settle. If a key that was read has changed by then, the
// message runs again and spends no retry.
type State struct{ call *Call }

// State returns the handler's state.
func (c *Call) State() State { return State{c} }

// Get returns a key's value, or nil if it has none. [abi.Value.Decode] reads what Set encoded, and
// [abi.Value.DecodeState] what a plugin wrote. They differ only for a type with JSON methods.
func (s State) Get(ctx context.Context, name string) (abi.Value, error) {
	r, key, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	w, written := r.plan.Handlers.State.Pending(key)
	if !written || w.Op == transport.Add {
		entry, err := r.read(ctx, key)
		if err != nil {
			return nil, err
		}
		if !written {
			w = asWrite(entry)
		} else if w, err = addTo(asWrite(entry), w); err != nil {
			return nil, err
		}
	}
	return valueOf(w), nil
}

// Set gives a key a value: anything but nil that [abi.ValueOf] accepts. With a ttl
// of 0 it never expires. If a plugin reads the key too, pass v through [abi.StateValueOf].
func (s State) Set(name string, v any, ttl time.Duration) error {
	r, key, err := s.resolve(name)
	if err != nil {
		return err
	}
	value, err := encode("value", v)
	switch {
	case err != nil:
		return err
	case value == nil:
		return invalid("value", "there is none; delete the key instead")
	case len(value) > MaxStateValue:
		return overLimit("value", "it is over the limit of %s", units.FormatSize(MaxStateValue))
	}
	return r.write(setWrite(key, value, ttl))
}

// Add adds to an integer without reading it, so it never conflicts. A missing key
// starts at 0, and only then does ttl apply.
func (s State) Add(ctx context.Context, name string, delta int64, ttl time.Duration) error {
	r, key, err := s.resolve(name)
	if err != nil {
		return err
	}
	add := transport.Write{Key: key, Op: transport.Add, Int: delta, TTL: ttl}
	w, err := r.withPending(add)
	if err != nil {
		return err
	}
	if w.Op == transport.Add && r.contended[key] {
		// The store may have refused this very add. Only a look can tell the handler why.
		entry, err := r.bus.top.Keys.GetState(ctx, key)
		if err != nil {
			return r.noteOutage(ctx, &StoreError{"reading state", err})
		}
		if _, err := addTo(asWrite(entry), w); err != nil {
			return err
		}
	}
	return r.write(add)
}

// Delete removes a key, if it is there.
func (s State) Delete(name string) error {
	r, key, err := s.resolve(name)
	if err != nil {
		return err
	}
	return r.write(transport.Write{Key: key, Op: transport.Delete})
}

func (s State) resolve(name string) (*run, transport.Key, error) {
	r, key := s.call.attempt.run, transport.Key{Scope: s.call.handler.plugin(), Name: name}
	if r.bus.top.State == nil {
		return nil, key, &Failure{Code: abi.CodeUnsupported, Err: ErrNoState}
	}
	if err := abi.CheckName(name); err != nil {
		return nil, key, invalidField("key", err)
	}
	return r, key, nil
}

// read gets a key from the store once for each run, so the run sees one version of it.
func (r *run) read(ctx context.Context, key transport.Key) (transport.Entry, error) {
	r.stateReads++
	log := &r.plan.Handlers.State
	if entry, ok := log.Seen(key); ok {
		return entry, nil
	}
	if count, size := log.Reads(); count >= maxStateOps || size > maxStateSize {
		return transport.Entry{}, overStateLimit("read")
	}
	r.keys.Read(ctx, key, r.contended[key], r.source.idle)
	entry, err := r.bus.top.Keys.GetState(ctx, key)
	if err != nil {
		return entry, r.noteOutage(ctx, &StoreError{"reading state", err})
	}
	entry.Key = key
	log.Read(entry)
	return entry, nil
}

// withPending returns the one write that does what the run's last write to w's key and then w do.
func (r *run) withPending(w transport.Write) (transport.Write, error) {
	if earlier, ok := r.plan.Handlers.State.Pending(w.Key); ok && w.Op == transport.Add {
		return addTo(earlier, w)
	}
	return w, nil
}

func (r *run) write(asked transport.Write) error {
	w, err := r.withPending(asked)
	if err != nil {
		return err
	}
	if w.TTL < 0 {
		return invalid("ttl", "it is negative")
	}
	log := &r.plan.Handlers.State
	if count, size := log.Writes(); count >= maxStateOps || size+len(w.Data) > maxStateSize {
		return overStateLimit("write")
	}
	r.keys.Write(w.Key)
	log.Write(w)
	r.stateWrites = append(r.stateWrites, asked)
	return nil
}

func overStateLimit(verb string) error {
	return overLimit("", "one delivery may %s state at most %d times and %s in all", verb, maxStateOps, units.FormatSize(maxStateSize))
}
