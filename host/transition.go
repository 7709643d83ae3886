package host

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/transport"
)

// listTimeout ends a transition's list from a store that has stopped answering.
const listTimeout = 30 * time.Second

// A Transition reads and writes state and sends messages, all in one commit. It is how the
// bus keeps its own records: either by itself, through [Bus.Transact], or as part of a
// delivery's settle, through an [Engine].
//
// If a key that it read has changed by the commit, the transition runs again. No handler
// does. What it sends is always queued, as nothing is certain before the commit.
//
// The bus's own scopes start with a dot, which no plugin's name can.
type Transition struct {
	run     *run
	effects *settle.Effects
	// engine is the index of the engine that is being called, or -1.
	engine int
	// guessed has the keys whose values were taken on trust. See [Transition.Expect].
	guessed []transport.Key

	events      []Event
	afterCommit []func()
}

// A transitionTask is work that a run leaves for its settle.
type transitionTask interface {
	apply(ctx context.Context, t *Transition) error
}

// runTransitions does the run's bookkeeping from the start, and puts it in the plan. It
// returns nil if there is none.
func (r *run) runTransitions(ctx context.Context) (*Transition, error) {
	if len(r.tasks) == 0 {
		return nil, nil
	}
	r.plan.Transitions = settle.Effects{}
	t := &Transition{run: r, effects: &r.plan.Transitions, engine: -1}
	for _, task := range r.tasks {
		if err := task.apply(ctx, t); err != nil {
			return nil, cmp.Or(t.conflictIfGuessed(), err) // a wrong guess may be the cause
		}
	}
	if err := t.checkGuessesWritten(); err != nil {
		return nil, err
	}
	return t, nil
}

// as calls the engine with index i. What that engine sends goes on to the engines after it.
func (t *Transition) as(i int, call func(Engine) error) error {
	outer := t.engine
	t.engine = i
	defer func() { t.engine = outer }()
	return call(t.run.bus.engines[i])
}

// Transact runs change, and commits what it did. It calls change again after a conflict,
// for as long as ctx lasts. If change returns an error, nothing is committed.
//
// If change only reads, nothing is committed either, so keys that it read one after the
// other may not have had those values at the same time.
//
// A key's Scope is the name of its plugin. Scopes that start with a dot are the bus's own, and
// a write to one can break flows, keys or schedules. Nothing is checked: see [Transition.Set].
func (b *Bus) Transact(ctx context.Context, change func(t *Transition) error) error {
	if b.top.State == nil {
		return ErrNoState
	}
	_, err := b.newSession(transaction{change: change}).drive(ctx)
	return err
}

// Forward passes on what transitions have sent to transports outside the state store. Such
// messages wait in an outbox in that store, which every worker serves, so Forward only
// makes it happen now and says if it cannot.
//
// For wasmbus's own use; it may change.
func (b *Bus) Forward(ctx context.Context) error { return publicError(settle.Forward(ctx, b.top)) }

// A transaction is the source, and the one task, of a call to Transact.
type transaction struct {
	caller
	change func(*Transition) error
}

func (tx transaction) start(_ context.Context, r *run, _ *Failure) error {
	r.tasks = append(r.tasks, tx)
	return nil
}

func (tx transaction) apply(_ context.Context, t *Transition) error { return tx.change(t) }

func (tx transaction) commit(ctx context.Context, r *run) error {
	if writes, _ := r.plan.Transitions.State.Writes(); writes == 0 && len(r.plan.Transitions.Sends) == 0 {
		return nil
	}
	return tx.caller.commit(ctx, r)
}

// Get returns a key's value as this transition has left it, or nil if it has none.
func (t *Transition) Get(ctx context.Context, key transport.Key) (abi.Value, error) {
	if value, ok := t.known(key); ok {
		return value, nil
	}
	if err := t.firstRead(ctx, key); err != nil {
		return nil, err
	}
	value, _ := t.known(key)
	return value, nil
}

// known returns the value of a key that this transition has written or read.
func (t *Transition) known(key transport.Key) (abi.Value, bool) {
	if w, written := t.effects.State.Pending(key); written {
		return valueOf(w), true
	}
	entry, seen := t.effects.State.Seen(key)
	return valueOf(asWrite(entry)), seen
}

func (t *Transition) firstRead(ctx context.Context, key transport.Key) (err error) {
	r := t.run
	if r.bus.top.State == nil {
		return ErrNoState
	}
	// What was read ahead has seldom changed, and the commit checks that.
	entry, ok := r.takeReadAhead(key) // it serves once, so a conflict over it leads to a read
	if !ok {
		r.keys.Read(ctx, key, r.contended[key], caller{}.idle)
		entry, err = t.read(ctx, key)
	}
	if err == nil {
		t.effects.State.Read(entry)
	}
	return err
}

