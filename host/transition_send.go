package host

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/ids"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/transport"
)

const (
	// timerQueue is the queue, in the state store, in which engines' timers wait.
	timerQueue = "wasmbus.timers"
	// uniqueScope holds the unique keys of messages that engines take.
	uniqueScope = ".unique"
)

// Dispatch sends a new message, which must be routed to queues. The receipt is complete
// once the transition has committed.
func (t *Transition) Dispatch(ctx context.Context, m abi.Message) (*abi.Receipt, error) {
	first, err := t.run.bus.admitFirst(ctx, m)
	if err != nil {
		return nil, err
	}
	if first.to.AtOnce() {
		return nil, invalid("transports", "%s runs at once, and a transition can only queue; route it to a transport with a store", first.env.Type)
	}
	task := sendTask{values: ctx, env: first.env, to: first.to, receipt: &abi.Receipt{}}
	return task.receipt, task.apply(ctx, t)
}

// Stamp makes env stem from cause. Its id is derived from the cause's, the role and the
// position, so a transition that runs again gives the same id.
//
// For wasmbus's own use; it may change.
func (t *Transition) Stamp(env, cause *abi.Envelope, role string, position int) {
	t.run.bus.stampDerived(env, cause, ids.Derive(cause.ID, "", role, "", strconv.Itoa(position)))
}

// Admit shows OnDispatch a step or a hook that an engine has stamped, and routes it. If
// its route has no queue, it goes to the transport fallback, marked inline.
//
// For wasmbus's own use; it may change.
func (t *Transition) Admit(ctx context.Context, env *abi.Envelope, fallback string) (Outgoing, error) {
	to, err := t.run.bus.admit(ctx, env, checkedBefore)
	if err != nil {
		return Outgoing{}, err
	}
	if len(to) > 1 {
		return Outgoing{}, invalid("transports", "%s goes to several transports; give it one", env.Type)
	}
	out := Outgoing{Envelope: env, Transport: fallback, Delay: env.Delay, Receipt: &abi.Receipt{}}
	if to.AtOnce() {
		markInline(env, to)
	} else {
		out.Transport = to[0].Name
	}
	return out, nil
}

// Send hands a message to the next engine that takes it, or else stores it.
//
// For wasmbus's own use; it may change.
func (t *Transition) Send(ctx context.Context, out Outgoing) error {
	return t.sendFrom(ctx, t.engine+1, out)
}

func (t *Transition) sendFrom(ctx context.Context, firstEngine int, out Outgoing) error {
	bus := t.run.bus
	for i := firstEngine; i < len(bus.engines); i++ {
		if bus.engines[i].Takes(out.Envelope) {
			return t.as(i, func(e Engine) error { return e.Send(ctx, t, out) })
		}
	}
	to, err := bus.queue(out.Transport)
	if err != nil {
		return err
	}
	s, err := firstSend(to, out.Envelope, out.Delay, out.Receipt)
	if err != nil {
		return err
	}
	t.add(s)
	if t.run.observed() {
		t.events = append(t.events, Event{Kind: Sent, Envelope: out.Envelope, Transport: to.Name, Delay: out.Delay})
	}
	return nil
}

