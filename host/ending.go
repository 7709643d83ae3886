package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/transport"
)

// A Beginning tells an [Engine] of an attempt that is about to start.
//
// For wasmbus's own use; it may change.
type Beginning struct {
	// Envelope is the message as it is stored. Do not change it.
	Envelope *abi.Envelope
	// Inline is set if the message follows another in the same delivery, whose ending is
	// therefore not recorded yet.
	Inline bool
	// Forced is set if the message will fail without running a handler, as when it expired.
	Forced bool
	// MayRepeat is set on a bus with several stores, where a crash can store a message twice.
	MayRepeat bool
	// Results, if the engine sets it, is shown to the handlers beneath the envelope's own
	// results. It is not stored with the message.
	Results map[string]abi.Value

	run *run
}

// Transact is [Bus.Transact]. The attempt's settle then need not read again what this one read.
func (b *Beginning) Transact(ctx context.Context, change func(t *Transition) error) error {
	r := b.run
	if r.bus.top.State == nil {
		return ErrNoState
	}
	done, err := r.bus.newSession(transaction{change: change}).drive(ctx)
	if err != nil {
		return err
	}
	log := &done.plan.Transitions.State
	for entry := range log.AllSeen() {
		r.takeReadAhead(entry.Key)
		r.readAhead = append(r.readAhead, entry)
	}
	for w := range log.AllPending() {
		r.takeReadAhead(w.Key)
	}
	return nil
}

// takeReadAhead removes and returns the entry that was read ahead for a key.
func (r *run) takeReadAhead(key transport.Key) (transport.Entry, bool) {
	for i, entry := range r.readAhead {
		if entry.Key == key {
			r.readAhead = slices.Delete(r.readAhead, i, i+1)
			return entry, true
		}
	}
	return transport.Entry{}, false
}

// An Ending tells an [Engine] how an attempt ended.
//
// For wasmbus's own use; it may change.
type Ending struct {
	// Event is of the kind Handled, Failed or Snoozed. If the attempt was skipped, it has
	// only the envelope.
	Event
	// Skipped is set if an engine's Before returned [ErrSkip].
	Skipped bool
	// Forced is as in [Beginning].
	Forced bool
	// Completed is set if every handler has succeeded. It is not set on a message that
	// middleware passed over, although that is Handled.
	Completed bool
	// Called lists the handlers that ran.
	Called []*Handler
	// Expiries counts the earlier deliveries of the message whose leases ran out.
	Expiries int
	// Queue is the transport of the delivery that the attempt was part of, if there was one.
	Queue string
	// Kept holds the results that go on to the next step or the hook.
	Kept map[string]abi.Value
	// Dispatched holds what the handlers deferred.
	Dispatched []*abi.Envelope
	// HasSteps says that a step should follow. Step is that step, if middleware proposed it.
	HasSteps bool
	Step     *abi.Envelope
	// StepInline is set, by the time of Record, if Step ran in the same delivery.
	StepInline bool
	// Hook is the hook that middleware proposed for a message that has failed for good.
	Hook *abi.Envelope

	// Requeued says that the message goes back to Queue, due after RequeueDelay. Parked says
	// that it goes to a failure transport.
	Requeued, Parked bool
	RequeueDelay     time.Duration
	// Dropped, if an engine sets it in Record, keeps the message from being requeued or parked.
	Dropped bool
	// Overtaken, if an engine sets it in Record, says that another copy of the message has ended
	// while this one ran. If the handlers left any effects, the whole run is then done again, so
	// that Before can skip it.
	Overtaken bool

	owners   []int
	followUp *followUp
	values   context.Context
}

// A followUp is the retry, the snooze or the parking that follows an attempt.
type followUp struct {
	send settle.Send
	// event is set for a parking.
	event *Event
}

// askEngines calls Before on the engines that own the message, and reports whether the
// attempt goes ahead.
func (a *Attempt) askEngines(ctx context.Context) bool {
	r, j := a.run, a.job
	owners := r.bus.owners(j.env)
	if len(owners) == 0 {
		return true
	}
	a.ending = &Ending{owners: owners, Queue: r.policy.name, values: ctx}
	if j.kind == queuedJob {
		a.ending.Expiries = r.expiries
	}
	b := Beginning{run: r, Envelope: j.env, Inline: len(r.tasks) > 0, Forced: j.forced != nil, MayRepeat: r.bus.top.ManyStores()}
	for _, i := range slices.Backward(owners) { // a message leaves the engines in the reverse of the order it entered
		switch err := r.bus.engines[i].Before(ctx, &b); {
		case err == nil:
		case errors.Is(err, ErrSkip):
			a.ending.Envelope, a.ending.Skipped = j.env, true
			r.tasks = append(r.tasks, a.ending)
			return false
		case isStoreError(err) || ctx.Err() != nil:
			r.aborted = err
			return false
		default:
			j.forced, b.Forced = FailureOf(Permanent(err)), true
		}
	}
	a.ending.Forced = b.Forced
	if len(b.Results) > 0 {
		shown := *j.env
		shown.Results = maps.Clone(b.Results)
		maps.Copy(shown.Results, j.env.Results)
		a.Envelope = &shown
	}
	return true
}

// tellEngines calls After on the engines that own the message, and has the settle call
// Record. It reports whether there are any. If so, storing next is left to the settle.
func (a *Attempt) tellEngines(event Event, next *followUp) bool {
	end, r := a.ending, a.run
	if end == nil {
		return false
	}
	end.Event, end.Envelope = event, a.job.env
	end.Completed, end.Called, end.Kept = a.succeeded && event.Kind == Handled, a.called, a.kept()
	end.HasSteps, end.Step, end.Hook = a.Envelope.HasSteps() || len(a.Then()) > 0, a.step, a.hook
	for _, d := range r.deferred[a.start.deferred:] {
		end.Dispatched = append(end.Dispatched, d.env)
	}
	if a.inner != nil {
		end.values = a.inner
	}
	if next != nil {
		end.followUp, end.Parked, end.Requeued = next, next.event != nil, next.event == nil
		end.RequeueDelay = next.send.Message.Delay
	}
	for _, i := range end.owners {
		r.bus.engines[i].After(end)
	}
	a.step, a.hook = end.Step, end.Hook
	r.tasks = append(r.tasks, end)
	return true
}

// continueInline notes that the next step runs in the same delivery. It runs within the
// turn that the delivered message has, if that has one.
func (end *Ending) continueInline(step *abi.Envelope) {
	end.StepInline = true
	step.Turn = end.Envelope.Turn
}

// errOvertaken names a key that no transition reads, so that more than the transitions run again.
var errOvertaken = &transport.ConflictError{Keys: []transport.Key{{Scope: ".overtaken"}}}

// apply implements transitionTask.
func (end *Ending) apply(ctx context.Context, t *Transition) error {
	end.Dropped, end.Overtaken = false, false
	ctx = withValues(ctx, end.values)
	for _, i := range end.owners {
		if err := t.as(i, func(e Engine) error { return e.Record(ctx, t, end) }); err != nil {
			return err
		}
	}
	if writes, _ := t.run.plan.Handlers.State.Writes(); end.Overtaken && writes+len(end.Dispatched) > 0 {
		return errOvertaken
	}
	if end.followUp == nil || end.Dropped {
		return nil
	}
	t.add(end.followUp.send)
	if end.Parked {
		t.events = append(t.events, *end.followUp.event)
	}
	return nil
}