// ForgetMissing spares the commit its check that a key which Get did not find is still missing.
// That check is the dearest, as a store has no row to lock. Call it only if another key that was
// read says the same, and is written by every transition that sets this one.
//
// For wasmbus's own use; it may change.
func (t *Transition) ForgetMissing(key transport.Key) { t.effects.State.ForgetMissing(key) }

// Inconsistent returns the error to end with when the keys that were read contradict each
// other. Usually another commit came between two reads, and the transition then runs again.
// If none of the keys has changed they are damaged, and it returns damage.
//
// For wasmbus's own use; it may change.
func (t *Transition) Inconsistent(ctx context.Context, damage error) error {
	for seen := range t.effects.State.AllSeen() {
		now, err := t.read(ctx, seen.Key)
		if err != nil {
			return err
		}
		if now.Version != seen.Version {
			return &transport.ConflictError{Keys: []transport.Key{seen.Key}}
		}
	}
	return damage
}

func (t *Transition) read(ctx context.Context, key transport.Key) (transport.Entry, error) {
	reader := t.run.bus.top.Reader
	get := reader.Get
	if t.unhurried() {
		get = reader.GetUnhurried
	}
	entry, err := get(ctx, key)
	if err != nil {
		return entry, &StoreError{"reading state", err}
	}
	entry.Key = key
	return entry, nil
}

// unhurried reports whether the next read can linger. It cannot while the run holds a state key
// that other runs may wait for, nor after the first few reads, as the waits would add up.
func (t *Transition) unhurried() bool {
	const few = 3
	reads, _ := t.effects.State.Reads()
	return reads < few && t.run.source.mayLinger() && !t.run.keys.Holding()
}

// A KeyValue is a key of some scope, with its value.
type KeyValue struct {
	Name  string
	Value abi.Value
}

// List returns up to limit keys of a scope, as this transition has left them, whose names
// start with prefix and sort after the name after. Unlike those of Get, these reads are not
// checked at the commit.
func (t *Transition) List(ctx context.Context, scope, prefix, after string, limit int) ([]KeyValue, error) {
	if t.run.bus.top.State == nil {
		return nil, ErrNoState
	}
	if err := t.conflictIfGuessed(); err != nil {
		return nil, err
	}
	pending := map[string]abi.Value{}
	for w := range t.effects.State.AllPending() {
		if w.Key.Scope == scope && strings.HasPrefix(w.Key.Name, prefix) && w.Key.Name > after {
			pending[w.Key.Name] = valueOf(w)
		}
	}
	// Each pending write can hide at most one stored key.
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	entries, err := t.run.bus.top.Keys.ListState(ctx, scope, prefix, after, limit+len(pending))
	if err != nil {
		return nil, &StoreError{"listing state", err}
	}
	values := make(map[string]abi.Value, len(entries)+len(pending))
	for _, entry := range entries {
		values[entry.Key.Name] = valueOf(asWrite(entry))
	}
	maps.Copy(values, pending)

	var list []KeyValue
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != nil && len(list) < limit {
			list = append(list, KeyValue{name, values[name]})
		}
	}
	return list, nil
}

// Set gives a key a value, which must not be nil. With a ttl of 0 it never expires. The key's
// Scope is the name of its plugin, and [abi.StateValueOf] makes a value that a Go plugin reads.
//
// Unlike [State.Set], it checks nothing. The caller must keep out of the scopes that start with
// a dot, and give a name that passes [abi.CheckName], a well-formed value of up to
// [MaxStateValue] bytes, and a ttl that is not negative.
func (t *Transition) Set(key transport.Key, value abi.Value, ttl time.Duration) {
	t.write(setWrite(key, value, ttl))
}

// Delete removes a key, if it is there.
func (t *Transition) Delete(key transport.Key) {
	t.write(transport.Write{Key: key, Op: transport.Delete})
}

func (t *Transition) write(w transport.Write) {
	// Only a value that is made from the one before is worth others' waiting for.
	if _, seen := t.effects.State.Seen(w.Key); seen && w.Op != transport.Delete {
		t.run.keys.Write(w.Key)
	}
	t.effects.State.Write(w)
}

// AfterCommit has do called once the transition has committed.
func (t *Transition) AfterCommit(do func()) { t.afterCommit = append(t.afterCommit, do) }

func isOwnScope(scope string) bool { return strings.HasPrefix(scope, ".") }