// Removed tells the engines that own env that it has been removed. It is for an engine that
// keeps messages itself, outside any queue.
//
// For wasmbus's own use; it may change.
func (t *Transition) Removed(ctx context.Context, env *abi.Envelope) error {
	for _, i := range t.run.bus.owners(env) {
		if err := t.as(i, func(e Engine) error { return e.Remove(ctx, t, env) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transition) add(s settle.Send) { t.effects.Sends = append(t.effects.Sends, s) }

// A sendTask sends a message through the engines.
type sendTask struct {
	// values is the context of the sender, for its values alone.
	values  context.Context
	env     *abi.Envelope
	to      route
	receipt *abi.Receipt
	// waited is how much of the message's delay has passed.
	waited time.Duration
	// firstEngine is the index of the first engine that the message has yet to pass.
	firstEngine int
}

func (s *sendTask) apply(ctx context.Context, t *Transition) error {
	receipt := s.receipt
	if receipt == nil {
		receipt = &abi.Receipt{}
	}
	*receipt = abi.Receipt{ID: s.env.ID}
	for _, to := range s.to {
		env := *s.env // engines stamp it, and this task may run again
		out := Outgoing{Envelope: &env, Transport: to.Name, Delay: env.Delay - s.waited, Receipt: receipt}
		err := s.sendOne(withValues(ctx, s.values), t, out)
		if isRefusal(err) && !t.run.source.attended() {
			t.parkRefused(s.env, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// A uniqueRecord says which message holds a unique key. It is a stored format.
type uniqueRecord struct {
	ID   string `cbor:"id"`
	Flow string `cbor:"flow,omitempty"`
}

// sendOne applies the stamp unique before an engine writes anything. A store would skip the
// duplicate too, but would keep the engine's records of it.
func (s *sendTask) sendOne(ctx context.Context, t *Transition, out Outgoing) error {
	env, unique := out.Envelope, out.Envelope.Unique
	if unique == nil || !t.run.bus.engineTakes(env) {
		return t.sendFrom(ctx, s.firstEngine, out)
	}
	key := transport.Key{Scope: uniqueScope, Name: ids.Derive(out.Transport, env.Type, unique.Key)}
	held, err := t.Get(ctx, key)
	if err != nil {
		return err
	}
	if held != nil {
		var first uniqueRecord
		err := held.Decode(&first)
		out.Receipt.ID, out.Receipt.Flow, out.Receipt.Duplicate = first.ID, first.Flow, true
		return err
	}
	env.Unique = nil
	if err := t.sendFrom(ctx, s.firstEngine, out); err != nil || out.Receipt.Duplicate {
		return err
	}
	record, err := abi.ValueOf(uniqueRecord{env.ID, out.Receipt.Flow})
	t.Set(key, record, unique.For)
	return err
}

// parkRefused parks a message that an engine refused when nobody was waiting to hear of it.
func (t *Transition) parkRefused(env *abi.Envelope, refusal error) {
	r := t.run
	rejected, failed := r.rejected(env, refusal)
	t.events = append(t.events, failed)
	if r.policy.parkIn == nil {
		return
	}
	if s, parked, ok := r.parked(rejected, r.policy); ok {
		t.add(s)
		t.events = append(t.events, parked)
	}
}

// A timer is a message in the timer queue. It is a stored format.
type timer struct {
	Engine string    `cbor:"engine"`
	Data   abi.Value `cbor:"data"`
}

// SetTimer has the engine's Fire called with data, by any worker, once delay has passed.
// It panics unless the Transition was given to an [Engine]'s method. A timer cannot be taken
// back, so Fire must check that it still applies.
//
// For wasmbus's own use; it may change.
func (t *Transition) SetTimer(delay time.Duration, data abi.Value) {
	if t.engine < 0 {
		panic("host: SetTimer was called outside an Engine's method; to do something later, Dispatch a message with a Delay")
	}
	bus := t.run.bus
	engine := bus.engines[t.engine].Name()
	encoded, _ := abi.ValueOf(timer{engine, data}) // a string and a value always encode
	t.add(settle.Send{To: bus.top.Own[0], Message: transport.Message{Queue: timerQueue, Type: engine, Data: encoded, Delay: max(delay, 0)}})
}

// A timerTask fires the timer whose stored bytes it holds.
type timerTask []byte

func (data timerTask) apply(ctx context.Context, t *Transition) error {
	var due timer
	if err := abi.Value(data).Decode(&due); err != nil {
		return fmt.Errorf("a timer is damaged: %w", err)
	}
	i := slices.IndexFunc(t.run.bus.engines, func(e Engine) bool { return e.Name() == due.Engine })
	if i < 0 {
		return fmt.Errorf("a timer belongs to the engine %q, which this worker does not run", due.Engine)
	}
	return t.as(i, func(e Engine) error { return e.Fire(ctx, t, due.Data) })
}
