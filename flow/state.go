package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/transport"
)

// pageSize is how many keys are listed at once.
const pageSize = 1000

// A state is one flow's records as one transition sees them. It lives no longer than the
// call that was given the transition, and so can hold that call's context.
type state struct {
	*Engine
	ctx context.Context
	t   *host.Transition

	head header
	// indexed is the status under which the flow is listed, or "" if it is new.
	indexed Status
	// branches holds those that were loaded or made, by path. Save writes the changed ones.
	branches map[string]*branch
}

// load returns nil if no flow has that name.
func (e *Engine) load(ctx context.Context, t *host.Transition, name string) (*state, error) {
	k := key("flow", name)
	stored, err := t.Get(ctx, k)
	if stored == nil {
		return nil, err
	}
	f := &state{Engine: e, ctx: ctx, t: t}
	if err := e.decodeHeader(stored, &f.head); err != nil {
		return nil, damaged(k.Name, err)
	}
	f.indexed = f.head.Status
	f.branches = map[string]*branch{"": &f.head.Main}
	return f, nil
}

// changeAt loads the flow and the branch at a place, calls do, and saves what that changed. It
// does nothing if that run of the flow is gone.
func (e *Engine) changeAt(ctx context.Context, t *host.Transition, p place, do func(*state, *branch) error) error {
	if p.Path != "" {
		if err := t.ReadTogether(ctx, key("flow", p.Flow), branchKey(p.Run, p)); err != nil {
			return err
		}
	}
	f, err := e.load(ctx, t, p.Flow)
	if f == nil || f.head.Run != p.Run {
		return err
	}
	b, err := f.branchAt(p)
	if err != nil {
		return err
	}
	if err := do(f, b); err != nil {
		return err
	}
	f.save()
	return nil
}

// change is changeAt for the place of a message, which do is given too.
func (e *Engine) change(ctx context.Context, t *host.Transition, env *abi.Envelope, do func(*state, *branch, place) error) error {
	p, err := e.placeOf(env)
	if err != nil {
		return err
	}
	return e.changeAt(ctx, t, p, func(f *state, b *branch) error { return do(f, b, p) })
}

// branchAt returns the branch at a place. One that has no record is still at its first message.
func (f *state) branchAt(p place) (*branch, error) {
	if b := f.branches[p.Path]; b != nil {
		return b, nil
	}
	b := &branch{}
	found, err := f.get(f.branchKey(p), b)
	if !found {
		b.place = p
		b.Step = 0
	}
	f.branches[p.Path] = b
	return b, err
}

func (f *state) parentOf(b *branch) (*branch, error) { return f.branchAt(place{Path: b.parent()}) }

// newBranch adds a branch to the flow, at the segment given under its parent.
func (f *state) newBranch(parent *branch, segment string, role Role) *branch {
	b := &branch{place: place{
		Flow: parent.Flow, Run: parent.Run, Path: parent.Path + segment + "/", Role: role,
		Cleanup: parent.Cleanup || role == RoleUndo || role == RoleHook,
		Sees:    parent.Sees, Transport: parent.Transport, Clock: parent.Clock,
	}}
	f.branches[b.Path] = b
	return b
}

func (f *state) branchKey(p place) transport.Key { return branchKey(f.head.Run, p) }

func branchKey(run string, p place) transport.Key {
	return key("run", run, "branch", strconv.Itoa(p.depth()), p.Path)
}

// key returns one of this run's keys.
func (f *state) key(parts ...string) transport.Key {
	return key(append([]string{"run", f.head.Run}, parts...)...)
}

// setStatus changes the flow's status, unless it is being cancelled and is not over yet.
func (f *state) setStatus(status Status) {
	if f.head.Status != StatusCancelling || status.Over() {
		f.head.Status = status
	}
	f.head.Main.changed = true
}

// save writes the records that have changed.
func (f *state) save() {
	for _, path := range slices.Sorted(maps.Keys(f.branches)) {
		if b := f.branches[path]; b.changed && path != "" {
			f.set(f.branchKey(b.place), b)
		}
	}
	if f.head.Main.changed {
		name, stored := f.head.Name, encode(&f.head)
		f.t.Set(key("flow", name), stored, 0)
		f.rememberHeader(stored, &f.head)
		if f.head.Status.Over() {
			f.t.AfterCommit(func() { f.waiters.tell(name, stored) })
		}
	}
	if f.head.Status != f.indexed {
		if f.indexed != "" {
			f.t.Delete(f.head.statusKey(f.indexed))
		}
		f.set(f.head.statusKey(f.head.Status), f.head.Name)
		f.indexed = f.head.Status
	}
}

func (f *state) get(k transport.Key, into any) (found bool, err error) {
	return get(f.ctx, f.t, k, into)
}

func get(ctx context.Context, t *host.Transition, k transport.Key, into any) (found bool, err error) {
	value, err := t.Get(ctx, k)
	if value == nil {
		return false, err
	}
	if err := decode(value, into); err != nil {
		return false, damaged(k.Name, err)
	}
	return true, nil
}

func (f *state) set(k transport.Key, record any) { f.t.Set(k, encode(record), 0) }

// getEnvelope returns nil if the key is missing.
func (f *state) getEnvelope(k transport.Key) (*abi.Envelope, error) {
	value, err := f.t.Get(f.ctx, k)
	if value == nil {
		return nil, err
	}
	env := new(abi.Envelope)
	if err := env.UnmarshalCBOR(value); err != nil {
		return nil, damaged(k.Name, err)
	}
	return env, nil
}

// needEnvelope is getEnvelope for a key that must be there.
func (f *state) needEnvelope(k transport.Key) (*abi.Envelope, error) {
	env, err := f.getEnvelope(k)
	if env == nil && err == nil {
		return nil, f.t.Inconsistent(f.ctx, damaged(k.Name, errors.New("it is missing")))
	}
	return env, err
}

func (f *state) setEnvelope(k transport.Key, env *abi.Envelope) error {
	data, err := env.AppendCBOR(nil)
	if err == nil {
		f.t.Set(k, data, 0)
	}
	return err
}

// each decodes the records whose keys start with prefix, in order, until visit returns false.
func each[R any](ctx context.Context, t *host.Transition, prefix transport.Key, limit int, visit func(name string, record *R) bool) error {
	for after := ""; ; {
		page, err := t.List(ctx, scope, prefix.Name, after, limit)
		if err != nil {
			return err
		}
		for _, kv := range page {
			record := new(R)
			if err := decode(kv.Value, record); err != nil {
				return damaged(kv.Name, err)
			}
			if !visit(kv.Name, record) {
				return nil
			}
			after = kv.Name
		}
		if len(page) < limit {
			return nil
		}
	}
}

func damaged(name string, err error) error {
	return fmt.Errorf("the key %q in the scope %s is damaged: %w", name, scope, err)
}

// stub returns an envelope that keeps only what later messages take from their cause.
func stub(env *abi.Envelope) *abi.Envelope {
	return &abi.Envelope{Type: "wasmbus.record", ID: env.ID, Nonce: env.Nonce, Correlation: env.Correlation, Bus: env.Bus}
}

// merged returns the results of under with those of over laid on them. It changes neither.
func merged(under, over map[string]abi.Value) map[string]abi.Value {
	if len(under) == 0 {
		return over
	}
	all := maps.Clone(under)
	maps.Copy(all, over)
	return all
}
